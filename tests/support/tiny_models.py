"""Writes tiny GGUF models with seeded random weights, which llama.cpp loads and runs like real ones.

Their text is noise, but it depends on the whole context, so a damaged KV cache shows in the logits.
Any byte may be generated, so the text is often not valid UTF-8. Control tokens always get the logit 0, far below
the best: a greedy answer runs to its limit unless a logit bias ends it.

    python tests/support/tiny_models.py OUT.gguf [--architecture llama] [--seed 0] ...
"""

import argparse
from pathlib import Path

import gguf
import numpy as np

ARCHITECTURES = ("llama", "gemma3", "mamba2", "granitehybrid")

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

WIDTH = 128
FEED_FORWARD = 128
HEADS = 4
KV_HEADS = 2
HEAD_SIZE = WIDTH // HEADS
SLIDING_WINDOW = 64
SSM_HEADS = 4
SSM_STATE = 16
SSM_KERNEL = 4

# Attention scores get a deviation of this gain squared. Much less averages a long context away; much more
# looks at a single position.
QUERY_KEY_GAIN = 1.6
# Lets what comes from the context outweigh the last token's own embedding.
CONTEXT_GAIN = 3.0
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


class _Weights:
    def __init__(self, writer, seed):
        self.add = writer.add_tensor
        self.random = np.random.default_rng(seed)

    def normal(self, rows, columns, gain=1.0):
        return self.random.standard_normal((rows, columns), dtype=np.float32) * (gain / columns**0.5)

    def matrix(self, name, rows, columns, gain=1.0):
        self.add(f"{name}.weight", self.normal(rows, columns, gain))

    def norm(self, name, shape=WIDTH, gain=1.0):
        self.add(f"{name}.weight", np.full(shape, gain, np.float32))

    def attention(self, block):
        self.matrix(f"{block}.attn_q", WIDTH, WIDTH, QUERY_KEY_GAIN)
        self.matrix(f"{block}.attn_k", KV_HEADS * HEAD_SIZE, WIDTH, QUERY_KEY_GAIN)
        self.matrix(f"{block}.attn_v", KV_HEADS * HEAD_SIZE, WIDTH)
        self.matrix(f"{block}.attn_output", WIDTH, WIDTH, CONTEXT_GAIN)

    def feed_forward(self, block):
        self.norm(f"{block}.ffn_norm")
        self.matrix(f"{block}.ffn_gate", FEED_FORWARD, WIDTH)
        self.matrix(f"{block}.ffn_up", FEED_FORWARD, WIDTH)
        self.matrix(f"{block}.ffn_down", WIDTH, FEED_FORWARD)

    def gemma_norms(self, block):
        self.norm(f"{block}.attn_q_norm", HEAD_SIZE, QUERY_KEY_GAIN)
        self.norm(f"{block}.attn_k_norm", HEAD_SIZE, QUERY_KEY_GAIN)
        self.norm(f"{block}.post_attention_norm")
        self.norm(f"{block}.post_ffw_norm")

    def state_space(self, block):
        inner = 2 * WIDTH
        convolved = inner + 2 * SSM_STATE
        self.matrix(f"{block}.ssm_in", inner + convolved + SSM_HEADS, WIDTH)
        self.matrix(f"{block}.ssm_conv1d", convolved, SSM_KERNEL)
        self.add(f"{block}.ssm_conv1d.bias", np.zeros(convolved, np.float32))
        self.add(f"{block}.ssm_dt.bias", np.zeros(SSM_HEADS, np.float32))
        # The heads forget over two tokens to ten thousand.
        self.add(f"{block}.ssm_a", -np.geomspace(0.5, 1e-4, SSM_HEADS, dtype=np.float32).reshape(-1, 1))
        self.add(f"{block}.ssm_d", np.ones((SSM_HEADS, 1), np.float32))
        self.norm(f"{block}.ssm_norm", (1, inner))
        self.matrix(f"{block}.ssm_out", WIDTH, inner)


def _add_vocabulary(writer, chat_template):
    tokens = text_tokens()
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list([*tokens, *CONTROL_TOKENS])
    writer.add_token_types([gguf.TokenType.NORMAL] * len(tokens) + [gguf.TokenType.CONTROL] * len(CONTROL_TOKENS))
    writer.add_token_merges(merge_rules())
    writer.add_bos_token_id(END_OF_TEXT)
    writer.add_eos_token_id(IM_END)
    writer.add_add_bos_token(False)
    if chat_template is not None:
        writer.add_chat_template(chat_template)


def _add_shape(writer, architecture, recurrent):
    writer.add_block_count(len(recurrent))
    writer.add_embedding_length(WIDTH)
    writer.add_layer_norm_rms_eps(1e-5)
    if architecture == "mamba2":
        writer.add_head_count(SSM_HEADS)  # llama.cpp sizes this architecture's tensors by it.
    else:
        writer.add_feed_forward_length(FEED_FORWARD)
        writer.add_head_count(HEADS)
        writer.add_head_count_kv([0 if flag else KV_HEADS for flag in recurrent] if any(recurrent) else KV_HEADS)
    if any(recurrent):
        writer.add_ssm_conv_kernel(SSM_KERNEL)
        writer.add_ssm_inner_size(2 * WIDTH)
        writer.add_ssm_state_size(SSM_STATE)
        writer.add_ssm_time_step_rank(SSM_HEADS)
        writer.add_uint32(f"{architecture}.ssm.group_count", 1)
    if architecture == "gemma3":
        writer.add_sliding_window(SLIDING_WINDOW)
        writer.add_uint32("gemma3.attention.sliding_window_pattern", 2)
    if architecture == "granitehybrid":
        writer.add_rope_scaling_finetuned(True)  # This architecture's switch for RoPE.


def write_tiny_model(
    path, *, architecture="llama", seed=0, context=8192, rope_base=10000.0, chat_template=CHATML, layers=2
):
    """Writes the model and returns its path. Equal arguments give equal bytes.

    Even layers have a sliding window in "gemma3" and are recurrent in "granitehybrid"; odd ones attend to everything.
    """
    if architecture not in ARCHITECTURES:
        raise ValueError(f"architecture must be one of {ARCHITECTURES}, not {architecture!r}")
    recurrent = [
        architecture == "mamba2" or (architecture == "granitehybrid" and layer % 2 == 0) for layer in range(layers)
    ]
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_name(f"tiny-{architecture}")
    writer.add_context_length(context)
    writer.add_rope_freq_base(rope_base)
    _add_shape(writer, architecture, recurrent)
    _add_vocabulary(writer, chat_template)

    weights = _Weights(writer, seed)
    # Gemma multiplies its embeddings by the root of the width itself.
    weights.matrix("token_embd", VOCABULARY_SIZE, WIDTH, 1.0 if architecture == "gemma3" else WIDTH**0.5)
    for layer in range(layers):
        block = f"blk.{layer}"
        weights.norm(f"{block}.attn_norm")
        if recurrent[layer]:
            weights.state_space(block)
        else:
            weights.attention(block)
        if architecture != "mamba2":
            weights.feed_forward(block)
        if architecture == "gemma3":
            weights.gemma_norms(block)
    weights.norm("output_norm")
    output = weights.normal(VOCABULARY_SIZE, WIDTH, LOGIT_GAIN)
    output[END_OF_TEXT:] = 0
    weights.add("output.weight", output)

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
