"""Times a job at several sizes, taking turns with a peer, and prints how its time grows."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from common import print_row

MOST_ROUNDS = 15
SECONDS_A_SIZE = 0.7
TOO_LONG_SECONDS = 2

type Trial = Callable[[], float]
"""Does a job once, and returns the seconds that count."""


@dataclass
class Case:
    name: str
    sizes: Sequence[int]
    baton: Callable[[int], Trial]
    llama_server: Callable[[int], Trial] | None = None


def timed(job: Callable[[], object]) -> Trial:
    def trial() -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    return trial


def median_seconds(trials: Sequence[Trial]) -> list[float]:
    """A first round warms up, and counts only if it takes too long to repeat."""
    rounds = [[trial() for trial in trials]]
    deadline = time.monotonic() + (SECONDS_A_SIZE if sum(rounds[0]) < TOO_LONG_SECONDS else 0)
    while len(rounds) <= MOST_ROUNDS and time.monotonic() < deadline:
        rounds.append([trial() for trial in trials])
    return [statistics.median(times) for times in zip(*rounds[1:] or rounds, strict=True)]


def milliseconds(times: Iterable[float]) -> str:
    return " / ".join(
        f"{1000 * seconds:,.{0 if seconds > 0.02 else 1 if seconds > 0.002 else 2}f}" for seconds in times
    )


def print_header() -> None:
    print_row("Job", "Sizes", "Baton (ms)", "Growth", "llama-server (ms)", header=True)


def print_case(case: Case) -> None:
    sides = [case.baton, *filter(None, [case.llama_server])]
    ours, *theirs = zip(*(median_seconds([side(size) for side in sides]) for size in case.sizes), strict=True)
    growth = f"{ours[-1] / ours[-2]:.1f}" if len(ours) > 1 else ""
    sizes = " / ".join(f"{size:,}" for size in case.sizes)
    print_row(case.name, sizes, milliseconds(ours), growth, milliseconds(theirs[0]) if theirs else "")
