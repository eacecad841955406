"""The Llama architecture: its settings and tensors as transformers names them, and as llama.cpp does."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import gguf
import numpy as np
from numpy.typing import NDArray

from .checkpoint import Json
from .errors import ModelError, UnsupportedError


@dataclass(frozen=True)
class TensorSpec:
    source: str
    name: str
    shape: tuple[int, ...]
    rotary_heads: int = 0
    optional: bool = False

    def arrange(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """transformers rotates row i of a head with row i + half; llama.cpp rotates neighbouring rows."""
        if not self.rotary_heads:
            return values
        return values.reshape(self.rotary_heads, 2, -1, self.shape[1]).swapaxes(1, 2).reshape(self.shape)


class Llama:
    """A checked config.json. Settings that it leaves out take the defaults of transformers."""

    def __init__(self, config: Json) -> None:
        _refuse_other_designs(config)
        self.vocabulary_size = _count(config, "vocab_size")
        self._layers = _count(config, "num_hidden_layers")
        self._width = _count(config, "hidden_size")
        self._feed_forward = _count(config, "intermediate_size")
        self._heads = _count(config, "num_attention_heads")
        self._kv_heads = _count(config, "num_key_value_heads", self._heads)
        self._head_size = _count(config, "head_dim", self._width // self._heads)
        self._context = _count(config, "max_position_embeddings", 2048)
        self._epsilon = _positive(config, "rms_norm_eps", 1e-6)
        self._tied = bool(config.get("tie_word_embeddings"))

        # transformers 5 keeps all of these in rope_parameters; earlier versions spread them out.
        self._rope = config | (config.get("rope_scaling") or config.get("rope_parameters") or {})
        self._rope_base = _positive(self._rope, "rope_theta", 10000.0)
        self._rope_type = self._rope.get("rope_type") or self._rope.get("type") or "default"
        if self._rope_type not in ("default", "linear", "llama3"):
            raise UnsupportedError(f"RoPE scaling {self._rope_type!r}")
        if self._rope.get("partial_rotary_factor", 1) != 1:
            raise UnsupportedError("a partial_rotary_factor")

    def add_settings(self, writer: gguf.GGUFWriter) -> None:
        writer.add_vocab_size(self.vocabulary_size)
        writer.add_block_count(self._layers)
        writer.add_context_length(self._context)
        writer.add_embedding_length(self._width)
        writer.add_feed_forward_length(self._feed_forward)
        writer.add_head_count(self._heads)
        writer.add_head_count_kv(self._kv_heads)
        writer.add_key_length(self._head_size)
        writer.add_value_length(self._head_size)
        writer.add_layer_norm_rms_eps(self._epsilon)
        writer.add_rope_dimension_count(self._head_size)
        writer.add_rope_freq_base(self._rope_base)
        if self._rope_type == "linear":
            writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
            writer.add_rope_scaling_factor(_positive(self._rope, "factor"))

    def tensors(self) -> Iterator[TensorSpec]:
        width, hidden = self._width, self._feed_forward
        queries, keys = self._heads * self._head_size, self._kv_heads * self._head_size
        yield TensorSpec("model.embed_tokens.weight", "token_embd.weight", (self.vocabulary_size, width))
        for layer in range(self._layers):
            for source, name, shape, rotary_heads in (
                ("input_layernorm", "attn_norm", (width,), 0),
                ("self_attn.q_proj", "attn_q", (queries, width), self._heads),
                ("self_attn.k_proj", "attn_k", (keys, width), self._kv_heads),
                ("self_attn.v_proj", "attn_v", (keys, width), 0),
                ("self_attn.o_proj", "attn_output", (width, queries), 0),
                ("post_attention_layernorm", "ffn_norm", (width,), 0),
                ("mlp.gate_proj", "ffn_gate", (hidden, width), 0),
                ("mlp.up_proj", "ffn_up", (hidden, width), 0),
                ("mlp.down_proj", "ffn_down", (width, hidden), 0),
            ):
                yield TensorSpec(
                    f"model.layers.{layer}.{source}.weight", f"blk.{layer}.{name}.weight", shape, rotary_heads
                )
        yield TensorSpec("model.norm.weight", "output_norm.weight", (width,))
        yield TensorSpec("lm_head.weight", "output.weight", (self.vocabulary_size, width), optional=self._tied)

    def rope_divisors(self) -> NDArray[np.float32] | None:
        """Llama 3 scaling, as what each RoPE frequency is divided by: 1 for fast ones, `factor` for slow ones."""
        if self._rope_type != "llama3":
            return None
        factor, low, high, trained = (
            _positive(self._rope, key)
            for key in ("factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings")
        )
        frequencies = self._rope_base ** -(np.arange(0, self._head_size, 2) / self._head_size)
        turns = trained * frequencies / (2 * math.pi)
        return np.asarray(1 / np.interp(turns, (low, high), (1 / factor, 1)), np.float32)


def _refuse_other_designs(config: Json) -> None:
    architectures = config.get("architectures") or [config.get("model_type")]
    if architectures not in (["LlamaForCausalLM"], ["llama"]):
        raise UnsupportedError(f"the architecture {architectures[0]!r} (only Llama is converted)")
    if config.get("hidden_act", "silu") != "silu":
        raise UnsupportedError(f"the activation {config['hidden_act']!r}")
    for key in ("quantization_config", "attention_bias", "mlp_bias"):
        if config.get(key):
            raise UnsupportedError(f"{key} set")


def _positive(config: Json, key: str, default: float | None = None) -> float:
    value = default if config.get(key) is None else config[key]
    if not isinstance(value, int | float) or not 0 < value < 2**32:
        raise ModelError(f"{key} in config.json must be a positive number below 2^32, not {value!r}.")
    return float(value)


def _count(config: Json, key: str, default: int | None = None) -> int:
    value = _positive(config, key, default)
    if not value.is_integer():
        raise ModelError(f"{key} in config.json must be a whole number, not {value!r}.")
    return int(value)
