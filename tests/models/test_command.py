"""`python -m baton.models` as a real process."""

import resource
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from checkpoints import checkpoint_files, write_checkpoint

from baton.models.resolver import DEFAULT_MODELS
from support.answers import assert_identical, prompt
from support.llama_tools import last_logits, run_tool
from support.servers import Launcher
from support.tiny_models import write_tiny_model
from support.tiny_vision import chat, png, write_tiny_projector


def run(*model, **options):
    command = [sys.executable, "-m", "baton.models", *model]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


def path_of(done):
    assert done.returncode == 0, done.stderr
    (line,) = done.stdout.splitlines()
    assert Path(line).is_absolute() and Path(line).is_file()
    return Path(line)


def error_of(done):
    assert (done.returncode, done.stdout) == (1, "")
    assert "Traceback" not in done.stderr and done.stderr.count("error: ") == 1, done.stderr
    return done.stderr.partition("error: ")[2]


def test_a_file_or_its_folder(tmp_path):
    (tmp_path / "a:b é").mkdir()
    model = write_tiny_model(tmp_path / "a:b é" / "tiny.gguf")
    assert path_of(run("a:b é/tiny.gguf", cwd=tmp_path)) == path_of(run("a:b é", cwd=tmp_path)) == model.resolve()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("models/absent.gguf", "is not a file, a folder or a Hugging Face name"),
        ("page.gguf", "is not a GGUF file"),
        ("m-00001-of-00002.gguf", "m-00002-of-00002.gguf, a part of a split GGUF, is missing"),
        ("owner/a--b", "valid Hugging Face name"),
        ("owner/repo", "HF_HUB_OFFLINE is set"),
    ],
)
def test_bad_models(tmp_path, model, message):
    (tmp_path / "page.gguf").write_text("<html>")
    (tmp_path / "m-00001-of-00002.gguf").write_text("GGUF")
    assert message in error_of(run(model, cwd=tmp_path))


def test_processes_at_once_convert_once(tmp_path):
    folder = write_checkpoint(tmp_path / "m")
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(run, [folder] * 3))
    assert len({path_of(done) for done in results}) == 1
    assert sum("Converting" in done.stderr for done in results) == 1


def test_a_failed_write_leaves_nothing_that_looks_finished(tmp_path, cache):
    folder = write_checkpoint(tmp_path / "m")
    done = run(folder, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)))
    assert "cannot write" in error_of(done)
    assert [path.suffix for path in cache.glob("models/*/*")] == [".lock"]
    assert path_of(run(folder)).stat().st_size > 50_000


def test_only_the_chosen_gguf_is_downloaded_and_only_once(hub):
    names = ("m[1]-q4_k_m.gguf", "m[1]-q8_0.gguf", "mmproj-q8_0.gguf")
    hub.repositories["owner/m"] = {name: b"GGUF" + name.encode() for name in names}
    assert path_of(run("owner/m:Q4_K_M")).name == names[0]
    model = path_of(run("owner/m"))
    assert model.name == names[1] and hub.downloads == [*names[:2]]
    hub.requests = 0
    assert path_of(run("owner/m")) == model and hub.requests == 0


def test_a_split_gguf_arrives_whole_and_loads(hub, tmp_path):
    whole = write_tiny_model(tmp_path / "whole.gguf")
    run_tool("llama-gguf-split", "--split-max-tensors", 8, whole, tmp_path / "m-F32")
    hub.repositories["owner/m"] = {f"F32/{part.name}": part.read_bytes() for part in tmp_path.glob("m-F32-*")}
    model = path_of(run("owner/m"))
    assert model.name == "m-F32-00001-of-00003.gguf"
    assert (last_logits(model, "Hello")[1] == last_logits(whole, "Hello")[1]).all()

    model.with_name("m-F32-00002-of-00003.gguf").unlink()
    assert path_of(run("owner/m")).with_name("m-F32-00002-of-00003.gguf").is_file()


def test_a_repository_is_served_in_the_type_that_is_named(hub, tmp_path):
    whole = write_tiny_model(tmp_path / "whole.gguf")
    for weights in ("Q4_0", "Q8_0"):
        run_tool("llama-quantize", whole, tmp_path / f"m-{weights}.gguf", weights, 1)
    hub.repositories["owner/m"] = {file.name: file.read_bytes() for file in tmp_path.glob("m-*")}
    with Launcher(tmp_path) as launch:
        reply = launch.serve("owner/m:q4_0", "--local-prefill=never", "--device=cpu").complete(prompt(100))
        assert_identical(reply, launch.lone_worker(tmp_path / "m-Q4_0.gguf", "--device=cpu").complete(prompt(100)))
    assert (reply["model"], reply["baton"]["transferred_tokens"], hub.downloads) == ("m-Q4_0", 99, ["m-Q4_0.gguf"])


def test_a_projector_is_named_as_a_model_is(hub, tmp_path):
    model = write_tiny_model(tmp_path / "m-F32.gguf")
    projector = write_tiny_projector(tmp_path / "mmproj-m-F32.gguf", "gemma3")
    hub.repositories["owner/blind"] = {model.name: model.read_bytes()}
    hub.repositories["owner/m"] = {file.name: file.read_bytes() for file in (model, projector)} | {
        "mmproj-f16.gguf": b""
    }
    assert path_of(run("--projector", tmp_path)) == projector.resolve()
    with Launcher(tmp_path) as launch:
        served = launch.serve("owner/m", "--mmproj=owner/m:f32", "--device=cpu")
        assert served.call("/v1/chat/completions", chat(png(16, 16)))["usage"]["completion_tokens"] == 6
        assert hub.downloads == [model.name, projector.name]
        assert "holds no projector" in launch.start("worker", model, "--port=0", "--mmproj=owner/blind").failure()


def test_the_default_skips_what_cannot_be_had_and_then_needs_no_network(hub):
    first, second, third = DEFAULT_MODELS
    assert "none of the default models" in error_of(run())
    hub.repositories = {first: (403, ""), second: (403, "GatedRepo"), third: checkpoint_files(dtype="bfloat16")}
    done = run()
    assert path_of(done).name == "SmolLM2-135M-Instruct-Q8_0.gguf"
    forbidden, gated = (line for line in done.stderr.splitlines() if line.startswith("Skipping"))
    assert first in forbidden and "403" in forbidden and second in gated and "gated" in gated

    hub.requests = 0
    again = run()
    assert (again.stdout, again.stderr, hub.requests) == (done.stdout, "", 0)


def test_a_checkpoint_is_refused_before_its_weights_are_downloaded(hub):
    hub.repositories["owner/m"] = checkpoint_files(config={"architectures": ["GPT2LMHeadModel"]})
    assert "GPT2LMHeadModel" in error_of(run("owner/m"))
    assert "config.json" in hub.downloads and "model.safetensors" not in hub.downloads


def test_an_unknown_repository_and_an_unreachable_hub(hub, monkeypatch):
    assert "no such repository" in error_of(run("owner/absent"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert "no proper answer from http://127.0.0.1" in error_of(run("owner/m"))
