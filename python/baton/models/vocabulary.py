"""Carries a byte-level BPE tokenizer and its chat template over to GGUF.

llama.cpp does not read a description of how text is split: it has built-in splitters, chosen by name. So a tokenizer is
converted only if its description is exactly that of one of them.
"""

from pathlib import Path

import gguf

from .checkpoint import Json, read_json
from .errors import ModelError, UnsupportedError

_LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
_BYTE_LEVEL: Json = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}

# llama.cpp's name: the pre-tokenizer's steps, and whether a word that is itself a token skips the merges.
_SPLITTERS: dict[str, tuple[list[Json], bool]] = {
    "gpt-2": ([_BYTE_LEVEL], False),
    "smollm": ([{"type": "Digits", "individual_digits": True}, _BYTE_LEVEL], False),
    "llama-bpe": (
        [
            {"type": "Split", "pattern": {"Regex": _LLAMA3_SPLIT}, "behavior": "Isolated", "invert": False},
            _BYTE_LEVEL | {"use_regex": False},
        ],
        True,
    ),
}


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path, config: Json, size: int) -> None:
    """`size` is the number of rows in the model's embedding."""
    tokenizer = read_json(folder / "tokenizer.json")
    settings = read_json(folder / "special_tokens_map.json", optional=True)
    settings |= read_json(folder / "tokenizer_config.json", optional=True)
    generation = read_json(folder / "generation_config.json", optional=True)

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_splitter_name(tokenizer))
    tokens, types = _tokens(tokenizer, size)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_token_merges(
        [rule if isinstance(rule, str) else " ".join(rule) for rule in tokenizer["model"]["merges"]]
    )

    def special_ids(role: str) -> list[int]:
        named = settings.get(f"{role}_token")
        text = named["content"] if isinstance(named, dict) else named
        ids: list[object] = [tokens.index(text)] if text in tokens else []
        for source in (generation, config):
            value = source.get(f"{role}_token_id")
            ids += value if isinstance(value, list) else [value]
        return [token for token in dict.fromkeys(ids) if isinstance(token, int) and 0 <= token < size]

    prefix = _prefix_tokens(tokenizer)
    writer.add_add_bos_token(bool(prefix))
    if starts := prefix or special_ids("bos"):
        writer.add_bos_token_id(starts[0])
    ends = special_ids("eos")
    # Without one, llama.cpp would take token 11 for the end. It stops at any of these three.
    end_keys = (writer.add_eos_token_id, writer.add_eot_token_id, writer.add_eom_token_id)
    if not 1 <= len(ends) <= len(end_keys):
        raise UnsupportedError(f"{len(ends)} end tokens (1 to {len(end_keys)} are converted)")
    for add, token in zip(end_keys, ends, strict=False):
        add(token)

    template_file = folder / "chat_template.jinja"
    if template := template_file.read_text("utf-8") if template_file.exists() else settings.get("chat_template"):
        writer.add_chat_template(template)


def _steps(stage: Json | None, key: str) -> list[Json]:
    if stage is None:
        return []
    return list(stage[key]) if stage["type"] == "Sequence" else [stage]


def _splitter_name(tokenizer: Json) -> str:
    model = tokenizer["model"]
    if model.get("byte_fallback"):
        raise UnsupportedError("a SentencePiece tokenizer (only byte-level BPE is converted)")
    if model.get("type", "BPE") != "BPE":
        raise UnsupportedError(f"a {model['type']} tokenizer (only byte-level BPE is converted)")
    for key in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(key):
            raise UnsupportedError(f"a tokenizer that sets {key}")
    if normalizers := _steps(tokenizer.get("normalizer"), "normalizers"):
        raise UnsupportedError(f"the normalizer {normalizers[0]['type']!r}")

    steps = _steps(tokenizer.get("pre_tokenizer"), "pretokenizers")
    for step in steps:
        if step["type"] == "ByteLevel":
            step.pop("trim_offsets", None)  # Has no effect on ids.
            step.setdefault("use_regex", True)
    ignore_merges = model.get("ignore_merges", False)
    for name, description in _SPLITTERS.items():
        if description == (steps, ignore_merges):
            return name
    raise UnsupportedError(f"the pre-tokenizer {steps} and ignore_merges={ignore_merges}")


def _tokens(tokenizer: Json, size: int) -> tuple[list[str], list[gguf.TokenType]]:
    known = {token: (text, gguf.TokenType.NORMAL) for text, token in tokenizer["model"]["vocab"].items()}
    for added in tokenizer.get("added_tokens", []):
        for key in ("lstrip", "rstrip", "single_word"):
            if added.get(key):
                raise UnsupportedError(f"{key} set on the token {added['content']!r}")
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        known[added["id"]] = (added["content"], kind)
    if max(known) >= size:
        raise ModelError(f"tokenizer.json has the token id {max(known)}, but vocab_size in config.json is {size}.")
    # Embeddings are often padded to a round size, but never to many times the vocabulary.
    if size > 2 * len(known) + 1024:
        raise ModelError(f"tokenizer.json has only {len(known)} tokens, but vocab_size in config.json is {size}.")
    rows = [known.get(token) or (f"[PAD{token}]", gguf.TokenType.UNUSED) for token in range(size)]
    return [text for text, _ in rows], [kind for _, kind in rows]


def _prefix_tokens(tokenizer: Json) -> list[int]:
    """The token, if any, that the tokenizer puts before every text."""
    prefix: list[int] = []
    for step in _steps(tokenizer.get("post_processor"), "processors"):
        match step:
            case {"type": "ByteLevel"} | {"type": "TemplateProcessing", "single": [{"Sequence": _}]}:
                pass
            case {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": name}}, {"Sequence": _}]}:
                prefix += step["special_tokens"][name]["ids"]
            case _:
                raise UnsupportedError(f"the post-processor {step['type']!r}, which adds more than a start token")
    if len(prefix) > 1:
        raise UnsupportedError("a post-processor that adds several start tokens")
    return prefix
