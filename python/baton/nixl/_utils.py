"""Raw memory for examples and tests, as in `nixl._utils`."""

import mmap

from baton import _core

_blocks: dict[int, mmap.mmap] = {}


def malloc_passthru(size: int) -> int:
    """The address of `size` page-aligned bytes."""
    block = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    address, *_ = _core.locate(block)
    _blocks[address] = block
    return address


def free_passthru(address: int) -> None:
    _blocks.pop(address).close()


def ba_buf(address: int, size: int) -> None:
    _core.memory_at(address, size)[:] = b"\xba" * size


def verify_transfer(first: int, second: int, size: int) -> None:
    if _core.memory_at(first, size) != _core.memory_at(second, size):
        raise AssertionError(f"the {size} bytes at {first:#x} and at {second:#x} differ")
