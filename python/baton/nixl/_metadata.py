"""An agent's metadata: the engine's own, and the table that turns its addresses into regions and offsets."""

import struct
from typing import NamedTuple, Self

from baton.nixl._errors import nixlMismatchError

_MAGIC = b"BatonNx1"
_HEAD = struct.Struct("<8s16s??HII")
_WINDOW = struct.Struct("<QQIQ")


class Window(NamedTuple):
    """The `length` bytes at `address` are those at `offset` in `region`."""

    address: int
    length: int
    region: int
    offset: int


class Metadata(NamedTuple):
    name: str
    instance: bytes  # Random, so that an agent that restarts under its old name is seen to be another.
    loopback_only: bool
    partial: bool
    engine: bytes
    windows: list[Window]

    def encode(self) -> bytes:
        name = self.name.encode()
        head = _HEAD.pack(
            _MAGIC, self.instance, self.loopback_only, self.partial, len(name), len(self.engine), len(self.windows)
        )
        return b"".join((head, name, self.engine, *(_WINDOW.pack(*window) for window in self.windows)))

    @classmethod
    def decode(cls, data: bytes) -> Self:
        if len(data) < _HEAD.size or data[: len(_MAGIC)] != _MAGIC:
            raise nixlMismatchError("this metadata is not from this version of baton.nixl, which both sides must use")
        _, instance, loopback_only, partial, name_size, engine_size, count = _HEAD.unpack_from(data)
        engine_at = _HEAD.size + name_size
        windows_at = engine_at + engine_size
        if len(data) != windows_at + count * _WINDOW.size:
            raise nixlMismatchError("this metadata is cut short or damaged")
        name = bytes(data[_HEAD.size : engine_at]).decode(errors="replace")
        windows = [Window(*row) for row in _WINDOW.iter_unpack(data[windows_at:])]
        return cls(name, instance, loopback_only, partial, bytes(data[engine_at:windows_at]), windows)
