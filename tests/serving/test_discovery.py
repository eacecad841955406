"""Routers that find their workers in a list or in DNS, and dial them."""

import os
import socket

import pytest

from support import other_version
from support.answers import prompt
from support.names import Names
from support.servers import completion, eventually, free_port, read_events
from support.traffic import Traffic


def dialled(launch, model, role, *flags):
    return launch.start("worker", model, f"--role={role}", "--behind-router", "--threads=1", *flags)


def test_routers_share_listed_workers_and_wait_for_those_that_are_not_up(launch, tiny):
    ports = free_port(), free_port()
    listed = f"--workers=127.0.0.1:{ports[0]},http://localhost:{ports[1]}"
    routers = [launch.router(listed, "--local-prefill=never") for _ in range(2)]
    routers[0].call("/health", status=503)
    routers[0].call("/health/live")
    prefill = dialled(launch, tiny(), "prefill", f"--port={ports[0]}")
    decode = dialled(launch, tiny(), "decode", f"--port={ports[1]}")
    for router in routers:
        router.wait_for_workers(prefill, decode)
        assert router.complete(prompt(100, router.port))["baton"]["transferred_tokens"] == 99
    decode.call("/v1/completions", completion(prompt(5)), status=404)

    decode.process.kill()
    decode.process.wait()
    decode = dialled(launch, tiny(), "decode", f"--port={ports[1]}")
    for router in routers:
        router.wait_for_workers(prefill, decode)


def test_a_worker_that_is_reached_in_several_ways_keeps_one_link(launch, tiny):
    port = free_port()
    router = launch.router(f"--workers=127.0.0.1:{port},localhost:{port}")
    worker = launch.worker(router, tiny(), "both", f"--port={port}")
    router.wait_for_workers(worker)
    with Traffic([router]) as traffic:
        # Its own call may replace the router's, once.
        traffic.go_on(60)
    assert len(router.workers()) == 1
    assert router.output.count(" joined from ") <= 2


def test_a_listed_worker_that_does_not_belong_is_named_and_harms_nobody(launch, tiny, tmp_path):
    good = dialled(launch, tiny(), "both", "--port=0").wait_until_listening()
    others = {
        "another cluster key": (free_port(), "--behind-router", f"--cluster-key-file={tmp_path}/other.key"),
        "KV cache type q8_0": (free_port(), "--behind-router", "--kv-type=q8_0"),
    }
    router = launch.router(f"--workers={good.url}", *(f"--workers=127.0.0.1:{port}" for port, *_ in others.values()))
    router.wait_for_workers(good)
    workers = [launch.start("worker", tiny(), f"--port={port}", "--threads=1", *f) for port, *f in others.values()]
    eventually(lambda: all(cause in router.output for cause in others))
    router.wait_for_workers(good)
    router.complete(prompt(5))
    assert [worker.process.poll() for worker in workers] == [None, None]


def test_a_worker_with_an_open_api_is_not_a_way_round_the_router(launch, tiny):
    # In a network of its own, where the wildcard address reaches nobody else.
    script = (
        'ip link set lo up && { "$0" worker "$1" --host=0.0.0.0 --no-api-key --threads=1 & shift; exec "$0" "$@"; }'
    )
    prefix = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "sh", "-c", script]
    router = launch.start(tiny(), "router", "--port=0", "--workers=127.0.0.1:8000", prefix=prefix)
    try:
        eventually(lambda: "its API to the network without a key" in router.output)
    finally:
        router.process.kill()
    assert "joined" not in router.output


def test_workers_come_and_go_with_their_dns_records(launch, tiny, tmp_path):
    port = free_port()
    hosts = ["127.0.0.2", "127.0.0.3", "::1"]
    first, second, third = (dialled(launch, tiny(), "both", f"--host={host}", f"--port={port}") for host in hosts)
    names = Names(tmp_path)
    flags = [f"--workers-dns=pool.test:{port}", "--dns-interval=0.1"]
    router = launch.start("router", "--port=0", *flags, prefix=names.prefix).wait_until_listening()
    names.set({"pool.test": hosts[:1]})
    router.wait_for_workers(first)
    [listed] = router.workers()
    stream = read_events(router.send("/v1/completions", completion(prompt(5), max_tokens=1000, stream=True)))
    next(stream)
    with Traffic([router]) as traffic:
        names.set({"pool.test": hosts})
        router.wait_for_workers(first, second, third)
        names.set({"pool.test": hosts[1:]})
        assert list(stream)[-1]["baton"]["decode_worker"] == listed["id"]
        router.wait_for_workers(second, third)

        failures = router.output.count("cannot resolve")
        names.set({})
        eventually(lambda: router.output.count("cannot resolve") > failures)
        traffic.go_on()
        assert len(router.workers()) == 2


def test_a_lookup_that_never_returns_holds_nothing_up(launch, tiny, tmp_path):
    names = Names(tmp_path)
    names.file.unlink()
    os.mkfifo(names.file)
    router = launch.start("router", "--port=0", "--workers-dns=pool.test:1", prefix=names.prefix).wait_until_listening()
    # The lookup has opened the pipe once this has, and then waits for its first line.
    with names.file.open("w"):
        launch.joined(router, tiny(), "both")
        router.complete(prompt(5))
        router.process.terminate()
        assert router.process.wait(20) == 0


def test_another_version_is_refused_by_name_whoever_dials(launch, tiny, tmp_path):
    key = tmp_path / "baton/cluster.key"
    with socket.create_server(("127.0.0.1", 0)) as old_worker, socket.create_server(("127.0.0.1", 0)) as old_router:
        router = launch.router(f"--workers=127.0.0.1:{old_worker.getsockname()[1]}")
        version = other_version.answer(old_worker, key)
        both = f"version {other_version.VERSION} of Baton's protocol, and this program {version};"
        eventually(lambda: router.output.count(both) == 1)
        assert other_version.dial(router, "/baton/join", key) == version
        eventually(lambda: router.output.count(both) == 2)

        joiner = launch.start("worker", tiny(), f"--join=127.0.0.1:{old_router.getsockname()[1]}", "--threads=1")
        assert other_version.answer(old_router, key) == version
        assert both in joiner.failure()

    worker = launch.joined(router, tiny(), "both")
    assert other_version.dial(worker, "/baton/serve", key) == version
    eventually(lambda: both in worker.output)
    router.complete(prompt(5))


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--workers=localhost", '"localhost" is not HOST:PORT'),
        ("--workers-dns=::1:80", "needs brackets"),
        ("--etcd=https://localhost:1", "only http"),
    ],
)
def test_a_bad_address_is_named(launch, flag, cause):
    router = launch.start("router", "--port=0", flag)
    assert router.process.wait(60) != 0
    assert cause in router.output
