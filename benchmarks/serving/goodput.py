"""Baton against llama-server on short chats mixed with documents, with the same cores, library, model and cache type.

A request counts if no gap exceeds 8 times an idle llama-server's, and its first token comes within a second plus 3
times what an idle llama-server takes for that prompt. Runs are kept in the output folder, and not repeated.
"""

import argparse
import contextlib
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import bench, launcher, llama_server, model_file, print_row

from support.servers import PROGRAM

SERVERS = ["baton", "llama-8", "llama-32", "llama-128", "llama-default"]
CHAT_TOKENS, DOCUMENT_TOKENS = 32, 768


@contextlib.contextmanager
def peer(batch: str) -> Iterator[str]:
    threads = len(os.sched_getaffinity(0))
    # A slot for each request, with no prompts kept: in a shared cache every step would pay for the idle ones.
    flags = f"-t {threads} -fa on -ctk q8_0 -ctv q8_0 -np 8 -c 8192 --cache-ram 0"
    if batch != "default":
        flags += f" -b {batch} -ub {batch}"
    with llama_server(model_file(), flags) as node:
        yield node.url


@contextlib.contextmanager
def server(name: str, limits: dict[str, float]) -> Iterator[str]:
    if name == "baton":
        with launcher() as launch:
            # In simulation, half the limit costs no goodput.
            flags = ["--port=0", "--kv-type=q8_0", f"--gap-budget={limits['gap'] / 2:.0f}"]
            yield launch.start("serve", model_file(), *flags).wait_until_listening().url
    else:
        with peer(name.removeprefix("llama-")) as url:
            yield url


def measure_limits() -> dict[str, float]:
    with peer("default") as url:
        alone = ["--max-concurrency=1", "--num-prompts=5", "--random-output-len=64", "--ignore-eos"]
        chat, document = (bench(url, *alone, f"--random-input-len={n}") for n in (CHAT_TOKENS, DOCUMENT_TOKENS))
    # The line through the two lengths that the workload has.
    per_token = (document["median_ttft_ms"] - chat["median_ttft_ms"]) / (DOCUMENT_TOKENS - CHAT_TOKENS)
    constant = chat["median_ttft_ms"] - per_token * CHAT_TOKENS
    return {"gap": 8 * chat["median_itl_ms"], "ttft": 1000 + 3 * constant, "ttft_per_token": 3 * per_token}


def print_run(name: str, rate: float, run: dict[str, Any]) -> None:
    share = run["request_goodput"] * run["duration"] / len(run["ttfts"])
    stall = max(max(gaps, default=0) for gaps in run["itls"])
    rates = f"{run['request_goodput']:.2f}", f"{run['output_throughput']:.1f}"
    times = run["median_ttft_ms"], run["p90_ttft_ms"], run["p99_itl_ms"], 1000 * stall
    print_row(name, rate, f"{share:.0%}", *rates, *(f"{value:,.0f}" for value in times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("build/goodput"))
    parser.add_argument("--servers", nargs="+", choices=SERVERS, default=SERVERS)
    parser.add_argument("--rates", nargs="+", type=float, default=[0.3, 0.6, 1.0])
    parser.add_argument("--requests", type=int, default=50)
    parser.add_argument("--seed", type=int, default=202)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    saved_limits = options.out / "limits.txt"
    if not saved_limits.exists():
        saved_limits.write_text(json.dumps(measure_limits()))
    limits = json.loads(saved_limits.read_text())
    goodput = [f"{name}:{value:.2f}" for name, value in limits.items()]
    print("Limits in ms:", *goodput, "\n")

    columns = "Within limits", "Goodput (/s)", "Tokens/s", "TTFT p50 (ms)", "p90", "Gap p99 (ms)", "Longest"
    print_row("Server", "Requests/s", *columns, header=True)
    for rate in options.rates:
        for name in options.servers:
            path = options.out / f"{name}-{rate}-{options.seed}.json"
            if not path.exists():
                load = [f"--request-rate={rate}", f"--num-prompts={options.requests}", f"--seed={options.seed}"]
                shown = [f"--label={name}", "--metric-percentiles=90,99", "--goodput", *goodput]
                with server(name, limits) as url:
                    bench(url, "--dataset-name=mixed", *load, *shown, save=path)
            print_run(name, rate, json.loads(path.read_text()))
    print(flush=True)
    runs = sorted(options.out.glob("*.json"))
    subprocess.run([PROGRAM, "bench", "report", *runs, "-o", options.out / "report.html"], check=True)


if __name__ == "__main__":
    main()
