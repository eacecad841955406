import array
import gc
import mmap
import weakref

import numpy as np
import pytest

import baton
from baton import errors


class OnlyDLPack:
    def __init__(self, array, device=(1, 0)):
        self.array, self.device = array, device

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device


def read_only_array():
    return np.frombuffer(b"constant" * 8, np.uint8)


@pytest.mark.parametrize(
    "make",
    [
        lambda: bytearray(64),
        lambda: array.array("d", [0] * 8),
        lambda: mmap.mmap(-1, 64),
        lambda: np.zeros((2, 4, 4), np.float16),
        lambda: np.zeros(8, "datetime64[s]"),
        lambda: OnlyDLPack(np.zeros((4, 4), np.int32)),
    ],
)
def test_a_read_lands_in_the_callers_own_memory(agent, owner, make):
    source = owner.register_memory(bytes(range(64)), "read")
    memory = make()
    agent.connect(owner.metadata()).read(agent.register_memory(memory), source.info).wait()
    underlying = getattr(memory, "array", memory)
    assert (underlying.tobytes() if isinstance(underlying, np.ndarray) else bytes(underlying)) == bytes(range(64))


@pytest.mark.parametrize(
    ("memory", "reason"),
    [
        (np.zeros(16)[::2], "not contiguous"),
        (np.zeros((4, 4)).T, "not contiguous"),
        (memoryview(bytearray(16))[::-1], "not contiguous"),
        (OnlyDLPack(np.zeros(16)[::2]), "not contiguous"),
        (OnlyDLPack(np.zeros(16), device=(10, 0)), "DLPack type 10"),
        (np.array([None, None]), "Python objects"),
    ],
)
def test_unusable_memory_is_refused_by_name(agent, memory, reason):
    with pytest.raises(errors.InvalidArgument, match=reason):
        agent.register_memory(memory)


def test_bad_arguments_are_named(agent):
    with pytest.raises(TypeError, match="list is not a buffer"):
        agent.register_memory([1, 2])
    with pytest.raises(ValueError, match="read_write, put_short; not 'rw'"):
        agent.allocate(8, "rw")
    with pytest.raises(errors.OutOfRange, match="do not fit"):
        agent.allocate(8).span(4, 5)


@pytest.mark.parametrize("memory", [b"constant" * 8, read_only_array(), OnlyDLPack(read_only_array())])
def test_read_only_memory_is_only_ever_a_source(agent, owner, memory):
    for access in ("write", "read_write"):
        with pytest.raises(errors.InvalidArgument, match="read-only"):
            agent.register_memory(memory, access)
    region, remote = agent.register_memory(memory), owner.allocate(64, "read_write")
    peer = agent.connect(owner.metadata())
    blocks = baton.BlockTable([baton.BlockRun(region.id, 0, 64, 1, 64)])
    for local in (region, np.array([agent.allocate(32).span(), region.span(32)]), blocks.select([0])):
        with pytest.raises(errors.InvalidArgument, match="destination of a read"):
            peer.read(local, remote)
    assert memoryview(region).readonly

    peer.write(region, remote).wait()
    assert bytes(remote) == b"constant" * 8


def test_a_registration_holds_its_object_until_it_is_closed(agent):
    memory = np.ones(16)
    alive = weakref.ref(memory)
    region = agent.register_memory(memory)
    del memory
    gc.collect()
    assert alive() is not None
    region.close()
    assert alive() is None


def test_a_registered_buffer_cannot_move(agent):
    memory = bytearray(16)
    with agent.register_memory(memory), pytest.raises(BufferError):
        memory.extend(bytes(1 << 20))
    memory.extend(bytes(1 << 20))


@pytest.mark.parametrize("view", [lambda region: np.frombuffer(region, np.uint8), np.from_dlpack, memoryview])
def test_a_view_outlives_its_region_and_agent(view):
    with baton.Agent() as agent:
        region = agent.allocate(1 << 20)
        seen = view(region)
        memoryview(region)[-1] = 9
    with pytest.raises(errors.InvalidArgument, match="closed"):
        memoryview(region)
    del agent, region
    gc.collect()
    seen[0] = 1
    assert (seen[0], seen[-1]) == (1, 9)


def test_a_closed_region_is_out_of_reach(agent, owner):
    with owner.register_memory(bytearray(8), "read") as remote:
        peer = agent.connect(owner.metadata())
    with pytest.raises(errors.NotFound):
        peer.read(agent.allocate(8), remote).wait()


def test_allocated_memory_takes_the_mapped_path(agent, owner):
    remote = owner.allocate(1 << 20, "read")
    read = agent.connect(owner.metadata()).read(agent.allocate(1 << 20), remote)
    read.wait()
    assert read.telemetry.path == "shm-mapped"
