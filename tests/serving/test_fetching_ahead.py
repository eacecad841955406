"""A request that waits for a seat is handed off meanwhile."""

import os
import signal
import uuid

import pytest

from support.answers import assert_sound, prompt
from support.metrics import record_of
from support.servers import ENDLESS, completion, eventually, hold_the_seat, read_json
from support.tiny_models import CACHE_KINDS

LONG = 8000


def send_and_wait_for_its_hand_off(router, prefill, tokens):
    request_id = str(uuid.uuid4())
    connection = router.send("/v1/completions", completion(tokens), {"X-Request-Id": request_id})
    assert record_of(prefill, request_id)["outcome"] == "completed"
    eventually(lambda: router.workers("prefill")[0]["kv_tokens_in_use"] == 0)
    eventually(lambda: router.workers("decode")[0]["waiting_requests"] == 1)
    return connection


def start(launch, model):
    router = launch.router("--local-prefill=never")
    launch.joined(router, model, "decode", "--parallel=1", f"--ctx-size={ENDLESS}")
    return router, launch.joined(router, model, "prefill", f"--ctx-size={ENDLESS}")


@pytest.mark.parametrize("architecture", CACHE_KINDS)
def test_a_waiting_request_gets_its_whole_prompt_and_outlives_its_prefill_worker(launch, tiny, architecture):
    model = tiny(architecture=architecture)
    router, prefill = start(launch, model)
    holder = hold_the_seat(router)
    waiting = send_and_wait_for_its_hand_off(router, prefill, prompt(1500, 1))
    prefill.process.kill()
    holder.close()
    reply = read_json(waiting)
    assert reply["baton"]["transferred_tokens"] == 1499 and not reply["baton"].get("fallback")
    assert_sound(reply, launch.lone_worker(model).complete(prompt(1500, 1)))
    router.wait_until_idle()


def lose_a_prefill_worker_midway(router, tokens):
    """Gives the connection of a request that waits for its seat, once the worker that read its start is gone."""
    connection = router.send("/v1/completions", completion(tokens))
    [reader] = eventually(lambda: [worker for worker in router.workers("prefill") if worker["kv_tokens_cached"] > 999])
    os.kill(reader["pid"], signal.SIGKILL)
    eventually(lambda: reader["id"] not in [worker["id"] for worker in router.workers()])
    return connection


@pytest.mark.parametrize("architecture", ["llama", "granitehybrid"])
def test_a_waiting_request_gets_the_rest_from_a_second_prefill_worker(launch, tiny, architecture):
    model = tiny(architecture=architecture)
    router, _ = start(launch, model)
    holder = hold_the_seat(router)
    launch.joined(router, model, "prefill", f"--ctx-size={ENDLESS}")
    waiting = lose_a_prefill_worker_midway(router, prompt(LONG, 1))
    eventually(lambda: router.workers("prefill")[0]["kv_tokens_cached"] >= LONG - 1)
    assert router.workers("decode")[0]["waiting_requests"] == 1
    holder.close()
    reply = read_json(waiting)
    assert reply["baton"]["transferred_tokens"] == LONG - 1 and reply["baton"]["fallback"]
    assert_sound(reply, launch.lone_worker(model, f"--ctx-size={ENDLESS}").complete(prompt(LONG, 1)))
    router.wait_until_idle()


def test_a_waiting_request_keeps_its_chunks_and_computes_the_rest(launch, tiny):
    router, _ = start(launch, tiny())
    holder = hold_the_seat(router)
    waiting = lose_a_prefill_worker_midway(router, prompt(LONG, 1))
    holder.close()
    reply = read_json(waiting)
    assert 0 < reply["baton"]["transferred_tokens"] < LONG - 1 and reply["baton"]["fallback"]
    assert_sound(reply, launch.lone_worker(tiny(), f"--ctx-size={ENDLESS}").complete(prompt(LONG, 1)))
    router.wait_until_idle()


def test_a_client_that_leaves_makes_room_for_the_next(launch, tiny):
    router, prefill = start(launch, tiny())
    holder = hold_the_seat(router)
    for seed in range(3):
        send_and_wait_for_its_hand_off(router, prefill, prompt(1500, seed + 1)).close()
        eventually(lambda: router.workers("decode")[0]["waiting_requests"] == 0)
    holder.close()
    router.wait_until_idle()
