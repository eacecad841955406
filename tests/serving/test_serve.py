"""`baton serve` as a command: what it shows, how it fails, and what it leaves behind."""

import os
import pty
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support.answers import prompt
from support.servers import PROGRAM, eventually


def descendants(pid):
    children = [int(word) for task in Path(f"/proc/{pid}/task").glob("*/children") for word in task.read_text().split()]
    return children + [grandchild for child in children for grandchild in descendants(child)]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_it_says_what_it_waits_for_and_prints_a_request_that_works(launch, tiny):
    server = launch.serve(tiny(), "--prefill=2", "--both=1")
    assert re.search(r"^\[\d+\.\d s\] waiting for .*prefill-1.* to load the model$", server.output, re.MULTILINE)
    assert sorted(worker["role"] for worker in server.workers()) == ["both", "decode", "prefill", "prefill"]
    pasted = eventually(lambda: re.search(r"curl .*\n.*'\n", server.output)).group()
    assert b'"chat.completion"' in subprocess.run(pasted, shell=True, capture_output=True, check=True).stdout
    assert server.call("/v1/models")["data"][0]["id"] == "tiny"
    assert server.call("/version")["version"] == subprocess.check_output([PROGRAM, "--version"], text=True).strip()


def test_on_a_terminal_progress_is_one_line(tiny, tmp_path):
    ours, theirs = pty.openpty()
    env = os.environ | {"XDG_CONFIG_HOME": str(tmp_path), "XDG_STATE_HOME": str(tmp_path)}
    with subprocess.Popen([PROGRAM, "serve", tiny(), "--port=0"], stdout=theirs, stderr=theirs, env=env) as server:
        os.close(theirs)
        shown = b""
        while b"Baton is serving" not in shown:
            shown += os.read(ours, 4096)
        server.terminate()
    os.close(ours)
    before = shown.partition(b"Baton is serving")[0]
    assert before.count(b"\r\x1b[K[") > 1 and b"\n" not in before


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_behind(launch, tiny, ending):
    shared_before = set(os.listdir("/dev/shm"))
    server = launch.serve(tiny(), "--local-prefill=never")
    server.complete(prompt(200))
    processes = descendants(server.process.pid)
    assert len(processes) == 4  # The router, its template renderer, and two workers.
    server.process.send_signal(ending)
    assert server.process.wait(20) == (-ending if ending == signal.SIGKILL else 0)
    eventually(lambda: not any(map(is_running, processes)), 10)
    assert set(os.listdir("/dev/shm")) <= shared_before


def test_an_idle_server_sleeps(launch, tiny):
    server = launch.serve(tiny(), "--local-prefill=never")
    server.complete(prompt(200))
    server.wait_until_idle()
    threads = [stat for pid in descendants(server.process.pid) for stat in Path(f"/proc/{pid}/task").glob("*/stat")]
    awake = set(threads)
    for _ in range(50):
        awake = {stat for stat in awake if stat.read_text().rpartition(")")[2].split()[0] == "R"}
        time.sleep(0.01)
    assert threads and not awake


def test_a_worker_that_dies_is_started_again(launch, tiny):
    server = launch.serve(tiny(), "--local-prefill=never")
    [old] = server.workers("prefill")
    os.kill(old["pid"], signal.SIGKILL)
    eventually(lambda: [worker for worker in server.workers("prefill") if worker["pid"] != old["pid"]])
    assert server.complete(prompt(100))["baton"]["prefill"] == "remote"
    assert "Starting prefill-0 again" in server.output


def test_a_large_log_is_set_aside(launch, tiny, tmp_path):
    server = launch.serve(tiny())
    [log] = tmp_path.glob("baton/logs/*/router.log")
    os.truncate(log, 16 << 20)
    eventually(lambda: log.stat().st_size < 1 << 20)
    assert "joined" in log.with_suffix(".log.1").read_text()
    request = server.complete(prompt(5))["id"]
    eventually(lambda: request in log.read_text())


def test_a_taken_port_is_named(launch, tiny):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"{port}" in launch.start("serve", tiny(), f"--port={port}").failure()


def test_a_missing_model_is_named(launch, tmp_path):
    assert "absent.gguf" in launch.start("serve", tmp_path / "absent.gguf", "--port=0").failure()


@pytest.mark.parametrize("damage", ["empty", "text", "cut short", "not finite"])
def test_a_damaged_model_gives_one_message(launch, tiny, tmp_path, damage):
    whole = tiny().read_bytes()
    half = whole[: len(whole) // 2]
    contents = {"empty": b"", "text": b"<html>" * 99, "cut short": half, "not finite": half.ljust(len(whole), b"\xff")}
    (tmp_path / "model.gguf").write_bytes(contents[damage])
    message = launch.start("serve", tmp_path / "model.gguf", "--port=0").failure()
    assert "damaged" in message and message.count("\n") == 1


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--kv-tokens=268000000"], "too little memory"),
        (["--ctx-size=500", "--kv-tokens=400"], "cannot fit in --kv-tokens 400"),
        (["--decode=0"], "no worker would write answers"),
        (["--kv-type=q8_0", "--flash-attn=off"], "flash"),
    ],
)
def test_settings_that_cannot_work_are_named(launch, tiny, flags, named):
    assert named in launch.start("serve", tiny(layers=16), "--port=0", *flags).failure()


def test_pull_prints_the_path_of_a_local_model(tiny):
    for argument in (tiny(), tiny().parent):
        assert subprocess.check_output([PROGRAM, "pull", argument], text=True) == f"{tiny()}\n"
