import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import pytest

from baton import nixl
from baton.nixl import _directory, _exchange

HOST = "127.0.0.1"


@pytest.fixture(autouse=True)
def no_wait_for_memory(monkeypatch):
    monkeypatch.setattr(_directory, "STARTING_SECONDS", 0)


def listening(name):
    return nixl.nixl_agent(name, nixl.nixl_agent_config(True, True, 0))


def test_metadata_is_fetched_sent_and_withdrawn():
    initiator, target = listening("initiator"), listening("target")
    first, second = (initiator.register_memory(np.zeros(8)) for _ in range(2))
    initiator.fetch_remote_metadata("target", HOST, target.listen_port)
    initiator.make_connection("target")

    initiator.send_partial_agent_metadata(first, True, ["UCX"], HOST, target.listen_port)
    assert target.check_remote_metadata("initiator", first.trim())
    assert not target.check_remote_metadata("initiator", second.trim())
    initiator.send_local_metadata(HOST, target.listen_port)
    assert target.check_remote_metadata("initiator", second.trim())
    initiator.invalidate_local_metadata(HOST, target.listen_port)
    assert not target.check_remote_metadata("initiator")

    with pytest.raises(nixl.nixlBackendError, match="the agent here is"):
        initiator.fetch_remote_metadata("someone else", HOST, target.listen_port)
    with pytest.raises(nixl.nixlNotSupportedError, match="etcd"):
        initiator.send_local_metadata()


def test_a_fetch_from_an_agent_that_is_starting_waits_for_its_memory(monkeypatch):
    monkeypatch.setattr(_directory, "STARTING_SECONDS", 5)
    initiator, target, memory = listening("initiator"), listening("target"), np.zeros(8)
    threading.Timer(0.05, target.register_memory, [memory]).start()
    initiator.fetch_remote_metadata("target", HOST, target.listen_port)
    assert initiator.check_remote_metadata("target", initiator.get_xfer_descs(memory))


def test_the_listener_outlasts_bad_clients(monkeypatch):
    monkeypatch.setattr(_exchange, "SERVE_SECONDS", 0.05)
    target, random = listening("target"), np.random.default_rng(0)
    requests = [b"", b"GET / HTTP/1.1\r\n\r\n", struct.pack("<8sBI", b"BatonMx1", 0, 1 << 31)]
    requests += [struct.pack("<8sBI", b"BatonMx1", verb, 40) + random.bytes(40) for verb in list(range(6)) * 5]
    for request in requests:
        with socket.create_connection((HOST, target.listen_port), 10) as client:
            client.sendall(request)
            with suppress(ConnectionResetError):
                assert b"BatonNx1" not in client.recv(1 << 16)
    listening("initiator").fetch_remote_metadata("target", HOST, target.listen_port)


def test_an_unreachable_loopback_agent_is_explained(caplog):
    agent, metadata = nixl.nixl_agent("initiator"), nixl.nixl_agent("gone").get_agent_metadata()
    agent.add_remote_agent(metadata)
    with pytest.raises(nixl.nixlRemoteDisconnectError, match=r"loopback only.*set BATON_NIXL_HOST"):
        agent.make_connection("gone")
    deadline = time.monotonic() + 10
    while "set BATON_NIXL_HOST" not in caplog.text:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_only_the_host_setting_opens_an_agent_to_the_network():
    script = """
import os
from baton import nixl
from baton.nixl import _directory, _exchange

_exchange.ASK_SECONDS = 0.1
_directory.STARTING_SECONDS = 0
closed = nixl.nixl_agent("closed", nixl.nixl_agent_config(True, True, 0))
os.environ["BATON_NIXL_HOST"] = "0.0.0.0"
opened = nixl.nixl_agent("opened", nixl.nixl_agent_config(True, True, 0))
for attempt in (
    lambda: opened.fetch_remote_metadata("closed", "192.0.2.1", closed.listen_port),
    lambda: closed.send_local_metadata("192.0.2.1", opened.listen_port),
):
    try:
        attempt()
    except Exception as error:
        print(type(error).__name__, "set BATON_NIXL_HOST" in str(error))
closed.fetch_remote_metadata("opened", "192.0.2.1", opened.listen_port)
closed.make_connection("opened")
"""
    isolated = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*isolated, "ip", "link"], capture_output=True).returncode != 0:
        pytest.skip("cannot make a network namespace")
    setup = 'ip link set lo up && ip address add 192.0.2.1/32 dev lo && exec "$@"'
    command = [*isolated, "sh", "-c", setup, "sh", sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "nixlRemoteDisconnectError True\nnixlNotAllowedError True\n")
    assert "can read and write this agent's memory" in done.stderr
