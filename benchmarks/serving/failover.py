"""How soon a router notices a lost decode worker, and how long the stream stands still until another goes on."""

import contextlib
import signal
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice, pairwise
from typing import Any

from common import launcher, model_file, print_row

from support.hanging import hung_engine
from support.servers import completion, eventually, read_events

ROUNDS = 3
PROMPT_TOKENS = 256
TOKENS_BEFORE = 16
STALL_TIMEOUT = 2
FLAGS = ("--kv-type=q8_0", "--ctx-size=1024", f"--stall-timeout={STALL_TIMEOUT}", "--drain-timeout=0")

Fault = Callable[[Any, contextlib.ExitStack], object]
FAULTS: dict[str, Fault] = {
    "SIGKILL": lambda worker, _: worker.process.kill(),
    "SIGSTOP": lambda worker, _: worker.process.send_signal(signal.SIGSTOP),
    f"Hung engine, `--stall-timeout {STALL_TIMEOUT}`": lambda worker, undo: undo.enter_context(
        hung_engine(worker.process.pid)
    ),
}


def lose_a_worker(router: Any, decoders: list[Any], fault: Fault, first_token: int) -> tuple[float, float]:
    """Returns the seconds until the router knew, and the stream's longest gap. The worker is taken off the list."""
    body = completion([*range(first_token, first_token + PROMPT_TOKENS)], max_tokens=4 * TOKENS_BEFORE, stream=True)
    events = read_events(router.send("/v1/completions", body))
    times = [time.monotonic() for _ in islice(events, TOKENS_BEFORE)]
    [pid] = (worker["pid"] for worker in router.workers("decode") if worker["active_requests"])
    [victim] = (worker for worker in decoders if worker.process.pid == pid)
    with contextlib.ExitStack() as undo, ThreadPoolExecutor(1) as reader:
        rest = reader.submit(lambda: [time.monotonic() for _ in events])
        began = time.monotonic()
        fault(victim, undo)
        eventually(lambda: all(worker["pid"] != pid or worker["state"] == "stuck" for worker in router.workers()))
        noticed = time.monotonic() - began
        times += rest.result()
    victim.stop()
    decoders.remove(victim)
    return noticed, max(later - earlier for earlier, later in pairwise(times))


def main() -> None:
    model = model_file()
    print_row("Fault", "Noticed after (s)", "Longest gap (s)", header=True)
    with launcher() as launch:
        router = launch.router("--local-prefill=never")
        launch.joined(router, model, "prefill", *FLAGS)
        decoders = [launch.joined(router, model, "decode", *FLAGS)]
        first_tokens = count(1000, 1000)
        for name, fault in FAULTS.items():
            rounds = []
            for _ in range(ROUNDS):
                decoders.append(launch.joined(router, model, "decode", *FLAGS))
                rounds.append(lose_a_worker(router, decoders, fault, next(first_tokens)))
            print_row(name, *(f"{statistics.median(column):.2f}" for column in zip(*rounds, strict=True)))


if __name__ == "__main__":
    main()
