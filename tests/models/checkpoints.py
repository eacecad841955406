"""Tiny Llama checkpoints in the layout of transformers, and a forward pass in its conventions to judge them by."""

import json

import numpy as np
from safetensors.numpy import save

from support import tiny_models as tiny

WIDTH, HIDDEN, HEADS, KV_HEADS, HEAD_SIZE, LAYERS = 64, 80, 4, 2, 32, 2
ROWS = tiny.VOCABULARY_SIZE + 5
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "vocab_size": ROWS,
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "head_dim": HEAD_SIZE,
    "num_hidden_layers": LAYERS,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500.0,
}


def tokenizer_json(**model):
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    vocabulary = {text: token for token, text in enumerate(tiny.text_tokens())}
    return {
        "added_tokens": [
            {"id": token, "content": text} | flags for token, text in enumerate(tiny.CONTROL_TOKENS, tiny.END_OF_TEXT)
        ],
        "pre_tokenizer": BYTE_LEVEL,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": [rule.split() for rule in tiny.merge_rules()]} | model,
    }


def random_weights(seed=0):
    """Multiples of 1/256 below 1 (norms: of 1/128), which float16 and bfloat16 both hold exactly."""
    random = np.random.default_rng(seed)

    def matrix(*shape):
        return random.integers(-64, 65, shape).astype(np.float32) / 256

    def norm():
        return random.integers(96, 160, WIDTH).astype(np.float32) / 128

    weights = {"model.embed_tokens": matrix(ROWS, WIDTH), "model.norm": norm(), "lm_head": matrix(ROWS, WIDTH)}
    for layer in range(LAYERS):
        block = {
            "input_layernorm": norm(),
            "self_attn.q_proj": matrix(HEADS * HEAD_SIZE, WIDTH),
            "self_attn.k_proj": matrix(KV_HEADS * HEAD_SIZE, WIDTH),
            "self_attn.v_proj": matrix(KV_HEADS * HEAD_SIZE, WIDTH),
            "self_attn.o_proj": matrix(WIDTH, HEADS * HEAD_SIZE),
            "post_attention_layernorm": norm(),
            "mlp.gate_proj": matrix(HIDDEN, WIDTH),
            "mlp.up_proj": matrix(HIDDEN, WIDTH),
            "mlp.down_proj": matrix(WIDTH, HIDDEN),
        }
        weights |= {f"model.layers.{layer}.{name}": values for name, values in block.items()}
    return {f"{name}.weight": values for name, values in weights.items()}


def _safetensors(weights, dtype):
    if dtype != "bfloat16":
        return save({name: values.astype(dtype) for name, values in weights.items()})
    # numpy has no bfloat16, so its bits are saved as integers and relabelled.
    raw = save({name: (values.view(np.uint32) >> 16).astype(np.uint16) for name, values in weights.items()})
    end = 8 + int.from_bytes(raw[:8], "little")
    header = raw[8:end].replace(b'"U16"', b'"BF16"')
    return len(header).to_bytes(8, "little") + header + raw[end:]


def checkpoint_files(*, config=None, tokenizer=None, weights=None, dtype="float32", shards=1):
    """File name to content. `config` and `tokenizer` override keys of the usual ones."""
    documents = {
        "config.json": CONFIG | (config or {}),
        "tokenizer.json": tokenizer_json() | (tokenizer or {}),
        "tokenizer_config.json": {"eos_token": "<|im_end|>", "chat_template": tiny.CHATML},
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    tensors = list((weights or random_weights()).items())
    for shard in range(shards):
        name = f"model-{shard + 1:05}-of-{shards:05}.safetensors" if shards > 1 else "model.safetensors"
        files[name] = _safetensors(dict(tensors[shard::shards]), dtype)
    return files


def write_checkpoint(folder, **options):
    folder.mkdir(exist_ok=True)
    for name, content in checkpoint_files(**options).items():
        (folder / name).write_bytes(content)
    return folder


def reference_logits(weights, tokens, rope_divisors=1.0):
    """The logits after the last token."""
    count = len(tokens)
    frequencies = CONFIG["rope_theta"] ** -(np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE) / rope_divisors
    turn = np.exp(1j * np.outer(np.arange(count), frequencies))
    future = np.triu(np.full((count, count), -np.inf), 1)

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + CONFIG["rms_norm_eps"]) * weights[f"{name}.weight"]

    def project(x, name):
        return x @ weights[f"{name}.weight"].T

    def heads(x):
        x = x.reshape(count, -1, HEAD_SIZE).swapaxes(0, 1)
        return x.repeat(HEADS // len(x), axis=0)

    def rotated(x):
        first, second = np.split(heads(x), 2, axis=-1)
        return (first + 1j * second) * turn

    x = weights["model.embed_tokens.weight"][tokens].astype(np.float64)
    for block in (f"model.layers.{layer}" for layer in range(LAYERS)):
        q, k, v = (project(norm(x, f"{block}.input_layernorm"), f"{block}.self_attn.{n}_proj") for n in "qkv")
        scores = np.exp((rotated(q) @ rotated(k).conj().swapaxes(1, 2)).real / HEAD_SIZE**0.5 + future)
        attended = scores / scores.sum(-1, keepdims=True) @ heads(v)
        x += project(attended.swapaxes(0, 1).reshape(count, -1), f"{block}.self_attn.o_proj")
        normed = norm(x, f"{block}.post_attention_layernorm")
        gate, up = project(normed, f"{block}.mlp.gate_proj"), project(normed, f"{block}.mlp.up_proj")
        x += project(gate / (1 + np.exp(-gate)) * up, f"{block}.mlp.down_proj")
    return project(norm(x[-1], "model.norm"), "lm_head" if "lm_head.weight" in weights else "model.embed_tokens")
