"""What goes wrong between workers costs time, never the answer, and leaves no KV in use."""

import itertools
import os
import random
import re
import signal
import struct
import time

import pytest

from support.answers import assert_sound, prompt
from support.relay import Relay
from support.servers import completion, eventually, free_port, read_json
from support.tiny_models import CACHE_KINDS

LONG = prompt(5000)


@pytest.fixture
def router(launch):
    return launch.router("--local-prefill=never")


def send_until_chunks_arrive(router, tokens):
    """Starts a request, and returns once its hand-off is well under way."""
    connection = router.send("/v1/completions", completion(tokens))
    eventually(lambda: router.workers("decode")[0]["kv_tokens_cached"] > 0)
    return connection


def test_clients_that_leave_stop_their_work_on_both_workers(launch, tiny):
    server = launch.serve(tiny(), "--local-prefill=never")
    generator = random.Random(1)
    connections = []
    for seed in range(50):
        body = completion(prompt(generator.choice([20, 500, 4000]), seed), max_tokens=4000, stream=seed % 2 == 0)
        connections.append(server.send("/v1/completions", body))
    eventually(lambda: all(worker["kv_tokens_in_use"] > 0 for worker in server.workers()))
    generator.shuffle(connections)
    for connection in connections:
        time.sleep(generator.random() / 50)
        connection.close()
    server.wait_until_idle()
    # Had the work gone on, the caches would hold all that was asked for.
    assert all(worker["kv_tokens_cached"] < 40_000 for worker in server.workers())
    assert server.complete(prompt(100))["baton"]["prefill"] == "remote"


@pytest.mark.parametrize(("fault", "cause"), [(signal.SIGKILL, ""), (signal.SIGSTOP, "in 1 s|timed out")])
def test_a_prefill_worker_that_dies_or_hangs_costs_only_time(launch, tiny, router, fault, cause):
    launch.joined(router, tiny(), "decode", "--handoff-timeout=1")
    prefill = launch.joined(router, tiny(), "prefill")
    connection = send_until_chunks_arrive(router, LONG)
    prefill.process.send_signal(fault)
    reply = read_json(connection)
    assert 0 < reply["baton"]["transferred_tokens"] < len(LONG) - 1
    assert prefill.url in reply["baton"]["fallback"]
    assert any(words in reply["baton"]["fallback"] for words in cause.split("|"))
    assert_sound(reply, launch.lone_worker(tiny()).complete(LONG))
    prefill.process.send_signal(signal.SIGCONT)
    router.wait_until_idle()


def flip_a_bit(position, data):
    if position <= 100_000 < position + len(data):
        data[100_000 - position] ^= 1


def repeat_some(position, data):
    if position <= 100_000 < position + len(data):
        data.extend(bytes(data))


def lose_the_rest(position, data):
    if position >= 100_000:
        data.clear()


def lose_later_offers():
    """Lets the greetings and the first few through."""
    writes = itertools.count()
    return lambda _position, data: data.clear() if next(writes) > 8 else None


@pytest.mark.parametrize(
    ("on_chunks", "on_offers", "cause"),
    [
        (flip_a_bit, None, "damaged"),
        (repeat_some, None, ""),
        (lose_the_rest, None, "in 1 s|timed out|deadline"),
        (None, lose_later_offers, "in 1 s"),
    ],
)
def test_a_chunk_that_is_damaged_repeated_or_lost_is_computed_instead(
    launch, tiny, router, on_chunks, on_offers, cause
):
    port, transfer_port = free_port(), free_port()
    links = launch.enter_context(Relay(port, on_offers and on_offers()))
    launch.enter_context(Relay(transfer_port, on_chunks))
    launch.joined(router, tiny(), "decode", "--handoff-timeout=1", env={"BATON_TRANSPORTS": "tcp"})
    launch.joined(
        router, tiny(), "prefill", f"--port={port}", f"--transfer-port={transfer_port}", "--advertise=127.0.0.2"
    )
    reply = router.complete(prompt(3000))
    assert re.search(cause, reply["baton"]["fallback"])
    assert 0 < reply["baton"]["transferred_tokens"] < 2999
    assert_sound(reply, launch.lone_worker(tiny()).complete(prompt(3000)))
    router.wait_until_idle()
    # The prompt went over the link too, and could not be read there.
    assert len(links.seen) > 4000
    assert struct.pack("<8i", *prompt(3000)[:8]) not in links.seen


def test_chunks_that_nobody_collects_expire(launch, tiny, router):
    decode = launch.joined(router, tiny(), "decode")
    launch.joined(router, tiny(), "prefill", "--handoff-timeout=0.5")
    connection = send_until_chunks_arrive(router, LONG)
    decode.process.send_signal(signal.SIGSTOP)
    eventually(lambda: router.workers("prefill")[0]["kv_tokens_in_use"] == 0)
    decode.process.send_signal(signal.SIGCONT)
    reply = read_json(connection)
    assert "not collected" in reply["baton"]["fallback"]
    assert_sound(reply, launch.lone_worker(tiny()).complete(LONG))


@pytest.mark.parametrize("architecture", CACHE_KINDS)
def test_a_hand_off_that_fails_goes_on_from_another_prefill_worker(launch, tiny, router, architecture):
    model = tiny(architecture=architecture)
    launch.joined(router, model, "decode")
    for _ in range(2):
        # With no attention, it would be done before it could be killed.
        launch.joined(router, model, "prefill", f"--chunk-tokens={1 if architecture == 'mamba2' else 64}")
    connection = router.send("/v1/completions", completion(LONG))
    [busy] = eventually(lambda: [worker for worker in router.workers("prefill") if worker["kv_tokens_cached"] > 300])
    os.kill(busy["pid"], signal.SIGKILL)
    reply = read_json(connection)
    assert busy["url"] in reply["baton"]["fallback"]
    assert reply["baton"]["transferred_tokens"] == len(LONG) - 1
    assert_sound(reply, launch.lone_worker(model).complete(LONG))
    router.wait_until_idle()


def test_a_prompt_too_long_for_the_prefill_worker_is_read_where_it_is_decoded(launch, tiny, router):
    launch.joined(router, tiny(), "decode")
    launch.joined(router, tiny(), "prefill", "--ctx-size=128")
    assert router.complete(prompt(100))["baton"]["prefill"] == "remote"
    assert router.complete(prompt(200))["baton"]["prefill"] == "local"


@pytest.mark.parametrize(
    ("model", "flag", "named"),
    [
        ({}, "--kv-type=q8_0", "KV cache type q8_0, and the cluster has f16. Start both with the same --kv-type"),
        ({}, "--flash-attn=off", "flash attention off"),
        ({"seed": 1}, "--kv-type=f16", "weights"),
        ({"rope_base": 500.0}, "--kv-type=f16", "RoPE settings"),
    ],
)
def test_a_worker_that_differs_is_refused_by_name(launch, tiny, router, model, flag, named):
    launch.joined(router, tiny(), "decode")
    assert named in launch.worker(router, tiny(**model), "prefill", flag).failure()
    assert router.complete(prompt(100))["baton"]["prefill"] == "local"


def test_workers_rejoin_a_restarted_router(launch, tiny, router):
    launch.joined(router, tiny(), "decode")
    launch.joined(router, tiny(), "prefill")
    router.process.kill()
    router.process.wait()
    again = launch.start("router", f"--port={router.port}", "--local-prefill=never").wait_until_listening()
    eventually(lambda: len(again.workers()) == 2 and again.call("/cluster_info")["is_ready"])
    assert again.complete(prompt(100))["baton"]["prefill"] == "remote"
