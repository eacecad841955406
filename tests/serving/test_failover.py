"""A decode worker that dies, hangs or leaves costs the client only time."""

import itertools
import json
import os
import shutil
import signal
from pathlib import Path

import gguf
import pytest

from support.answers import LETTERS, LONG_NOISE, gather, prompt, worst_error
from support.hanging import hung_engine
from support.servers import completion, eventually, read_events, read_json
from support.tiny_models import CACHE_KINDS

LENGTH = 1200


@pytest.fixture
def router(launch):
    return launch.router("--local-prefill=never")


def begin(server, tokens, **options):
    """Starts a long stream, and returns all its events once the first has come."""
    body = completion(tokens, **{"max_tokens": LENGTH, "stream": True, "logit_bias": LETTERS, "logprobs": 0} | options)
    events = read_events(server.send("/v1/completions", body))
    return itertools.chain([next(events)], events)


def assert_whole(launch, model, tokens, choices):
    whole = launch.lone_worker(model)
    for text, scores in choices.values():
        assert len(text) == LENGTH
        assert worst_error(whole, tokens, text, scores) < LONG_NOISE


@pytest.mark.parametrize("architecture", CACHE_KINDS)
def test_a_stream_waits_for_another_worker_and_goes_on(launch, tiny, router, architecture):
    model = tiny(architecture=architecture)
    launch.joined(router, model, "prefill")
    first = launch.joined(router, model, "decode")
    events = begin(router, prompt(300), temperature=1, n=2 if architecture in ("llama", "mamba2") else 1)
    first.process.kill()
    eventually(lambda: not router.workers("decode"))
    router.call("/health", status=503)
    newcomer = router.send("/v1/completions", completion(prompt(20)))
    launch.joined(router, model, "decode")
    choices, report = gather(events)
    assert (report["failovers"], report["decode_worker"]) == (1, router.workers("decode")[0]["id"])
    assert_whole(launch, model, prompt(300), choices)
    assert "failovers" not in read_json(newcomer)["baton"]
    router.wait_until_idle()


def test_the_check_of_a_moved_stream_sees_a_lost_or_repeated_token(launch, tiny):
    whole = launch.lone_worker(tiny())
    [(text, scores)] = gather(begin(whole, prompt(300), temperature=1, seed=1, max_tokens=200))[0].values()
    assert worst_error(whole, prompt(300), text, scores) < LONG_NOISE
    assert worst_error(whole, prompt(300), text[:99] + text[100:], scores[:99] + scores[100:]) > LONG_NOISE
    assert worst_error(whole, prompt(300), text[:100] + text[99:], scores[:100] + scores[99:]) > LONG_NOISE


def test_a_seed_penalties_and_a_grammar_go_on_exactly(launch, tiny, router, tmp_path):
    # All this model's logits are 0, so they are the same however they are computed, and only the sampler decides.
    flat = shutil.copy(tiny(), tmp_path / "flat.gguf")
    [output] = (tensor.data for tensor in gguf.GGUFReader(flat, "r+").tensors if tensor.name == "output.weight")
    output[:] = 0
    item = {"type": "object", "properties": {"k": {"enum": ["abc", "de", 7]}}, "required": ["k"]}
    schema = {"type": "array", "items": item | {"additionalProperties": False}, "minItems": 80, "maxItems": 90}
    options = {"temperature": 1, "seed": 9, "frequency_penalty": 0.05, "repetition_penalty": 1.2, "n": 3}
    options |= {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}
    options |= {"logit_bias": {}, "ignore_eos": False, "max_tokens": 4000}

    worker = launch.joined(router, flat, "both")
    events = begin(router, prompt(30), **options)
    worker.process.kill()
    launch.joined(router, flat, "both")
    choices, report = gather(events)
    assert report["failovers"] == 1
    assert all(80 <= len(json.loads(text)) <= 90 for text, _ in choices.values())
    assert choices == gather(begin(launch.lone_worker(flat), prompt(30), **options))[0]


def test_a_request_whose_prompt_was_on_its_way_moves_and_frees_the_prefill_worker(launch, tiny, router):
    first = launch.joined(router, tiny(), "decode")
    launch.joined(router, tiny(), "prefill")
    connection = router.send("/v1/completions", completion(prompt(4000)))
    eventually(lambda: router.workers("decode")[0]["kv_tokens_cached"] > 0)
    first.process.kill()
    eventually(lambda: router.workers("prefill")[0]["kv_tokens_in_use"] == 0)
    launch.joined(router, tiny(), "decode")
    report = read_json(connection)["baton"]
    assert (report["failovers"], report["transferred_tokens"]) == (1, 3999)


def test_with_no_worker_in_time_a_stream_ends_in_an_error_event(launch, tiny):
    router = launch.router("--worker-wait=0.3")
    worker = launch.joined(router, tiny(), "both")
    events = begin(router, prompt(5))
    worker.process.kill()
    assert "was lost" in list(events)[-1]["error"]["message"]
    assert "no decode worker" in router.call("/v1/completions", completion(prompt(5)), 503)["error"]["message"]


