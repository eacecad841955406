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


# As a logit_bias, it makes each token of an answer one letter of its text.
LETTERS = dict.fromkeys(range(ord("a"), ord("z") + 1), 100)


# Over a thousand sampled tokens, an undivided worker's worst_error reaches 0.11, and one lost token gives more than 3.
LONG_NOISE = 0.3


def gather(events):
    """A streamed completion's choices, as (text, log-probabilities) by index, and its `baton` field."""
    choices = {}
    for event in events:
        assert "error" not in event, event
        for part in event["choices"]:
            text, scores = choices.get(part["index"], ("", []))
            scores += (part.get("logprobs") or {}).get("token_logprobs", [])
            choices[part["index"]] = (text + part["text"], scores)
    return choices, event["baton"]


def worst_error(whole, tokens, text, scores):
    """How far an answer in LETTERS is from what an undivided worker makes of the same tokens.

    A token that was lost or repeated, or a wrong cache, shows in the log-probabilities of those after it.
    """
    scored = whole.complete(tokens + list(text.encode()), echo=True, max_tokens=0, logprobs=0)
    theirs = scored["choices"][0]["logprobs"]["token_logprobs"][len(tokens) :]
    return max(abs(a - b) for a, b in zip(scores, theirs, strict=True))
