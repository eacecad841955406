"""Writes tiny GGUF models with seeded random weights, which llama.cpp loads and runs like real ones.

Their text is noise, but it depends on the whole context, so a damaged KV cache shows in the logits.
Any byte may be generated, so the text is often not valid UTF-8. Control tokens always get the logit 0, far below
the best: a greedy answer runs to its limit unless a logit bias ends it.

    PYTHONPATH=tests python -m support.tiny_models OUT.gguf [--architecture llama] [--seed 0] ...
"""

import argparse
from pathlib import Path

import gguf

from support.tiny_architectures import ALL_LAYERS, LAYERS
from support.tiny_blocks import WIDTH, Builder

ARCHITECTURES = tuple(LAYERS)
# One for each way in which llama.cpp keeps a sequence: attention, a sliding window, recurrent state, and a hybrid.
CACHE_KINDS = ("llama", "gemma3", "mamba2", "granitehybrid")

CHATML = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)

# Token ids: each byte is its own id, then come the merges, then the control tokens.
MERGES = (
    *((" ", "t"), ("h", "e"), (" t", "he"), (" ", "a"), ("i", "n"), ("e", "r"), ("o", "n"), ("r", "e")),
    *((" ", "s"), (" ", "w"), ("o", "r"), ("l", "l"), ("in", "g"), ("u", "s"), ("us", "er"), ("n", "d")),
)
CONTROL_TOKENS = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
END_OF_TEXT, IM_START, IM_END = (256 + len(MERGES) + index for index in range(len(CONTROL_TOKENS)))
VOCABULARY_SIZE = IM_END + 1

LOGIT_GAIN = 3.0


def spell(raw):
    """The characters that stand for these bytes in a byte-level BPE vocabulary."""
    hidden = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
    return "".join(chr(0x100 + hidden.index(byte)) if byte in hidden else chr(byte) for byte in raw)


def merge_rules():
    return [f"{spell(left.encode())} {spell(right.encode())}" for left, right in MERGES]


def text_tokens():
    """Every token but the control tokens, in the order of their ids."""
    return [spell([byte]) for byte in range(256)] + [rule.replace(" ", "") for rule in merge_rules()]


def _add_vocabulary(writer, chat_template, extra_tokens, extra_merges, splitter):
    tokens, controls = text_tokens(), [*CONTROL_TOKENS, *extra_tokens]
    merged = [rule.replace(" ", "") for rule in extra_merges]
    normal, control = [gguf.TokenType.NORMAL], [gguf.TokenType.CONTROL]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(tokens + controls + merged)
    writer.add_token_types(normal * len(tokens) + control * len(controls) + normal * len(merged))
    writer.add_token_merges([*merge_rules(), *extra_merges])
    writer.add_bos_token_id(END_OF_TEXT)
    writer.add_eos_token_id(IM_END)
    writer.add_add_bos_token(False)
    if chat_template is not None:
        writer.add_chat_template(chat_template)


def _build(architecture, seed, layers, vocabulary_size):
    model = Builder(seed)
    # Gemma multiplies its embeddings by the root of the width itself.
    model.matrix("token_embd", vocabulary_size, WIDTH, gain=1.0 if architecture == "gemma3" else WIDTH**0.5)
    for layer in range(layers):
        model.begin_layer(layer)
        ALL_LAYERS[architecture](model, layer % 2 == 0)
    model.prefix = ""
    model.norm("output_norm")
    model.matrix("output", vocabulary_size, WIDTH, gain=LOGIT_GAIN)
    model.tensors["output.weight"][END_OF_TEXT:] = 0

    # Only Granite tells its recurrent layers by their lack of heads.
    kv_heads = model.kv_heads if architecture == "granitehybrid" else max(model.kv_heads)
    model.settings |= {
        "block_count": layers,
        "embedding_length": WIDTH,
        "attention.head_count_kv": kv_heads,
        "attention.layer_norm_rms_epsilon": 1e-5,
    }
    return model


def write_tiny_model(
    path,
    *,
    architecture="llama",
    seed=0,
    context=8192,
    rope_base=10000.0,
    chat_template=CHATML,
    layers=2,
    extra_tokens=(),
    extra_merges=(),
    splitter="gpt-2",
):
    """Writes the model and returns its path. Equal arguments give equal bytes.

    Even layers have a sliding window in "gemma3" and are recurrent in the hybrids; odd ones attend to everything.
    Each of `extra_merges` adds a token, which like a control token has the logit 0.
    """
    if architecture not in ALL_LAYERS:
        raise ValueError(f"architecture must be one of {tuple(ALL_LAYERS)}, not {architecture!r}")
    model = _build(architecture, seed, layers, VOCABULARY_SIZE + len(extra_tokens) + len(extra_merges))
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_name(f"tiny-{architecture}")
    writer.add_context_length(context)
    writer.add_rope_freq_base(rope_base)
    add = {int: writer.add_uint32, float: writer.add_float32, bool: writer.add_bool, list: writer.add_array}
    for name, value in model.settings.items():
        add[type(value)](f"{architecture}.{name}", value)
    _add_vocabulary(writer, chat_template, extra_tokens, extra_merges, splitter)
    for name, tensor in model.tensors.items():
        writer.add_tensor(name, tensor)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return Path(path)


def main():
    parser = argparse.ArgumentParser(description="Write a tiny GGUF model.", argument_default=argparse.SUPPRESS)
    parser.add_argument("path", type=Path)
    parser.add_argument("--architecture", choices=ARCHITECTURES)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--context", type=int)
    parser.add_argument("--rope-base", type=float)
    parser.add_argument("--layers", type=int)
    parser.add_argument("--chat-template")
    parser.add_argument("--no-chat-template", dest="chat_template", action="store_const", const=None)
    write_tiny_model(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
