"""Workers that register in a real etcd, and routers that find them there."""

import signal
import socket

import pytest

from support.answers import prompt
from support.etcd import Etcd, encoded
from support.servers import completion, eventually
from support.traffic import Traffic


@pytest.fixture
def etcd(launch, tmp_path):
    return launch.enter_context(Etcd(tmp_path))


@pytest.fixture
def register(launch, tiny):
    def start(etcd, role, *flags):
        return launch.start("worker", tiny(), f"--role={role}", etcd.flag, "--threads=1", "--ctx-size=512", *flags)

    return start


def urls(*workers):
    return sorted(worker.wait_until_listening().url for worker in workers)


def test_serving_goes_on_while_etcd_is_down_restarted_compacted_and_emptied(launch, etcd, register):
    router = launch.router(etcd.flag, "--local-prefill=never")
    workers = [register(etcd, role, "--etcd-lease=2") for role in ("prefill", "decode")]
    router.wait_for_workers(*workers)
    workers[1].call("/v1/completions", completion(prompt(5)), status=404)
    with Traffic([router]) as traffic:
        etcd.kill()
        workers.append(register(etcd, "decode", "--etcd-lease=2"))
        eventually(lambda: all("etcd at" in node.output for node in (router, workers[-1])))
        traffic.go_on()
        etcd.start()
        etcd.call("kv/compaction", revision=etcd.revision())
        router.wait_for_workers(*workers)

        etcd.kill()
        etcd.lose_data()
        etcd.start()
        eventually(lambda: etcd.urls() == urls(*workers))
        traffic.go_on()
    assert " left" not in router.output
    assert set(traffic.tally("prefill")) == {"remote"}


def test_an_entry_lasts_as_long_as_its_worker(launch, etcd, register):
    # With leases this long, only a watch tells the router in time, and only a revocation removes the entry.
    router = launch.router(etcd.flag, "--etcd-lease=3600")
    leaving, pausing = register(etcd, "both", "--etcd-lease=3600"), register(etcd, "both", "--etcd-lease=2")
    router.wait_for_workers(leaving, pausing)
    leaving.process.terminate()
    assert leaving.process.wait(20) == 0
    assert leaving.url not in etcd.urls()

    pausing.process.send_signal(signal.SIGSTOP)
    eventually(lambda: etcd.urls() == [])
    pausing.process.send_signal(signal.SIGCONT)
    eventually(lambda: etcd.urls() == [pausing.url])
    router.wait_for_workers(pausing)


def test_writing_to_etcd_gains_nothing_without_the_cluster_key(launch, etcd, register, tmp_path):
    router = launch.router(etcd.flag)
    worker = register(etcd, "both", "--etcd-lease=2")
    strangers = [
        register(etcd, "both", flag) for flag in (f"--cluster-key-file={tmp_path}/other.key", "--cluster-name=other")
    ]
    router.wait_for_workers(worker)
    eventually(lambda: etcd.urls() == urls(worker, *strangers))
    [(key, value)] = [entry for entry in etcd.entries().items() if entry[1].startswith(worker.url + " ")]

    with socket.create_server(("127.0.0.1", 0)) as bait, Traffic([router]) as traffic:
        forged = value.replace(worker.url, f"http://127.0.0.1:{bait.getsockname()[1]}")
        for damage in (
            lambda: etcd.call("kv/put", key=encoded(key), value=encoded(forged)),
            lambda: etcd.call("kv/deleterange", key=encoded(key)),
        ):
            damage()
            eventually(lambda: etcd.entries().get(key) == value)
            traffic.go_on()
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()
    assert "not written with this cluster key" in router.output
    assert " left" not in router.output
    assert not any(stranger.url in router.output for stranger in strangers)


def test_a_file_names_etcd_as_tensorrt_llm_does(launch, etcd, tiny, tmp_path):
    file = tmp_path / "cluster.yaml"
    file.write_text(f"""
model: {tiny()}
port: 0
threads: 1
disagg_cluster:
  cluster_uri: etcd://{etcd.members[0].endpoint}
  cluster_name: blue
  heartbeat_interval_sec: 5
  inactive_timeout_sec: 30
  minimal_instances: {{context_servers: 1, generation_servers: 1}}
generation_servers: {{max_seq_len: 512}}
""")
    router = launch.start("router", "-c", file).wait_until_listening()
    router.wait_for_workers(launch.start("worker", "-c", file, "--role=decode"))
    assert list(etcd.entries()) == [f"/baton/blue/workers/{router.workers()[0]['id']}"]
    [lease] = etcd.call("lease/leases")["leases"]
    assert etcd.call("lease/timetolive", **lease)["grantedTTL"] == "30"
    assert "baton serve starts its own" in launch.start("serve", "-c", file).failure()


@pytest.mark.slow
@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_the_other_members_of_etcd_take_over(launch, register, tmp_path, fault):
    etcd = launch.enter_context(Etcd(tmp_path, size=3))
    router = launch.router(etcd.flag)
    first = register(etcd, "both")
    router.wait_for_workers(first)
    etcd.members[0].process.send_signal(fault)
    second = register(etcd, "both")
    router.wait_for_workers(first, second)
    eventually(lambda: "etcd answers at" in first.output)
    eventually(lambda: etcd.urls() == urls(first, second))


@pytest.mark.slow
def test_sixteen_workers_join_and_leave_two_routers_under_load(launch, etcd, register):
    roles = ["prefill", "decode"] * 8
    routers = [launch.router(etcd.flag, "--local-prefill=never") for _ in range(2)]
    workers = [register(etcd, role) for role in roles]

    def wait_for_all():
        for router in routers:
            router.wait_for_workers(*workers)

    wait_for_all()
    with Traffic(routers, clients_each=8) as traffic:
        # Every worker is replaced, four at a time. One of each four is killed, and the others drain.
        for wave in range(4):
            traffic.go_on(100)
            old, workers[:4] = workers[:4], []
            for index, worker in enumerate(old):
                worker.process.send_signal(signal.SIGKILL if index == wave else signal.SIGTERM)
            if wave == 1:
                etcd.kill()
            workers += [register(etcd, role) for role in roles[:4]]
            if wave == 1:
                traffic.go_on(50)
                etcd.start()
            assert sorted(worker.process.wait(60) for worker in old) == [-signal.SIGKILL, 0, 0, 0]
            wait_for_all()
        traffic.go_on(100)
    for router in routers:
        router.wait_until_idle()
    eventually(lambda: etcd.urls() == urls(*workers))
    print(len(traffic.replies), "answers:", traffic.tally("prefill"), traffic.tally("decode_worker"))
    assert len(traffic.tally("decode_worker")) > 8
    assert traffic.tally("prefill")["remote"] > 0.9 * len(traffic.replies)
