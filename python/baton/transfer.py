"""An operation in flight."""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from baton import _core
from baton._waiting import has_ended, in_slices

if TYPE_CHECKING:
    from baton.agent import Agent


class Telemetry(NamedTuple):
    """How a transfer went. Times are on the clock of `time.monotonic`, and None until they have come."""

    transport: str
    path: str
    nbytes: int
    spans: int
    posted: float
    started: float | None
    ended: float | None
    fallback: str  # Why device memory did not go by "cuda-ipc", if it did not.


class Transfer:
    """It ends exactly once, and from then on its local spans are never touched again. Any thread.

    Dropping it lets it run on. Leaving its `with` block, or cancelling a task that awaits it, cancels it.
    """

    __slots__ = ("_agent", "_core")

    def __init__(self, agent: Agent, core: _core.Transfer) -> None:
        self._agent = agent
        self._core = core

    def poll(self) -> bool:
        """Does a slice of the agent's work. True if the transfer is done, False if it runs; raises if it failed."""
        return self._core.poll()

    def wait(self, timeout: float | None = None) -> bool:
        """As `poll`, after waiting up to `timeout` seconds for the end. Giving up leaves the transfer running."""
        return in_slices(self._core.wait_for, timeout)

    def cancel(self) -> None:
        """Ends the transfer unless it has already ended. It does not wait for the peer."""
        self._core.cancel()

    @property
    def ended(self) -> bool:
        """Whether it is over, done or not."""
        return has_ended(self._core)

    @property
    def telemetry(self) -> Telemetry:
        return Telemetry(*self._core.telemetry())

    def add_done_callback(self, callback: Callable[[Transfer], object]) -> None:
        """Calls `callback` once the transfer has ended: here and now if it has, otherwise on a thread of the agent."""
        self._agent._holdings.callbacks.add(self._core, lambda: callback(self))

    def __await__(self) -> Generator[Any, None, None]:
        try:
            if not self.ended:
                with self._agent._holdings.watches.on_running_loop() as watch:
                    yield from watch.end_of(self._core).__await__()
        except BaseException:
            self.cancel()
            raise
        self.poll()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()
