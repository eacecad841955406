"""What the server asks of llguidance's Python package. It has this file compiled in, and runs it under sandbox.py."""

import json
import re
import resource
import sysconfig
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from llguidance import LLMatcher, LLParserLimits, LLTokenizer, _lib

# Less than any thread of a worker has, so a schema that recurses too deeply ends this process and never that one.
STACK_BYTES = 1 << 20
# A worker will take as much for the same schema.
MEMORY_BYTES = 256 << 20

MAX_REASON_LENGTH = 300
# Of an error: its place in the grammar, the lines around that, a backtrace, and advice on options that clients lack.
NOT_FOR_CLIENTS = re.compile(
    r"^at \S+ (failed to compile JSON schema: )?|(\n *\d+ \| |<backtrace>|\. Enable ').*", re.DOTALL
)


def locate() -> Callable[[None], str]:
    """Gives the libraries to load for llguidance's C interface: Python's own, whose symbols it names, and then it."""
    python = f"{sysconfig.get_config_var('LIBDIR')}/libpython{sysconfig.get_config_var('LDVERSION')}.so.1.0"
    return lambda _: json.dumps([python, _lib.__file__])


def check_schemas() -> Callable[[list[str]], str]:
    """Gives the function that answers a list of schemas with null, or with the place of a bad one and its fault."""
    allowed, _ = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (min(allowed, MEMORY_BYTES),) * 2)
    tokenizer = LLTokenizer("byte")
    threading.stack_size(STACK_BYTES)
    thread = ThreadPoolExecutor(1)

    def fault(schemas: list[str]) -> str:
        # llguidance 1.7 takes this keyword, but lets wrong values through where it meets `properties` or `allOf`.
        if any('"patternProperties":{' in schema for schema in schemas):
            return "patternProperties is not supported"
        grammar = "start: " + " | ".join(f'"{place}:" %json {schema}' for place, schema in enumerate(schemas))
        matcher = LLMatcher(tokenizer, grammar, log_level=0, limits=LLParserLimits(verbose_errors=False))
        return " ".join(NOT_FOR_CLIENTS.sub("", matcher.get_error()).split())[:MAX_REASON_LENGTH]

    def check(schemas: list[str]) -> str:
        if not (together := fault(schemas)):
            return "null"
        alone = ([place, reason] for place, schema in enumerate(schemas) if (reason := fault([schema])))
        return json.dumps(next(alone, [0, together]))

    return lambda schemas: thread.submit(check, schemas).result()
