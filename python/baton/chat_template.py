"""Renders a model's chat template. The server has this file compiled in, and runs it under sandbox.py."""

import contextlib
import json
from collections.abc import Callable
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

Conversation = dict[str, Any]


class GenerationTag(Extension):
    """`{% generation %}` marks the assistant's words for training. In a prompt it stands for its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


def raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def strftime_now(pattern: str) -> str:
    return datetime.now().strftime(pattern)


def tojson(value: object, ensure_ascii: bool = False, indent: int | None = None, **options: Any) -> str:
    """Jinja's own filter sorts keys and escapes HTML, which no model was trained on."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **options)


def with_parts(conversation: Conversation) -> Conversation:
    messages = conversation["messages"]
    return conversation | {"messages": [m | {"content": [{"type": "text", "text": m["content"]}]} for m in messages]}


def shows_content(render: Callable[[Conversation], str]) -> bool:
    word = "Zq7probe"
    with contextlib.suppress(Exception):
        return word in render({"messages": [{"role": "user", "content": word}], "add_generation_prompt": True})
    return False


def compile_template(source: str, **special_tokens: str) -> Callable[[Conversation], str]:
    """Gives the function that makes a prompt of a conversation's variables."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, loopcontrols]
    )
    environment.filters["tojson"] = tojson
    helpers: dict[str, Callable[[str], str]] = {"raise_exception": raise_exception, "strftime_now": strftime_now}
    render = environment.from_string(source, {**helpers, **special_tokens, "tools": None, "documents": None}).render

    def render_parts(conversation: Conversation) -> str:
        return render(with_parts(conversation))

    # Some vision models' templates take only a list of parts, and drop a string without a word.
    return render_parts if not shows_content(render) and shows_content(render_parts) else render
