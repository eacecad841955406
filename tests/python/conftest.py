import os
import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager

import pytest

import baton

REMOTE_BYTES = 1 << 20


@pytest.fixture
def python():
    """Runs a script, or with `-m` or a path a program, in a new interpreter."""

    def run(*arguments, script=None, check=True, **options):
        if script is not None:
            arguments = ("-c", textwrap.dedent(script), *arguments)
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=60, **options)
        if check:
            assert (done.returncode, done.stderr) == (0, "")
        return done

    return run


@pytest.fixture(params=["shm", "tcp"])
def transport(request, monkeypatch):
    monkeypatch.setenv("BATON_TRANSPORTS", request.param)
    return request.param


@pytest.fixture
def agent():
    with baton.Agent("agent") as made:
        yield made


@pytest.fixture
def owner():
    with baton.Agent("owner") as made:
        yield made


class OtherProcess:
    """An agent in another process, with one region of 0xAB bytes, that can be stopped."""

    SCRIPT = f"""
import sys, baton
agent = baton.Agent("other")
agent.register_memory(bytearray(b"\\xab" * {REMOTE_BYTES}), "read_write")
print(agent.metadata().hex(), flush=True)
sys.stdin.read()
"""

    def __init__(self):
        self.process = subprocess.Popen(
            [sys.executable, "-c", self.SCRIPT], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.metadata = bytes.fromhex(self.process.stdout.readline().decode())

    @contextmanager
    def stopped(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


@pytest.fixture
def other():
    made = OtherProcess()
    with made.process:
        yield made
        made.process.kill()
