"""Other tests rely on these properties to be able to fail."""

import random
import string

import numpy as np
import pytest

from support.llama_tools import last_logits, tokenize
from support.servers import Launcher
from support.tiny_models import ARCHITECTURES, IM_END, IM_START, write_tiny_model


@pytest.fixture(params=ARCHITECTURES)
def model(request, tmp_path):
    return write_tiny_model(tmp_path / "tiny.gguf", architecture=request.param)


def test_the_start_of_a_long_prompt_changes_the_logits(model):
    letters = "".join(random.Random(0).choices(string.ascii_uppercase, k=1024))
    _, intact = last_logits(model, letters)
    _, changed = last_logits(model, letters[:128].swapcase() + letters[128:])
    assert np.abs(intact - changed).max() > 0.3


def test_greedy_output_is_varied_with_a_quantised_cache(model, tmp_path):
    with Launcher(tmp_path) as launch:
        reply = launch.lone_worker(model, "--device=none", "--kv-type=q8_0").complete("Hello", max_tokens=48)
    assert len(set(reply["choices"][0]["logprobs"]["tokens"])) > 12


def test_bytes_are_their_own_ids(tmp_path):
    model = write_tiny_model(tmp_path / "tiny.gguf")
    assert tokenize(model, "<|im_start|>A\x01 é\n<|im_end|>") == [IM_START, *"A\x01 é\n".encode(), IM_END]


def test_the_seed_decides_the_bytes(tmp_path):
    first, again, other = (write_tiny_model(tmp_path / "m.gguf", seed=seed).read_bytes() for seed in (1, 1, 2))
    assert first == again != other
