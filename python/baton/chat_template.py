"""Renders a model's chat template for the server, which has this file compiled in and runs it as a child process.

A message on standard input is a 32-bit little-endian length and a JSON object. The first holds the template's `source`
and its special tokens; each later one holds the variables of a conversation. Each is answered on standard output with a
byte that is 1 for a refusal, a length, and the prompt or the reason.

Text may hold bytes that are not UTF-8, with which the server marks what users wrote. They pass through unchanged.
"""

import json
import resource
import struct
import sys
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

MAX_MEMORY_BYTES = 2 << 30
MAX_REASON_LENGTH = 500
LENGTH = struct.Struct("<I")
ANSWER_HEADER = struct.Struct("<?I")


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


def compile_template(source: str, **special_tokens: str) -> Template:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, loopcontrols]
    )
    environment.filters["tojson"] = tojson
    helpers: dict[str, Callable[[str], str]] = {"raise_exception": raise_exception, "strftime_now": strftime_now}
    return environment.from_string(source, {**helpers, **special_tokens, "tools": None, "documents": None})


def messages() -> Iterator[bytes]:
    while header := sys.stdin.buffer.read(LENGTH.size):
        yield sys.stdin.buffer.read(*LENGTH.unpack(header))


def decode(message: bytes) -> Any:
    return json.loads(message.decode(errors="surrogateescape"))


def answer(text: str, *, refused: bool = False) -> None:
    data = text.encode(errors="surrogateescape")
    sys.stdout.buffer.write(ANSWER_HEADER.pack(refused, len(data)) + data)
    sys.stdout.buffer.flush()


def refuse(what: str, error: Exception) -> None:
    answer(f"{what}: {str(error)[:MAX_REASON_LENGTH] or type(error).__name__}", refused=True)


def main() -> None:
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    if not 0 <= allowed <= MAX_MEMORY_BYTES:
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, ceiling))
    inbox = messages()
    # A template is a stranger's program, so it may raise anything.
    try:
        template = compile_template(**decode(next(inbox)))
    except Exception as error:
        refuse("it does not compile", error)
        return
    answer("")
    for message in inbox:
        try:
            answer(template.render(decode(message)))
        except Exception as error:
            refuse("the model's chat template rejects this conversation", error)


if __name__ == "__main__":
    main()
