"""Measures how far `baton bench` can be trusted, against a mock server whose delays are known.

The client runs on one core and the mock on another. With --aiperf, it is compared with that tool instead.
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
from common import bench, print_row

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


def run_bench(port: int, words: str) -> dict[str, Any]:
    """The saved run, and under "cpu_s" the processor time that it took."""
    flags = [*words.split(), "--random-input-len=32", "--percentile-metrics=ttft,tpot,itl,e2el"]
    before = children_cpu_s()
    run = bench(f"http://127.0.0.1:{port}", *flags, prefix=["taskset", "-c", str(CORES[0])])
    return {**run, "cpu_s": children_cpu_s() - before}


def print_errors(load: str, run: dict[str, Any]) -> None:
    """Compares each measured time with the one at which the mock says that it wrote the token."""
    sent = [np.array(field["sent_s"]) for field in run["baton"]]
    ttft = np.array(run["ttfts"]) - [times[0] for times in sent]
    itl = np.concatenate([np.array(gaps) - np.diff(times) for gaps, times in zip(run["itls"], sent, strict=True)])
    cells = []
    for name, errors in (("ttft", ttft), ("itl", itl)):
        median, p99 = np.percentile(abs(errors) * 1000, [50, 99])
        cells += [f"{run[f'median_{name}_ms']:.2f} ms", f"{median:.3f} / {p99:.2f} ms"]
    print_row(load, *cells)


def known_delays() -> None:
    print_row("Load", "Median TTFT", "Error, median / p99", "Median ITL", "Error, median / p99", header=True)
    with mock_server(GAP_MS) as port:
        run = run_bench(port, "--num-prompts 200 --request-rate 40 --random-output-len 32")
    print_errors(f"40 requests/s, tokens {GAP_MS} ms apart", run)
    with mock_server(50) as port:
        run = run_bench(port, "--num-prompts 1000 --request-rate 500 --random-output-len 160")
    print_errors(f"{run['max_concurrent_requests']:,} streams at once, tokens 50 ms apart", run)
    share = run["cpu_s"] / run["duration"]
    print(f"\nThe 1,000 streams took {share:.0%} of the client's core, and {run['failed']} failed.")


def against_aiperf(aiperf: Path, tokenizer: str) -> None:
    with mock_server(GAP_MS) as port, tempfile.TemporaryDirectory() as folder:
        ours = run_bench(port, "--backend openai-chat --num-prompts 64 --max-concurrency 8 --random-output-len 32")
        # Left to itself, aiperf also polls other local ports for GPU and server metrics.
        words = (
            f"profile --url http://127.0.0.1:{port} --model mock --endpoint-type chat --streaming --concurrency 8 "
            "--request-count 64 --warmup-request-count 1 --isl 32 --osl 32 --use-server-token-count --ui-type none "
            "--workers-max 1 --record-processors 1 --no-gpu-telemetry --no-server-metrics"
        )
        command = [str(aiperf), *words.split(), "--tokenizer", tokenizer, "--artifact-dir", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        theirs = json.loads((Path(folder) / "profile_export_aiperf.json").read_text())
    e2el = TTFT_MS + 31 * GAP_MS
    print_row("The same mock, 8 streams of 32 tokens", "True", "`baton bench`", "aiperf", header=True)
    for title, true, key, name, statistic in (
        ("Median TTFT (ms)", TTFT_MS, "median_ttft_ms", "time_to_first_token", "p50"),
        ("Median TPOT (ms)", GAP_MS, "median_tpot_ms", "inter_token_latency", "p50"),
        ("Median ITL (ms)", GAP_MS, "median_itl_ms", "inter_chunk_latency", "p50"),
        ("Median E2EL (ms)", e2el, "median_e2el_ms", "request_latency", "p50"),
        ("Output tokens/s", 8 * 32 * 1000 / e2el, "output_throughput", "output_token_throughput", "avg"),
    ):
        print_row(title, f"{true:.4g}", f"{ours[key]:.2f}", f"{theirs[name][statistic]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aiperf", type=Path, help="the aiperf program")
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="for aiperf's prompts")
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if options.aiperf:
        against_aiperf(options.aiperf, options.tokenizer)
    else:
        known_delays()


if __name__ == "__main__":
    main()
