import contextlib
import json
import stat
import subprocess
import time

import pytest

from support.cuda import with_simulated_cuda
from support.servers import PROGRAM

QUICK = ["--rounds", "2", "--warm-up", "1", "--round-ms", "2"]
SMALL_POOL = ["--pool", "4MiB", "--max-bytes", "1MiB"]


def perf(*arguments, **options):
    return subprocess.run([PROGRAM, "perf", *arguments], capture_output=True, text=True, timeout=60, **options)


def measure(*arguments, **options):
    done = perf(*arguments, *QUICK, "--json", **options)
    assert done.returncode == 0, done.stderr
    assert done.stderr == ""
    return [json.loads(line) for line in done.stdout.splitlines()]


@contextlib.contextmanager
def running(*arguments):
    pipe = subprocess.PIPE
    with subprocess.Popen([PROGRAM, "perf", *arguments], stdout=pipe, stderr=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("test", ["put_lat", "put_bw", "notify_lat", "notify_bw", "kv_blocks"])
def test_each_test_prints_one_object_whose_figures_agree(test, transport):
    [result] = measure(test, "--transport", transport, *(SMALL_POOL if test == "kv_blocks" else []))
    settings = result["settings"]
    assert (result["test"], result["transport"]) == (test, transport)
    assert result["path"].startswith(transport)
    assert len(result["rounds_ns"]) == 2
    assert result["latency_ns"] == pytest.approx(sum(result["rounds_ns"]) / 2)
    assert result["messages_per_second"] == pytest.approx(settings.get("blocks", 1) * 1e9 / result["latency_ns"])
    assert result["bytes_per_second"] == pytest.approx(result["messages_per_second"] * settings["size"])
    percentiles = list(result["percentiles_ns"].values())
    assert percentiles == sorted(percentiles)
    assert 0 < percentiles[0] <= result["latency_ns"] * 1.01


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize(("test", "largest"), [("put_lat", 256), ("put_bw", 256), ("notify_lat", 1 << 20)])
def test_messages_of_several_sizes(test, largest, transport):
    results = measure(test, "--transport", transport, "--size", f"8,13,{largest}")
    assert [result["settings"]["size"] for result in results] == [8, 13, largest]


@pytest.mark.parametrize(
    ("options", "path"),
    [
        (["--transport", "shm"], "shm-ring"),
        (["--transport", "shm", "--memory", "baton"], "shm-mapped"),
        (["--transport", "tcp", "--small-pages"], "tcp"),
        (["--encrypt"], "tcp-tls"),
    ],
)
def test_odd_unaligned_blocks_go_both_ways_by_the_path_asked_for(options, path):
    results = measure(
        "kv_blocks", *options, *SMALL_POOL, "--op", "read,write", "--size", "1001,3MiB", "--misalign", "3"
    )
    cells = [(result["settings"]["op"], result["settings"]["blocks"], result["path"]) for result in results]
    assert cells == [(op, blocks, path) for op in ("read", "write") for blocks in ((1 << 20) // 1001, 1)]


def test_a_sleeping_caller_does_not_time_its_own_sleep():
    done = perf("kv_blocks", *SMALL_POOL, "--poll-ms", "1000", "--rounds", "1", "--warm-up", "0", "--json")
    assert 0 < json.loads(done.stdout)["latency_ns"] < 1e9


def test_the_table_has_a_row_for_each_size():
    heading, *rows = perf("notify_lat", "--size", "8,1KiB", *QUICK).stdout.splitlines()
    assert "one way" in heading
    assert [row.split()[1] for row in rows] == ["8", "1024"]


def test_a_listener_replaces_its_file_with_a_private_one_and_serves_one_run(tmp_path):
    file = tmp_path / "peer.txt"
    file.touch(mode=0o644)
    with running("--listen", str(file)) as listener:
        wait_until(file.read_text)
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        [result] = measure("kv_blocks", "--connect", str(file), "--encrypt", "--op", "write", *SMALL_POOL)
        assert result["path"] == "tcp-tls"
        assert listener.wait(timeout=20) == 0


def test_metadata_can_pass_through_the_standard_streams():
    with running("--listen", "-", "--transport", "tcp") as listener:
        [result] = measure("put_lat", "--connect", "-", input=listener.stdout.readline())
        assert result["transport"] == "tcp"
        assert listener.wait(timeout=20) == 0


def test_the_death_of_the_listener_ends_the_run_with_an_error(tmp_path):
    file = tmp_path / "peer.txt"
    with running("--listen", str(file)) as listener:
        wait_until(file.exists)
        with running("kv_blocks", "--connect", str(file), *SMALL_POOL, "--size", ",".join(["4096"] * 5000)) as driver:
            assert driver.stdout.readline()
            listener.kill()
            errors = driver.communicate(timeout=40)[1]
            assert driver.returncode == 1
            assert errors.startswith("error: ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name a test"),
        (["get_lat"], "get_lat"),
        (["put_lat", "--transport", "pigeon"], "pigeon"),
        (["put_lat", "--size", "257"], "from 8 to 256"),
        (["notify_bw", "--size", "7"], "from 8 to"),
        (["put_lat", "--memory", "baton"], "only for kv_blocks"),
        (["put_lat", "--rounds", "0"], "--rounds"),
        (["put_lat", "--transport", "shm", "--encrypt"], "needs --transport tcp"),
        (["kv_blocks", "--size", "0"], "does not fit"),
        (["kv_blocks", "--size", "1MiB", "--pool", "1MiB", "--misalign", "1"], "does not fit"),
        (["kv_blocks", "--pool=-1"], "--pool"),
        (["kv_blocks", "--pool", "100000TiB"], "cannot allocate"),
        (["put_lat", "--connect", "/no/such/file"], "/no/such/file"),
        (["put_lat", "--connect", __file__], "does not hold"),
        (["--listen", "/no/such/folder/file"], "/no/such/folder/file"),
    ],
)
def test_bad_arguments_are_named(arguments, cause):
    done = perf(*arguments)
    assert done.returncode > 0
    assert cause in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("memory", "transport", "path"),
    [("device", "cuda", "cuda-ipc"), ("device-unexposed", "cuda", "cuda-bounce"), ("device", "tcp", "tcp")],
)
def test_blocks_move_between_devices(memory, transport, path):
    flags = ["--memory", memory, "--transport", transport, "--op", "read,write", "--size", "5000", "--misalign", "3"]
    results = measure("kv_blocks", *flags, *SMALL_POOL, env=with_simulated_cuda())
    assert [(result["transport"], result["path"]) for result in results] == [(transport, path)] * 2
