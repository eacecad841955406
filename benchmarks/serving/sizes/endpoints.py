"""The HTTP API, one request at a time. The clock runs from sending a body to reading the reply's last byte."""

import http.client
import json
from collections.abc import Callable, Iterator
from typing import Any

from common import llama_server, router_with_mock

from sizes.growth import Case, Trial, timed
from sizes.inputs import LARGE_VOCABULARY, chat, prose, response_format, tiny_model, tools

CHATS, COMPLETIONS = "/v1/chat/completions", "/v1/completions"
PROMPT_TOKENS = (100, 10_000, 100_000)
ANSWER_TOKENS = (10, 1000, 10_000)
TOOLS = (1, 100, 1000)
RECORDS = 1000
HELLO = [{"role": "user", "content": "Hello"}]

type Body = dict[str, Any]


def request(server: Any, path: str, body: Body | None = None, expected: bytes = b"") -> Trial:
    text = json.dumps(body).encode() if body else None

    def exchange() -> None:
        connection = http.client.HTTPConnection(server.host, server.port)
        connection.request("POST" if body else "GET", path, text)
        response = connection.getresponse()
        reply = response.read()
        connection.close()
        assert response.status == 200 and expected in reply, reply[-500:]

    return timed(exchange)


def getting(server: Any, path: str, when: str = "") -> Case:
    return Case(f"`{path}`{when}", (1,), lambda _: request(server, path))


def their_chat(server: Any, body: Body) -> Trial:
    """llama-server renders in one request, and tokenises in another."""
    render = request(server, "/apply-template", body)
    tokenise = request(server, "/tokenize", {"content": server.call("/apply-template", body)["prompt"]})
    return lambda: render() + tokenise()


def prompts(launch: Any) -> Iterator[Case]:
    """On a lone worker, as a router shares this code."""
    model = tiny_model(LARGE_VOCABULARY)
    ours = launch.lone_worker(model, "--ctx-size=16384")
    theirs = launch.enter_context(llama_server(model, "-t 1 -c 16384 -np 1 -fa on --cache-ram 0"))

    def both(name: str, sizes: tuple[int, ...], path: str, body: Callable[[int], Body | None]) -> Case:
        return Case(name, sizes, lambda n: request(ours, path, body(n)), lambda n: request(theirs, path, body(n)))

    def rendering(name: str, sizes: tuple[int, ...], body: Callable[[int], Body]) -> Case:
        return Case(name, sizes, lambda n: request(ours, "/tokenize", body(n)), lambda n: their_chat(theirs, body(n)))

    for path in ("/health", "/v1/models"):
        yield both(f"`{path}`", (1,), path, lambda _: None)
    yield from (getting(ours, path) for path in ("/cluster_info", "/tokenizer_info", "/health_generate"))
    yield Case(
        "`/tokenize`: tokens",
        PROMPT_TOKENS,
        lambda n: request(ours, "/tokenize", {"prompt": prose(n)}),
        lambda n: request(theirs, "/tokenize", {"content": prose(n)}),
    )
    yield both("`/detokenize`: tokens", PROMPT_TOKENS, "/detokenize", lambda n: {"tokens": list(range(300, 300 + n))})
    yield rendering("Render and tokenise a chat: tokens", PROMPT_TOKENS, lambda n: {"messages": chat(n)})
    yield rendering("The same: turns of 10 tokens", (1, 100, 1000), lambda n: {"messages": chat(10 * n, 10)})
    yield rendering("The same: tools", TOOLS, lambda n: {"messages": HELLO, "tools": tools(n)})
    yield both(
        "First token under a schema: properties",
        (1, 100, 1000),
        CHATS,
        lambda n: {"messages": HELLO, "max_tokens": 1, "response_format": response_format(n)},
    )


def answers(launch: Any) -> Iterator[Case]:
    """On a router, whose mock worker answers at once by repeating the end of the prompt."""
    router = router_with_mock(launch, tiny_model(LARGE_VOCABULARY), 0)

    def repeat(text: str, expected: bytes = b"", stream: bool = True, **options: Any) -> Trial:
        body = {"messages": [{"role": "user", "content": text}], "add_generation_prompt": False, **options}
        count = router.call("/tokenize", {"prompt": f"{text}<|im_end|><|im_start|>assistant\n"})["count"]
        return request(router, CHATS, {**body, "max_tokens": count + 1, "stream": stream}, expected)

    def call(tokens: int) -> str:
        return f"<tool_call>{json.dumps({'name': 'tool_0', 'arguments': {'t0_0': prose(tokens)}})}</tool_call>"

    def first_token(path: str, **body: Any) -> Trial:
        return request(router, path, {**body, "max_tokens": 1})

    def stops(count: int) -> list[str]:
        """Each nearly matches the answer's start."""
        return [prose(250 - n) + "\0" for n in range(count)]

    yield Case("Route a prompt: token ids", PROMPT_TOKENS, lambda n: first_token(COMPLETIONS, prompt=[300] * n))
    yield Case("Route a chat: tokens", PROMPT_TOKENS, lambda n: first_token(CHATS, messages=chat(n)))
    yield Case(
        "Route a chat that must call: tools",
        TOOLS,
        lambda n: first_token(CHATS, messages=HELLO, tools=tools(n), tool_choice="required"),
    )
    yield Case("Prompts in one request", (1, 100, 1000), lambda n: first_token(COMPLETIONS, prompt=[prose(100)] * n))
    yield Case("A whole answer: tokens", ANSWER_TOKENS, lambda n: repeat(prose(n), stream=False))
    yield Case("A streamed answer: tokens", ANSWER_TOKENS, lambda n: repeat(prose(n)))
    yield Case(
        "A streamed tool call: tokens", ANSWER_TOKENS, lambda n: repeat(call(n), b'"tool_calls"', tools=tools(1))
    )
    yield Case("10,000 tokens: stop strings", (1, 3, 30), lambda n: repeat(prose(10_000), stream=False, stop=stops(n)))
    for _ in range(RECORDS):
        first_token(COMPLETIONS, prompt=[300])()
    for path in ("/metrics", "/perf_metrics", "/page/state"):
        yield getting(router, path, f", after {RECORDS:,} requests")
