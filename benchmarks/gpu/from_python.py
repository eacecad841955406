"""Scattered blocks of PyTorch tensors between two processes on one GPU, by the calls that vLLM makes.

It times baton.nixl and, if that is installed, NIXL; and then what Baton's transfers cost a model that runs beside them.
"""

import contextlib
import importlib
import importlib.util
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

POOL_BYTES = 1 << 30
LOADS = ((4096, 40960), (32768, 16384))
ROUNDS = {"baton.nixl": 21, "nixl": 3}
SPAWN = multiprocessing.get_context("spawn")

# NIXL is given the best of these. On one card UCX reads by CUDA IPC only when it is told to.
NIXL_SETTINGS: tuple[dict[str, str], ...] = (
    {},
    {"UCX_TLS": "cuda_ipc,cuda_copy,posix,tcp", "UCX_CUDA_IPC_ENABLE_GET_ZCOPY": "on"},
)


class Side:
    def __init__(self, library: str, name: str) -> None:
        self.torch: Any = importlib.import_module("torch")
        self.pool = self.contents(name)
        self.torch.cuda.synchronize()
        self.agent = importlib.import_module(f"{library}._api").nixl_agent(name)
        self.agent.register_memory([(self.pool.data_ptr(), POOL_BYTES, 0, "")], "VRAM")

    def contents(self, name: str) -> Any:
        self.torch.manual_seed(len(name))
        return self.torch.randint(256, (POOL_BYTES,), dtype=self.torch.uint8, device="cuda")

    def table(self, owner: str, start: int, size: int) -> object:
        blocks = np.zeros((POOL_BYTES // size, 3), np.uint64)
        blocks[:, 0], blocks[:, 1] = np.arange(start, start + POOL_BYTES, size, dtype=np.uint64), size
        return self.agent.prep_xfer_dlist(owner, self.agent.get_xfer_descs(blocks, "VRAM"))

    def move(self, handle: object) -> None:
        state = self.agent.transfer(handle)
        while state == "PROC":
            state = self.agent.check_xfer_state(handle)
        if state != "DONE":
            raise RuntimeError(f"the transfer ended as {state}")


def own(library: str, pipe: Connection) -> None:
    side = Side(library, "owner")
    pipe.send((side.agent.get_agent_metadata(), side.pool.data_ptr()))
    pipe.recv()


@contextlib.contextmanager
def connected(library: str) -> Iterator[tuple[Side, Callable[[int], tuple[object, object]]]]:
    """The side that drives, and a way to prepare both pools for a size of block."""
    near, far = SPAWN.Pipe()
    owner = SPAWN.Process(target=own, args=(library, far))
    owner.start()
    far.close()
    try:
        side = Side(library, "driver")
        metadata, start = near.recv()
        peer = side.agent.add_remote_agent(metadata)
        yield side, lambda size: (side.table("", side.pool.data_ptr(), size), side.table(peer, start, size))
    finally:
        owner.kill()


def rates(library: str) -> dict[tuple[int, str], float]:
    """GB/s, from making the request to seeing it done. What is written is read back, and all is checked."""
    random = np.random.default_rng()
    times: dict[tuple[int, str], list[float]] = {}
    with connected(library) as (side, prepare):
        model = side.contents("owner")
        for size, count in LOADS:
            local, remote = prepare(size)
            ours, theirs = side.pool.view(-1, size), model.view(-1, size)
            for _ in range(ROUNDS[library]):
                out, there, back = (random.permutation(len(ours))[:count].astype(np.int32) for _ in range(3))
                theirs[there] = ours[out]
                side.torch.cuda.synchronize()
                for op, here in (("WRITE", out), ("READ", back)):
                    began = time.perf_counter()
                    handle = side.agent.make_prepped_xfer(op, local, here, remote, there)
                    side.move(handle)
                    times.setdefault((size, op), []).append((time.perf_counter() - began) / (size * count))
                    side.agent.release_xfer_handle(handle)
                if not side.torch.equal(ours[back], theirs[there]):
                    raise RuntimeError(f"{library} moved wrong bytes")
    return {cell: 1e-9 / statistics.median(each) for cell, each in times.items()}


def beside_a_model(library: str) -> str:
    """Times steps like a decode step's, alone and with a read of a prompt's KV started beside each."""
    with connected(library) as (side, prepare):
        torch = side.torch
        size, count = LOADS[1]
        slots = np.random.default_rng().permutation(POOL_BYTES // size)[:count].astype(np.int32)
        local, remote = prepare(size)
        handle = side.agent.make_prepped_xfer("READ", local, slots, remote, slots)
        weights = torch.randn(64, 8192, 8192, dtype=torch.bfloat16, device="cuda")
        batch = torch.randn(32, 8192, dtype=torch.bfloat16, device="cuda")
        steps: dict[bool, list[float]] = {False: [], True: []}
        reads = []
        for with_read in [False, True] * 30:
            began = time.perf_counter()
            for layer in weights:
                batch @ layer
            if with_read:
                posted = time.perf_counter()
                side.move(handle)
                reads.append(time.perf_counter() - posted)
            torch.cuda.synchronize()
            steps[with_read].append(time.perf_counter() - began)
    alone, beside, read = (1e3 * statistics.median(each) for each in (*steps.values(), reads))
    return (
        f"A step through {weights.nbytes / 1e9:.1f} GB of weights takes {alone:.2f} ms alone, and {beside:.2f} ms "
        f"beside a read of {size * count >> 20} MiB, which then takes {read:.2f} ms."
    )


def in_new_process[T](function: Callable[[str], T], library: str, settings: dict[str, str]) -> T:
    with ProcessPoolExecutor(1, SPAWN, set_environment, (settings | {"UCX_NET_DEVICES": "lo"},)) as pool:
        return pool.submit(function, library).result()


def set_environment(settings: dict[str, str]) -> None:
    os.environ.update(settings)


def main() -> None:
    exposed = {"BATON_NIXL_EXPOSURE": "allocation"}
    columns = {
        "baton.nixl": [in_new_process(rates, "baton.nixl", exposed)],
        "Bounced": [in_new_process(rates, "baton.nixl", {"BATON_NIXL_EXPOSURE": "none"})],
    }
    if importlib.util.find_spec("nixl"):
        columns["NIXL"] = [in_new_process(rates, "nixl", settings) for settings in NIXL_SETTINGS]
    print("| Block | Op |", " | ".join(columns), "|\n|--:|---|" + "--:|" * len(columns))
    for cell in columns["baton.nixl"][0]:
        best = (f"{max(run[cell] for run in runs):.1f}" for runs in columns.values())
        print("|", " | ".join([*map(str, cell), *best]), "|")
    print("\n" + in_new_process(beside_a_model, "baton.nixl", exposed))


if __name__ == "__main__":
    main()
