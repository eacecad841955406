import gc
import os
import queue
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import baton
from baton import errors


def test_bytes_cross_between_processes(transport, agent, other):
    peer = agent.connect(other.metadata)
    (remote,) = peer.regions
    assert (peer.name, remote.access) == ("other", "read_write")
    sent, got = np.random.default_rng(0).bytes(remote.size), bytearray(remote.size)
    before = time.monotonic()
    assert peer.write(agent.register_memory(sent), remote).wait()
    peer.put_short(remote.id, 5, b"short")
    peer.flush().wait()
    read = peer.read(agent.register_memory(got), remote)
    while not read.poll():
        pass

    assert got == sent[:5] + b"short" + sent[10:]
    seen = read.telemetry
    assert (seen.transport, seen.nbytes) == (transport, remote.size)
    assert before <= seen.posted <= seen.started <= seen.ended <= time.monotonic()


def test_nothing_in_use_ends_because_it_was_dropped(agent, owner):
    target = bytearray(1 << 22)
    remote = owner.register_memory(target, "write").info
    agent.connect(owner.metadata()).write(agent.register_memory(b"x" * len(target)), remote, notification="sent")
    gc.collect()
    assert owner.receive(10) == [("agent", b"sent")]
    assert target == b"x" * len(target)


def test_a_dropped_agent_closes_after_sending_what_it_queued(transport, owner):
    peer = baton.Agent("brief").connect(owner.metadata())
    metadata = peer._agent.metadata()
    peer.notify(b"\x00goodbye\xff")
    del peer
    assert owner.receive(10) == [baton.Notification("brief", b"\x00goodbye\xff")]
    with pytest.raises(errors.Unavailable):
        owner.connect(metadata).flush().wait()


def test_a_wait_that_gives_up_leaves_the_transfer_running(agent, other):
    peer = agent.connect(other.metadata)
    with other.stopped():
        flush = peer.flush()
        assert not flush.wait(0.12)
        assert not flush.ended
        with pytest.raises(TimeoutError) as caught:
            peer.flush(timeout=0.01).wait()
    assert caught.value.kind == "timed_out"
    assert flush.wait()


@pytest.mark.parametrize("end", ["with", "peer", "agent"])
def test_a_cancelled_read_never_touches_its_memory(agent, other, end):
    peer, memory = agent.connect(other.metadata), bytearray(1 << 20)
    peer.flush().wait()
    with other.stopped():
        read = peer.read(agent.register_memory(memory), peer.regions[0])
        with {"with": read, "peer": peer, "agent": agent}[end]:
            assert not read.poll()
    with pytest.raises(errors.Cancelled):
        read.wait()
    with baton.Agent() as witness:
        witness.connect(other.metadata).flush().wait()
    assert not any(memory)


def test_a_revoked_peer_is_denied_even_if_its_name_is_not_utf8(owner):
    with baton.Agent("odd\udcff") as agent:
        peer = agent.connect(owner.metadata())
        peer.notify(b"hello")
        ((name, _),) = owner.receive(10)
        assert name == "odd\udcff"
        owner.revoke(name)
        with pytest.raises(PermissionError):
            agent.connect(owner.metadata()).flush().wait()


@pytest.mark.parametrize("timeout", [-1, float("nan")])
def test_a_senseless_timeout_is_refused(agent, timeout):
    with pytest.raises(ValueError, match="timeout"):
        agent.receive(timeout)


def test_ctrl_c_interrupts_every_wait(agent, other):
    # A job that a script starts in the background begins with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with other.stopped():
        flush = agent.connect(other.metadata).flush()
        for wait in (flush.wait, agent.receive):
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
            with pytest.raises(KeyboardInterrupt):
                wait(20)
        assert not flush.ended


def test_closing_an_agent_ends_another_threads_wait(agent):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.receive, 20)
        time.sleep(0.02)
        agent.close()
        assert isinstance(waiting.exception(), errors.Cancelled)


def test_threads_share_an_agent(transport, agent, other):
    peer = agent.connect(other.metadata)

    def echo(lane):
        remote = peer.regions[0].span(lane * 4096, 4096)
        for round_ in range(50):
            sent = bytes([lane, round_]) * 2048
            with agent.register_memory(sent) as source, agent.allocate(4096) as target:
                peer.write(source, remote).wait()
                peer.read(target, remote).wait()
                assert bytes(target) == sent

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(echo, range(4)))


def test_callbacks_run_once_and_may_use_the_agent(agent, other, monkeypatch):
    peer, calls = agent.connect(other.metadata), queue.Queue()
    monkeypatch.setattr("sys.excepthook", lambda kind, *_: calls.put(kind))
    with other.stopped():
        flush = peer.flush()
        flush.add_done_callback(lambda _: 1 / 0)
        flush.add_done_callback(lambda done: calls.put(done.poll() and peer.flush().wait()))
    assert [calls.get(timeout=10), calls.get(timeout=10)] == [ZeroDivisionError, True]

    flush.add_done_callback(calls.put)
    agent.close()
    assert calls.get_nowait() is flush
    assert calls.empty()


def test_the_interpreter_exits_cleanly_with_work_in_flight(python, other):
    script = """
        import sys, threading, time, baton
        agent, idle = baton.Agent(), baton.Agent()
        flush = agent.connect(bytes.fromhex(sys.argv[1])).flush()
        flush.add_done_callback(lambda transfer: print("called", transfer.ended))

        def spin():
            while True:
                agent.progress()

        for _ in range(3):
            threading.Thread(target=spin, daemon=True).start()
        time.sleep(0.02)
    """
    with other.stopped():
        for _ in range(5):
            assert python(other.metadata.hex(), script=script).stdout == "called True\n"


def test_a_forked_child_is_told_and_leaves_the_parent_alone(python, other):
    script = """
        import os, sys, baton
        agent = baton.Agent()
        peer, region = agent.connect(bytes.fromhex(sys.argv[1])), agent.allocate(1 << 20)
        peer.read(region, peer.regions[0], notification="before").wait()
        if os.fork() == 0:
            try:
                peer.flush()
            except baton.Error as error:
                print(error)
            baton.Agent().connect(bytes.fromhex(sys.argv[1])).flush().wait()
            sys.exit()
        assert os.wait()[1] == 0
        print(peer.read(region, peer.regions[0], timeout=5).wait())
    """
    done = python(other.metadata.hex(), script=script, env=os.environ | {"PYTHONWARNINGS": "ignore"})
    assert done.stdout == "an agent does not survive fork(); make one in the child\nTrue\n"
