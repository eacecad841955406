"""The commands: how long each takes to start, and to read or write large files."""

import json
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from common import llama_server, model_file, router_with_mock

from sizes.growth import Case, Trial, timed
from sizes.inputs import LARGE_VOCABULARY, prose, tiny_model
from support.evaluation import write_mmlu
from support.servers import PROGRAM

ROWS = (100, 20_000, 200_000)
SUBJECTS = 57


def command(*words: object, program: object = PROGRAM) -> Trial:
    return timed(lambda: subprocess.run([str(word) for word in (program, *words)], check=True, capture_output=True))


def until_first_token(start: Callable[[], Any]) -> Trial:
    def trial() -> float:
        began = time.perf_counter()
        server = start()
        server.call("/v1/chat/completions", {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1})
        seconds = time.perf_counter() - began
        server.stop()
        return seconds

    return trial


def start_up(launch: Any) -> Iterator[Case]:
    def once(name: str, trial: Trial, theirs: Trial | None = None) -> Case:
        return Case(name, (1,), lambda _: trial, theirs and (lambda _: theirs))

    their_program = Path(sys.executable).with_name("llama-server")
    yield once("`baton --version`", command("--version"), command("--version", program=their_program))
    yield once("`baton doctor`", command("doctor"))
    yield once("`baton pull`, of a file", command("pull", model_file()))
    yield once("`baton pull`, cached", command("pull"))
    yield once("`baton perf`, a round of 1 ms", command("perf", "put_lat", "--rounds=1", "--warm-up=0", "--round-ms=1"))
    yield once("`baton router`, until it listens", timed(launch.router))
    for module in ("baton", "baton.nixl"):
        yield once(f"`import {module}`", command("-c", f"import {module}", program=sys.executable))

    def theirs(size: int) -> Trial:
        flags = "-t 1 -c 16384 -np 32 -kvu -fa on"
        return until_first_token(lambda: launch.enter_context(llama_server(tiny_model(size), flags)))

    def ours(start: Callable[[Path], Any]) -> Callable[[int], Trial]:
        return lambda size: until_first_token(lambda: start(tiny_model(size)))

    sizes = (LARGE_VOCABULARY // 3, LARGE_VOCABULARY)
    for size in sizes:
        tiny_model(size)
    yield Case("`baton worker`, to its first token: vocabulary", sizes, ours(launch.lone_worker), theirs)
    yield Case("`baton serve`, to its first token: vocabulary", sizes, ours(launch.serve))


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    path.write_text("\n".join(lines))
    return path


def mooncake(folder: Path, rows: int) -> Path:
    row = {"input_length": 8192, "output_length": 2}
    lines = (json.dumps({**row, "timestamp": n, "hash_ids": list(range(n, n + 16))}) for n in range(rows))
    return write_lines(folder / "mooncake.jsonl", lines)


def azure(folder: Path, rows: int) -> Path:
    lines = (f"2024-05-10 00:{n // 60_000:02}:{n % 60_000 / 1000:09.6f},1000,2" for n in range(rows))
    return write_lines(folder / "azure.csv", ["TIMESTAMP,ContextTokens,GeneratedTokens", *lines])


def sharegpt(folder: Path, rows: int) -> Path:
    line = json.dumps({"conversations": [{"from": role, "value": prose(50)} for role in ("human", "gpt")]})
    return write_lines(folder / "sharegpt.jsonl", [line] * rows)


def saved_run(folder: Path, requests: int) -> Path:
    chance = random.Random(0)
    answers = [[round(chance.expovariate(50), 6) for _ in range(127)] for _ in range(100)]
    run: dict[str, Any] = {"request_rate": 10, "duration": requests / 10, "completed": requests}
    run |= {"start_times": [n / 10 for n in range(requests)]}
    run |= {"ttfts": [0.1] * requests, "itls": chance.choices(answers, k=requests), "errors": [""] * requests}
    run |= {"input_lens": [1024] * requests, "output_lens": [128] * requests}
    return write_lines(folder / "run.json", [json.dumps(run)])


def mmlu(folder: Path, questions: int) -> Path:
    for split, count in (("dev", 5), ("test", questions // SUBJECTS)):
        for subject in range(SUBJECTS):
            rows = [(f"{n}. {prose(60)}", *[prose(10)] * 4, "B") for n in range(count)]
            write_mmlu(folder, split, f"subject_{subject}", rows)
    return folder


def files(launch: Any) -> Iterator[Case]:
    """Against a router with a mock worker. Of a trace or an exam, only one request is sent."""
    folder = launch.folder
    url = router_with_mock(launch, tiny_model(LARGE_VOCABULARY), 0).url

    def replaying(write: Callable[[Path, int], Path]) -> Case:
        flags = [f"--base-url={url}", f"--dataset-name={write.__name__}", "--num-prompts=1", "--dataset-path"]
        return Case(
            f"`baton bench`, {write.__name__}: rows", ROWS, lambda n: command("bench", *flags, write(folder, n))
        )

    yield from map(replaying, (mooncake, azure, sharegpt))
    requests = (10, 1000, 10_000)
    load = [f"--base-url={url}", "--random-output-len=16", "--max-concurrency=32", f"--result-filename={folder}/r.json"]
    yield Case("`baton bench`: requests", requests, lambda n: command("bench", *load, f"--num-prompts={n}"))
    yield Case(
        "`baton bench report`: requests",
        requests,
        lambda n: command("bench", "report", saved_run(folder, n), "-o", folder / "report.html"),
    )
    yield Case(
        "`baton bench compare`: requests", requests, lambda n: command("bench", "compare", *[saved_run(folder, n)] * 2)
    )
    yield Case(
        "`baton eval mmlu`: questions",
        (SUBJECTS, 14_000, 140_000),
        lambda n: command("eval", "mmlu", url, "-n1", "--data", mmlu(folder, n)),
    )
