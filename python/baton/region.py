"""Registered memory, as its owner and its peers see it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from baton import _core
from baton._closing import Closing
from baton.errors import InvalidArgument, OutOfRange
from baton.spans import Span

if TYPE_CHECKING:
    from baton.agent import Agent

type Access = Literal["none", "read", "write", "read_write", "put_short"]
type Exposure = Literal["region", "allocation", "none"]


class RegionInfo(NamedTuple):
    """A region as its peers see it."""

    id: int
    size: int
    access: Access

    def span(self, offset: int = 0, length: int | None = None) -> Span:
        """`length` bytes from `offset`; by default, all that follow."""
        if length is None:
            length = max(self.size - offset, 0)
        if not 0 <= offset <= offset + length <= self.size:
            raise OutOfRange(f"{length} bytes at offset {offset} do not fit in region {self.id}, which has {self.size}")
        return Span(self.id, offset, length)


class Region(Closing):
    """A registration, which lasts until it or its agent is closed.

    In host memory it is a buffer and a DLPack tensor of bytes. A view of it keeps the memory alive, even after `close`.
    """

    def __init__(self, agent: Agent, core: _core.Region, access: Access) -> None:
        self._agent = agent
        self._viewed: _core.Region | None = None
        self.info = RegionInfo(core.id, core.size, access)

    @property
    def id(self) -> int:
        return self.info.id

    @property
    def size(self) -> int:
        return self.info.size

    def span(self, offset: int = 0, length: int | None = None) -> Span:
        """`length` bytes from `offset`; by default, all that follow."""
        return self.info.span(offset, length)

    def close(self) -> None:
        """Deregisters. On return the agent never touches this memory again, and transfers that still need it fail."""
        self._agent._holdings.drop_region(self.id)

    def _view(self) -> _core._View:
        core = self._agent._holdings.regions.get(self.id)
        if core is None:
            raise InvalidArgument(f"region {self.id} is closed")
        # numpy.frombuffer and torch.frombuffer give the buffer back at once, and keep only this object.
        self._viewed = core
        return core.view()

    def __buffer__(self, flags: int) -> memoryview:
        return memoryview(self._view())

    def __dlpack__(self, **options: Any) -> Any:
        return self._view().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._view().__dlpack_device__()

    def __repr__(self) -> str:
        return f"<baton.Region {self.id}: {self.size} bytes, access {self.info.access}>"
