"""Prepared descriptor lists, and transfer requests."""

import math
import time
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from baton import Error, SpanList, Transfer, _core
from baton.nixl._descriptors import Table
from baton.nixl._errors import nixlInvalidParamError, nixlNotPostedError, nixlRepostActiveError
from baton.nixl._remotes import Remote
from baton.spans import Indices

type Lengths = int | npt.NDArray[np.uint64]

IS_READ = {"READ": True, "WRITE": False}


class nixlXferTelemetry(NamedTuple):
    """Times are in microseconds. `path` and `fallback` are Baton's own, as in its Telemetry."""

    startTime: int = 0
    postDuration: int = 0
    xferDuration: int = 0
    totalBytes: int = 0
    descCount: int = 0
    path: str = ""
    fallback: str = ""


def require_pairs(local_count: int, remote_count: int, local: Lengths, remote: Lengths) -> None:
    """The engine could move lists that are cut differently, but from NIXL's callers that is always a mistake."""
    if local_count != remote_count:
        raise nixlInvalidParamError(f"there are {local_count} local descriptors and {remote_count} remote ones")
    differ = local != remote
    if local_count > 0 and differ is not False and np.any(differ):
        raise nixlInvalidParamError(f"the two descriptors at position {np.argmax(differ)} differ in length")


class nixl_prepped_dlist_handle:
    """Descriptors of local memory, or of `remote`'s, as a block table."""

    def __init__(self, addresses: _core.AddressMap, descriptors: Table, remote: Remote | None) -> None:
        self.remote = remote
        table, length = addresses.table(descriptors)
        self._prepared: tuple[_core.BlockTable, Lengths] | None = (table, length or descriptors[:, 1].copy())

    def select(self, indices: Indices) -> tuple[SpanList, Lengths]:
        if self._prepared is None:
            raise nixlInvalidParamError("this descriptor list was released")
        table, lengths = self._prepared
        spans = table.select(indices)
        return spans, lengths if isinstance(lengths, int) else lengths[np.asarray(indices, np.intp)]

    def release(self) -> None:
        self._prepared = None


class nixl_xfer_handle:
    """A request, which may be posted again once it has ended. Releasing it cancels it; dropping it does not."""

    __slots__ = ("_count", "_is_read", "_message", "_post_seconds", "_remote", "_spans", "_transfer")

    def __init__(
        self, is_read: bool, remote: Remote, spans: tuple[SpanList, SpanList], count: int, message: bytes | str
    ) -> None:
        self._is_read = is_read
        self._remote = remote
        self._spans: tuple[SpanList, SpanList] | None = spans
        self._count = count
        self._message = message
        self._transfer: Transfer | None = None
        self._post_seconds = 0.0

    def post(self, message: bytes | str, timeout: float) -> None:
        if self._spans is None:
            raise nixlInvalidParamError("this transfer request was released")
        if self._transfer is not None and not self._transfer.ended:
            raise nixlRepostActiveError("this transfer request is still in progress")
        self._message = message or self._message
        move = self._remote.peer.read if self._is_read else self._remote.peer.write
        began = time.monotonic()
        try:
            # As with NIXL, the caller orders its own streams. Waiting for one would hold a transfer behind the model.
            self._transfer = move(*self._spans, notification=self._message or None, timeout=timeout, after="nothing")
        except Error as error:
            raise self._remote.explain(error) from error
        self._post_seconds = time.monotonic() - began

    def _posted(self) -> Transfer:
        if self._transfer is None:
            raise nixlNotPostedError("this transfer request was not posted, or was released")
        return self._transfer

    def is_done(self) -> bool:
        try:
            return self._posted().poll()
        except Error as error:
            raise self._remote.explain(error) from error

    def telemetry(self) -> nixlXferTelemetry:
        seen = self._posted().telemetry
        took = max((seen.ended or time.monotonic()) - seen.posted, self._post_seconds)
        start, post, whole = (math.ceil(seconds * 1e6) for seconds in (seen.posted, self._post_seconds, took))
        return nixlXferTelemetry(start, post, whole, seen.nbytes, self._count, seen.path, seen.fallback)

    def release(self) -> None:
        if self._transfer is not None:
            self._transfer.cancel()
        self._spans = self._transfer = None
