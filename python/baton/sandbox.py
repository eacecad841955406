"""Runs work that a stranger's input may crash or hang, for the server, which has this file compiled in.

A message on standard input is a 32-bit little-endian length and JSON. The first holds a `script`, an `entry` function's
name, and that function's `arguments`. The function returns another, which is called with each later message.
Each message is answered on standard output with a byte that is 1 for a refusal, a length, and the text or the reason.

Text may hold bytes that are not UTF-8, with which the server marks what users wrote. They pass through unchanged.
"""

import json
import resource
import struct
import sys
from collections.abc import Callable, Iterator
from typing import Any

MAX_MEMORY_BYTES = 2 << 30
MAX_REASON_LENGTH = 500
LENGTH = struct.Struct("<I")
ANSWER_HEADER = struct.Struct("<?I")


def messages() -> Iterator[bytes]:
    while header := sys.stdin.buffer.read(LENGTH.size):
        yield sys.stdin.buffer.read(*LENGTH.unpack(header))


def decode(message: bytes) -> Any:
    return json.loads(message.decode(errors="surrogateescape"))


def answer(text: str, *, refused: bool = False) -> None:
    data = text.encode(errors="surrogateescape")
    sys.stdout.buffer.write(ANSWER_HEADER.pack(refused, len(data)) + data)
    sys.stdout.buffer.flush()


def refuse(error: Exception) -> None:
    answer(str(error)[:MAX_REASON_LENGTH] or type(error).__name__, refused=True)


def enter(script: str, entry: str, arguments: dict[str, Any]) -> Callable[[Any], str]:
    names: dict[str, Any] = {"__name__": entry}
    exec(script, names)
    handle: Callable[[Any], str] = names[entry](**arguments)
    return handle


def main() -> None:
    allowed, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    if not 0 <= allowed <= MAX_MEMORY_BYTES:
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, ceiling))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    inbox = messages()
    # A chat template is a stranger's program, so it may raise anything.
    try:
        handle = enter(**decode(next(inbox)))
    except Exception as error:
        refuse(error)
        return
    answer("")
    for message in inbox:
        try:
            answer(handle(decode(message)))
        except Exception as error:
            refuse(error)


if __name__ == "__main__":
    main()
