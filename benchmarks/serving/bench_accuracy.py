"""Measures how far `baton bench` can be trusted, against a mock server whose delays are known.

The client runs on one core and the mock on another. With --aiperf, that tool measures the same mock.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).parents[2]
CORES = sorted(os.sched_getaffinity(0))
TTFT_MS = 100
GAP_MS = 20


@contextmanager
def mock_server(gap_ms: int) -> Iterator[int]:
    script = ROOT / "tests/measure/mock_server.py"
    command = ["taskset", "-c", str(CORES[-1]), sys.executable, str(script), str(TTFT_MS / 1000), str(gap_ms / 1000)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        yield int(process.stdout.readline())


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_bench(program: Path, port: int, words: str) -> dict[str, Any]:
    """The saved run, and under "cpu_s" the processor time that it took."""
    with tempfile.NamedTemporaryFile() as result:
        words += f" --port {port} --random-input-len 32 --percentile-metrics ttft,tpot,itl,e2el"
        command = ["taskset", "-c", str(CORES[0]), str(program), "bench", *words.split()]
        before = children_cpu_s()
        subprocess.run([*command, "--result-filename", result.name], check=True, stdout=subprocess.DEVNULL)
        return {**json.load(result), "cpu_s": children_cpu_s() - before}


def print_errors(run: dict[str, Any]) -> None:
    """Compares each measured time with the one at which the mock says that it wrote the token."""
    sent = [np.array(field["sent_s"]) for field in run["baton"]]
    ttft = np.array(run["ttfts"]) - [times[0] for times in sent]
    itl = np.concatenate([np.array(gaps) - np.diff(times) for gaps, times in zip(run["itls"], sent, strict=True)])
    for name, errors in (("ttft", ttft), ("itl", itl)):
        median, p99 = np.percentile(abs(errors) * 1000, [50, 99])
        print(f"  {name}: median {run[f'median_{name}_ms']:.2f} ms; error median {median:.3f} ms, p99 {p99:.3f} ms")


def known_delays(program: Path) -> None:
    print(f"200 requests at 40 a second; the mock waits {TTFT_MS} ms, then {GAP_MS} ms a token")
    with mock_server(GAP_MS) as port:
        print_errors(run_bench(program, port, "--num-prompts 200 --request-rate 40 --random-output-len 32"))


def many_streams(program: Path) -> None:
    print("1,000 streams of 160 tokens, 50 ms apart")
    with mock_server(50) as port:
        run = run_bench(program, port, "--num-prompts 1000 --request-rate 500 --random-output-len 160")
    print(f"  {run['max_concurrent_requests']} open at once, {run['failed']} failed", end="")
    print(f", using {100 * run['cpu_s'] / run['duration']:.0f}% of one core")
    print_errors(run)


def against_aiperf(program: Path, aiperf: Path, tokenizer: str) -> None:
    print("The same mock, 8 streams at a time: baton bench | aiperf")
    with mock_server(GAP_MS) as port, tempfile.TemporaryDirectory() as folder:
        ours = run_bench(
            program, port, "--backend openai-chat --num-prompts 64 --max-concurrency 8 --random-output-len 32"
        )
        # Left to itself, aiperf also polls other local ports for GPU and server metrics.
        words = (
            f"profile --url http://127.0.0.1:{port} --model mock --endpoint-type chat --streaming --concurrency 8 "
            "--request-count 64 --warmup-request-count 1 --isl 32 --osl 32 --use-server-token-count --ui-type none "
            "--workers-max 1 --record-processors 1 --no-gpu-telemetry --no-server-metrics"
        )
        command = [str(aiperf), *words.split(), "--tokenizer", tokenizer, "--artifact-dir", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        theirs = json.loads((Path(folder) / "profile_export_aiperf.json").read_text())
    for key, name, statistic in (
        ("median_ttft_ms", "time_to_first_token", "p50"),
        ("median_tpot_ms", "inter_token_latency", "p50"),
        ("median_itl_ms", "inter_chunk_latency", "p50"),
        ("median_e2el_ms", "request_latency", "p50"),
        ("output_throughput", "output_token_throughput", "avg"),
    ):
        print(f"  {key}: {ours[key]:.2f} | {theirs[name][statistic]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / ".conda/bin/baton")
    parser.add_argument("--aiperf", type=Path, help="the aiperf program")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="for aiperf's prompts")
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    known_delays(options.program)
    many_streams(options.program)
    if options.aiperf:
        against_aiperf(options.program, options.aiperf, options.tokenizer)


if __name__ == "__main__":
    main()
