"""What metrics, records and logs say is what happened, and none of them holds a prompt."""

import contextlib
import itertools
import shutil
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.answers import prompt
from support.metrics import Scrape, read_text, record_of
from support.servers import Launcher, completion, eventually, read_events, read_json

COMPLETIONS = "/v1/completions"
SECRET = "xyzzy"


def start_cluster(launch, model, *flags, router_flags=()):
    router = launch.router("--local-prefill=never", *router_flags)
    prefill, decode = (launch.joined(router, model, role, *flags) for role in ("prefill", "decode"))
    for node, role in ((prefill, "prefill"), (decode, "decode")):
        node.id = router.workers(role)[0]["id"]
    return SimpleNamespace(router=router, prefill=prefill, decode=decode, nodes=(router, prefill, decode))


@pytest.fixture(scope="module")
def cluster(tiny, tmp_path_factory):
    with Launcher(tmp_path_factory.mktemp("cluster")) as launch:
        flags = ["--device=cpu", "--log-level=debug", "--parallel=1", "--max-requests=2"]
        yield start_cluster(launch, tiny(), *flags, router_flags=["--log-level=debug"])


def ask(node, request_id, body, path=COMPLETIONS):
    return node.send(path, body, {"X-Request-Id": request_id})


def start_stream(node, request_id):
    stream = read_events(ask(node, request_id, completion(prompt(5), max_tokens=8000, stream=True)))
    next(stream)
    return stream


def test_a_record_follows_a_request_through_its_hand_off(cluster):
    sent = time.time()
    reply = read_json(ask(cluster.router, "followed", completion(prompt(1000))))
    answered = time.time()
    [record] = cluster.router.call("/perf_metrics/followed")
    assert record == record_of(cluster.router, "followed")
    assert (record["outcome"], record["prompt_tokens"], record["completion_tokens"]) == ("completed", 1000, 8)
    assert (record["prefill_worker"], record["decode_worker"]) == (cluster.prefill.id, cluster.decode.id)

    times = record["perf_metrics"]["timing_metrics"]
    in_order = "server_arrival_time arrival_time first_scheduled_time kv_cache_transfer_start kv_cache_transfer_end "
    in_order += "prompt_ready_time first_token_time server_first_token_time last_token_time end_time"
    moments = [sent, *(times[name] for name in in_order.split()), answered]
    assert moments == sorted(moments)
    assert list(record["phases"]) == ["prepare", "routing", "queue", "prompt", "first_token", "decode"]
    assert sum(record["phases"].values()) == pytest.approx(times["end_time"] - times["server_arrival_time"], abs=1e-5)

    chunks = record["chunks"]
    assert len(chunks) > 1 and sum(chunk["tokens"] for chunk in chunks) == record["transferred_tokens"] == 999
    assert sum(chunk["bytes"] for chunk in chunks) == times["kv_cache_size"] == reply["baton"]["transferred_bytes"]
    assert all(chunk["offered_time"] <= chunk["transfer_start"] <= chunk["transfer_end"] for chunk in chunks)
    assert 0 < record["transfer_seconds"] <= record["phases"]["prompt"]

    for node in (cluster.prefill, cluster.decode):
        own = record_of(node, "followed")
        assert own["outcome"] == "completed"
        assert own["perf_metrics"]["timing_metrics"]["kv_cache_size"] == times["kv_cache_size"]
    assert all("request followed completed in" in node.output for node in cluster.nodes)
    cluster.router.call("/perf_metrics/unheard-of", status=404)


def test_every_node_counts_what_the_replies_say(cluster):
    before = [Scrape(node) for node in cluster.nodes]
    replies = [cluster.router.complete(prompt(300) + prompt(40, seed)) for seed in range(2)]
    record_of(cluster.prefill, replies[1]["id"])
    router, prefill, decode = (scrape.rise_till_now() for scrape in before)
    for rise in (router, prefill, decode):
        assert rise("baton_requests_total", outcome="completed") == rise("baton_handoffs_total") == 2
        assert rise("baton_handoff_bytes_total") == sum(reply["baton"]["transferred_bytes"] for reply in replies)
        assert rise("baton_handoff_tokens_total") == sum(reply["baton"]["transferred_tokens"] for reply in replies)
    for rise in (router, decode):
        assert rise("baton_prompt_tokens_total") == 680
        assert rise("baton_cached_tokens_total") == replies[1]["usage"]["prompt_tokens_details"]["cached_tokens"] > 0
        assert (rise("baton_generated_tokens_total"), rise("baton_token_gap_seconds_count")) == (16, 14)
        for name in ("time_to_first_token", "queue", "prompt", "handoff_transfer", "request_duration"):
            assert rise(f"baton_{name}_seconds_count") == 2
        assert 0 < rise("baton_time_to_first_token_seconds_sum") < rise("baton_request_duration_seconds_sum")

    last = record_of(cluster.router, replies[1]["id"])
    speed = Scrape(cluster.router)("baton_link_bytes_per_second", prefill_worker=cluster.prefill.id)
    assert speed == pytest.approx(replies[1]["baton"]["transferred_bytes"] / last["transfer_seconds"])


