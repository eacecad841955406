"""Writes a safetensors checkpoint as a GGUF file, one tensor in memory at a time. Equal input gives equal bytes."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as TensorType
from tqdm import tqdm  # type: ignore[import-untyped]

from .checkpoint import StoredTensor, index_tensors, read_json
from .choice import Checkpoint
from .errors import ModelError, UnsupportedError
from .llama import Llama, TensorSpec
from .vocabulary import add_vocabulary

_FILE_TYPES = {
    "Q8_0": gguf.LlamaFileType.MOSTLY_Q8_0,
    "F16": gguf.LlamaFileType.MOSTLY_F16,
    "F32": gguf.LlamaFileType.ALL_F32,
}


def check_convertible(folder: Path) -> None:
    """Raises whatever converting would, short of reading the weights."""
    _describe(folder)


def convert(folder: Path, checkpoint: Checkpoint, name: str, destination: Path) -> None:
    model, writer = _describe(folder)
    writer.add_name(name)
    writer.add_file_type(_FILE_TYPES[checkpoint.weight_type])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)

    pairs = _pair_up(model, index_tensors(folder / file for file in checkpoint.weights))
    plan = [(spec, stored, _tensor_type(spec, TensorType[checkpoint.weight_type])) for spec, stored in pairs]
    for spec, _, tensor_type in plan:
        size = math.prod(gguf.quant_shape_to_byte_shape(spec.shape, tensor_type))
        writer.add_tensor_info(spec.name, spec.shape, np.dtype(np.float32), size, tensor_type)
    if (divisors := model.rope_divisors()) is not None:
        writer.add_tensor_info("rope_freqs.weight", divisors.shape, divisors.dtype, divisors.nbytes)

    total = sum(math.prod(spec.shape) for spec, _ in pairs)
    label = f"Converting {name} to {checkpoint.weight_type}"
    with closing(writer), tqdm(desc=label, total=total, unit=" weights", unit_scale=True, mininterval=0.5) as progress:
        writer.write_header_to_file(destination)
        with _blaming_json(folder):
            writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for spec, stored, tensor_type in plan:
            values = spec.arrange(stored.read())
            limit = np.finfo(np.float32 if tensor_type == TensorType.F32 else np.float16).max
            if not -limit <= values.min() <= values.max() <= limit:
                raise ModelError(f"{spec.source} holds values that are not finite as {tensor_type.name}.")
            writer.write_tensor_data(gguf.quantize(values, tensor_type))
            progress.update(values.size)
        if divisors is not None:
            writer.write_tensor_data(divisors)


def _describe(folder: Path) -> tuple[Llama, gguf.GGUFWriter]:
    """The model, and a writer that holds its settings and vocabulary and has no file yet."""
    writer = gguf.GGUFWriter(None, "llama")
    config = read_json(folder / "config.json")
    with _blaming_json(folder):
        model = Llama(config)
        model.add_settings(writer)
        add_vocabulary(writer, folder, config, model.vocabulary_size)
    return model, writer


@contextmanager
def _blaming_json(folder: Path) -> Iterator[None]:
    """For code that takes the JSON files' structure on trust."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise ModelError(f"the configuration or tokenizer in {folder} is malformed ({cause}).") from error


def _pair_up(model: Llama, tensors: dict[str, StoredTensor]) -> list[tuple[TensorSpec, StoredTensor]]:
    """Every tensor that the model needs must be there, and none that would be dropped."""
    # Old checkpoints store the RoPE frequencies, which follow from the settings.
    left = {name: tensor for name, tensor in tensors.items() if not name.endswith(".rotary_emb.inv_freq")}
    pairs = []
    for spec in model.tensors():
        stored = left.pop(spec.source, None)
        if stored is None:
            if spec.optional:
                continue
            raise ModelError(f"the checkpoint lacks the tensor {spec.source}. Is one of its files missing?")
        if stored.shape != spec.shape:
            raise ModelError(f"{spec.source} has the shape {stored.shape}, but config.json implies {spec.shape}.")
        pairs.append((spec, stored))
    if left:
        raise UnsupportedError(f"the tensor {min(left)}")
    return pairs


def _tensor_type(spec: TensorSpec, wanted: TensorType) -> TensorType:
    if len(spec.shape) == 1:
        return TensorType.F32
    block_size, _ = gguf.GGML_QUANT_SIZES[wanted]
    return wanted if spec.shape[-1] % block_size == 0 else TensorType.F16
