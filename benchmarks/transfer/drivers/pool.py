"""Pools of blocks, allocated, filled and checked as `baton perf` does it. Blocks are multiples of 8 bytes."""

import mmap

import numpy as np
import numpy.typing as npt
from job import KIB, MIB, Job

type Pool = npt.NDArray[np.uint8]
type Slots = npt.NDArray[np.int32]

HUGE_PAGE = 2 * MIB
# Work is done in pieces that stay in the cache.
PIECE = 256 * KIB
STEP = np.uint64(0x9E3779B97F4A7C15)


def caller_memory(job: Job) -> Pool:
    mapping = mmap.mmap(-1, job.pool + HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    mapping.madvise(mmap.MADV_NOHUGEPAGE if job.small_pages else mmap.MADV_HUGEPAGE)
    whole = np.frombuffer(mapping, np.uint8)
    pool = whole[-whole.ctypes.data % HUGE_PAGE :][: job.pool]
    pool[:: mmap.PAGESIZE] = 0
    return pool


def place(job: Job, size: int, random: np.random.Generator) -> Slots:
    return random.choice(job.pool // size, job.blocks(size), replace=False).astype(np.int32)


def _pattern(slots: Slots, size: int, salt: int) -> tuple[npt.NDArray[np.uint64], npt.NDArray[np.uint64]]:
    """Each block's first word, and what its words add to that."""
    words = size // 8
    return (slots.astype(np.uint64) * words + salt) * STEP, np.arange(words, dtype=np.uint64) * STEP


def fill(pool: Pool, salt: int) -> None:
    pieces = pool.view(np.uint64).reshape(-1, PIECE // 8)
    firsts, ramp = _pattern(np.arange(len(pieces), dtype=np.int32), PIECE, salt)
    np.add(firsts[:, None], ramp, out=pieces)


def check(pool: Pool, size: int, source: Slots, destination: Slots, salt: int) -> None:
    blocks = pool.view(np.uint64).reshape(-1, size // 8)
    firsts, ramp = _pattern(source, size, salt)
    count = max(1, PIECE // size)
    for at in range(0, len(source), count):
        piece = blocks[destination[at : at + count]]
        piece -= ramp
        if not (piece == firsts[at : at + count, None]).all():
            raise RuntimeError(f"blocks of {size} bytes arrived with wrong bytes")
