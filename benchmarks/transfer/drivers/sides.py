"""One side of a transfer, in each library. A library is imported only in the process that uses it."""

import importlib
import time
from multiprocessing.connection import Connection
from typing import Any, Protocol

import numpy as np
from job import Job

from drivers.pool import Pool, Slots, caller_memory


class Side(Protocol):
    pool: Pool

    def introduction(self) -> Any:
        """What the other side passes to meet()."""

    def meet(self, introduction: Any) -> None: ...

    def move(self, op: str, size: int, here: Slots, there: Slots) -> tuple[float, str]:
        """Moves these blocks. Returns the seconds that it took, and the path if the library names one."""

    def await_order(self, pipe: Connection) -> None:
        """Serves the other side, if the library needs its caller for that, until the pipe can be read."""


class NixlSide:
    """NIXL and baton.nixl, which differ only in the import. The calls are the ones that vLLM makes."""

    def __init__(self, job: Job, role: str) -> None:
        nixl = importlib.import_module(f"{job.method}._api")
        self._job = job
        self._has_thread = role in job.progress_threads
        config = nixl.nixl_agent_config(enable_prog_thread=self._has_thread, num_threads=job.threads)
        self._agent = nixl.nixl_agent(role, config)
        self.pool: Pool = self._agent.allocate(job.pool) if job.memory == "baton" else caller_memory(job)
        self._agent.register_memory([(self.pool.ctypes.data, job.pool, 0, "")], "DRAM")
        self._tables: dict[int, tuple[object, object]] = {}

    def introduction(self) -> tuple[bytes, int]:
        return self._agent.get_agent_metadata(), self.pool.ctypes.data

    def meet(self, introduction: tuple[bytes, int]) -> None:
        metadata, self._peer_start = introduction
        self._peer = self._agent.add_remote_agent(metadata)
        self._tables.clear()

    def _table(self, owner: str, start: int, size: int) -> object:
        blocks = np.zeros((self._job.pool // size, 3), np.uint64)
        blocks[:, 0] = np.arange(start, start + self._job.pool, size, dtype=np.uint64)
        blocks[:, 1] = size
        return self._agent.prep_xfer_dlist(owner, self._agent.get_xfer_descs(blocks, "DRAM"))

    def move(self, op: str, size: int, here: Slots, there: Slots) -> tuple[float, str]:
        agent, nap = self._agent, self._job.poll_ms / 1000
        if size not in self._tables:
            local = self._table("NIXL_INIT_AGENT", self.pool.ctypes.data, size)
            self._tables[size] = local, self._table(self._peer, self._peer_start, size)
        local, remote = self._tables[size]
        start = time.perf_counter()
        handle = agent.make_prepped_xfer(op.upper(), local, here, remote, there)
        made = time.perf_counter()
        state = agent.transfer(handle)
        while state == "PROC":
            if nap:
                time.sleep(nap)
            state = agent.check_xfer_state(handle)
        seconds = time.perf_counter() - start
        if state != "DONE":
            raise RuntimeError(f"the transfer ended as {state}")
        # NIXL keeps telemetry only at a cost, so it is not asked to.
        telemetry = None if self._job.method == "nixl" else agent.get_xfer_telemetry(handle)
        if nap and telemetry:
            seconds = made - start + telemetry.xferDuration / 1e6
        agent.release_xfer_handle(handle)
        return seconds, telemetry.path if telemetry else ""

    def await_order(self, pipe: Connection) -> None:
        while not self._has_thread and not pipe.poll():
            for _ in range(200):
                self._agent.get_new_notifs()


class MooncakeSide:
    """Mooncake Transfer Engine, with the batch calls that SGLang makes."""

    def __init__(self, job: Job, role: str) -> None:
        self._engine = importlib.import_module("mooncake.engine").TransferEngine()
        self.pool = caller_memory(job)
        self._require(self._engine.initialize("127.0.0.1", "P2PHANDSHAKE", "tcp", ""))
        self._require(self._engine.register_memory(self.pool.ctypes.data, job.pool))

    @staticmethod
    def _require(status: int) -> None:
        if status != 0:
            raise RuntimeError(f"Mooncake returned {status}")

    def introduction(self) -> tuple[str, int]:
        return f"127.0.0.1:{self._engine.get_rpc_port()}", self.pool.ctypes.data

    def meet(self, introduction: tuple[str, int]) -> None:
        self._peer, self._peer_start = introduction

    def move(self, op: str, size: int, here: Slots, there: Slots) -> tuple[float, str]:
        local = (here.astype(np.int64) * size + self.pool.ctypes.data).tolist()
        remote = (there.astype(np.int64) * size + self._peer_start).tolist()
        lengths = [size] * len(local)
        start = time.perf_counter()
        self._require(getattr(self._engine, f"batch_transfer_sync_{op}")(self._peer, local, remote, lengths))
        return time.perf_counter() - start, "tcp"

    def await_order(self, pipe: Connection) -> None:
        pass


def make_side(job: Job, role: str) -> Side:
    return MooncakeSide(job, role) if job.method == "mooncake" else NixlSide(job, role)
