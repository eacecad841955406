"""Tiny projectors with seeded random weights for the tiny models, and images to show them."""

import base64
import struct
import zlib

import gguf
import numpy as np

from support.tiny_blocks import WIDTH, Builder

# For each model's architecture. Between them they have every way in which mtmd lays an image out.
PROJECTORS = {
    "llama": "idefics3",  # Several tiles with markup between them.
    "granitehybrid": "idefics3",
    "gemma3": "gemma3",  # One tile, longer than a step, whose tokens attend both ways.
    "qwen2vl": "qwen2vl_merger",  # One tile that grows with the image, and takes fewer positions than cells.
    "qwen35": "qwen2vl_merger",
}
IDEFICS_TOKENS = ("\n\n", "<fake_token_around_image>", "<global-img>")

INNER = 32
PATCH = 4
MERGE = 2


def _layer(model, name, rows, columns, gain=1.0):
    model.matrix(name, rows, columns, gain=gain)
    model.add(f"{name}.bias", np.zeros(rows))


def _build(kind, seed, side):
    model = Builder(seed)
    model.add("v.patch_embd.weight", model.normal(INNER, 3, PATCH, PATCH))
    for name in ("attn_q", "attn_k", "attn_v", "attn_out"):
        _layer(model, f"v.blk.0.{name}", INNER, INNER)
    _layer(model, "v.blk.0.ffn_up", 2 * INNER, INNER)
    _layer(model, "v.blk.0.ffn_down", INNER, 2 * INNER)
    for name in ("blk.0.ln1", "blk.0.ln2", "post_ln"):
        model.norm(f"v.{name}", INNER)

    if kind == "qwen2vl_merger":
        model.add("v.patch_embd.weight.1", model.normal(INNER, 3, PATCH, PATCH))
        _layer(model, "mm.0", WIDTH, INNER * MERGE**2, gain=2.0)
        _layer(model, "mm.2", WIDTH, WIDTH)
        return model
    model.matrix("v.position_embd", (side // PATCH) ** 2, INNER)
    if kind == "gemma3":
        model.norm("mm.soft_emb_norm", INNER)
        model.matrix("mm.input_projection", INNER, WIDTH, gain=2.0)
    else:
        model.matrix("mm.model.fc", WIDTH, INNER * MERGE**2)
    return model


def write_tiny_projector(path, kind, seed=0):
    side = 96 if kind == "gemma3" else 32
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_string("clip.projector_type", kind)
    writer.add_bool("clip.has_vision_encoder", True)
    writer.add_bool("clip.use_gelu", True)
    for name, value in {
        "embedding_length": INNER,
        "feed_forward_length": 2 * INNER,
        "block_count": 1,
        "attention.head_count": 1,
        "projection_dim": WIDTH,
        "image_size": side,
        "preproc_image_size": 2 * side,
        "patch_size": PATCH,
        "projector.scale_factor": MERGE,
    }.items():
        writer.add_uint32(f"clip.vision.{name}", value)
    writer.add_float32("clip.vision.attention.layer_norm_epsilon", 1e-6)
    for name in ("mean", "std"):
        writer.add_array(f"clip.vision.image_{name}", [0.5] * 3)
    for name, tensor in _build(kind, seed, side).tensors.items():
        writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def png(width, height, seed=0):
    """A PNG file of random coloured squares."""
    squares = np.random.default_rng(seed).integers(256, size=(height // 8 + 1, width // 8 + 1, 3), dtype=np.uint8)
    rows = squares.repeat(8, 0).repeat(8, 1)[:height, :width]
    parts = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),
        b"IDAT": zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in parts.items()
    )


def chat(*parts, **options):
    """A greedy request with one message. Bytes are an image's file, and a tuple holds an image's URL."""

    def content(part):
        if isinstance(part, str):
            return {"type": "text", "text": part}
        [url] = part if isinstance(part, tuple) else [f"data:image/png;base64,{base64.b64encode(part).decode()}"]
        return {"type": "image_url", "image_url": {"url": url}}

    greedy = {"max_tokens": 6, "temperature": 0, "ignore_eos": True, "logprobs": True, "top_logprobs": 5}
    return {"messages": [{"role": "user", "content": [content(part) for part in parts]}], **greedy, **options}
