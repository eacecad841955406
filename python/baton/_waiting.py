"""Ways to wait for an agent: on this thread, on an asyncio loop, or with a callback."""

from __future__ import annotations

import select
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from baton import _core

if TYPE_CHECKING:
    import asyncio

# Python runs signal handlers only between calls, so this is the longest that Ctrl-C waits.
_SLICE_SECONDS = 0.05
_LAST_CALLBACKS_SECONDS = 5.0


def in_slices[T](attempt: Callable[[float], T], timeout: float | None) -> T:
    """Calls `attempt` with short limits until it gives something true or `timeout` has passed."""
    left = float("inf") if timeout is None else timeout
    deadline = time.monotonic() + left
    while not (outcome := attempt(min(left, _SLICE_SECONDS))) and (left := deadline - time.monotonic()) > 0:
        pass
    return outcome


def has_ended(transfer: _core.Transfer) -> bool:
    return _core.have_ended((transfer,))[0]


def take_ended[K](pending: dict[K, _core.Transfer]) -> list[K]:
    """Removes the transfers that have ended, and returns their keys in order."""
    waiting = pending.copy()
    ended = [key for key, over in zip(waiting, _core.have_ended(tuple(waiting.values())), strict=True) if over]
    for key in ended:
        del pending[key]
    return ended


def _subscribe(agent: _core.Agent) -> select.epoll:
    """Becomes ready at once, and again whenever a transfer ends or a message arrives.

    Nobody resets the agent's eventfd. Each subscriber hears every write to it as an edge, so none takes another's.
    """
    signals = select.epoll()
    signals.register(agent.descriptor(), select.EPOLLIN | select.EPOLLET)
    return signals


class LoopWatch:
    """An agent's signals on one asyncio loop. That loop's thread only."""

    def __init__(self, agent: _core.Agent, loop: asyncio.AbstractEventLoop) -> None:
        self.users = 0
        self._loop = loop
        self._signals = _subscribe(agent)
        self._transfers: dict[asyncio.Future[None], _core.Transfer] = {}
        self._listeners: set[asyncio.Future[None]] = set()
        loop.add_reader(self._signals, self._wake)

    async def signal(self) -> None:
        future = self._loop.create_future()
        self._listeners.add(future)
        try:
            await future
        finally:
            self._listeners.discard(future)

    async def end_of(self, transfer: _core.Transfer) -> None:
        future = self._loop.create_future()
        self._transfers[future] = transfer
        try:
            await future
        finally:
            self._transfers.pop(future, None)

    def close(self) -> None:
        self._loop.remove_reader(self._signals)
        self._signals.close()

    def _wake(self) -> None:
        self._signals.poll(0)
        for future in (*take_ended(self._transfers), *self._listeners):
            if not future.done():
                future.set_result(None)


class LoopWatches:
    """One watch for each loop that has a task waiting on the agent."""

    def __init__(self, agent: _core.Agent) -> None:
        self._agent = agent
        self._watches: dict[asyncio.AbstractEventLoop, LoopWatch] = {}

    @contextmanager
    def on_running_loop(self) -> Iterator[LoopWatch]:
        import asyncio  # It takes longer to import than all of this package.

        loop = asyncio.get_running_loop()
        watch = self._watches.get(loop) or self._watches.setdefault(loop, LoopWatch(self._agent, loop))
        watch.users += 1
        try:
            yield watch
        finally:
            watch.users -= 1
            if watch.users == 0:
                self._watches.pop(loop).close()


class Callbacks:
    """Calls functions when their transfers end, on a Python thread that exists only while some are waiting."""

    def __init__(self, agent: _core.Agent) -> None:
        self._agent = agent
        self._lock = threading.Lock()
        self._pending: dict[Callable[[], object], _core.Transfer] = {}
        self._thread: threading.Thread | None = None

    def add(self, transfer: _core.Transfer, callback: Callable[[], object]) -> None:
        with self._lock:
            if not has_ended(transfer):
                self._pending[callback] = transfer
                if self._thread is None:
                    self._thread = threading.Thread(target=self._run, name="baton-callbacks", daemon=True)
                    self._thread.start()
                return
        callback()

    def finish(self) -> None:
        """Waits for the last callbacks. The agent has been shut down, so every transfer has ended."""
        thread = self._thread
        if thread is not None and thread is not threading.current_thread():
            thread.join(_LAST_CALLBACKS_SECONDS)

    def _run(self) -> None:
        with closing(_subscribe(self._agent)) as signals:
            while self._call_ended():
                signals.poll()

    def _call_ended(self) -> bool:
        with self._lock:
            ended = take_ended(self._pending)
        for callback in ended:
            try:
                callback()
            except BaseException:
                sys.excepthook(*sys.exc_info())
        with self._lock:
            if not self._pending:
                self._thread = None
            return bool(self._pending)
