"""Chooses, from the names and sizes of the files in a folder or repository, those that make up the model."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from .errors import ModelError

CONVERTED_TYPES = ("Q8_0", "F16", "F32")
CHECKPOINT_METADATA = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
)

# Small models lose most by quantisation, and cost little at 8 bits.
_SMALL_MODEL_BYTES = 2 << 30
_PREFERRED_TYPES = ("Q4_K_M", "Q4_K_S", "Q5_K_M", "Q5_K_S", "Q4_0", "Q6_K", "Q8_0", "F16", "BF16", "F32")

_TYPE = re.compile(r"(?<![A-Z0-9])(?:(?:UD-)?[IT]?Q\d(?:_[A-Z0-9]+)*|BF16|FP?16|FP?32|MXFP4)(?![A-Z0-9])")
_PART = re.compile(r"-\d{5}-of-(\d{5})(?=\.gguf$)")
_SHARD = re.compile(r"model-\d+-of-\d+\.safetensors")


@dataclass(frozen=True)
class Gguf:
    """A model that is ready to load. llama.cpp is given the first of its files and finds the others."""

    files: tuple[str, ...]


@dataclass(frozen=True)
class Checkpoint:
    """A model that must be converted to `weight_type`."""

    metadata: tuple[str, ...]
    weights: tuple[str, ...]
    weight_type: str

    @property
    def files(self) -> tuple[str, ...]:
        return self.metadata + self.weights


Chooser = Callable[[str, Mapping[str, int], str | None], Gguf | Checkpoint]


def gguf_parts(name: str) -> tuple[str, ...]:
    """All the parts, in order, of the split GGUF that `name` belongs to; or `name` alone."""
    split = _PART.search(name)
    if split is None or int(split[1]) == 0:
        return (name,)
    return tuple(_PART.sub(f"-{part:05}-of-{split[1]}", name) for part in range(1, int(split[1]) + 1))


def choose(source: str, sizes: Mapping[str, int], wanted: str | None) -> Gguf | Checkpoint:
    """`wanted` is a weight type or a GGUF's file name. `source` names the folder or repository in errors."""
    return _choose(source, {name: size for name, size in sizes.items() if not _is_projector(name)}, wanted)


def choose_projector(source: str, sizes: Mapping[str, int], wanted: str | None) -> Gguf | Checkpoint:
    """The same, for a vision model's projector."""
    projectors = {name: size for name, size in sizes.items() if _is_projector(name)}
    if not projectors:
        raise ModelError(f"{source} holds no projector, which is a GGUF with mmproj in its name.")
    return _choose(source, projectors, wanted)


def _is_projector(name: str) -> bool:
    return name.endswith(".gguf") and "mmproj" in PurePosixPath(name).name.lower()


def _choose(source: str, sizes: Mapping[str, int], wanted: str | None) -> Gguf | Checkpoint:
    ggufs = _gguf_models(sizes)
    if matches := _matching(ggufs, wanted) if wanted else _preferred(ggufs, sizes):
        if len(matches) > 1:
            raise ModelError(f"{source} holds several models: {', '.join(matches)}. Pick one as {source}:{matches[0]}")
        parts = gguf_parts(matches[0])
        if missing := [part for part in parts if part not in sizes]:
            raise ModelError(f"{source} lacks {missing[0]}, a part of its split GGUF.")
        return Gguf(parts)

    offered = {_type_of(name) or name for name in ggufs}
    weights = ["model.safetensors"] if "model.safetensors" in sizes else sorted(filter(_SHARD.fullmatch, sizes))
    if weights:
        weight_type = _canonical(wanted or CONVERTED_TYPES[0])
        if weight_type in CONVERTED_TYPES:
            return Checkpoint(tuple(name for name in CHECKPOINT_METADATA if name in sizes), tuple(weights), weight_type)
        offered.update(CONVERTED_TYPES)
    if offered:
        raise ModelError(f"{source} is not to be had as {wanted}. Choose from: {', '.join(sorted(offered))}.")
    raise ModelError(f"{source} holds neither a GGUF model nor a safetensors checkpoint.")


def _gguf_models(names: Iterable[str]) -> list[str]:
    """One name a model: the whole file where there is one, else the first part."""
    ggufs = {name for name in names if name.endswith(".gguf")}
    return sorted({whole if (whole := _PART.sub("", name)) in ggufs else gguf_parts(name)[0] for name in ggufs})


def _canonical(weight_type: str) -> str:
    return re.sub("^FP", "F", weight_type.upper())


def _type_of(name: str) -> str | None:
    found = _TYPE.findall(name.upper())
    return _canonical(found[-1]) if found else None


def _matching(ggufs: list[str], wanted: str) -> list[str]:
    return [name for name in ggufs if name == wanted or _type_of(name) == _canonical(wanted)]


def _preferred(ggufs: list[str], sizes: Mapping[str, int]) -> list[str]:
    q8_bytes = sum(sizes.get(part, 0) for name in _matching(ggufs, "Q8_0") for part in gguf_parts(name))
    for weight_type in ("Q8_0", *_PREFERRED_TYPES) if q8_bytes <= _SMALL_MODEL_BYTES else _PREFERRED_TYPES:
        if matches := _matching(ggufs, weight_type):
            return matches
    return ggufs
