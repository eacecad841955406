"""What test_devices.py runs, each in a process of its own: `device_scenes.py LIBRARY SCENE`."""

import ctypes
import multiprocessing
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import baton
from baton import errors
from baton.nixl import _api as nixl

SIZE = 1 << 20
BLOCK = 4096


class Driver:
    """Tensors from the driver's own calls, for a machine that has neither library."""

    def __init__(self):
        self.cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        assert self.cuda.cuInit(0) == self.cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
        assert self.cuda.cuCtxPushCurrent_v2(context) == 0

    class Tensor:
        def __init__(self, address, size):
            self.address, self.size = address, size

        def __dlpack_device__(self):
            return 2, 0

        def __dlpack__(self, stream):
            capsule = np.zeros(self.size, np.uint8).__dlpack__()
            open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_uint64), ctypes.py_object, ctypes.c_char_p)
            fields = open_capsule(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            fields[0], fields[1] = self.address, 2
            return capsule

    def copy(self, to, source, size):
        assert self.cuda.cuMemcpyAsync(*map(ctypes.c_uint64, (to, source, size)), None) == 0
        assert self.cuda.cuStreamSynchronize(None) == 0

    def upload(self, array):
        start = ctypes.c_uint64()
        assert self.cuda.cuMemAlloc_v2(ctypes.byref(start), ctypes.c_size_t(512 + array.size)) == 0
        self.copy(start.value + 512, array.ctypes.data, array.size)
        return self.Tensor(start.value + 512, array.size)

    def download(self, tensor):
        array = np.zeros(tensor.size, np.uint8)
        self.copy(array.ctypes.data, tensor.address, tensor.size)
        return array

    def address(self, tensor):
        return tensor.address


class Torch:
    def __init__(self):
        import torch

        self.torch, self.cuda = torch, torch.cuda

    def upload(self, array):
        return self.torch.from_numpy(array).cuda().view(self.torch.float8_e4m3fn)

    def download(self, tensor):
        return tensor.view(self.torch.uint8).cpu().numpy()

    def address(self, tensor):
        return tensor.data_ptr()

    def new_stream(self):
        return self.cuda.Stream()

    def fill_slowly(self, tensor, value):
        self.cuda._sleep(100_000_000)
        tensor.view(self.torch.uint8).fill_(value)


class Cupy:
    def __init__(self):
        import cupy

        self.cupy, self.cuda = cupy, cupy.cuda
        self.nap = cupy.RawKernel(
            'extern "C" __global__ void nap() { for (auto end = clock64() + 100000000; clock64() < end;); }', "nap"
        )

    def upload(self, array):
        tensor = self.cupy.asarray(array)
        self.cuda.get_current_stream().synchronize()
        return tensor

    def download(self, tensor):
        return tensor.get()

    def address(self, tensor):
        return tensor.data.ptr

    def new_stream(self):
        return self.cuda.Stream(non_blocking=True)

    def fill_slowly(self, tensor, value):
        self.nap((1,), (1,), ())
        tensor.fill(value)


LIBRARIES = {"driver": Driver, "torch": Torch, "cupy": Cupy}


def pattern(seed):
    return np.random.default_rng(seed).integers(256, size=SIZE, dtype=np.uint8)


def own(name, exposure, through_nixl, pipe):
    library = LIBRARIES[name]()
    pool = library.upload(pattern(1))
    if through_nixl:
        agent = nixl.nixl_agent("owner", nixl.nixl_agent_config(exposure=exposure))
        agent.register_memory([(library.address(pool), SIZE, 0, "")], "VRAM")
        pipe.send((agent.get_agent_metadata(), library.address(pool)))
    else:
        agent = baton.Agent("owner")
        agent.register_memory(pool, "read_write", exposure=exposure)
        pipe.send(agent.metadata())
    while pipe.recv():
        pipe.send(library.download(pool))


@contextmanager
def owner(exposure="region", through_nixl=False):
    """What its agent tells peers, and a way to look at its pool."""
    spawn = multiprocessing.get_context("spawn")
    near, far = spawn.Pipe()
    process = spawn.Process(target=own, args=(sys.argv[1], exposure, through_nixl, far), daemon=True)
    process.start()
    far.close()
    yield near.recv(), lambda: near.send(True) or near.recv()
    near.send(False)
    process.join()
    assert process.exitcode == 0


def tensors_move_by_the_path_that_their_exposure_allows(library):
    for exposure, path in (("allocation", "cuda-ipc"), ("region", "cuda-bounce")):
        with owner(exposure) as (metadata, look), baton.Agent() as agent:
            peer, ours, fresh = agent.connect(metadata), library.upload(pattern(2)), library.upload(pattern(3))
            read = peer.read(agent.register_memory(ours), peer.regions[0])
            read.wait()
            assert np.array_equal(library.download(ours), pattern(1))
            write = peer.write(agent.register_memory(fresh, exposure=exposure), peer.regions[0])
            write.wait()
            assert np.array_equal(look(), pattern(3))
            assert (read.telemetry.path, write.telemetry.path) == (path, path)
            assert ("exposure" in read.telemetry.fallback) == (path == "cuda-bounce")

            on_host = np.zeros(SIZE, np.uint8)
            peer.read(agent.register_memory(on_host), peer.regions[0]).wait()
            assert np.array_equal(on_host, pattern(3))


def nixl_moves_vram(library):
    with owner("allocation", through_nixl=True) as ((metadata, start), look):
        agent, ours = nixl.nixl_agent("reader"), library.upload(pattern(2))
        assert agent.register_memory(ours).getType().name == "VRAM_SEG"
        name = agent.add_remote_agent(metadata)
        local, remote = (
            agent.prep_xfer_dlist(whose, [(first + at, BLOCK, 0) for at in range(0, SIZE, BLOCK)], "VRAM")
            for whose, first in (("", library.address(ours)), (name, start))
        )
        near, far = pattern(2).reshape(-1, BLOCK), pattern(1).reshape(-1, BLOCK)
        near[[7, 3]], far[[0, 255]] = far[[200, 9]], near[[1, 2]]
        for op, here, there, path in (
            ("READ", [7, 3], [200, 9], "cuda-ipc"),
            ("WRITE", [1, 2], [0, 255], "cuda-bounce"),
        ):
            handle = agent.make_prepped_xfer(op, local, here, remote, there)
            agent.transfer(handle)
            while agent.check_xfer_state(handle) == "PROC":
                pass
            assert agent.get_xfer_telemetry(handle).path == path
        assert np.array_equal(library.download(ours), near.ravel())
        assert np.array_equal(look(), far.ravel())


def misuse_is_refused(library):
    agent, tensor, on_host = baton.Agent(), library.upload(pattern(1)), pattern(1)
    region, peer = agent.register_memory(tensor), agent.connect(agent.metadata())
    with pytest.raises(errors.InvalidArgument, match="has no view"):
        memoryview(region)
    with pytest.raises(errors.InvalidArgument, match="exposure is one of"):
        agent.register_memory(tensor, exposure="all")
    with pytest.raises(errors.InvalidArgument, match="not memory of a CUDA device"):
        agent.register_device_address(on_host.ctypes.data, SIZE)
    with pytest.raises(TypeError, match="stream or event"):
        peer.read(region, region, after=7)
    with pytest.raises(Exception, match="both host and device"):
        nixl.nixl_agent("mixed").register_memory([tensor, on_host])


def writes_wait_for_streams_and_events(library):
    with owner() as (metadata, look), baton.Agent() as agent:
        peer, ours, stream = agent.connect(metadata), library.upload(pattern(2)), library.new_stream()
        sides = agent.register_memory(ours), peer.regions[0]

        def check(value, write):
            write.wait()
            assert (look() == value).all()

        peer.write(*sides).wait()
        library.fill_slowly(ours, 1)
        check(1, peer.write(*sides))
        with stream:
            library.fill_slowly(ours, 2)
            check(2, peer.write(*sides))
            library.fill_slowly(ours, 3)
        check(3, peer.write(*sides, after=stream))
        with stream:
            library.fill_slowly(ours, 4)
            event = library.cuda.Event()
            event.record()
        check(4, peer.write(*sides, after=event))
        # Which shows that the others would have come too soon.
        with stream:
            library.fill_slowly(ours, 5)
            check(4, peer.write(*sides, after="nothing"))


def a_graph_is_captured_beside_a_transfer(library):
    with owner() as (metadata, _), baton.Agent() as agent:
        peer, ours = agent.connect(metadata), library.upload(pattern(2))
        region, counter, graph = agent.register_memory(ours), library.torch.zeros(1).cuda(), library.cuda.CUDAGraph()
        with library.cuda.graph(graph):
            counter += 1
            peer.read(region, peer.regions[0], after="nothing").wait()
        graph.replay()
        assert counter.item() == 1
        assert np.array_equal(library.download(ours), pattern(1))


def expandable_segments_are_bounced(library):
    with owner("allocation") as (metadata, _), baton.Agent() as agent:
        peer, ours = agent.connect(metadata), library.upload(pattern(2))
        read = peer.read(agent.register_memory(ours), peer.regions[0])
        read.wait()
        assert read.telemetry.path == "cuda-bounce"
        assert "expandable segments" in read.telemetry.fallback
        assert np.array_equal(library.download(ours), pattern(1))


if __name__ == "__main__":
    globals()[sys.argv[2]](LIBRARIES[sys.argv[1]]())
