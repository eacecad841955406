"""Recurrent state is sent once, after the attention part that is streamed."""

import signal

import pytest

from support.answers import assert_sound, prompt
from support.servers import completion, eventually, read_json

RECURRENT = ("mamba2", "granitehybrid")


@pytest.mark.parametrize("architecture", RECURRENT)
def test_a_longer_prompt_sends_no_more_state(launch, tiny, architecture):
    server = launch.serve(tiny(architecture=architecture), "--local-prefill=never", "--no-prefix-cache")
    one_chunk, many = (server.complete(prompt(length))["baton"]["transferred_bytes"] for length in (2, 2002))
    # One layer of the hybrid has 256 bytes of keys and values for a token.
    attention = 2000 * (256 + 12) if architecture == "granitehybrid" else 0
    assert attention <= many - one_chunk < attention + one_chunk / 2


@pytest.mark.parametrize("architecture", RECURRENT)
def test_a_second_decode_worker_is_served_from_the_prefill_workers_cache(launch, tiny, architecture):
    model = tiny(architecture=architecture)
    server = launch.serve(model, "--local-prefill=never", "--decode=2", "--routing=round-robin")
    first, second, third = (server.complete(prompt(700)) for _ in range(3))
    assert [reply["baton"]["transferred_tokens"] for reply in (first, second, third)] == [699, 699, 0]
    reference = launch.lone_worker(model).complete(prompt(700))
    for reply in (first, second, third):
        assert_sound(reply, reference)


@pytest.mark.parametrize("architecture", RECURRENT)
def test_a_hand_off_that_breaks_before_the_state_goes_back_to_the_cached_prefix(launch, tiny, architecture):
    model = tiny(architecture=architecture)
    router = launch.router("--local-prefill=never")
    launch.joined(router, model, "decode")
    # With no attention, it would be done before it could be killed.
    prefill = launch.joined(router, model, "prefill", f"--chunk-tokens={1 if architecture == 'mamba2' else 64}")
    tokens = prompt(8000)
    router.complete(tokens[:300], max_tokens=1)
    connection = router.send("/v1/completions", completion(tokens))
    eventually(lambda: router.workers("prefill")[0]["kv_tokens_cached"] > 1000)
    prefill.process.send_signal(signal.SIGKILL)
    reply = read_json(connection)
    assert prefill.url in reply["baton"]["fallback"]
    assert (reply["usage"]["prompt_tokens_details"]["cached_tokens"], reply["baton"]["transferred_tokens"]) == (300, 0)
    assert_sound(reply, launch.lone_worker(model).complete(tokens))
    router.wait_until_idle()
