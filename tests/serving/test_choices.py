"""Choices share a prefill, scored prompts need none, and a full queue is refused at once."""

import signal

import pytest

from support.answers import NOISE, assert_sound, prompt
from support.servers import completion, eventually, read_events, read_json
from support.tiny_models import CACHE_KINDS

DIVIDED = "--local-prefill=never"
# Answers are drawn from these, so that their text gives their tokens.
LETTERS = b"abcd"
DRAWN = {"temperature": 100, "logit_bias": dict.fromkeys(LETTERS, 100), "top_k": len(LETTERS), "seed": 3}


def assert_each_choice_is_sound(reply, tokens, reference):
    """Each token has the log-probability that an undivided worker gives it, after that choice's own earlier tokens."""
    for choice in reply["choices"]:
        said = tokens + list(choice["text"].encode())
        [scored] = reference.complete(said, echo=True, max_tokens=0)["choices"]
        expected = scored["logprobs"]["token_logprobs"][len(tokens) :]
        assert choice["logprobs"]["token_logprobs"] == pytest.approx(expected, abs=NOISE)


@pytest.mark.parametrize("architecture", CACHE_KINDS)
def test_choices_share_one_transfer_and_its_cells(launch, tiny, architecture):
    model = tiny(architecture=architecture)
    whole = launch.lone_worker(model, "--no-prefix-cache")
    # Two copies of the prompt would not fit, and with no cache a choice that had to wait would compute its own.
    divided = launch.serve(model, DIVIDED, "--no-prefix-cache", "--kv-tokens=1000", "--gap-budget=0")
    tokens = prompt(600)
    events = list(read_events(divided.send("/v1/completions", completion(tokens, n=6, stream=True, **DRAWN))))
    assert [event["choices"][0]["index"] for event in events[:6]] == list(range(6))

    single = divided.complete(tokens, **DRAWN)
    reply = divided.complete(tokens, n=6, max_tokens=20, **DRAWN)
    # Each piece has a header, and how a prompt is cut into pieces depends on timing.
    assert reply["baton"]["transferred_bytes"] == pytest.approx(single["baton"]["transferred_bytes"], rel=0.01)
    assert reply["baton"]["transferred_tokens"] == 599
    assert len({choice["text"] for choice in reply["choices"]}) == 6
    assert_each_choice_is_sound(reply, tokens, whole)
    divided.wait_until_idle()


@pytest.mark.parametrize("architecture", CACHE_KINDS)
@pytest.mark.parametrize("cache", ["--no-prefix-cache", "--prefix-cache-mib=8"])
def test_choices_that_outnumber_the_seats_and_outgrow_the_cache_take_turns(launch, tiny, architecture, cache):
    model = tiny(architecture=architecture)
    crowded = launch.serve(model, DIVIDED, cache, "--kv-tokens=520", "--parallel=3")
    whole = launch.lone_worker(model, "--no-prefix-cache")
    prompts = [prompt(100), prompt(70)]
    sent = [crowded.send("/v1/completions", completion(tokens, n=4, max_tokens=200, **DRAWN)) for tokens in prompts]
    for tokens, reply in zip(prompts, map(read_json, sent), strict=True):
        assert reply["usage"]["completion_tokens"] == 800
        assert_each_choice_is_sound(reply, tokens, whole)
    crowded.wait_until_idle()


def test_choices_outlive_their_prefill_worker_and_end_with_their_client(launch, tiny):
    router = launch.router(DIVIDED)
    launch.joined(router, tiny(), "decode", "--parallel=4")
    prefill = launch.joined(router, tiny(), "prefill")
    tokens = prompt(5000)
    connection = router.send("/v1/completions", completion(tokens, n=3, **DRAWN))
    eventually(lambda: router.workers("decode")[0]["kv_tokens_cached"] > 0)
    prefill.process.send_signal(signal.SIGKILL)
    reply = read_json(connection)
    assert prefill.url in reply["baton"]["fallback"]
    assert_each_choice_is_sound(reply, tokens, launch.lone_worker(tiny()))

    stream = read_events(router.send("/v1/completions", completion(prompt(9), n=128, max_tokens=4000, stream=True)))
    next(stream)
    stream.close()
    router.wait_until_idle()


def test_a_choice_that_meets_a_stop_string_gives_up_its_seat(launch, tiny):
    server = launch.serve(tiny(), "--parallel=1")
    reply = server.complete(prompt(9), n=4, max_tokens=8000, stop="ab", **DRAWN)
    assert [choice["finish_reason"] for choice in reply["choices"]] == ["stop"] * 4
    server.wait_until_idle()
    assert server.workers("decode")[0]["kv_tokens_cached"] < 8000


@pytest.mark.parametrize("architecture", CACHE_KINDS)
def test_a_scored_prompt_is_read_whole_where_it_is_decoded(launch, tiny, architecture):
    model = tiny(architecture=architecture)
    whole = launch.lone_worker(model, "--no-prefix-cache")
    divided = launch.serve(model, DIVIDED, "--ctx-size=300")
    tokens = prompt(300)
    divided.complete(tokens[:290])
    for length, max_tokens in ((1, 0), (300, 0), (290, 3)):
        reply = divided.complete(tokens[:length], echo=True, max_tokens=max_tokens)
        assert reply["choices"] == whole.complete(tokens[:length], echo=True, max_tokens=max_tokens)["choices"]
        assert len(reply["choices"][0]["logprobs"]["token_logprobs"]) == length + max_tokens
        assert (reply["baton"]["prefill"], reply["usage"]["prompt_tokens_details"]["cached_tokens"]) == ("local", 0)
    assert_sound(divided.complete(tokens[:295], max_tokens=2), whole.complete(tokens[:295], max_tokens=2))
    divided.wait_until_idle()


@pytest.mark.parametrize("kind", ["serve", "lone_worker"])
def test_a_full_queue_is_refused(launch, tiny, kind):
    server = getattr(launch, kind)(tiny(), "--max-requests=3", "--parallel=1")
    held = [server.send("/v1/completions", completion(prompt(1), n=64, max_tokens=8000)) for _ in range(3)]
    # The first has a second choice waiting.
    eventually(lambda: sum(worker["active_requests"] for worker in server.workers()) == 4)
    response = server.send("/v1/completions", completion(prompt(1))).getresponse()
    assert (response.status, response.headers["Retry-After"]) == (429, "1")
    assert b"--max-requests" in response.read()
    for connection in held:
        connection.close()
    server.wait_until_idle()
    server.complete(prompt(1))
