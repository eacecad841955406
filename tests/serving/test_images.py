"""Images are read on the prefill worker, give the answers that llama.cpp's own server gives, and key the cache."""

import functools
import signal
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.answers import NOISE, assert_sound
from support.llama_tools import run_tool, tool_command
from support.servers import Node, eventually, free_port, read_json
from support.tiny_vision import IDEFICS_TOKENS, PROJECTORS, chat, png, write_tiny_projector

CHAT = "/v1/chat/completions"
DIVIDED = "--local-prefill=never"
WIDE, TALL = png(200, 120), png(40, 72, seed=1)
QUESTIONS = [
    chat(WIDE, "What is this?"),
    chat("Some words come first. " * 5, TALL, WIDE, "And more between them. " * 9, png(16, 16), "Which differs?"),
]


@pytest.fixture(scope="module")
def seeing(tiny, tmp_path_factory):
    """Gives a tiny model's path and the flag for its projector."""

    @functools.cache
    def files(architecture, seed=0):
        projector = tmp_path_factory.mktemp("projector") / "mmproj.gguf"
        write_tiny_projector(projector, PROJECTORS[architecture], seed)
        return tiny(architecture=architecture, extra_tokens=IDEFICS_TOKENS), f"--mmproj={projector}"

    return files


def llama_server(launch, *arguments):
    where = ("--host", "127.0.0.1", "--port", free_port(), "--offline")
    command = tool_command("llama-server", *where, "--device", "none", "-t", 1, "-fa", "on", "-np", 1, "-m", *arguments)
    peer = Node(launch.folder / "peer.log", command, None)
    launch.callback(peer.stop)
    return peer.wait_until_listening()


def logprobs(reply, choice=0):
    return [
        [best["logprob"] for best in step["top_logprobs"]] for step in reply["choices"][choice]["logprobs"]["content"]
    ]


def distance(reply, reference, choice=0):
    """Between the likeliest first tokens. Later ones may follow a near tie."""
    return max(abs(a - b) for a, b in zip(logprobs(reply, choice)[0], logprobs(reference)[0], strict=True))


def as_completion(reply):
    steps = reply["choices"][0]["logprobs"]["content"]
    columns = {
        "tokens": [step["bytes"] for step in steps],
        "token_logprobs": [step["logprob"] for step in steps],
        "top_logprobs": [dict(enumerate(best)) for best in logprobs(reply)],
    }
    return reply | {"choices": [{"logprobs": columns}]}


def cached(reply):
    return reply["usage"]["prompt_tokens_details"]["cached_tokens"]


@pytest.mark.parametrize("architecture", PROJECTORS)
def test_divided_answers_are_identical_and_agree_with_llama_server(launch, seeing, architecture):
    model, flag = seeing(architecture)
    whole = launch.lone_worker(model, flag, "--no-prefix-cache")
    divided = launch.serve(model, flag, DIVIDED, "--no-prefix-cache")
    peer = llama_server(launch, model, "--mmproj", flag.partition("=")[2])
    for question in QUESTIONS:
        reply = divided.call(CHAT, question)
        assert reply["choices"] == whole.call(CHAT, question)["choices"]
        assert reply["baton"]["transferred_tokens"] == reply["usage"]["prompt_tokens"] - 1
        # It reports nothing of a token that is half a character.
        reference = peer.call(CHAT, question | {"max_tokens": 1, "logit_bias": {ord("a"): 100}})
        assert reply["usage"]["prompt_tokens"] == reference["usage"]["prompt_tokens"]
        assert distance(reply, reference) < NOISE
    assert (
        distance(divided.call(CHAT, chat(png(200, 120, seed=2), "What is this?")), whole.call(CHAT, QUESTIONS[0]))
        > NOISE
    )
    divided.wait_until_idle()


@pytest.mark.parametrize("architecture", PROJECTORS)
def test_the_cache_knows_an_image_by_its_content(launch, seeing, architecture):
    whole = launch.lone_worker(*seeing(architecture), "--no-prefix-cache")
    divided = launch.serve(*seeing(architecture), DIVIDED)

    def ask(*parts, **options):
        reply = divided.call(CHAT, chat(*parts, **options))
        reference = whole.call(CHAT, chat(*parts))
        assert all(distance(reply, reference, choice["index"]) < NOISE for choice in reply["choices"])
        return reply

    first = ask("Look.", WIDE, "What is this?")
    length = first["usage"]["prompt_tokens"]
    assert cached(ask("Look.", WIDE, "What is this?", n=3, repetition_penalty=1.1)) == length - 1
    # Of the same size, so only the content differs.
    assert cached(ask("Look.", png(200, 120, seed=2), "What is this?")) < 60
    # These leave the cached text after the image, one of them for another image.
    for rest in (["What is that?"], ["What", TALL, "is this?"]):
        reused = cached(ask("Look.", WIDE, *rest))
        assert reused > length - 30 or architecture not in ("llama", "qwen2vl")


