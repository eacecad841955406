"""What a program is asked to measure. Each answers as `baton perf --json` does, with one JSON object a line."""

import json
from dataclasses import asdict, dataclass

KIB = 1 << 10
MIB = 1 << 20


@dataclass(frozen=True)
class Job:
    test: str = "kv_blocks"
    transport: str = "shm"
    sizes: tuple[int, ...] = (512, 4 * KIB, 32 * KIB, MIB)
    ops: tuple[str, ...] = ("read", "write")
    warm_up: int = 1
    rounds: int = 3
    round_ms: int = 10
    pool: int = 256 * MIB
    max_bytes: int = 64 * MIB
    max_blocks: int = 16384
    misalign: int = 0
    # "caller", or "baton" for memory that the library under test allocates.
    memory: str = "caller"
    small_pages: bool = False
    poll_ms: int = 0
    encrypt: bool = False
    # Which library a driver loads, or which of UCX's interfaces is used.
    method: str = ""
    # UCX: how many blocks are posted between flushes; 0 for all.
    window: int = 0
    # NIXL: the sides that have a progress thread (a target without one polls), and its `num_threads`.
    progress_threads: tuple[str, ...] = ("initiator", "target")
    threads: int = 0

    def blocks(self, size: int) -> int:
        return max(1, min(self.max_bytes // size, self.max_blocks, self.pool // size))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def perf_arguments(self) -> list[str]:
        options: dict[str, object] = {
            "transport": self.transport,
            "size": ",".join(map(str, self.sizes)),
            "warm-up": self.warm_up,
            "rounds": self.rounds,
            "round-ms": self.round_ms,
        }
        if self.test == "kv_blocks":
            options |= {
                "op": ",".join(self.ops),
                "pool": self.pool,
                "max-bytes": self.max_bytes,
                "max-blocks": self.max_blocks,
                "misalign": self.misalign,
                "memory": self.memory,
                "poll-ms": self.poll_ms,
            }
        flags = {"--json": True, "--encrypt": self.encrypt, "--small-pages": self.small_pages}
        words = [f"--{name}={value}" for name, value in options.items()]
        return ["perf", self.test, *words, *(flag for flag, wanted in flags.items() if wanted)]
