"""Runs the manual's examples, with a tiny model for model.gguf. support/manual.py says how a block is marked."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from support.flags import complaint
from support.hosts import in_own_network
from support.manual import PAGES, ROOT, baton_arguments, blocks, to_run
from support.reader import Reader
from support.servers import Node, eventually
from support.tiny_models import END_OF_TEXT, write_tiny_model
from support.tiny_vision import IDEFICS_TOKENS, write_tiny_projector


def follow(reader, page, changes=None):
    """Types a page's commands, with `changes` to their text, and returns what they printed."""
    printed = ""
    for block in blocks(page):
        if block.mark == "file":
            (reader.folder / block.detail).write_text(block.text)
        elif block in to_run(page, "sh"):
            for pattern, replacement in (changes or {}).items():
                block.text = re.sub(pattern, replacement, block.text)
            printed += reader.follow(block.lines())
    return printed


def ask_a_server(reader, page):
    reader.follow(["baton serve model.gguf &"])
    assert json.loads(follow(reader, page))["object"] == "chat.completion"
    for block in to_run(page, "json"):
        if "response_format" in (options := json.loads(block.text)):
            [server] = reader.servers
            reply = reader.on().ask(server, "/v1/completions", {"prompt": "Age", **options})
            assert json.loads(reply["choices"][0]["text"]) >= 0


def two_machines(reader, page):
    report = json.loads(follow(reader, page))["baton"]
    assert (report["prefill"], report["transport"]) == ("remote", "tcp")


def configuration(reader, page):
    # A folder wins over the repository of its name.
    model = reader.folder / "HuggingFaceTB/SmolLM2-135M-Instruct/model.gguf"
    model.parent.mkdir(parents=True)
    write_tiny_model(model)
    follow(reader, page)


def deployment(reader, page):
    listed, registered = to_run(page, "sh")
    key = reader.folder / "cluster.key"
    key.write_text(os.urandom(32).hex())
    for address in ("10.0.0.1", "10.0.0.2", "10.0.0.3"):
        reader.on(address).run(f"install -D -m 600 {key} ~/.config/baton/cluster.key")
    reader.follow(listed.lines())
    reader.end_all()

    urls = [f"http://10.0.0.{number}:2379" for number in (7, 8, 9)]
    for number in (7, 8, 9):
        reader.on().run(f"ip address add 10.0.0.{number}/24 dev switch")
    flags = [f"--{kind}-client-urls={','.join(urls)}" for kind in ("listen", "advertise")]
    etcd = Node(reader.folder / "etcd.log", ["etcd", f"--data-dir={reader.folder / 'etcd'}", *flags], None)
    reader.callback(etcd.stop)
    eventually(lambda: reader.on().attempt(f"curl {urls[0]}/health").returncode == 0)
    reader.follow(registered.lines())


def images(reader, page):
    write_tiny_model(reader.folder / "model.gguf", extra_tokens=IDEFICS_TOKENS)
    write_tiny_projector(reader.folder / "mmproj.gguf", "idefics3")
    follow(reader, page)


def proxy(reader, page):
    follow(reader, page)
    prefill, decode = reader.servers
    request, shown = (json.loads(block.text) for block in to_run(page, "json"))
    reply = reader.on().ask(prefill, "/v1/completions", request)
    state = reply["choices"][0]["disaggregated_params"]
    assert shown.keys() <= reply.keys() and shown["choices"][0]["disaggregated_params"].keys() <= state.keys()
    request["disaggregated_params"] = state | {"request_type": "generation_only"}
    assert reader.on().ask(decode, "/v1/completions", request)["baton"]["prefill"] == "remote"


def models(reader, page):
    (reader.folder / "tests").symlink_to(ROOT / "tests")
    follow(reader, page)
    assert (reader.folder / "tiny.gguf").exists()


