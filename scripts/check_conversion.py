"""Compares a converted checkpoint, as llama.cpp runs it, with the original as transformers runs it.

Needs torch and transformers, which are not dependencies of Baton. docs/models.md has the command and the results.
"""

import argparse
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

from baton.models import resolve
from support.llama_tools import last_logits, tokenize

TEXTS = (
    "The capital of France is",
    "I'm sure they'll say it's John's, but WE'RE not; don't you think?",
    "In 1969, 3 men flew 384,400.5 km; call 0123456789 or pay  12345 (½, ², ٣٤٥).",
    "Grüße aus Köln, e\u0301 and é. Привет, мир! 你好。こんにちは 안녕 مرحبا नमस्ते 👩‍👩‍👧 🙂",
    "  two  spaces\tand a tab\n\n\nthree breaks \r\n no-break\u00a0wide\u3000end   ",
    "def fib(n: int) -> int:\n    if n <= 1:\n        return n  # \\n\n    return fib(n - 1) + fib(n - 2)\n",
    '{"a": [1, 2.5e-3, null], "url": "https://example.com/?q=x&y=%20"}',
    "<|im_start|>user\nWhat is 12 + 30?<|im_end|>\n<|im_start|>assistant\n<|endoftext|> <|im_sta",
    " ".join(f"Runner {n} hands the baton to runner {n + 1}." for n in range(16)),
)
# The largest Kullback-Leibler divergence from the original's next-token distribution that passes, in nats.
LIMITS = {"f32": 1e-5, "f16": 1e-3, "q8_0": 0.05}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a safetensors checkpoint")
    folder = parser.parse_args().folder
    # This class follows tokenizer.json to the letter; the model-specific ones may rebuild its pre-tokenizer.
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    original = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    converted = {weight_type: resolve(f"{folder}:{weight_type}") for weight_type in LIMITS}

    differing = [text for text in TEXTS if tokenize(converted["q8_0"], text) != tokenizer.encode(text)]
    count = sum(len(tokenizer.encode(text)) for text in TEXTS)
    print(f"token ids: {len(TEXTS)} texts, {count} tokens, differing: {differing}\n")
    print("| Type | Largest logit difference | Largest KL divergence (nats) | Same best token |\n|---|--:|--:|--:|")

    passed = not differing
    for weight_type, model in converted.items():
        tokens, logits = zip(*(last_logits(model, text) for text in TEXTS), strict=True)
        ours = torch.stack([torch.from_numpy(row) for row in logits]).double()
        with torch.no_grad():
            theirs = torch.stack([original(torch.tensor([ids])).logits[0, -1] for ids in tokens]).double()
        divergence = (theirs.softmax(-1) * (theirs.log_softmax(-1) - ours.log_softmax(-1))).sum(-1).max().item()
        print(
            f"| {weight_type.upper()} | {(ours - theirs).abs().max():.2g} | {divergence:.2g} "
            f"| {(ours.argmax(-1) == theirs.argmax(-1)).sum()} of {len(TEXTS)} |"
        )
        passed &= divergence <= LIMITS[weight_type]
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
