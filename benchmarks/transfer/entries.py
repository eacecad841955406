"""Who is measured, and with which settings. README.md says how the best settings were found."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from job import MIB, Job


@dataclass(frozen=True)
class Entry:
    name: str
    program: str
    job: Job
    settings: tuple[tuple[str, str], ...] = ()
    # Entries that are slow to run, or steady, sit out some passes.
    runs: Literal["every pass", "every other pass", "once"] = "every pass"

    def runs_in(self, pass_number: int) -> bool:
        return self.runs == "every pass" or pass_number == 0 or (self.runs != "once" and pass_number % 2 == 0)

    def changed(self, **fields: Any) -> "Entry":
        return replace(self, job=replace(self.job, **fields))


@dataclass(frozen=True)
class Row:
    """One way of moving blocks, and the ratios that it aims for up to 4 KiB, at 32 KiB and at 1 MiB."""

    title: str
    job: Job
    ratios: tuple[float, float, float]
    peers: tuple[Entry, ...]

    @property
    def batons(self) -> tuple[Entry, Entry]:
        return Entry("Baton, C++", "baton", self.job), Entry("baton.nixl", "baton.nixl", self.job)

    @property
    def limit(self) -> Entry:
        return Entry("Limit", "limits", self.job)


def _peer(name: str, program: str, job: Job, **settings: str) -> Entry:
    return Entry(name, program, job, tuple(settings.items()))


def _fewer_bytes(job: Job) -> Job:
    """For peers that are slow at some size. They are no faster with more."""
    return replace(job, max_blocks=2048, max_bytes=16 * MIB)


def _ucp(job: Job) -> Job:
    return replace(job, method="ucp")


def _polling(job: Job) -> Job:
    """NIXL's progress thread only competes with an initiator that polls."""
    return replace(job, progress_threads=("target",))


SHM = Job(transport="shm")
MAPPED = Job(transport="shm", memory="baton")
TCP = Job(transport="tcp")
SLOW_SHM = _fewer_bytes(SHM)
SLOW_TCP = _fewer_bytes(TCP)

# Without cross-process copy, UCX passes blocks through a queue in shared memory, with a core at each end.
QUEUE = {"UCX_TLS": "posix", "UCX_MM_ERROR_HANDLING": "y", "UCX_MM_SEG_SIZE": "32k", "UCX_MM_FIFO_SIZE": "256"}
SEGMENTS = {"UCX_TCP_TX_SEG_SIZE": "256k", "UCX_TCP_RX_SEG_SIZE": "256k", "UCX_TCP_PUT_ENABLE": "n"}

NIXL_ON_TCP = _peer("NIXL, as installed", "nixl", SLOW_TCP)
# Its wheel has no path of its own for one host.
MOONCAKES = (
    _peer("Mooncake (TCP), as installed", "mooncake", SLOW_TCP),
    _peer("Mooncake (TCP), tuned", "mooncake", SLOW_TCP, MC_TCP_LANES_PER_PEER="16", MC_TCP_SLICE_SIZE=str(MIB)),
)
ONE_HOST_PEERS = (
    _peer("NIXL, as installed", "nixl", SLOW_SHM),
    _peer("NIXL, polling", "nixl", _polling(SLOW_SHM)),
    _peer("NIXL, tuned", "nixl", _polling(SHM), **QUEUE),
    _peer("UCX, as installed", "ucx", _ucp(SLOW_SHM)),
    _peer("UCX, tuned", "ucx", _ucp(SHM), **QUEUE),
    *MOONCAKES,
)
TCP_PEERS = (
    NIXL_ON_TCP,
    _peer("NIXL, polling", "nixl", _polling(SLOW_TCP)),
    _peer("NIXL, tuned", "nixl", _polling(SLOW_TCP), **SEGMENTS),
    _peer("UCX, as installed", "ucx", _ucp(SLOW_TCP)),
    _peer("UCX, tuned", "ucx", _ucp(SLOW_TCP), **SEGMENTS),
    *MOONCAKES,
)
UCX_ON_ITS_MEMORY = _peer("UCX, its own memory", "ucx", _ucp(MAPPED), UCX_TLS="sysv")


ROWS = {
    "caller": Row("One host, caller's memory", SHM, (6, 2.3, 1.4), ONE_HOST_PEERS),
    "mapped": Row("One host, Baton's memory", MAPPED, (10, 3, 2), (*ONE_HOST_PEERS, UCX_ON_ITS_MEMORY)),
    "tcp": Row("Loopback TCP", TCP, (6, 2, 1.3), TCP_PEERS),
}

CACHE_LINE = Job(test="put_lat", sizes=(8,), round_ms=1)
