"""Keys, and what is refused without them."""

import stat

from support.answers import prompt
from support.servers import completion


def test_the_cluster_key_is_private_and_a_copy_of_it_is_enough(launch, tiny, tmp_path):
    router = launch.router()
    key = tmp_path / "baton/cluster.key"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600

    other = tmp_path / "other.key"
    message = launch.worker(router, tiny(), "both", f"--cluster-key-file={other}").failure()
    assert "another cluster key" in message and str(other) in message
    assert router.workers() == []

    other.write_bytes(b"\xef\xbb\xbf" + key.read_bytes().replace(b"\n", b"\r\n\r\n"))
    launch.joined(router, tiny(), "both", f"--cluster-key-file={other}")


def test_a_short_cluster_key_is_refused(launch, tmp_path):
    (tmp_path / "key").write_text("password\n")
    assert "fewer than 32" in launch.start("router", "--port=0", f"--cluster-key-file={tmp_path}/key").failure()


def test_the_api_off_loopback_needs_a_key(launch, tiny):
    for command in (["router"], ["worker", tiny()], ["serve", tiny()]):
        assert "--api-key" in launch.start(*command, "--host=0.0.0.0", "--port=0").failure()


def test_the_api_key_guards_every_way_to_the_model(launch, tiny):
    server = launch.serve(tiny(), "--api-key=open-sesame")
    server.call("/health")
    server.call("/cluster_info", status=401)
    server.call("/v1/completions", completion(prompt(5)), status=401)
    server.api_key = "open-sesame"
    server.complete(prompt(5))
    for worker in server.workers():
        with open(f"/proc/{worker['pid']}/cmdline") as arguments:
            assert "open-sesame" not in arguments.read()
        server.port = int(worker["url"].rpartition(":")[2])
        server.call("/v1/completions", completion(prompt(5)), status=404)


def test_logs_hold_no_prompt_text(launch, tiny, tmp_path):
    server = launch.serve(tiny(), env={"BATON_LOG": "debug"})
    server.call("/v1/chat/completions", {"messages": [{"role": "user", "content": "xyzzy-plugh"}], "max_tokens": 3})
    logs = list(tmp_path.glob("baton/logs/*/*.log"))
    assert len(logs) == 3
    assert not any(b"xyzzy" in log.read_bytes() for log in logs)
