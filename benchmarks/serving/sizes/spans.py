"""The transfer APIs, from a description of shuffled spans of 64 bytes until they are read. Both agents are here."""

import subprocess
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt
from common import BUILD

import baton
from baton.nixl._api import nixl_agent
from sizes.growth import Case, Trial, timed

SPANS = (100, 100_000, 1_000_000)
LENGTH = 64

type Table = npt.NDArray[np.uint64]


def shuffled(count: int) -> npt.NDArray[np.int64]:
    return np.random.default_rng(0).permutation(count)


def table(*columns: npt.ArrayLike) -> Table:
    return np.column_stack(np.broadcast_arrays(*columns)).astype(np.uint64)


def tuples(rows: Table) -> list[tuple[int, ...]]:
    return list(map(tuple, rows.tolist()))


def in_cpp(form: str) -> Callable[[int], Trial]:
    return lambda count: lambda: float(subprocess.check_output([BUILD / "many_spans", form, str(count)]))


def in_python(launch: Any) -> Iterator[Case]:
    owner, reader = (launch.enter_context(baton.Agent(name)) for name in ("owner", "reader"))
    there = owner.register_memory(np.ones(SPANS[-1] * LENGTH, np.uint8), "read")
    here = reader.register_memory(np.ones(SPANS[-1] * LENGTH, np.uint8))
    peer = reader.connect(owner.metadata())

    def by_spans(convert: Callable[[Table], Any]) -> Callable[[int], Trial]:
        def prepare(count: int) -> Trial:
            local, remote = (convert(table(region.id, shuffled(count) * LENGTH, LENGTH)) for region in (here, there))
            return timed(lambda: peer.read(local, remote).wait())

        return prepare

    def by_index(count: int) -> Trial:
        runs = [baton.BlockRun(region.id, 0, LENGTH, count, LENGTH) for region in (here, there)]
        indices = shuffled(count)
        return timed(lambda: peer.read(*(baton.BlockTable([run]).select(indices) for run in runs)).wait())

    yield Case("Python, an array: spans", SPANS, by_spans(np.asarray))
    yield Case("Python, a list: spans", SPANS, by_spans(lambda rows: [baton.Span(*row) for row in tuples(rows)]))
    yield Case("Python, a block table: spans", SPANS, by_index)


def in_nixl() -> Iterator[Case]:
    owner, reader = nixl_agent("owner"), nixl_agent("reader")
    there, here = np.ones((2, SPANS[-1] * LENGTH), np.uint8)
    owner.register_memory(there)
    reader.register_memory(here)
    name = reader.add_remote_agent(owner.get_agent_metadata())

    def read(local: Any, remote: Any, indices: Any) -> None:
        ours = reader.prep_xfer_dlist("NIXL_INIT_AGENT", local, "DRAM")
        handle = reader.make_prepped_xfer("READ", ours, indices, reader.prep_xfer_dlist(name, remote, "DRAM"), indices)
        reader.transfer(handle)
        while reader.check_xfer_state(handle) == "PROC":
            pass

    def prepare(count: int, convert: Callable[[Table], Any], indices: Any) -> Trial:
        offsets = np.arange(count) * LENGTH
        local, remote = (convert(table(pool.ctypes.data + offsets, LENGTH, 0)) for pool in (here, there))
        return timed(lambda: read(local, remote, indices))

    yield Case("`baton.nixl`, arrays: spans", SPANS, lambda n: prepare(n, np.asarray, shuffled(n)))
    yield Case("`baton.nixl`, lists: spans", SPANS, lambda n: prepare(n, tuples, shuffled(n).tolist()))


def cases(launch: Any) -> Iterator[Case]:
    yield Case("C++, a list: spans", SPANS, in_cpp("list"))
    yield Case("C++, a block table: spans", SPANS, in_cpp("table"))
    yield from in_python(launch)
    yield from in_nixl()