def test_a_queue_shows_in_the_gauges_and_then_in_the_record(cluster):
    router, decode = cluster.router, cluster.decode
    # With no chunk to come, the first request keeps the decode worker's one seat.
    cluster.prefill.process.send_signal(signal.SIGSTOP)
    try:
        seated = ask(router, "seated", completion(prompt(50, 1)))
        eventually(lambda: Scrape(decode)("baton_kv_tokens_in_use") > 0)
        queued = ask(router, "queued", completion(prompt(50, 2)))
        eventually(lambda: Scrape(router)("baton_worker_requests_waiting", worker=decode.id, role="decode") == 1)
        since = time.monotonic()
        assert Scrape(decode)("baton_requests_waiting") == 1
        assert Scrape(router)("baton_requests_open") == 2
        [record] = router.call("/perf_metrics/queued")
        assert record["outcome"] is None and list(record["phases"]) == ["prepare", "waiting"]
        read_json(ask(router, "one-too-many", completion(prompt(5))), 429)
        waited = time.monotonic() - since
        seated.close()
        record_of(decode, "seated")
    finally:
        cluster.prefill.process.send_signal(signal.SIGCONT)
    read_json(queued)
    assert record_of(router, "queued")["phases"]["queue"] > waited
    assert record_of(router, "one-too-many")["outcome"] == "overloaded"
    assert record_of(router, "seated")["outcome"] == record_of(decode, "seated")["outcome"] == "cancelled"
    eventually(lambda: Scrape(decode)("baton_requests_waiting") == Scrape(router)("baton_requests_open") == 0)


def test_a_stop_string_completes_a_request_and_a_mistake_is_invalid(cluster):
    text = cluster.router.complete(prompt(9), max_tokens=40)["choices"][0]["text"]
    stop = next(letter for letter in text if letter.isalpha())
    reply = cluster.router.complete(prompt(9), max_tokens=8000, stop=stop, n=2)
    assert [choice["finish_reason"] for choice in reply["choices"]] == ["stop", "stop"]
    assert all(record_of(node, reply["id"])["outcome"] == "completed" for node in (cluster.router, cluster.decode))
    assert record_of(cluster.router, reply["id"])["completion_tokens"] == reply["usage"]["completion_tokens"]

    before = Scrape(cluster.router)("baton_requests_total", outcome="invalid")
    read_json(ask(cluster.router, "mistaken", completion(prompt(5), temperature=-1)), 400)
    cluster.router.call("/tokenize", {"prompt": "not a request for tokens"})
    assert record_of(cluster.router, "mistaken")["outcome"] == "invalid"
    assert Scrape(cluster.router)("baton_requests_total", outcome="invalid") == before + 1


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("0f8fad5b-d9cb-469f-a165-70867728950e", True),
        ("Root=1.a_b:c/d+", True),
        ("x" * 128, True),
        ("x" * 129, False),
        ("", False),
        ('a","b', False),
        ("two words", False),
        ("<b>{}", False),
        ("caf\xe9", False),
    ],
)
def test_a_clients_id_is_used_only_if_it_is_safe(cluster, given, kept):
    for options in ({}, {"stream": True}, {"max_tokens": -1}):
        with contextlib.closing(ask(cluster.router, given, completion(prompt(5), **options))) as connection:
            response = connection.getresponse()
            [used] = response.headers.get_all("X-Request-Id")
            assert used == given if kept else used.startswith("cmpl-")
            assert response.status == 400 or f'"id":"{used}"' in response.read().decode()
            assert cluster.router.call(f"/perf_metrics/{used}")[-1]["request_id"] == used


def test_an_id_does_not_pass_to_the_connections_next_request(cluster):
    with contextlib.closing(ask(cluster.router, "first", completion(prompt(5)))) as connection:
        connection.getresponse().read()
        connection.request("GET", "/version")
        assert "X-Request-Id" not in connection.getresponse().headers


def test_nothing_shown_holds_a_clients_text(cluster):
    chat = {"messages": [{"role": "user", "content": SECRET}], "max_tokens": 3, "cache_salt": SECRET, "user": SECRET}

    def schema(**rules):
        return chat | {"response_format": {"type": "json_schema", "json_schema": {"name": SECRET, "schema": rules}}}

    bodies = [chat, schema(const=SECRET), schema(type=SECRET), schema(type="string", pattern=f"({SECRET}")]
    bodies += [chat | {"model": SECRET}, chat | {SECRET: 1}, {"messages": [{"role": SECRET, "content": SECRET}]}]
    quoted = 0
    for number, body in enumerate(bodies):
        with contextlib.closing(ask(cluster.router, f"private-{number}", body, "/v1/chat/completions")) as connection:
            response = connection.getresponse()
            quoted += response.status >= 400 and SECRET in response.read().decode()
        record_of(cluster.router, f"private-{number}")
    assert quoted >= 2
    cluster.router.complete(SECRET, echo=True, stop=SECRET)
    shown = [read_text(cluster.router, "/page/state")]
    for node in cluster.nodes:
        assert "request private-0 begins" in node.output
        shown += [node.output, read_text(node, "/metrics"), read_text(node, "/perf_metrics")]
    assert not any(SECRET in text for text in shown)


