"""Moves a request's KV cache between engines with different tensor-parallel sizes.

Each prefill rank is a process with a paged pool of its own heads. Each decode rank pulls just the heads that it owns
into its own pool, with one read for each prefill rank that has any, and no staging buffer on either side.

    python examples/tensor_parallel.py --prefill-ranks 2 --decode-ranks 4
"""

import argparse
import math
import multiprocessing
from multiprocessing.connection import Connection

import numpy as np
import numpy.typing as npt

import baton

LAYERS, PAGES, PAGE_TOKENS, HEADS, HEAD_SIZE = 4, 256, 16, 8, 64
PLANES = 2 * LAYERS  # The keys and the values of each layer.
HEAD_BYTES = HEAD_SIZE * np.dtype(np.float16).itemsize
REQUEST_PAGES = 40

type Pages = npt.NDArray[np.int64]
type Cache = npt.NDArray[np.float16]


def heads_of(rank: int, ranks: int) -> range:
    return range(rank * HEADS // ranks, (rank + 1) * HEADS // ranks)


def request_cache(heads: range) -> Cache:
    """What prefill computed for these heads. Every process can make it again, to check what arrived."""
    whole = np.random.default_rng(0).random((PLANES, REQUEST_PAGES, PAGE_TOKENS, HEADS, HEAD_SIZE), np.float32)
    return whole[:, :, :, heads.start : heads.stop].astype(np.float16)


def make_pool(agent: baton.Agent, heads: range, access: baton.Access) -> tuple[baton.Region, Cache]:
    shape = (PLANES, PAGES, PAGE_TOKENS, len(heads))
    region = agent.allocate(math.prod(shape) * HEAD_BYTES, access)
    return region, np.frombuffer(region, np.float16).reshape(*shape, HEAD_SIZE)


def head_slice(region: int, held: range, wanted: range) -> baton.BlockTable:
    """A table over a pool of the `held` heads. Each block is the `wanted` heads of every token in one page."""
    token_bytes = len(held) * HEAD_BYTES
    run = baton.BlockRun(
        region,
        offset=(wanted.start - held.start) * HEAD_BYTES,
        length=len(wanted) * HEAD_BYTES,
        blocks=PLANES * PAGES,
        stride=PAGE_TOKENS * token_bytes,
        pieces=PAGE_TOKENS,
        piece_stride=token_bytes,
    )
    return baton.BlockTable([run])


def in_every_plane(pages: Pages) -> Pages:
    return np.add.outer(np.arange(PLANES) * PAGES, pages).ravel()


def free_pages(seed: int) -> Pages:
    return np.random.default_rng(seed).permutation(PAGES)[:REQUEST_PAGES]


def prefill_rank(rank: int, ranks: int, readers: int, side_channel: Connection) -> None:
    heads = heads_of(rank, ranks)
    with baton.Agent(f"prefill-{rank}") as agent:
        _, pool = make_pool(agent, heads, "read")
        pages = free_pages(rank)
        pool[:, pages] = request_cache(heads)
        side_channel.send((agent.metadata(), pages))
        # The pages may be reused once every reader has said that it has them.
        while readers > 0:
            readers -= len(agent.receive())


def decode_rank(rank: int, ranks: int, offers: list[tuple[bytes, Pages]]) -> None:
    heads = heads_of(rank, ranks)
    with baton.Agent(f"decode-{rank}") as agent:
        region, pool = make_pool(agent, heads, "none")
        pages = free_pages(100 + rank)
        reads = {}
        for source, (metadata, source_pages) in enumerate(offers):
            held = heads_of(source, len(offers))
            if wanted := range(max(heads.start, held.start), min(heads.stop, held.stop)):
                peer = agent.connect(metadata)
                local = head_slice(region.id, heads, wanted).select(in_every_plane(pages))
                remote = head_slice(peer.regions[0].id, held, wanted).select(in_every_plane(source_pages))
                reads[peer.name, wanted] = peer.read(local, remote, notification=b"pulled")
        for (name, wanted), read in reads.items():
            read.wait()
            moved = read.telemetry
            print(f"{agent.name} pulled heads {list(wanted)} from {name}: {moved.nbytes} bytes over {moved.path}")
        if not np.array_equal(pool[:, pages], request_cache(heads)):
            raise SystemExit(f"{agent.name} has the wrong bytes")


def main() -> None:
    parser = argparse.ArgumentParser(description="Moves KV between two tensor-parallel sizes.")
    parser.add_argument("--prefill-ranks", type=int, choices=(1, 2, 4, 8), default=2)
    parser.add_argument("--decode-ranks", type=int, choices=(1, 2, 4, 8), default=4)
    arguments = parser.parse_args()
    readers = max(1, arguments.decode_ranks // arguments.prefill_ranks)

    processes, offers = [], []
    for rank in range(arguments.prefill_ranks):
        here, there = multiprocessing.Pipe()
        work = (rank, arguments.prefill_ranks, readers, there)
        processes.append(multiprocessing.Process(target=prefill_rank, args=work, daemon=True))
        processes[-1].start()
        there.close()
        offers.append(here.recv())
    for rank in range(arguments.decode_ranks):
        decode_rank(rank, arguments.decode_ranks, offers)
    for process in processes:
        process.join()
    print("every head arrived")


if __name__ == "__main__":
    main()
