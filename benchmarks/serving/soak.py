"""Sends a steady mix of requests for half an hour, and prints the memory, descriptors and threads of each process.

A router with a prefill and a decode worker gets every request, and so does a lone worker. Now and then a second
decode worker joins, and is killed while it streams. The model is tiny and the prefix caches small, so that they are
full within minutes and the run takes little of a core.
"""

import argparse
import contextlib
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import launcher, print_row
from resident import resident_mib
from sizes.inputs import prose, response_format, tiny_model, tools

from support.servers import read_events

CHATS = "/v1/chat/completions"
STATUS_PATHS = ("/health", "/cluster_info", "/metrics", "/perf_metrics", "/page/state")
AT_ONCE = 4
REPORTS = 6
EXCHANGES_A_KILL = 200


def question(chance: random.Random, **options: Any) -> dict[str, Any]:
    text = prose(10_000)[chance.randrange(30_000) :][: chance.choice((20, 50, 100, 400))]
    return {"messages": [{"role": "user", "content": text}], "max_tokens": chance.randint(1, 24), **options}


def conversation(server: Any, chance: random.Random) -> None:
    body = question(chance, cache_salt=str(chance.random()))
    body["messages"] += [server.call(CHATS, body)["choices"][0]["message"], {"role": "user", "content": "Why?"}]
    server.call(CHATS, body)


def stream(server: Any, chance: random.Random) -> None:
    body = question(chance, stream=True, n=2, logprobs=True, top_logprobs=3, stop=[str(chance.random()), "e"])
    events = list(read_events(server.send(CHATS, body)))
    assert "baton" in events[-1], events[-1]


def hang_up(server: Any, chance: random.Random) -> None:
    with contextlib.closing(server.send(CHATS, question(chance, stream=True, max_tokens=200, ignore_eos=True))):
        time.sleep(chance.uniform(0, 0.01))


def new_schema(server: Any, chance: random.Random) -> None:
    server.call(CHATS, question(chance, response_format=response_format(5, str(chance.random()))))


def tool_call(server: Any, chance: random.Random) -> None:
    server.call(CHATS, question(chance, tools=tools(1), tool_choice="required"))


def refused(server: Any, chance: random.Random) -> None:
    server.call(CHATS, question(chance, **{str(chance.random()): 1}), status=400)
    server.call(f"/{chance.random()}", status=404)


def tokenise(server: Any, chance: random.Random) -> None:
    server.call(
        "/detokenize", {"tokens": server.call("/tokenize", {"prompt": prose(chance.randint(1, 2000))})["tokens"]}
    )


def look(server: Any, chance: random.Random) -> None:
    with contextlib.closing(server.send(chance.choice(STATUS_PATHS))) as connection:
        response = connection.getresponse()
        assert response.read() and response.status == 200


KINDS: list[Callable[[Any, random.Random], None]] = [
    *(conversation, stream, hang_up, new_schema),
    *(tool_call, refused, tokenise, look),
]


def kill_under_streams(router: Any, victim: Any, chance: random.Random) -> int:
    """Returns how many streams went on elsewhere."""
    bodies = [question(chance, stream=True, max_tokens=200, ignore_eos=True) for _ in range(AT_ONCE)]
    streams = [read_events(connection) for connection in [router.send(CHATS, body) for body in bodies]]
    for events in streams:
        next(events)
    victim.process.kill()
    return sum(list(events)[-1]["baton"].get("failovers", 0) for events in streams)


def holdings(pid: int) -> str:
    descriptors, threads = (len(list(Path(f"/proc/{pid}/{part}").iterdir())) for part in ("fd", "task"))
    return f"{resident_mib(pid):.1f} / {descriptors} / {threads}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=8, help="exchanges a second with each server")
    arguments = parser.parse_args()
    model, flags = tiny_model(), ["--prefix-cache-mib=16", "--ctx-size=2048"]
    with launcher() as launch, ThreadPoolExecutor(AT_ONCE) as pool:
        router = launch.router("--local-prefill-tokens=64")
        workers = [launch.joined(router, model, role, *flags) for role in ("prefill", "decode")]
        lone = launch.lone_worker(model, *flags)
        print("Each cell is MiB with child processes / descriptors / threads.\n")
        print_row("Minutes", "Exchanges", "Failovers", "Router", "Prefill", "Decode", "Lone worker", header=True)
        start, sent, moved = time.monotonic(), 0, 0
        for report in range(1, REPORTS + 1):
            while time.monotonic() - start < 60 * arguments.minutes * report / REPORTS:
                chances = [random.Random(sent + n) for n in range(AT_ONCE)]
                for server in (router, lone):
                    for done in [pool.submit(chance.choice(KINDS), server, chance) for chance in chances]:
                        done.result()
                if sent % EXCHANGES_A_KILL == 0:
                    moved += kill_under_streams(router, launch.joined(router, model, "decode", *flags), chances[0])
                sent += AT_ONCE
                time.sleep(max(0, start + sent / arguments.rate - time.monotonic()))
            for server in (router, lone):
                server.wait_until_idle()
            sizes = (holdings(node.process.pid) for node in (router, *workers, lone))
            print_row(f"{(time.monotonic() - start) / 60:.0f}", f"{sent:,}", moved, *sizes)


if __name__ == "__main__":
    main()
