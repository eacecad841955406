"""The parts of the benchmark: what each runs, and how it is judged."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from entries import NIXL_ON_TCP, ROWS, SHM, TCP, Entry, Row
from job import KIB, MIB, Job
from results import Results
from tables import Figure, Table, at_least, best, gigabytes, number, ratio, size_name

SHARE_OF_LIMIT = 0.85
# "No loss" and "no cliff", with room for the noise between two runs.
LAZY_SHARE = 0.9
ODD_SHARE = 0.75
ODD_SIZES = (1001, 5003, 20011, 100003)

CELLS = list(itertools.product(SHM.sizes, SHM.ops))
CELL_NAMES = [f"{size_name(size)} {op}" for size, op in CELLS]


@dataclass(frozen=True)
class Part:
    entries: Sequence[Entry]
    tables: Callable[[Results], Iterator[Table]]


def bandwidth(results: Results, entry: Entry, size: int, op: str, path: str = "") -> Figure:
    return results.figure(entry, "bytes_per_second", size, op, path)


def blocks(row: Row) -> Part:
    def tables(results: Results) -> Iterator[Table]:
        ways = results.paths(row.limit)
        heading = ["Block", "C++", "baton.nixl", "Best peer", "Ratios", "Limit", "Target", "Met"]
        verdicts = Table(f"{row.title}, GB/s", heading)
        for (size, op), name in zip(CELLS, CELL_NAMES, strict=True):
            ours = [bandwidth(results, entry, size, op) for entry in row.batons]
            peer, peer_name = best((bandwidth(results, entry, size, op), entry.name) for entry in row.peers)
            limit, _ = best((bandwidth(results, row.limit, size, op, way), way) for way in ways)
            # What a peer reaches is within the machine's limit, whatever our own loops reached.
            limit = limit and max(limit, peer or 0)
            wanted = row.ratios[bisect.bisect_left((4 * KIB, 32 * KIB), size)]
            bounds = [
                (peer and peer * wanted, f"{wanted}x"),
                (limit and limit * SHARE_OF_LIMIT, f"{SHARE_OF_LIMIT:.0%} of limit"),
            ]
            target, reason = best(bounds, lowest=True)
            verdicts.rows.append(
                [
                    name,
                    *map(gigabytes, ours),
                    f"{gigabytes(peer)} ({peer_name})" if peer else "-",
                    " / ".join(number(ratio(figure, peer), suffix="x") for figure in ours),
                    gigabytes(limit),
                    f"{gigabytes(target)} ({reason})",
                    " / ".join(at_least(figure, target) for figure in ours),
                ]
            )
        yield verdicts
        others = Table(f"{row.title}: the peers and the limits, GB/s", ["", *CELL_NAMES])
        for entry, way in [*((peer, "") for peer in row.peers), *((row.limit, way) for way in ways)]:
            if entry in results.runs and entry.job.memory == row.job.memory:
                figures = [gigabytes(bandwidth(results, entry, *cell, way)) for cell in CELLS]
                others.rows.append([f"{entry.name}, {way}" if way else entry.name, *figures])
        yield others

    return Part([*row.batons, *row.peers, row.limit], tables)


def compared(name: str, pairs: list[tuple[Figure, Figure]], share: float) -> list[str]:
    """A row of figures, each with its ratio to a base, and whether every ratio reaches `share`."""
    ratios = [ratio(*pair) for pair in pairs]
    cells = [f"{gigabytes(value)} ({number(ratio(value, base), suffix='x')})" for value, base in pairs]
    worst = None if None in ratios else best(((each, "") for each in ratios), lowest=True)[0]
    return [name, *cells, at_least(worst, share)]


def against(title: str, share: float, pairs: dict[str, tuple[Entry, Entry]]) -> Part:
    """Each entry against its base, cell by cell."""

    def tables(results: Results) -> Iterator[Table]:
        table = Table(title, ["", *CELL_NAMES, f"All {share}x or more"])
        for name, (entry, base) in pairs.items():
            figures = [(bandwidth(results, entry, *cell), bandwidth(results, base, *cell)) for cell in CELLS]
            table.rows.append(compared(name, figures, share))
        yield table

    return Part([entry for pair in pairs.values() for entry in pair], tables)


def lazy_caller() -> Part:
    pairs = {
        f"{row.title}; {tight.name}": (replace(tight.changed(poll_ms=50, rounds=3), runs="every other pass"), tight)
        for row in ROWS.values()
        for tight in row.batons
    }
    return against("A caller that polls every 50 ms, GB/s (against a tight loop)", LAZY_SHARE, pairs)


def encrypted() -> Part:
    pairs = {"Baton, C++": (ROWS["tcp"].batons[0].changed(encrypt=True, max_bytes=32 * MIB), NIXL_ON_TCP)}
    return against("Encrypted TCP, GB/s (against NIXL as installed, which does not encrypt)", 1, pairs)


def odd_sizes() -> Part:
    aligned = {row.title: row.batons[0] for row in ROWS.values()}
    odd = {title: entry.changed(sizes=ODD_SIZES, misalign=3) for title, entry in aligned.items()}
    cells = list(itertools.product(ODD_SIZES, SHM.ops))

    def expected(results: Results, entry: Entry, size: int, op: str) -> Figure:
        """As if a block's time grew in a straight line between the aligned sizes on each side."""
        above = bisect.bisect(entry.job.sizes, size)
        small, large = entry.job.sizes[above - 1 : above + 1]
        small_time, large_time = (ratio(each, bandwidth(results, entry, each, op)) for each in (small, large))
        if small_time is None or large_time is None:
            return None
        return size / (small_time + (large_time - small_time) * (size - small) / (large - small))

    def tables(results: Results) -> Iterator[Table]:
        heading = ["", *(f"{size} B {op}" for size, op in cells), f"All {ODD_SHARE}x or more"]
        table = Table("Odd sizes, 3 bytes out of line, GB/s (against the aligned sizes, interpolated)", heading)
        for title, entry in odd.items():
            figures = [(bandwidth(results, entry, *cell), expected(results, aligned[title], *cell)) for cell in cells]
            table.rows.append(compared(title, figures, ODD_SHARE))
        yield table

    return Part([*aligned.values(), *odd.values()], tables)


