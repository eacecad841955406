"""Each kind of model, weight, cache and file is handed off rightly.

A reply's own count of transferred tokens proves little, so these tests change what the prefill worker computes, and see
that in the answers. llama.cpp maps its model file, so a change to the worker's copy takes effect at once, and after the
fingerprints were compared.
"""

import subprocess

import pytest

from support.answers import assert_identical, assert_sound, prompt
from support.divided import Divided
from support.llama_tools import run_tool
from support.servers import PROGRAM
from support.tiny_models import ARCHITECTURES

CUT_ANYWHERE = ("llama", "qwen2", "qwen3", "deepseek", "deepseek2", "ernie4_5-moe")


def quantised(model, weights, folder):
    run_tool("llama-quantize", model, folder / f"{weights}.gguf", weights, 1)
    return folder / f"{weights}.gguf"


@pytest.mark.parametrize(
    ("architecture", "weights", "cache"),
    [
        *((name, *types) for name in ARCHITECTURES for types in (("F16", "f16"), ("Q8_0", "q4_0"), ("Q4_0", "q8_0"))),
        ("llama", "BF16", "q8_0"),
        ("llama", "Q4_K_M", "f16"),
    ],
)
def test_the_answer_is_identical_and_comes_from_the_prefill_workers_cache(
    launch, tiny, tmp_path, architecture, weights, cache
):
    model = quantised(tiny(architecture=architecture, chat_template=None), weights, tmp_path)
    flags = ("--no-prefix-cache", f"--kv-type={cache}", "--ctx-size=512")
    whole = launch.lone_worker(model, *flags)
    divided = Divided(launch, model, *flags)
    for length in (2, 70, 400):
        assert_identical(divided.complete(prompt(length)), whole.complete(prompt(length)))

    # Were even one of those positions computed by the decode worker, it would hold the token that was sent.
    *front, last = prompt(400)
    divided.swap_embeddings(range(256))
    reply = divided.complete([*front, last])
    assert_identical(reply, whole.complete([*(255 - token for token in front), last]))
    assert reply["choices"] != whole.complete([*front, last])["choices"]


def low_prompt(length, seed=0):
    return [token % 128 for token in prompt(length, seed)]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_reused_prefixes_are_sound_and_a_damaged_one_is_not(launch, tiny, architecture):
    model = tiny(architecture=architecture, chat_template=None)
    whole = launch.lone_worker(model, "--no-prefix-cache")
    divided = Divided(launch, model)

    def cached_in_sound_answer(tokens, **options):
        reply = divided.complete(tokens, **options)
        cached = reply["usage"]["prompt_tokens_details"]["cached_tokens"]
        assert cached + reply["baton"]["transferred_tokens"] == len(tokens) - 1
        assert_sound(reply, whole.complete(tokens, **options))
        return cached

    said = low_prompt(400)
    assert cached_in_sound_answer(said, max_tokens=1) == 0
    for turn in range(2):
        earlier = len(said)
        said += low_prompt(150, turn)
        assert cached_in_sound_answer(said, max_tokens=1) == earlier

    # Recurrent state and sliding windows are reused only up to where a saved piece ends. The rest is still handed off.
    edited = said[:480] + low_prompt(20, seed=8) + said[500:]
    shortened = said[:440]
    for tokens, shared in ((edited, 480), (shortened, 439)):
        assert (shared if architecture in CUT_ANYWHERE else 399) <= cached_in_sound_answer(tokens) <= shared

    # Only the tokens of one chunk are misread, and only in the first turn.
    said = low_prompt(100, seed=1) + [128 + token for token in low_prompt(64)] + low_prompt(2)
    divided.swap_embeddings(range(128, 256))
    divided.complete(said, max_tokens=1)
    divided.swap_embeddings(range(128, 256))
    with pytest.raises(AssertionError, match="at token"):
        cached_in_sound_answer(said + low_prompt(10))
    assert cached_in_sound_answer(said + low_prompt(10), cache_salt="afresh") == 0


@pytest.fixture
def parts(tiny, tmp_path):
    run_tool("llama-gguf-split", "--split-max-tensors", 8, tiny(), tmp_path / "split")
    return sorted(tmp_path.glob("split-*.gguf"))


def test_any_part_of_a_split_file_stands_for_the_whole(launch, tiny, parts):
    assert subprocess.check_output([PROGRAM, "pull", parts[2]], text=True) == f"{parts[0]}\n"
    router = launch.router("--local-prefill=never")
    launch.joined(router, parts[0], "prefill")
    launch.joined(router, parts[1], "decode")
    reply = router.complete(prompt(100))
    assert (reply["model"], reply["baton"]["transferred_tokens"]) == ("split", 99)
    assert_identical(reply, launch.lone_worker(tiny()).complete(prompt(100)))


def test_every_part_of_a_split_file_counts(launch, parts):
    router = launch.router()
    launch.joined(router, parts[0], "decode")
    other = parts[2].read_bytes()
    parts[2].unlink()
    assert parts[2].name in launch.worker(router, parts[0], "prefill").failure()
    parts[2].write_bytes(other[:-4096] + bytes(4096))
    assert "weights" in launch.worker(router, parts[0], "prefill").failure()