def test_images_are_read_where_they_are_decoded_if_the_prefill_worker_dies(launch, seeing):
    model, flag = seeing("qwen2vl")
    router = launch.router(DIVIDED)
    launch.joined(router, model, "decode", flag)
    prefill = launch.joined(router, model, "prefill", flag)
    question = chat(*(png(200, 120, seed) for seed in range(16)), "Which differs?")
    connection = router.send(CHAT, question)
    eventually(lambda: router.workers("decode")[0]["kv_tokens_cached"] > 0)
    prefill.process.send_signal(signal.SIGKILL)
    reply = read_json(connection)
    assert 0 < reply["baton"]["transferred_tokens"] < reply["usage"]["prompt_tokens"] - 1
    assert distance(reply, launch.lone_worker(model, flag).call(CHAT, question)) < NOISE


def test_requests_that_crowd_a_small_cache_keep_their_own_images(launch, seeing):
    whole = launch.lone_worker(*seeing("qwen2vl"), "--no-prefix-cache")
    crowded = launch.serve(*seeing("qwen2vl"), DIVIDED, "--kv-tokens=800", "--parallel=3")
    questions = [chat(png(80, 64 + 8 * seed, seed), "What is this?", max_tokens=350) for seed in range(6)]
    with ThreadPoolExecutor(len(questions)) as pool:
        replies = list(pool.map(lambda question: crowded.call(CHAT, question), questions))
    for question, reply in zip(questions, replies, strict=True):
        assert_sound(as_completion(reply), as_completion(whole.call(CHAT, question)))
    crowded.wait_until_idle()


@pytest.mark.parametrize("architecture", ["llama", "gemma3", "qwen2vl"])
def test_any_shape_within_the_limits_is_read(launch, seeing, architecture):
    server = launch.lone_worker(*seeing(architecture))
    for size in ((1, 1), (2, 2), (1, 100), (200, 2), (3, 7), (8192, 82), (31, 3100), (900, 900)):
        assert server.call(CHAT, chat(png(*size), "?", max_tokens=1))["usage"]["completion_tokens"] == 1


def jpeg(greys, orientation):
    """Each grey is a block of 8 by 8, which JPEG keeps exactly."""
    rows = greys.repeat(8, 0).repeat(8, 1)
    pgm = b"P5 %d %d 255\n" % rows.shape[::-1] + rows.tobytes()
    file = run_tool("cjpeg", "-quality", 100, stdin=pgm)
    exif = b"Exif\0\0MM" + struct.pack(">HIHHHIHHI", 42, 8, 1, 0x112, 3, 1, orientation, 0, 0)
    return file[:2] + struct.pack(">HH", 0xFFE1, len(exif) + 2) + exif + file[2:]


def test_a_photo_that_is_stored_on_its_side_is_read_upright(launch, seeing):
    server = launch.serve(*seeing("llama"), DIVIDED, "--no-prefix-cache")
    greys = np.random.default_rng(0).integers(256, size=(8, 4), dtype=np.uint8)
    upright, tagged, untagged = (
        server.call(CHAT, chat(file, "?"))["choices"]
        for file in (jpeg(greys, 1), jpeg(np.rot90(greys), 6), jpeg(np.rot90(greys), 1))
    )
    assert upright == tagged != untagged


def test_a_bad_image_is_refused_by_name(launch, seeing):
    server = launch.serve(*seeing("qwen2vl"), "--ctx-size=600")
    for parts, words in (
        ([b"GIF89a"], "not a PNG, JPEG or WebP"),
        ([WIDE[:20]], "damaged"),
        ([WIDE[:-200]], "damaged"),
        ([png(8193, 90)], "8193 by 90 pixels"),
        ([("data:image/png;base64,???",)], "base64"),
        ([("data:image/png,abc",)], "base64"),
        ([png(1, 1)] * 65, "64 images"),
        ([WIDE, WIDE], "context"),
    ):
        assert words in server.call(CHAT, chat(*parts, "?"), 400)["error"]["message"]
    assert server.call(CHAT, QUESTIONS[0])["baton"]["prefill"] == "remote"
    server.wait_until_idle()


def test_a_projector_must_be_there_and_be_the_same_everywhere(launch, seeing, tiny):
    model, flag = seeing("qwen2vl")
    assert "--mmproj" in launch.serve(model).call(CHAT, QUESTIONS[0], 400)["error"]["message"]
    router = launch.router()
    launch.joined(router, model, "decode", flag)
    for flags, words in (
        ([], "projector none"),
        ([seeing("qwen2vl", seed=1)[1]], "the same --mmproj"),
        ([flag, "--image-tokens=100"], "the same --image-tokens"),
        ([f"--mmproj={model}"], "projector"),
    ):
        assert words in launch.worker(router, model, "prefill", *flags).failure()
    assert "another model's" in launch.worker(router, tiny(), "prefill", seeing("llama")[1]).failure()
