"""Descriptor lists: rows of (address, length, device), kept in one NumPy array."""

import enum
from collections.abc import Buffer, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import numpy.typing as npt

from baton import _core
from baton.nixl._errors import (
    nixlInvalidParamError,
    nixlMismatchError,
    nixlNotFoundError,
    nixlNotSupportedError,
    translating,
)
from baton.spans import Tensor

type Table = npt.NDArray[np.uint64]


class nixl_mem_t(enum.IntEnum):
    DRAM_SEG = 0
    VRAM_SEG = 1
    BLK_SEG = 2
    OBJ_SEG = 3
    FILE_SEG = 4


MEMORY_TYPES = dict(zip(("DRAM", "VRAM", "BLOCK", "OBJ", "FILE"), nixl_mem_t, strict=True))
MEMORY_TYPES |= {"cpu": nixl_mem_t.DRAM_SEG, "cuda": nixl_mem_t.VRAM_SEG}


def require_memory(kind: nixl_mem_t) -> None:
    if kind not in (nixl_mem_t.DRAM_SEG, nixl_mem_t.VRAM_SEG):
        raise nixlNotSupportedError(
            f"Baton moves DRAM and VRAM, and has no back end for {kind.name.removesuffix('_SEG')}"
        )


def _is_table(array: npt.NDArray[Any]) -> bool:
    return array.ndim == 2 and array.shape[1] == 3 and array.dtype.kind in "iu"


def _to_table(descs: Sequence[Sequence[int]] | npt.NDArray[Any]) -> Table:
    if isinstance(descs, np.ndarray):
        if not _is_table(descs):
            raise nixlInvalidParamError(f"descriptors are integers of shape (n, 3), not {descs.dtype} of {descs.shape}")
        return descs.astype(np.uint64, order="C")
    table = np.empty((len(descs), 3), np.uint64)
    with translating:
        _core.copy_tuples(descs, table)
    return table


class DescriptorList:
    """Like NIXL's, it has no `len`, and is true even when empty."""

    _MAGIC: ClassVar[bytes]

    def __init__(self, type: nixl_mem_t, descs: int | Sequence[Any] | npt.NDArray[Any] = 0) -> None:
        self._type = nixl_mem_t(type)
        self._room = np.zeros((descs, 3), np.uint64) if isinstance(descs, int) else self._parse(descs)
        self._count = len(self._room)
        self.owners: Sequence[Buffer | Tensor] = ()  # The objects that it describes, if it was made from any.

    @staticmethod
    def _parse(descs: Sequence[Any] | npt.NDArray[Any]) -> Table:
        return _to_table(descs)

    @classmethod
    def of(cls, descs: object, mem_type: str | None) -> Self:
        """From a list of this class, tuples, an (n, 3) array, or one or several tensors or buffers."""
        if isinstance(descs, cls):
            return descs
        if isinstance(descs, np.ndarray):
            names_addresses = _is_table(descs)
        else:
            names_addresses = isinstance(descs, list | tuple) and (not descs or isinstance(descs[0], tuple | list))
        if not names_addresses:
            return cls._of_objects(descs if isinstance(descs, list | tuple) else [descs])
        if mem_type is None:
            raise nixlInvalidParamError('descriptors that name addresses need a mem_type, such as "DRAM"')
        assert isinstance(descs, list | tuple | np.ndarray)
        return cls(MEMORY_TYPES[mem_type], descs)

    @classmethod
    def _of_objects(cls, owners: Sequence[Any]) -> Self:
        for owner in owners:
            if not isinstance(owner, Buffer) and not hasattr(owner, "__dlpack__"):
                raise nixlInvalidParamError(f"cannot make a {cls.__name__} from a {type(owner).__name__}")
        with translating:
            places = [_core.locate(owner) for owner in owners]
        kinds = {nixl_mem_t.DRAM_SEG if device is None else nixl_mem_t.VRAM_SEG for *_, device in places}
        if len(kinds) > 1:
            raise nixlInvalidParamError("one list cannot hold both host and device memory")
        made = cls(kinds.pop(), np.array([(address, size, device or 0) for address, size, device in places], np.uint64))
        made.owners = tuple(owners)
        return made

    @property
    def table(self) -> Table:
        return self._room[: self._count]

    def memory_table(self) -> Table:
        require_memory(self._type)
        return self.table

    def getType(self) -> nixl_mem_t:
        return self._type

    def descCount(self) -> int:
        return self._count

    def isEmpty(self) -> bool:
        return self._count == 0

    def append(self, desc: Sequence[Any]) -> None:
        if self._count == len(self._room):
            self._room = np.resize(self._room, (2 * self._count + 1, 3))
        self._room[self._count] = self._parse([desc])[0]
        self._count += 1

    addDesc = append

    def remDesc(self, index: int) -> None:
        self._room = np.delete(self.table, index, axis=0)
        self._count -= 1

    def clear(self) -> None:
        self._count = 0

    def index(self, desc: Sequence[Any]) -> int:
        matches = np.flatnonzero((self.table == self._parse([desc])).all(axis=1))
        if len(matches) == 0:
            raise nixlNotFoundError(f"the list has no descriptor {desc}")
        return int(matches[0])

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return tuple(self.table[index].tolist())

    def __setitem__(self, index: int, desc: Sequence[Any]) -> None:
        self.table[index] = self._parse([desc])[0]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._type == other._type and np.array_equal(self.table, other.table)

    def __reduce__(self) -> tuple[type[Self], tuple[nixl_mem_t, Table]]:
        return type(self), (self._type, self.table)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._count} {self._type.name} descriptors>"

    def serialize(self) -> bytes:
        return self._MAGIC + bytes([self._type]) + self.table.tobytes()


class nixlXferDList(DescriptorList):
    _MAGIC = b"BatonXf"


class nixlRegDList(DescriptorList):
    """Its tuples have a fourth item, which only NIXL's storage back ends read. It is not kept."""

    _MAGIC = b"BatonRg"

    @staticmethod
    def _parse(descs: Sequence[Any] | npt.NDArray[Any]) -> Table:
        if isinstance(descs, np.ndarray):
            return _to_table(descs)
        if any(len(desc) != 4 for desc in descs):
            raise nixlInvalidParamError('a descriptor to register is (address, length, device, "")')
        return _to_table([desc[:3] for desc in descs])

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return (*super().__getitem__(index), b"")

    def trim(self) -> nixlXferDList:
        return nixlXferDList(self._type, self.table)


def deserialize(data: bytes) -> nixlXferDList | nixlRegDList:
    """NIXL unpickles here, which would let a peer run code. This reads only numbers."""
    for kind in (nixlXferDList, nixlRegDList):
        if len(data) % 24 == 8 and data.startswith(kind._MAGIC) and data[7] in nixl_mem_t:
            return kind(nixl_mem_t(data[7]), np.frombuffer(data, np.uint64, offset=8).reshape(-1, 3))
    raise nixlMismatchError("these bytes are not from get_serialized_descs of baton.nixl")


def memory_table(descs: object, mem_type: str | None) -> Table:
    """The descriptors of a transfer, for use at once: an array that is already a table is not copied."""
    if isinstance(descs, np.ndarray) and mem_type is not None and _is_table(descs) and descs.itemsize == 8:
        require_memory(MEMORY_TYPES[mem_type])
        return descs.view(np.uint64)
    return nixlXferDList.of(descs, mem_type).memory_table()
