"""Workers on accelerators. Mesa's software Vulkan device stands in for one, and listed several times, for several."""

import re
import sys
from pathlib import Path

import pytest

from support.answers import assert_identical, assert_sound, prompt
from support.servers import eventually
from support.tiny_vision import write_tiny_projector

DRIVER = "libvulkan_lvp"
DIVIDED = ("--local-prefill=never", "--no-prefix-cache")
SMALL = ("--ctx-size=1024", "--parallel=2")


@pytest.fixture(scope="module")
def shader_cache(tmp_path_factory):
    """Compiling shaders is most of these tests' time."""
    return tmp_path_factory.mktemp("shaders")


@pytest.fixture
def devices(launch, monkeypatch, shader_cache):
    """Gives the processes that start afterwards this many devices."""
    [driver] = Path(sys.prefix, "share/vulkan/icd.d").glob("lvp_icd*.json")
    monkeypatch.setenv("MESA_SHADER_CACHE_DIR", str(shader_cache))

    def show(count):
        if count:
            monkeypatch.setenv("VK_DRIVER_FILES", str(driver))
            monkeypatch.setenv("GGML_VK_VISIBLE_DEVICES", ",".join("0" * count))

    return show


def placement(server):
    return sorted((worker["role"], worker["device"], worker["device_layers"]) for worker in server.workers())


def flag_of(worker, flag):
    return re.search(f"{flag}=([^\0]*)", Path(f"/proc/{worker['pid']}/cmdline").read_text()).group(1)


def has_driver(pid):
    return DRIVER in Path(f"/proc/{pid}/maps").read_text()


def test_a_worker_takes_the_device_by_default_and_a_router_leaves_it_alone(launch, tiny, devices):
    devices(1)
    whole = launch.lone_worker(tiny(), "--no-prefix-cache", *SMALL)
    assert re.search(r"loaded on Vulkan0 \(llvmpipe.*\), 3 of 3 layers", whole.output)
    router = launch.router(DIVIDED[0])
    workers = [launch.joined(router, tiny(), role, DIVIDED[1], *SMALL) for role in ("prefill", "decode")]
    assert placement(router) == [("decode", "Vulkan0", 3), ("prefill", "Vulkan0", 3)]

    reply = router.complete(prompt(600))
    assert reply["baton"]["transferred_tokens"] == 599
    assert_identical(reply, whole.complete(prompt(600)))
    assert [has_driver(node.process.pid) for node in (router, *workers)] == [False, True, True]


# Not a hybrid: on this device llama.cpp's own programs get those wrong in steps of more than eight tokens.
@pytest.mark.parametrize("architecture", ["llama", "mamba"])
@pytest.mark.parametrize(("prefill", "decode"), [("Vulkan0", "CPU"), ("CPU", "Vulkan0")])
def test_a_cache_moves_between_a_device_and_the_processor(launch, tiny, devices, architecture, prefill, decode):
    devices(1)
    model = tiny(architecture=architecture)
    whole = launch.lone_worker(model, "--device=cpu", "--no-prefix-cache")
    flags = (f"--prefill-device={prefill.lower()}", f"--decode-device={decode}")
    divided = launch.serve(model, DIVIDED[0], *SMALL, *flags)
    assert f"decode-0 on {decode}; prefill-0 on {prefill}" in divided.output

    # The two cut a prompt into chunks of different sizes.
    for length in (600, 700):
        tokens = prompt(700)[:length]
        reply = divided.complete(tokens, max_tokens=4)
        cached = reply["usage"]["prompt_tokens_details"]["cached_tokens"]
        assert cached + reply["baton"]["transferred_tokens"] == length - 1 and (cached >= 599) == (length == 700)
        assert_sound(reply, whole.complete(tokens, max_tokens=4))


def test_a_worker_spans_devices_and_the_processor(launch, tiny, devices):
    devices(2)
    model = tiny(layers=5)
    whole = launch.lone_worker(model, "--device=none")
    router = launch.router(DIVIDED[0])
    flags = ("--device=Vulkan1,Vulkan0", "--tensor-split=3,1", "--gpu-layers=4", *SMALL)
    spanning = launch.joined(router, model, "prefill", *flags, env={"BATON_LOG": "debug"})
    launch.joined(router, model, "decode", "--device=cpu")
    assert placement(router) == [("decode", "CPU", 0), ("prefill", "Vulkan1,Vulkan0", 4)]
    assigned = re.findall(r"layer +\d+ assigned to device (\w+)", spanning.output)
    assert assigned[:6] == ["CPU", "CPU", "Vulkan1", "Vulkan1", "Vulkan1", "Vulkan0"]

    reply = router.complete(prompt(100))
    assert reply["baton"]["transferred_tokens"] == 99
    assert_sound(reply, whole.complete(prompt(100)))