def test_a_waiting_request_is_not_given_to_another_model(launch, tiny, router):
    worker = launch.joined(router, tiny(), "both")
    events = begin(router, prompt(5))
    worker.process.kill()
    eventually(lambda: not router.workers())
    launch.joined(router, tiny(seed=1), "both")
    assert "model has been replaced" in list(events)[-1]["error"]["message"]


def test_a_request_that_loses_worker_after_worker_is_given_up(launch, tiny, router):
    for attempt in range(4):
        worker = launch.joined(router, tiny(), "both", "--chunk-tokens=1")
        if attempt == 0:
            connection = router.send("/v1/completions", completion(prompt(8000)))
        eventually(lambda: router.workers()[0]["active_requests"])
        worker.process.kill()
        eventually(lambda: not router.workers())
    assert "4 workers in a row" in read_json(connection, 503)["error"]["message"]


def test_a_stuck_engine_fails_health_gives_up_its_streams_and_may_recover(launch, tiny, router):
    first = launch.joined(router, tiny(), "decode", "--stall-timeout=1")
    events = begin(router, prompt(50), temperature=1)
    with hung_engine(first.process.pid):
        eventually(lambda: router.workers()[0]["state"] == "stuck")
        assert "stuck" in first.call("/health", status=503)["error"]["message"]
        launch.joined(router, tiny(), "decode")
        choices, report = gather(events)
    assert report["failovers"] == 1
    assert_whole(launch, tiny(), prompt(50), choices)
    eventually(lambda: router.workers()[0]["state"] == "serving")
    router.wait_until_idle()
    first.call("/health")


def test_a_lone_worker_is_healthy_in_a_long_prefill_and_ends_even_when_stuck(launch, tiny):
    worker = launch.lone_worker(tiny(), "--stall-timeout=1", "--chunk-tokens=1")
    connection = worker.send("/v1/completions", completion(prompt(8000)))
    eventually(lambda: worker.workers()[0]["kv_tokens_in_use"])
    worker.call("/health")
    with hung_engine(worker.process.pid):
        assert "stuck" in read_json(connection, 503)["error"]["message"]
        worker.call("/health", status=503)
        worker.process.terminate()
        eventually(lambda: ") Z " in Path(f"/proc/{worker.process.pid}/stat").read_text())
    assert worker.process.wait(20) == -signal.SIGALRM


@pytest.mark.parametrize("timeout", [60, 0])
def test_a_terminated_worker_finishes_its_streams_or_passes_them_on(launch, tiny, router, timeout):
    first = launch.joined(router, tiny(), "decode", f"--drain-timeout={timeout}")
    events = begin(router, prompt(50), temperature=1)
    first.process.terminate()
    eventually(lambda: all(worker["state"] == "draining" for worker in router.workers()))
    newcomer = router.send("/v1/completions", completion(prompt(20)))
    launch.joined(router, tiny(), "decode")
    choices, report = gather(events)
    assert report.get("failovers", 0) == (0 if timeout else 1)
    assert_whole(launch, tiny(), prompt(50), choices)
    assert first.process.wait(20) == 0
    eventually(lambda: len(router.workers()) == 1)
    assert read_json(newcomer)["baton"]["decode_worker"] == router.workers()[0]["id"]


@pytest.mark.parametrize("command", ["serve", "lone_worker"])
def test_a_terminated_server_finishes_its_streams_and_takes_no_more(launch, tiny, command):
    server = getattr(launch, command)(tiny())
    events = begin(server, prompt(50), max_tokens=2000)
    server.process.terminate()
    eventually(lambda: not server.call("/cluster_info")["is_ready"])
    assert "shutting down" in server.call("/health", status=503)["error"]["message"]
    server.call("/v1/completions", completion(prompt(5)), status=503)
    assert len(gather(events)[0][0][0]) == 2000
    assert server.process.wait(20) == 0


def test_serve_replaces_a_killed_worker_under_its_stream(launch, tiny):
    server = launch.serve(tiny())
    [old] = server.workers("decode")
    events = begin(server, prompt(50), temperature=1)
    os.kill(old["pid"], signal.SIGKILL)
    choices, report = gather(events)
    assert report["failovers"] == 1
    assert_whole(launch, tiny(), prompt(50), choices)


@pytest.mark.slow
def test_serve_replaces_a_stopped_worker(launch, tiny):
    server = launch.serve(tiny())
    [old] = server.workers("decode")
    events = begin(server, prompt(50))
    os.kill(old["pid"], signal.SIGSTOP)
    assert gather(events)[1]["failovers"] == 1
    assert "decode-0 has hung" in server.output


def test_two_routers_share_workers_and_count_each_others_requests(launch, tiny):
    routers = [launch.router("--routing=load") for _ in range(2)]
    join = "--join=" + ",".join(router.url for router in routers)
    for _ in range(2):
        launch.start("worker", tiny(), join, "--threads=1")
    eventually(
        lambda: all(len(router.workers()) == 2 and router.call("/cluster_info")["is_ready"] for router in routers)
    )
    events = begin(routers[0], prompt(5), max_tokens=8000)
    [busy] = eventually(lambda: [worker["id"] for worker in routers[1].workers() if worker["active_requests"]])
    assert all(routers[1].complete(prompt(5))["baton"]["decode_worker"] != busy for _ in range(3))
    assert next(events)
