"""Another agent, and the operations on it."""

from __future__ import annotations

from collections.abc import Buffer
from typing import TYPE_CHECKING, cast

from baton import _core
from baton._closing import Closing
from baton._core import SpanList
from baton._streams import DEFAULT_STREAM, Handle, handle_of
from baton.errors import Cancelled, InvalidArgument
from baton.region import Access, Region, RegionInfo
from baton.spans import Rows, Span
from baton.transfer import Transfer

if TYPE_CHECKING:
    from baton.agent import Agent

type Spans = SpanList | Span | Region | RegionInfo | Rows

DEFAULT_TIMEOUT = 30.0
DEFAULT_LINGER = 1.0


def _as_list(spans: Spans) -> SpanList:
    if isinstance(spans, SpanList):
        return spans
    if isinstance(spans, Region | RegionInfo):
        spans = spans.span()
    return SpanList([spans] if isinstance(spans, Span) else spans)


class Peer(Closing):
    """It lasts until it or its agent is closed, and reconnects when it must. No call waits for the peer. Any thread."""

    def __init__(self, agent: Agent, core: _core.Peer) -> None:
        self._agent = agent
        self._holdings = agent._holdings
        self._key = agent._holdings.keep_peer(core)

    @property
    def _live(self) -> _core.Peer:
        core = self._holdings.peers.get(self._key)
        if core is None:
            raise Cancelled("this peer, or its agent, is closed")
        return core

    @property
    def name(self) -> str:
        return self._live.name()

    @property
    def regions(self) -> list[RegionInfo]:
        """Those listed in the metadata. Ones registered since work too, given their ids."""
        return [RegionInfo(id_, size, cast(Access, access.name)) for id_, size, access in self._live.regions()]

    def update(self, metadata: Buffer) -> None:
        """Takes newer metadata. If the peer has restarted, transfers to its old process fail."""
        self._live.update(metadata)

    def read(
        self,
        local: Spans,
        remote: Spans,
        *,
        notification: Buffer | str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        after: object = None,
    ) -> Transfer:
        """Copies the peer's `remote` bytes into `local`. The two hold equally many, and may be cut differently.

        It starts when what is now queued on `after` has finished: a CUDA stream or event, or "nothing". By default that
        is the current stream of the local tensor's library, or for other device memory the default stream.
        """
        local = _as_list(local)
        if self._holdings.read_only and (named := self._holdings.read_only & local._regions()):
            raise InvalidArgument(f"region {min(named)} is read-only memory, and cannot be the destination of a read")
        read = self._live.read(local, _as_list(remote), timeout, notification, *self._handle(local, after))
        return self._posted(read, notification)

    def write(
        self,
        local: Spans,
        remote: Spans,
        *,
        notification: Buffer | str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        after: object = None,
    ) -> Transfer:
        """Copies `local` into the peer's `remote` bytes. It is done when they are all in the peer's memory."""
        local = _as_list(local)
        write = self._live.write(local, _as_list(remote), timeout, notification, *self._handle(local, after))
        return self._posted(write, notification)

    def _handle(self, local: SpanList, after: object) -> Handle:
        if after is not None:
            return handle_of(after)
        if streams := self._holdings.current_streams:
            for region in local._regions():
                if current := streams.get(region):
                    return _core.After.stream, current()
        return DEFAULT_STREAM

    def _posted(self, transfer: _core.Transfer, notification: object) -> Transfer:
        # The notification is queued when the transfer is done, so it may still be here when the caller closes.
        if notification is not None:
            self._holdings.unflushed.add(self._key)
        return Transfer(self._agent, transfer)

    def notify(self, message: Buffer | str) -> None:
        """Queues a message. Messages and puts to one peer arrive in order. Raises `WouldBlock` if the queue is full."""
        self._live.notify(message)
        self._holdings.unflushed.add(self._key)

    def put_short(self, region: int, offset: int, data: Buffer) -> None:
        """Queues a write of up to 256 bytes, which are copied at once. Raises `WouldBlock` if the queue is full."""
        self._live.put_short(region, offset, data)
        self._holdings.unflushed.add(self._key)

    def flush(self, *, timeout: float = DEFAULT_TIMEOUT) -> Transfer:
        """Done when every earlier message and put has arrived. With nothing queued, done when it is connected."""
        return Transfer(self._agent, self._live.flush(timeout))

    def close(self, linger: float = DEFAULT_LINGER) -> None:
        """Gives queued messages and puts up to `linger` seconds to arrive, then cancels this peer's transfers."""
        self._holdings.drop_peer(self._key, linger)