# For each test: the ratio to UCX that is aimed for, and the interfaces whose best that is. Latencies aim lower.
MESSAGE_TARGETS: dict[tuple[str, str], tuple[float | None, tuple[str, ...]]] = {
    ("shm", "put_lat"): (1.1, ("uct", "ucp")),
    ("shm", "put_bw"): (2, ("uct", "ucp")),
    ("shm", "notify_lat"): (None, ("uct", "ucp")),
    ("shm", "notify_bw"): (2, ("ucp",)),
    ("tcp", "put_lat"): (1, ("ucp",)),
    ("tcp", "put_bw"): (10, ("ucp",)),
    ("tcp", "notify_lat"): (1, ("uct", "ucp")),
    ("tcp", "notify_bw"): (10, ("uct", "ucp")),
}


def messages() -> Part:
    def entries(transport: str, test: str) -> dict[str, Entry]:
        job = Job(test=test, transport=transport, sizes=(8,))
        found = {"baton": Entry("Baton, C++", "baton", job)}
        # UCT's TCP transport has no short put.
        for layer in ("ucp",) if transport == "tcp" and test.startswith("put") else ("uct", "ucp"):
            found[layer] = Entry(layer.upper(), "ucx", replace(job, method=layer))
            found[f"{layer} perftest"] = replace(found[layer], program="ucx_perftest", runs="once")
        return found

    def tables(results: Results) -> Iterator[Table]:
        heading = ["", "Baton", "UCT", "UCP", "ucx_perftest, UCT / UCP", "Ratio", "Target", "Met"]
        table = Table("Messages of 8 bytes", heading)
        for (transport, test), (wanted, layers) in MESSAGE_TARGETS.items():
            latency = test.endswith("lat")
            rival = layers[0].upper() if len(layers) == 1 else "the better"
            key, unit, unit_name = ("latency_ns", 1, "ns") if latency else ("messages_per_second", 1e6, "M/s")
            figures = {name: results.figure(entry, key, 8) for name, entry in entries(transport, test).items()}
            achieved = ratio(figures["baton"], best(((figures[layer], "") for layer in layers), lowest=latency)[0])
            table.rows.append(
                [
                    f"{transport} {test}, {unit_name}",
                    *(number(figures.get(name), unit) for name in ("baton", "uct", "ucp")),
                    " / ".join(number(figures.get(f"{layer} perftest"), unit) for layer in ("uct", "ucp")),
                    number(achieved, suffix="x"),
                    f"{'at most ' if latency else ''}{wanted}x {rival}" if wanted else "-",
                    at_least(wanted, achieved) if latency else at_least(achieved, wanted),
                ]
            )
        yield table

    return Part([entry for test in MESSAGE_TARGETS for entry in entries(*test).values()], tables)


def footprint() -> Part:
    def entry(test: str, program: str, job: Job) -> Entry:
        return Entry(program, program, replace(job, test=test, pool=4 * MIB, sizes=(32 * KIB,)), runs="once")

    # A title, the key and unit of the figure, the most that is allowed, and the entries.
    lines = [
        (f"{title}, {job.transport}", key, unit, most, [entry(test, program, job) for program in programs])
        for title, test, key, unit, most, programs in (
            ("Idle, % of a core", "idle", "percent_of_a_core", 1, 0.5, ("baton.nixl", "nixl")),
            ("MiB a peer, with 200 peers", "peers", "bytes_a_peer", MIB, 8, ("baton.nixl",)),
        )
        for job in (SHM, TCP)
    ]

    def tables(results: Results) -> Iterator[Table]:
        table = Table("Footprint", ["", "baton.nixl", "NIXL, as installed", "Target", "Met"])
        for title, key, unit, most, entries in lines:
            ours, nixl, *_ = *(ratio(results.figure(each, key), unit) for each in entries), None
            table.rows.append([title, number(ours), number(nixl), f"under {most}", at_least(most, ours)])
        yield table

    return Part([each for *_, entries in lines for each in entries], tables)


def back_ends() -> Part:
    """Baton on UCX and NIXL, against the same libraries used directly."""

    def entries(row: Row) -> Iterator[Entry]:
        for library in ("ucx", "nixl"):
            yield Entry(f"Baton on {library}", "baton", replace(row.job, transport=library))
            yield from (peer for peer in row.peers if peer.program == library)

    row = list(entries(ROWS["tcp"]))

    def tables(results: Results) -> Iterator[Table]:
        lines: list[Sequence[str]] = [
            [entry.name, *(gigabytes(bandwidth(results, entry, *cell)) for cell in CELLS)] for entry in row
        ]
        yield Table("Back ends, loopback TCP, GB/s", ["", *CELL_NAMES], lines)

    return Part(row, tables)


PARTS = {name: blocks(row) for name, row in ROWS.items()} | {
    "lazy": lazy_caller(),
    "odd": odd_sizes(),
    "encrypted": encrypted(),
    "messages": messages(),
    "footprint": footprint(),
    "backends": back_ends(),
}
