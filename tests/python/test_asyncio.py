import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from baton import errors


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 20))


def test_many_transfers_are_awaited_at_once(transport, agent, other):
    peer, local = agent.connect(other.metadata), agent.allocate(1 << 20)
    remote = peer.regions[0]
    peer.flush().wait()
    descriptors = len(os.listdir("/proc/self/fd"))

    async def main():
        await asyncio.gather(
            *(peer.read(local.span(at, 1024), remote.span(at, 1024)) for at in range(0, 1 << 20, 1024))
        )
        with pytest.raises(errors.OutOfRange):
            await peer.read(local.span(0, 8), [(remote.id, remote.size, 8)])

    run(main())
    assert bytes(local) == b"\xab" * (1 << 20)
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_cancelling_the_task_cancels_the_transfer(agent, other):
    async def main(transfer):
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.02):
                await transfer

    with other.stopped():
        flush = agent.connect(other.metadata).flush()
        run(main(flush))
    with pytest.raises(errors.Cancelled):
        flush.poll()


def test_a_cancelled_receive_loses_nothing_and_closing_ends_one(agent, owner):
    peer = agent.connect(owner.metadata())

    async def main():
        for number in range(50):
            abandoned = asyncio.create_task(owner.receive_async())
            await asyncio.sleep(0)
            peer.notify(str(number))
            abandoned.cancel()
            assert await owner.receive_async() == [("agent", str(number).encode())]
        asyncio.get_running_loop().call_later(0.01, owner.close)
        with pytest.raises(errors.Cancelled):
            await owner.receive_async()

    run(main())


def test_loops_and_callbacks_do_not_take_each_others_signals(agent, other):
    peer = agent.connect(other.metadata)
    called = threading.Semaphore(0)

    async def flushes():
        for _ in range(200):
            flush = peer.flush()
            flush.add_done_callback(lambda _: called.release())
            await flush

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, [flushes(), flushes(), flushes()]))
    assert all(called.acquire(timeout=10) for _ in range(600))