def bench(reader, page):
    reader.follow(["baton serve model.gguf &"])
    few = f"--num-prompts 4 --vocab-size {END_OF_TEXT}"
    reader.follow([f"baton bench {few} --result-filename before.json", "tee after.json other.json < before.json"])
    follow(reader, page, {r"--num-prompts \d+": few})
    assert "<svg" in (reader.folder / "report.html").read_text()


def evaluation(reader, page):
    write_tiny_model(reader.folder / "model.gguf")
    rows = {
        "mmlu": {"subject": "sums", "question": "1 + 1?", "choices": list("1234"), "answer": 1},
        "gsm8k": {"question": "1 + 1?", "answer": "#### 2"},
    }
    for task, row in rows.items():
        (reader.folder / task).mkdir()
        for split in ("test", "dev", "train"):
            (reader.folder / task / f"{split}.jsonl").write_text(f"{json.dumps(row)}\n" * 5)
    reader.follow(["baton serve model.gguf &"])
    # The tiny model knows nothing, and needs one thread.
    few = {
        r"eval (\w+)(.*) -n \d+": r"eval \1\2 -n 2 --data \1",
        r"reference \S+": "reference 2",
        r"threads \d+": "threads 1",
    }
    assert "identical" in follow(reader, page, few).lower()


SCENES = {
    "README.md": ask_a_server,
    "http-api.md": ask_a_server,
    "two-machines.md": two_machines,
    "configuration.md": configuration,
    "deployment.md": deployment,
    "images.md": images,
    "proxy.md": proxy,
    "models.md": models,
    "bench.md": bench,
    "eval.md": evaluation,
}
SLOW = ("bench.md", "eval.md", "backends.md")


@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=[pytest.mark.slow] * (page in SLOW)) for page in PAGES if to_run(page, "sh")]
)
@in_own_network
def test_the_commands_run(launch, page):
    write_tiny_model(launch.folder / "model.gguf", context=1280)
    with Reader(launch.folder) as reader:
        SCENES.get(page, follow)(reader, page)
        reader.end_all()


@pytest.mark.parametrize("page", [page for page in PAGES if to_run(page, "python")])
def test_the_python_runs(page):
    script = "\n".join(block.text for block in to_run(page, "python"))
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert all(said in done.stdout for said in re.findall(r"print\(.*\.path\)  # (.*)", script))


@pytest.mark.skipif(shutil.which("promtool") is None, reason="promtool is not on the PATH")
def test_prometheus_accepts_its_settings(tmp_path):
    [block] = (block for block in blocks("monitoring.md") if block.detail == "prometheus.yml")
    (tmp_path / "key").touch()
    (tmp_path / block.detail).write_text(block.text.replace("/etc/prometheus/baton-api-key", "key"))
    subprocess.run(["promtool", "check", "config", block.detail], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", PAGES)
def test_every_block_is_run_or_says_why_not(page):
    assert PAGES[page].read_text().count("```") == 2 * len(blocks(page))
    for block in blocks(page):
        assert block.mark or block.language in ("sh", "python", "json", "console", "promql", ""), block
        if block.mark == "from":
            source = iter(line.strip() for line in (ROOT / block.detail).read_text().splitlines())
            code = (line.partition("//")[0].strip() for line in block.lines())
            assert [line for line in code if line and line not in source] == []


@pytest.mark.parametrize("page", PAGES)
def test_every_block_parses(page):
    targets = re.search(r"\.PHONY: (.*)", (ROOT / "Makefile").read_text())[1].split()
    parsers = {"json": json.loads, "yaml": yaml.safe_load, "python": lambda text: compile(text, page, "exec")}
    for block in blocks(page):
        parsers.get(block.language, str)(block.text)
        if block.language == "sh":
            subprocess.run(["bash", "-n"], input=block.text, text=True, check=True)
            for line in block.lines():
                if arguments := baton_arguments(line):
                    assert complaint(*arguments) is None, line
                for goals in re.findall(r"(?:^|&& )make((?: [a-z][\w-]*)+)", line):
                    assert set(goals.split()) <= set(targets), line
