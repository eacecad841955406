"""A worker with many requests, or many cached prefixes. The model has a token for each byte, so a step is quick."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

from common import bench, llama_server

from sizes.growth import Case, Trial
from sizes.inputs import PLAIN_ANSWERS, tiny_model

STREAMS = 128
TOKENS_IN, TOKENS_OUT = 16, 16
PROBES = 100

salts = itertools.count(1)


def run(server: Any, requests: int, *flags: str) -> dict[str, Any]:
    """Sends prompts that no server has seen."""
    shape = [f"--random-input-len={TOKENS_IN}", "--token-range", "32", "126", *PLAIN_ANSWERS]
    results = bench(server.url, *shape, f"--num-prompts={requests}", f"--prompt-salt={next(salts)}", *flags)
    assert results["completed"] == requests, set(results["errors"])
    return results


def all_at_once(server: Any) -> Callable[[int], Trial]:
    return lambda requests: lambda: run(server, requests, f"--random-output-len={TOKENS_OUT}")["duration"]


def queue(launch: Any) -> Iterator[Case]:
    model, sizes, cells = tiny_model(), (1, STREAMS, 10 * STREAMS), STREAMS * 256
    flags = [f"--parallel={STREAMS}", f"--kv-tokens={cells}", "--no-prefix-cache"]
    # llama-server has a thread for each connection, and a small cache for each slot is its quickest.
    their_flags = f"-t 1 -c {cells} -np {STREAMS} -fa on --cache-ram 0 --threads-http {10 * STREAMS}"
    theirs = launch.enter_context(llama_server(model, their_flags))
    name = f"Requests at once, {STREAMS} streaming"
    yield Case(name, sizes, all_at_once(launch.lone_worker(model, *flags)), all_at_once(theirs))
    yield Case(f"{name}, divided", sizes, all_at_once(launch.serve(model, *flags, "--local-prefill=never")))


def cache(launch: Any) -> Iterator[Case]:
    def probe_when_full(mib: int) -> Trial:
        server = launch.serve(tiny_model(), f"--prefix-cache-mib={mib}", "--local-prefill=never")

        def cached() -> int:
            return int(server.workers("decode")[0]["kv_tokens_cached"])

        before = -1
        while cached() > before:
            before = cached()
            run(server, 16 * mib, "--random-output-len=1", "--max-concurrency=16")
        return lambda: run(server, PROBES, "--random-output-len=1", "--max-concurrency=1")["median_ttft_ms"] / 1000

    yield Case("First token, with a full prefix cache: MiB", (1, 10, 100), probe_when_full)
