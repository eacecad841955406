"""The memory that an agent has registered, by address."""

import threading
import weakref
from collections import Counter
from collections.abc import Buffer
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from baton import Agent, Exposure, Region, _core
from baton.nixl._descriptors import nixl_mem_t, nixlRegDList
from baton.nixl._errors import nixlNotFoundError
from baton.nixl._metadata import Window
from baton.spans import Tensor


@dataclass
class _Allocation:
    """Lives as long as the array that the caller was given, or a registration of any part of it."""

    address: int
    region: Region
    array: weakref.ref[npt.NDArray[np.uint8]]


@dataclass
class _Registration:
    window: Window
    region: Region
    owner: object  # Keeps the memory alive, where the caller gave more than its address.
    times: int = 1


def _ranges(descs: nixlRegDList) -> list[tuple[int, int]]:
    return [(address, length) for address, length, _ in descs.memory_table().tolist() if length > 0]


class Memory:
    """Any thread."""

    def __init__(self, agent: Agent, exposure: Exposure) -> None:
        self._agent = agent
        self._exposure = exposure
        self._lock = threading.RLock()
        self._allocations: dict[int, _Allocation] = {}
        self._registrations: dict[tuple[int, int], _Registration] = {}
        self._users: Counter[int] = Counter()  # How many registrations each region has.
        self._map: _core.AddressMap | None = None
        self.ever_registered = threading.Event()

    def allocate(self, size: int) -> npt.NDArray[np.uint8]:
        region = self._agent.allocate(size, "read_write")
        array = np.frombuffer(region, np.uint8)
        self._allocations[region.id] = _Allocation(array.ctypes.data, region, weakref.ref(array))
        # Not at exit, when the agent must first send what it has queued.
        weakref.finalize(array, _close, region, self._allocations).atexit = False
        return array

    def register(self, descs: nixlRegDList) -> None:
        """Registers all of them, or none."""
        owners = {_core.locate(owner)[:2]: owner for owner in descs.owners}
        added: list[tuple[int, int]] = []
        with self._lock:
            try:
                for key in _ranges(descs):
                    self._add(key, owners.get(key), descs.getType())
                    added.append(key)
            except BaseException:
                for key in added:
                    self._remove(key)
                raise
        self.ever_registered.set()

    def deregister(self, descs: nixlRegDList) -> None:
        keys = _ranges(descs)
        with self._lock:
            for key, times in Counter(keys).items():
                if self._find(key).times < times:
                    raise nixlNotFoundError(f"the {key[1]} bytes at {key[0]:#x} are not registered {times} times")
            for key in keys:
                self._remove(key)

    def windows(self, descs: nixlRegDList | None = None) -> list[Window]:
        """Those of `descs`, or else all."""
        with self._lock:
            return [self._find(key).window for key in (self._registrations if descs is None else _ranges(descs))]

    @property
    def map(self) -> _core.AddressMap:
        with self._lock:
            if self._map is None:
                self._map = _core.AddressMap(self.windows())
            return self._map

    def _find(self, key: tuple[int, int]) -> _Registration:
        if key not in self._registrations:
            raise nixlNotFoundError(f"the {key[1]} bytes at {key[0]:#x} were not registered as one descriptor")
        return self._registrations[key]

    def _add(self, key: tuple[int, int], owner: Buffer | Tensor | None, kind: nixl_mem_t) -> None:
        if key in self._registrations:
            self._registrations[key].times += 1
            return
        address, length = key
        for known in self._allocations.copy().values():
            offset = address - known.address
            if 0 <= offset <= known.region.size - length and (array := known.array()) is not None:
                region, owner = known.region, array
                break
        else:
            region, offset = self._new_region(address, length, owner, kind), 0
        self._registrations[key] = _Registration(Window(address, length, region.id, offset), region, owner)
        self._users[region.id] += 1
        self._map = None

    def _new_region(self, address: int, length: int, owner: Buffer | Tensor | None, kind: nixl_mem_t) -> Region:
        if kind == nixl_mem_t.VRAM_SEG:
            return self._agent.register_device_address(address, length, "read_write", exposure=self._exposure)
        return self._agent.register_memory(_core.memory_at(address, length) if owner is None else owner, "read_write")

    def _remove(self, key: tuple[int, int]) -> None:
        registration = self._registrations[key]
        registration.times -= 1
        if registration.times > 0:
            return
        del self._registrations[key]
        self._map = None
        self._users[registration.region.id] -= 1
        if self._users[registration.region.id] == 0:
            del self._users[registration.region.id]
            _close(registration.region, self._allocations)


def _close(region: Region, allocations: dict[int, _Allocation]) -> None:
    allocations.pop(region.id, None)
    region.close()
