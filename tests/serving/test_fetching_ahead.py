"""A request that waits for a seat is handed off meanwhile."""

import pytest

from support.answers import assert_sound, prompt
from support.servers import completion, eventually, read_events, read_json
from support.tiny_models import CACHE_KINDS

CONTEXT = 60_000


def hold_the_seat(router):
    """Starts an answer that does not end by itself, and returns its events."""
    body = completion(prompt(2), max_tokens=CONTEXT - 2, stream=True, logprobs=None)
    events = read_events(router.send("/v1/completions", body))
    next(events)
    return events


def send_and_wait_for_its_hand_off(router, prefill, tokens):
    before = len(prefill.call("/perf_metrics"))
    connection = router.send("/v1/completions", completion(tokens))
    eventually(lambda: len(prefill.call("/perf_metrics")) > before)
    eventually(lambda: router.workers("prefill")[0]["kv_tokens_in_use"] == 0)
    [decode] = router.workers("decode")
    assert decode["waiting_requests"] == 1
    return connection


def start(launch, model):
    router = launch.router("--local-prefill=never")
    launch.joined(router, model, "decode", "--parallel=1", f"--ctx-size={CONTEXT}")
    return router, launch.joined(router, model, "prefill")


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


def test_a_client_that_leaves_makes_room_for_the_next(launch, tiny):
    router, prefill = start(launch, tiny())
    holder = hold_the_seat(router)
    for seed in range(3):
        send_and_wait_for_its_hand_off(router, prefill, prompt(1500, seed + 1)).close()
        eventually(lambda: router.workers("decode")[0]["waiting_requests"] == 0)
    holder.close()
    router.wait_until_idle()