@pytest.mark.skipif(shutil.which("promtool") is None, reason="promtool is not on the PATH")
def test_promtool_accepts_the_metrics(cluster):
    cluster.router.complete(prompt(200))
    for node in cluster.nodes:
        text = read_text(node, "/metrics")
        assert "baton_token_gap_seconds_bucket" in text
        run = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr


def test_the_docs_name_every_metric(cluster):
    cluster.router.complete(prompt(210))
    manual = (Path(__file__).parents[2] / "docs/monitoring.md").read_text()
    lines = itertools.chain.from_iterable(read_text(node, "/metrics").splitlines() for node in cluster.nodes)
    names = {line.split()[2] for line in lines if line.startswith("# TYPE")}
    assert len(names) > 25 and [name for name in names if f"`{name}" not in manual] == []


def test_lost_workers_show_as_a_fallback_and_a_move_and_their_series_go(launch, tiny):
    cluster = start_cluster(launch, tiny())
    router = cluster.router
    router.complete(prompt(100))
    router.wait_until_idle()
    assert cluster.prefill.id in read_text(router, "/metrics")

    cluster.prefill.process.send_signal(signal.SIGSTOP)
    connection = ask(router, "fell", completion(prompt(300)))
    eventually(lambda: Scrape(cluster.decode)("baton_kv_tokens_in_use") > 0)
    cluster.prefill.process.kill()
    fallback = read_json(connection)["baton"]["fallback"]
    assert record_of(router, "fell")["fallback"] == fallback
    assert Scrape(router)("baton_fallbacks_total") == Scrape(cluster.decode)("baton_fallbacks_total") == 1

    stream = start_stream(router, "moved")
    cluster.decode.process.kill()
    heir = launch.joined(router, tiny(), "decode")
    eventually(lambda: Scrape(heir)("baton_generated_tokens_total") > 0)
    eventually(lambda: router.call("/perf_metrics/moved")[0]["longest_gap_seconds"] > 0.01)
    stream.close()
    record = record_of(router, "moved")
    [move] = record["moves"]
    assert move["decode_worker"] == router.workers()[0]["id"] and cluster.decode.id in move["reason"]
    assert f"moved to {move['decode_worker']}" in router.output

    scrape = Scrape(router)
    assert scrape("baton_failovers_total") == 1
    assert scrape("baton_workers", role="decode", state="serving") == sum(scrape.values("baton_workers")) == 1
    assert not any(gone.id in read_text(router, "/metrics") for gone in (cluster.prefill, cluster.decode))


def test_a_lone_worker_keeps_only_the_latest_records(launch, tiny):
    worker = launch.lone_worker(tiny(), "--log-level=warn")
    first = worker.complete(prompt(5))["id"]
    record_of(worker, first)
    many = worker.complete([[1, 2]] * 1000, max_tokens=1, logprobs=None)["id"]
    readers = [worker.send("/perf_metrics") for _ in range(3)]
    assert all([record["request_id"] for record in read_json(reader)] == [many] * 1000 for reader in readers)
    assert Scrape(worker)("baton_requests_total", outcome="completed") == 1001
    assert len(worker.call("/page/state")["requests"]) < 50
    assert first not in worker.output


def test_a_request_with_no_worker_counts_as_failed(launch):
    router = launch.router()
    read_json(ask(router, "early", completion(prompt(5))), 503)
    assert record_of(router, "early")["outcome"] == "failed"
    assert Scrape(router)("baton_ready") == 0


def test_the_key_guards_all_but_the_pages_own_files(launch, tiny, tmp_path):
    server = launch.serve(tiny(), "--api-key=open-sesame", "--log-level=debug")
    assert "<title>Baton" in read_text(server, "/") and "import" in read_text(server, "/page/main.js")
    for path in ("/metrics", "/perf_metrics", "/perf_metrics/any", "/page/state"):
        server.call(path, status=401)
    server.api_key = "open-sesame"
    assert Scrape(server)("baton_ready") == 1
    for worker in server.workers():
        server.port, server.api_key = int(worker["url"].rpartition(":")[2]), None
        server.call("/metrics", status=401)
        server.api_key = "open-sesame"
        assert Scrape(server)("baton_requests_waiting") == 0
    assert sum("llama.cpp: " in log.read_text(errors="replace") for log in tmp_path.glob("baton/logs/*/*.log")) == 3


def test_a_worker_off_loopback_with_no_key_shows_no_records(launch, tiny):
    worker = launch.joined(launch.router(), tiny(), "both", "--host=0.0.0.0")
    worker.host = "127.0.0.1"
    assert "--api-key" in worker.call("/perf_metrics", status=403)["error"]["message"]
    assert Scrape(worker)("baton_requests_waiting") == 0
