import enum
from collections.abc import Buffer, Sequence
from typing import Protocol, final, type_check_only

from baton.spans import Indices, Rows, Tensor

@type_check_only
class _View(Buffer, Tensor, Protocol): ...

class Access(enum.Enum):
    none = 0
    read = 1
    write = 2
    read_write = 3
    put_short = 4

class Encryption(enum.Enum):
    between_hosts = 0
    always = 1
    never = 2

class Exposure(enum.Enum):
    region = 0
    allocation = 1
    none = 2

class After(enum.Enum):
    default_stream = 0
    stream = 1
    event = 2
    nothing = 3

@final
class SpanList:
    """One side of a transfer: bytes in list order. Immutable and reusable."""

    def __init__(self, spans: Rows) -> None:
        """From rows of (region, offset, length)."""

    @property
    def nbytes(self) -> int: ...
    def _regions(self) -> set[int]: ...

@final
class BlockTable:
    """A pool of blocks, described once and then moved by index."""

    def __init__(self, runs: Rows) -> None:
        """Numbers the blocks through the `BlockRun`s in order."""

    @staticmethod
    def from_spans(spans: Rows) -> BlockTable:
        """One block for each span."""

    def select(self, indices: Indices) -> SpanList:
        """These blocks, in this order."""

    def __len__(self) -> int: ...

@final
class AddressMap:
    def __init__(self, windows: Rows, /) -> None: ...
    def spans(self, descriptors: Rows, /) -> SpanList: ...
    def table(self, descriptors: Rows, /) -> tuple[BlockTable, int]: ...

@final
class Region:
    @property
    def id(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def read_only(self) -> bool: ...
    def view(self) -> _View: ...
    def deregister(self) -> None: ...

@final
class Transfer:
    def poll(self) -> bool: ...
    def wait_for(self, timeout: float, /) -> bool: ...
    def cancel(self) -> None: ...
    def telemetry(self) -> tuple[str, str, int, int, float, float | None, float | None, str]: ...

@final
class Peer:
    def name(self) -> str: ...
    def regions(self) -> list[tuple[int, int, Access]]: ...
    def update(self, metadata: Buffer, /) -> None: ...
    def read(
        self,
        local: SpanList,
        remote: SpanList,
        timeout: float,
        notification: Buffer | str | None,
        after: After,
        handle: int,
    ) -> Transfer: ...
    def write(
        self,
        local: SpanList,
        remote: SpanList,
        timeout: float,
        notification: Buffer | str | None,
        after: After,
        handle: int,
    ) -> Transfer: ...
    def notify(self, message: Buffer | str, /) -> None: ...
    def put_short(self, region: int, offset: int, data: Buffer, /) -> None: ...
    def flush(self, timeout: float, /) -> Transfer: ...

@final
class Agent:
    def __init__(
        self,
        name: str,
        host: str,
        port: int,
        advertise: Sequence[str],
        transports: Sequence[str],
        encryption: Encryption,
        /,
    ) -> None: ...
    @property
    def name(self) -> str: ...
    @property
    def usable(self) -> bool: ...
    def register_memory(self, memory: Buffer | Tensor, access: Access, peer: str, exposure: Exposure, /) -> Region: ...
    def register_device_address(
        self, address: int, size: int, access: Access, peer: str, exposure: Exposure, /
    ) -> Region: ...
    def allocate(self, size: int, access: Access, peer: str, /) -> Region: ...
    def metadata(self, peer: str, /) -> bytes: ...
    def connect(self, metadata: Buffer, /) -> Peer: ...
    def fence(self, peer: str, /) -> None: ...
    def revoke(self, peer: str, /) -> None: ...
    def receive(self, timeout: float, /) -> list[tuple[str, bytes]]: ...
    def progress(self) -> None: ...
    def descriptor(self) -> int: ...
    def shutdown(self) -> None: ...

def probe_transports() -> list[tuple[str, bool, str]]: ...
def have_ended(transfers: tuple[Transfer, ...], /) -> list[bool]: ...
def locate(memory: Buffer | Tensor, /) -> tuple[int, int, int | None]: ...
def memory_at(address: int, size: int, /) -> memoryview: ...
def copy_tuples(tuples: Sequence[Sequence[int]], out: Tensor, /) -> None: ...
