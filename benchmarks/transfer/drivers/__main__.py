"""Runs one job between this process and a child."""

import json
import multiprocessing
import os
import resource
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from job import Job

from drivers import pool
from drivers.sides import Side, make_side

type Results = Iterator[dict[str, Any]]

PEERS = 200
IDLE_SECONDS = 1


def follow(job: Job, pipe: Connection) -> None:
    """Calls each function that it is sent on its pool."""
    side = make_side(job, "target")
    pipe.send(side.introduction())
    while True:
        side.await_order(pipe)
        function, arguments = pipe.recv()
        pipe.send(function(side.pool, *arguments))


def order(pipe: Connection, function: Callable[..., None], *arguments: object) -> None:
    pipe.send((function, arguments))
    pipe.recv()


def time_blocks(job: Job, pipe: Connection) -> Results:
    side = make_side(job, "initiator")
    side.meet(pipe.recv())
    random = np.random.default_rng()
    for op in job.ops:
        salt = int(random.integers(1 << 62))
        if op == "read":
            order(pipe, pool.fill, salt)
        else:
            pool.fill(side.pool, salt)
        for size in job.sizes:
            times = []
            for _ in range(job.warm_up + job.rounds):
                here, there = pool.place(job, size, random), pool.place(job, size, random)
                seconds, path = side.move(op, size, here, there)
                times.append(seconds)
                if op == "read":
                    pool.check(side.pool, size, there, here, salt)
                else:
                    order(pipe, pool.check, size, here, there, salt)
            rate = job.blocks(size) * size / statistics.median(times[job.warm_up :])
            yield {"bytes_per_second": rate, "path": path, "settings": {"op": op, "size": size}}


def exchange_pools(job: Job, side: Side, introduction: object) -> None:
    """Reads the peer's whole pool and writes it back, so that every buffer between the two has been used."""
    side.meet(introduction)
    size = job.sizes[0]
    slots = np.arange(job.pool // size, dtype=np.int32)
    side.pool[:] = 0
    side.move("read", size, slots, slots)
    pool.check(side.pool, size, slots, slots, 0)
    side.move("write", size, slots, slots)


def time_idle(job: Job, pipe: Connection) -> Results:
    side = make_side(job, "initiator")
    introduction = pipe.recv()
    order(pipe, pool.fill, 0)
    exchange_pools(job, side, introduction)
    start, used = time.perf_counter(), time.process_time()
    time.sleep(IDLE_SECONDS)
    yield {"percent_of_a_core": 100 * (time.process_time() - used) / (time.perf_counter() - start)}


def be_many_peers(job: Job, pipe: Connection) -> None:
    hub = pipe.recv()
    sides = [make_side(job, f"peer {number}") for number in range(PEERS)]
    for side in sides:
        exchange_pools(job, side, hub)
    pipe.send([side.introduction() for side in sides])
    pipe.recv()


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def weigh_peers(job: Job, pipe: Connection) -> Results:
    """How much one agent's process grows, shared pages included, with connections to and from each of its peers."""
    hub = make_side(job, "hub")
    pool.fill(hub.pool, 0)
    before = resident_bytes()
    pipe.send(hub.introduction())
    for introduction in pipe.recv():
        exchange_pools(job, hub, introduction)
    yield {"bytes_a_peer": (resident_bytes() - before) / PEERS}


TESTS = {"kv_blocks": (time_blocks, follow), "idle": (time_idle, follow), "peers": (weigh_peers, be_many_peers)}


def main() -> None:
    job = Job(**json.loads(sys.argv[2]) | {"method": sys.argv[1]})
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    lead, other = TESTS[job.test]
    pipe, far_end = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=other, args=(job, far_end))
    child.start()
    far_end.close()
    status = 0
    try:
        for result in lead(job, pipe):
            print(json.dumps(result), flush=True)
    except Exception:
        traceback.print_exc()
        status = 1
    child.kill()
    child.join()
    # The libraries' own shutdown would only wait for the peer that has just gone.
    os._exit(status)


main()
