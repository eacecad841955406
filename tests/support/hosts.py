"""Several hosts on one machine: network namespaces on a switch that reaches nothing else. Needs iproute2."""

import contextlib
import functools
import itertools
import os
import socket
import subprocess
import sys
import threading

import pytest

SWITCH_ADDRESS = "10.77.0.1"
_ISOLATED = ("unshare", "--map-root-user", "--net")
_ALL_PROTOCOLS = 3


def in_own_network(test):
    """Runs the test in another process, which is root in a network that has nothing in it."""

    @functools.wraps(test)
    def run(**fixtures):
        if "BATON_TEST_NETWORK" in os.environ:
            return test(**fixtures)
        if subprocess.run([*_ISOLATED, "true"]).returncode != 0:
            pytest.skip("this kernel allows no user namespaces")
        name = os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)")
        folder = fixtures["launch"].folder / "inside"
        command = [*_ISOLATED, sys.executable, "-m", "pytest", "-qs", "-m", "", f"--basetemp={folder}", name]
        root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
        assert subprocess.run(command, cwd=root, env=os.environ | {"BATON_TEST_NETWORK": "1"}).returncode == 0

    return run


def _run(line, prefix=()):
    subprocess.run([*prefix, *line.split()], check=True)


class Host:
    """A namespace, which lasts as long as the process that holds it. `prefix` runs a command there."""

    def __init__(self, number, holder):
        self.address = f"10.77.0.{number}"
        self.port = f"port{number}"
        self.prefix = ("nsenter", f"--target={holder.pid}", "--net")
        _run(f"ip link add {self.port} master switch up type veth peer name wire netns {holder.pid}")
        for line in (f"ip address add {self.address}/24 dev wire", "ip link set wire up", "ip link set lo up"):
            _run(line, self.prefix)

    def cut_off(self):
        """Its packets vanish, and neither end is told."""
        _run(f"ip link set {self.port} nomaster")

    def reconnect(self):
        _run(f"ip link set {self.port} master switch")


class Switch(contextlib.ExitStack):
    """Makes the caller's own network, at SWITCH_ADDRESS, the switch. Only for use under `in_own_network`."""

    def __init__(self):
        super().__init__()
        assert "BATON_TEST_NETWORK" in os.environ
        self.numbers = itertools.count(2)
        _run("ip link set lo up")
        # Left to itself, a bridge changes its address as ports come and go.
        _run("ip link add switch address 02:00:00:00:00:01 up type bridge")
        _run(f"ip address add {SWITCH_ADDRESS}/24 dev switch")

    def host(self):
        command = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
        holder = self.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        holder.stdout.readline()
        return Host(next(self.numbers), holder)


@contextlib.contextmanager
def capture(*hosts):
    """Gives a list that fills with every packet to or from these hosts."""
    packets = []
    ended = threading.Event()

    def listen(tap):
        while True:
            try:
                packets.append(tap.recv(1 << 17))
            except TimeoutError:
                if ended.is_set():
                    return

    with contextlib.ExitStack() as stack:
        for host in hosts:
            tap = stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
            tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 24)
            tap.bind((host.port, _ALL_PROTOCOLS))
            tap.settimeout(0.05)
            listener = threading.Thread(target=listen, args=(tap,))
            listener.start()
            stack.callback(listener.join)
        stack.callback(ended.set)
        yield packets