@pytest.mark.parametrize(
    ("flags", "expected"), [([], "Vulkan0"), (["--device=vulkan1,Vulkan0"], "Vulkan1"), (["--device=cpu"], "CPU")]
)
def test_a_projector_is_on_its_workers_first_device(launch, tiny, devices, tmp_path, flags, expected):
    devices(2)
    projector = write_tiny_projector(tmp_path / "mmproj.gguf", "gemma3")
    flags = (*flags, *SMALL, f"--mmproj={projector}", "--port=0")
    worker = launch.start("worker", tiny(), *flags, env={"BATON_LOG": "debug"}).wait_until_listening()
    assert set(re.findall(r"CLIP using (\w+) backend", worker.output)) == {expected}


@pytest.mark.parametrize(
    ("count", "flags", "expected"),
    [
        (2, ["--prefill=2"], ["0", "0", "1"]),
        (3, [], ["0", "1,2"]),
        (3, ["--split-mode=none"], ["0", "1"]),
        (2, ["--tensor-split=1,2"], ["0,1", "0,1"]),
        (3, ["--device=Vulkan2", "--prefill-device=Vulkan0,Vulkan1", "--prefill=2"], ["2", "0", "1"]),
    ],
)
def test_serve_spreads_workers_over_devices(launch, tiny, devices, count, flags, expected):
    devices(count)
    server = launch.serve(tiny(), *SMALL, *flags)
    assert [device.replace("Vulkan", "") for _, device, _ in placement(server)] == expected


def test_serve_leaves_the_cores_to_workers_that_compute_on_them(launch, tiny, devices):
    devices(1)
    cores = launch.start("serve", tiny(), "--port=0", "--device=cpu", "--prefill=0").wait_until_listening()
    server = launch.start("serve", tiny(), "--port=0", "--decode-device=cpu", *SMALL).wait_until_listening()
    [all_cores] = (int(flag_of(worker, "--threads")) for worker in cores.workers())
    threads = {worker["role"]: int(flag_of(worker, "--threads")) for worker in server.workers()}
    assert threads == {"prefill": 1, "decode": max(all_cores - 1, 1)}


@pytest.mark.parametrize("command", ["serve", "worker"])
@pytest.mark.parametrize(
    ("count", "flags", "named"),
    [
        (2, ["--device=CUDA7"], r'no device "CUDA7".*CPU, Vulkan0 \(llvmpipe.*, Vulkan1 \('),
        (0, ["--device=BLAS"], "finds: CPU$"),
        (0, ["--gpu-layers=9"], "need a device"),
        (1, ["--device=Vulkan0,cpu"], "cpu cannot be listed with other devices"),
        (1, ["--device=Vulkan0,vulkan0"], "listed twice"),
        (2, ["--tensor-split=1,1,1"], "3 shares.*Vulkan0,Vulkan1"),
        (2, ["--tensor-split=1,0"], "above 0"),
        (2, ["--split-mode=row"], "cannot divide a model by rows"),
    ],
)
def test_devices_that_cannot_be_had_are_named(launch, tiny, devices, command, count, flags, named):
    devices(count)
    assert re.search(named, launch.start(command, tiny(), "--port=0", *flags).failure())


@pytest.mark.parametrize("key", ["tensor_parallel_size", "pipeline_parallel_size"])
def test_parallel_sizes_in_a_file_are_a_workers_devices(launch, tiny, devices, tmp_path, key):
    devices(3)
    file = tmp_path / "cluster.yaml"
    file.write_text(f"context_servers: {{{key}: 1}}\ngeneration_servers: {{{key}: 2}}")
    wanted = [("decode", "Vulkan0,Vulkan1", 3), ("prefill", "Vulkan2", 3)]
    assert placement(launch.serve(tiny(), "-c", file, *SMALL)) == wanted

    router = launch.router()
    command = ("worker", tiny(), "-c", file, f"--join={router.url}", *SMALL)
    ranks = [launch.start(*command, env={"PMI_RANK": str(rank), "PMI_SIZE": "3"}) for rank in range(3)]
    assert ranks[2].process.wait(60) == 0
    eventually(lambda: placement(router) == wanted)
