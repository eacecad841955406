"""The models and texts that are measured."""

import functools
import random
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import gguf
from common import BUILD, model_file

from support.chat_templates import TOOL_FORMS
from support.tiny_models import VOCABULARY_SIZE, text_tokens, write_tiny_model

LARGE_VOCABULARY = 150_000
BYTES_A_TOKEN = 4
TOKENS_A_TURN = 250
# Flags of `baton bench`. llama-server fails a request whose answer is not UTF-8, as a random model's seldom is.
PLAIN_ANSWERS = ("--ignore-eos", '--extra-body={"logit_bias": {"97": 100}}')


def merges(count: int) -> list[str]:
    """The real model's, so that prose has its usual tokens, and then pairs of those at random."""
    real = gguf.GGUFReader(model_file()).fields["tokenizer.ggml.merges"].contents()
    known = set(text_tokens())
    rules: dict[str, str] = {}
    for rule in real:
        if (token := rule.replace(" ", "")) not in known:
            rules[token] = rule
    tokens, chance = list(rules)[:4000], random.Random(0)
    while len(rules) < count:
        left, right = chance.choices(tokens, k=2)
        if left + right not in known:
            rules.setdefault(left + right, f"{left} {right}")
    return list(rules.values())


def tiny_model(vocabulary: int = VOCABULARY_SIZE) -> Path:
    """Two narrow layers, with Qwen's word splitter and form of tool call. It is written once, into the build folder."""
    path = BUILD / f"tiny-{vocabulary}.gguf"
    if not path.exists():
        extra = merges(vocabulary - VOCABULARY_SIZE) if vocabulary > VOCABULARY_SIZE else []
        options = {"context": 1 << 20, "chat_template": TOOL_FORMS["hermes"], "splitter": "qwen2"}
        write_tiny_model(path.with_suffix(".part"), extra_merges=extra, **options).rename(path)
    return path


@functools.cache
def prose(tokens: int) -> str:
    """About so many tokens of Python's language reference."""
    whole = " ".join(word for word in " ".join(topics.values()).split() if len(word) < 30)
    length = tokens * BYTES_A_TOKEN
    return (whole * (1 + length // len(whole)))[:length]


def chat(tokens: int, tokens_a_turn: int = TOKENS_A_TURN) -> list[dict[str, str]]:
    text, step = prose(tokens), tokens_a_turn * BYTES_A_TOKEN
    turns = [text[start : start + step] for start in range(0, len(text), step)]
    return [{"role": "user" if (len(turns) - n) % 2 else "assistant", "content": turn} for n, turn in enumerate(turns)]


def schema(properties: int, prefix: str = "field") -> dict[str, Any]:
    kinds: list[dict[str, Any]] = [{"type": "string"}, {"type": "integer"}, {"enum": ["low", "high"]}]
    fields = {f"{prefix}_{n}": kinds[n % len(kinds)] for n in range(properties)}
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def response_format(properties: int, prefix: str = "field") -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": "form", "schema": schema(properties, prefix)}}


def tools(count: int) -> list[dict[str, Any]]:
    functions = (
        {"name": f"tool_{n}", "description": prose(20), "parameters": schema(3, f"t{n}")} for n in range(count)
    )
    return [{"type": "function", "function": function} for function in functions]
