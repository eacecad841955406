"""Dividing a request, or reusing a prefix, does not change its answer."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.answers import assert_identical, assert_sound, prompt
from support.tiny_models import CACHE_KINDS, IM_END

SEEDED = {"temperature": 0.9, "top_p": 0.95, "seed": 7, "repetition_penalty": 1.2, "frequency_penalty": 0.3}
DIVIDED = "--local-prefill=never"


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_divided_answers_are_identical_from_one_token_to_thousands(launch, tiny, transport):
    whole = launch.lone_worker(tiny(), "--no-prefix-cache")
    divided = launch.serve(tiny(), DIVIDED, "--no-prefix-cache", env={"BATON_TRANSPORTS": transport})
    for length in (1, 2, 33, 64, 65, 66, 97, 300, 3000):
        for sampling in ({}, SEEDED):
            reply = divided.complete(prompt(length), **sampling)
            assert_identical(reply, whole.complete(prompt(length), **sampling))
            assert reply["baton"]["transferred_tokens"] == length - 1
            if length > 1:
                assert (reply["baton"]["prefill"], reply["baton"]["transport"]) == ("remote", transport)
                assert reply["baton"]["transferred_bytes"] > 500 * (length - 1)
    divided.wait_until_idle()
    assert all(worker["kv_tokens_cached"] == 0 for worker in divided.workers())


def test_a_cache_without_flash_attention_is_handed_off_identically(launch, tiny):
    flags = ("--no-prefix-cache", "--flash-attn=off")
    whole = launch.lone_worker(tiny(), *flags)
    divided = launch.serve(tiny(), DIVIDED, *flags)
    for length in (2, 70, 700):
        reply = divided.complete(prompt(length))
        assert_identical(reply, whole.complete(prompt(length)))
        assert reply["baton"]["transferred_tokens"] == length - 1


def test_prefixes_are_shared_only_within_a_salt(launch, tiny):
    server = launch.serve(tiny())
    replies = [server.complete(prompt(200), cache_salt=salt) for salt in ("a", "b", None, "a")]
    assert [reply["usage"]["prompt_tokens_details"]["cached_tokens"] for reply in replies] == [0, 0, 0, 199]


@pytest.mark.parametrize("architecture", CACHE_KINDS)
@pytest.mark.parametrize("cache", ["--no-prefix-cache", "--prefix-cache-mib=1"])
def test_requests_that_crowd_a_small_cache_keep_their_own_state(launch, tiny, architecture, cache):
    model = tiny(architecture=architecture)
    whole = launch.lone_worker(model, "--no-prefix-cache")
    crowded = launch.serve(model, DIVIDED, cache, "--kv-tokens=700", "--parallel=3")
    prompts = [prompt(40 + 11 * seed, seed) for seed in range(8)]
    with ThreadPoolExecutor(len(prompts)) as pool:
        replies = list(pool.map(lambda tokens: crowded.complete(tokens, max_tokens=350), prompts))
    for tokens, reply in zip(prompts, replies, strict=True):
        assert_sound(reply, whole.complete(tokens, max_tokens=350))
    crowded.wait_until_idle()


def test_very_short_answers_have_exact_counts_and_reasons(launch, tiny):
    server = launch.serve(tiny(), DIVIDED)

    def ending(seed, **options):
        reply = server.complete(prompt(50, seed), **options)
        assert reply["baton"]["prefill"] == "remote"
        return reply["usage"]["completion_tokens"], reply["choices"][0]["finish_reason"]

    for count in (1, 2, 3):
        assert ending(count, max_tokens=count) == (count, "length")
    end_first = {"logit_bias": {IM_END: 100}}
    assert ending(4, ignore_eos=False, **end_first) == (1, "stop")
    assert ending(5, ignore_eos=True, **end_first) == (8, "length")
    assert ending(6, ignore_eos=False, min_tokens=3, **end_first) == (4, "stop")
