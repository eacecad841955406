"""Every benchmark whose figures stand in the docs, for figures.py."""

import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Need:
    what: str
    is_met: Callable[[], object]


@dataclass(frozen=True)
class Benchmark:
    command: str
    """For bash, at the root of the repository. $SCRATCH is an empty folder."""
    minutes: int
    """Roughly, on two cores."""
    figures: Mapping[str, str]
    """Each figure's name, and a pattern for how its table, paragraph or heading begins in the output."""
    needs: Sequence[Need] = ()
    targets: str = ""
    """What to build first."""


def succeeds(what: str, command: str) -> Need:
    return Need(what, lambda: subprocess.run(command, shell=True, capture_output=True).returncode == 0)


def given(variable: str, what: str) -> Need:
    return Need(f"{what}, in {variable}", lambda: os.environ.get(variable))


TWO_CORES = Need("two cores", lambda: len(os.sched_getaffinity(0)) >= 2)
ROOT_USER = Need("root and iproute2", lambda: os.geteuid() == 0 and shutil.which("tc"))
NAMESPACES = succeeds("user namespaces", "unshare --map-root-user --net true")
MPIRUN = Need("mpirun", lambda: shutil.which("mpirun"))
GPU = succeeds("an NVIDIA GPU", "nvidia-smi -L | grep ^GPU")
TORCH_AND_NIXL = succeeds(
    "PyTorch and NIXL for .conda's Python", "python3 -m pip show torch && python3 -m pip show nixl"
)

SERVING = "python benchmarks/serving"
BUILT = "build/release/benchmarks/serving"
GPU_CHECK = "benchmarks/gpu/bundle.sh && build/gpu-check/run.sh"
GPU_TARGETS = "transfer_test device_copies baton_python"
TABLE = {"table": r"\|"}

BENCHMARKS = {
    "streams": Benchmark(f"{SERVING}/streams.py", 1, {"picture": r"!\[", "caption": "A document"}, [TWO_CORES]),
    "goodput": Benchmark(f'{SERVING}/goodput.py --out "$SCRATCH"', 30, TABLE, [TWO_CORES]),
    "one-stream": Benchmark(f"{SERVING}/one_stream.py", 3, TABLE, [TWO_CORES]),
    "hand-off": Benchmark(f"{SERVING}/hand_off.py", 4, TABLE, [ROOT_USER]),
    "import-pause": Benchmark(
        f'{BUILT}/import_pause "$(baton pull HuggingFaceTB/SmolLM2-135M-Instruct)"',
        1,
        {"line": "The largest piece"},
        targets="import_pause",
    ),
    "failover": Benchmark(f"{SERVING}/failover.py", 1, TABLE),
    "chat-reuse": Benchmark(f"{SERVING}/chat_reuse.py", 2, TABLE),
    "trace": Benchmark(
        f'{BUILT}/replay_trace "$MOONCAKE_TRACE"',
        1,
        TABLE,
        [given("MOONCAKE_TRACE", "the path of Mooncake's conversation_trace.jsonl")],
        "replay_trace",
    ),
    "router": Benchmark(f"{SERVING}/router.py", 1, {**TABLE, "crowd": r"\d+ streams"}, [TWO_CORES], "mock_worker"),
    "large-inputs": Benchmark(f"{SERVING}/large_inputs.py --brief", 2, TABLE, [TWO_CORES], "mock_worker many_spans"),
    "memory": Benchmark(f"{SERVING}/memory.py", 1, TABLE),
    "soak": Benchmark(f"{SERVING}/soak.py", 30, TABLE),
    "transfer": Benchmark(
        "python benchmarks/transfer/run.py caller mapped tcp encrypted lazy odd messages footprint",
        7,
        {
            "caller": "### One host, caller's memory, GB/s",
            "caller-peers": "### One host, caller's memory: the peers",
            "mapped": "### One host, Baton's memory, GB/s",
            "tcp": "### Loopback TCP, GB/s",
            "encrypted": "### Encrypted TCP",
            "lazy": "### A caller that polls",
            "odd": "### Odd sizes",
            "messages": "### Messages",
            "footprint": "### Footprint",
        },
        [TWO_CORES, NAMESPACES],
    ),
    "libraries": Benchmark("python benchmarks/transfer/run.py backends --passes 1", 1, TABLE, [TWO_CORES, NAMESPACES]),
    "backends": Benchmark(f"{SERVING}/backends.py", 15, TABLE, [TWO_CORES, MPIRUN]),
    "accuracy": Benchmark(
        f'{SERVING}/accuracy.py "$EVAL_DATA" "$SCRATCH"',
        30,
        TABLE,
        [given("EVAL_DATA", "a folder with mmlu/ and gsm8k/")],
    ),
    "gpu": Benchmark(
        f"{GPU_CHECK} benchmark", 3, {"copies": r"\| Block \| Blocks", "host": r"\| Path"}, [GPU], GPU_TARGETS
    ),
    "gpu-python": Benchmark(
        f"{GPU_CHECK} python_benchmark",
        3,
        {"table": r"\| Block \| Op .* NIXL", "beside": "A step through"},
        [GPU, TORCH_AND_NIXL],
        GPU_TARGETS,
    ),
    "bench-error": Benchmark(f"{SERVING}/bench_accuracy.py", 1, {**TABLE, "core": "The 1,000 streams"}, [TWO_CORES]),
    "bench-aiperf": Benchmark(
        f'{SERVING}/bench_accuracy.py --aiperf "$AIPERF"', 1, TABLE, [TWO_CORES, given("AIPERF", "aiperf's path")]
    ),
    "conversion": Benchmark(
        '"$TRANSFORMERS_PYTHON" scripts/check_conversion.py '
        "\"$(hf download --quiet HuggingFaceTB/SmolLM2-135M-Instruct --exclude '*/*')\"",
        3,
        TABLE,
        [given("TRANSFORMERS_PYTHON", "a Python with baton, torch and transformers")],
    ),
}
