"""TensorRT-LLM's comparison of back ends, on Baton's own as well: two workers under mpirun, with a long queue.

The models have random weights and little to compute for their KV cache, so the hand-off weighs more than it would with
a real one. All three clusters stay up and take turns, so drift hits them alike. The first run of each is a warm-up.
"""

import argparse
import itertools
import json
import math
import random
import shlex
import statistics
from pathlib import Path
from typing import Any

from common import bench, launcher, print_row

from support.servers import eventually, free_port
from support.tiny_models import END_OF_TEXT, write_tiny_model

BACKENDS = ("baton", "ucx", "nixl")
ARCHITECTURES = ("llama", "deepseek2")
KV_TYPES = ("f16", "q8_0")
LATENCIES = ("ttft_ms", "e2el_ms")
PROMPT_TOKENS = 256
LOAD = (
    f"--random-input-len={PROMPT_TOKENS}",
    "--random-output-len=64",
    "--max-concurrency=32",
    f"--vocab-size={END_OF_TEXT}",
    "--ignore-eos",
    "--no-test-input",
    "--percentile-metrics=ttft,e2el",
)

type Figures = dict[str, float]
type Round = dict[str, Figures]  # One run on each back end.


def describe_cluster(model: Path, kv_type: str, backend: str) -> dict[str, Any]:
    return {
        "model": str(model),
        "hostname": "127.0.0.1",
        "port": free_port(),
        "max_batch_size": 2,
        "max_num_tokens": 384,
        "max_seq_len": 384,
        "threads": 1,
        # Every run has the same prompts, and each must be handed off whole.
        "local_prefill": "never",
        "kv_cache_config": {"dtype": kv_type, "enable_block_reuse": False},
        "cache_transceiver_config": {"backend": backend, "max_tokens_in_buffer": 512},
        "context_servers": {"urls": [f"127.0.0.1:{free_port()}"]},
        "generation_servers": {"urls": [f"127.0.0.1:{free_port()}"]},
    }


def start_cluster(launch: Any, mpirun: list[str], settings: dict[str, Any]) -> Any:
    file = launch.folder / f"cluster-{settings['port']}.yaml"
    file.write_text(json.dumps(settings))
    router = launch.start("router", "-c", file).wait_until_listening()
    workers = launch.start("worker", "-c", file, prefix=[*mpirun, "-n", "2"])

    def have_joined() -> bool:
        assert workers.process.poll() is None, workers.output
        return len(router.workers()) == 2 and router.call("/cluster_info")["is_ready"]

    eventually(have_joined)
    return router


def run_load(router: Any, backend: str, prompts: int) -> Figures:
    results = bench(router.url, f"--num-prompts={prompts}", *LOAD)
    hand_offs = [(reply["backend"], reply["transferred_tokens"]) for reply in results["baton"]]
    assert hand_offs == [(backend, PROMPT_TOKENS - 1)] * prompts, set(hand_offs)
    records = router.call("/perf_metrics")[-prompts:]
    return {
        "ttft_ms": results["median_ttft_ms"],
        "e2el_ms": results["median_e2el_ms"],
        "transfer_ms": 1000 * statistics.median(record["transfer_seconds"] for record in records),
        "kilobytes": statistics.median(reply["transferred_bytes"] for reply in results["baton"]) / 1000,
    }


def shuffled(names: tuple[str, ...]) -> list[str]:
    return random.sample(names, len(names))


def measure(architecture: str, kv_type: str, options: argparse.Namespace) -> list[Round]:
    """Every round but the first."""
    with launcher() as launch:
        model = write_tiny_model(launch.folder / "model.gguf", architecture=architecture)
        routers = {
            backend: start_cluster(launch, options.mpirun, describe_cluster(model, kv_type, backend))
            for backend in BACKENDS
        }
        rounds = [
            {backend: run_load(routers[backend], backend, options.prompts) for backend in shuffled(BACKENDS)}
            for _ in range(options.runs)
        ]
    return rounds[1:]


def change(second: Round, backend: str, figure: str) -> str:
    own, ucx = second[backend][figure], second["ucx"][figure]
    return f"{own:,.0f}" + ("" if backend == "ucx" else f" ({own / ucx - 1:+.0%})")


def mean_change(rounds: list[Round], backend: str, figure: str) -> str:
    """From `ucx` in the same round, with its standard error."""
    if backend == "ucx":
        return ""
    logs = [math.log(runs[backend][figure] / runs["ucx"][figure]) for runs in rounds]
    error = statistics.stdev(logs) / math.sqrt(len(logs))
    return f"{math.expm1(statistics.mean(logs)):+.1%} ± {100 * error:.1f}"


def print_case(case: str, rounds: list[Round]) -> None:
    for backend in BACKENDS:
        first = (case, f"{rounds[0][backend]['kilobytes']:.0f}") if backend == BACKENDS[0] else ("", "")
        second_run = (change(rounds[0], backend, figure) for figure in LATENCIES)
        all_runs = (mean_change(rounds, backend, figure) for figure in LATENCIES)
        transfer = statistics.median(runs[backend]["transfer_ms"] for runs in rounds)
        print_row(*first, f"`{backend}`", *second_run, *all_runs, f"{transfer:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mpirun", type=shlex.split, default="mpirun --bind-to core", help="the launcher, with flags")
    parser.add_argument("--architectures", nargs="+", choices=ARCHITECTURES, default=ARCHITECTURES)
    parser.add_argument("--kv-types", nargs="+", choices=KV_TYPES, default=KV_TYPES)
    parser.add_argument("--prompts", type=int, default=320)
    parser.add_argument("--runs", type=int, choices=range(3, 100), metavar="3..99", default=11)
    options = parser.parse_args()

    latencies = "TTFT", "E2EL", "TTFT, all runs", "E2EL, all runs"
    print_row("Model, cache", "kB a request", "Back end", *latencies, "Transfer", header=True)
    for architecture, kv_type in itertools.product(options.architectures, options.kv_types):
        print_case(f"{architecture}, {kv_type}", measure(architecture, kv_type, options))


if __name__ == "__main__":
    main()
