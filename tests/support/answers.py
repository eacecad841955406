"""Prompts for the tiny models, and the two standards by which answers are the same."""

import random

# On the tiny models, other chunk edges and batch mates move log-probabilities by under a tenth of this, and a damaged
# cache by more than it. tests/model/runner_test.cpp checks both.
NOISE = 0.1


def prompt(length, seed=0):
    generator = random.Random(f"{length} {seed}")
    return [generator.randrange(256) for _ in range(length)]


def assert_identical(reply, reference):
    """Text and log-probabilities are the same, bit for bit."""
    assert reply["choices"] == reference["choices"]
    assert reply["choices"][0]["logprobs"]["token_logprobs"]


def assert_sound(reply, reference):
    """No token is lost or added, and greedy answers agree within noise until a near tie sends them apart."""
    assert reply["usage"]["completion_tokens"] == reference["usage"]["completion_tokens"]
    ours, theirs = (answer["choices"][0]["logprobs"] for answer in (reply, reference))
    for step, token in enumerate(ours["tokens"]):
        assert abs(ours["token_logprobs"][step] - theirs["token_logprobs"][step]) < NOISE, f"at token {step}"
        if token != theirs["tokens"][step]:
            best, second = sorted(theirs["top_logprobs"][step].values(), reverse=True)[:2]
            assert best - second < NOISE, f"at token {step}"
            break
