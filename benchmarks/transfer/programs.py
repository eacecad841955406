"""Builds, installs and runs the programs that are measured."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from job import Job

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TOOLS = ROOT / ".conda/bin"
BUILD = ROOT / "build/release"
PEERS = ROOT / "build/peers"

# Without their dependencies, which would bring PyTorch. NumPy and libibverbs come from the project's environment.
WHEELS = ("nixl==1.4.1", "nixl-cu12==1.4.1", "mooncake-transfer-engine-non-cuda==0.3.13.post1")
TARGETS = {"baton": "baton", "baton.nixl": "baton_python", "limits": "raw_limits", "ucx": "ucx_loops"}
SECONDS_A_RUN = 60


class RunFailed(Exception):
    pass


def prepare(programs: set[str]) -> None:
    """Brings these programs up to date."""
    steps: list[list[str | Path]] = []
    if not (BUILD / "build.ninja").exists():
        steps.append([TOOLS / "cmake", "--preset", "release"])
    steps.append([TOOLS / "ninja", "-C", BUILD, *(TARGETS[name] for name in programs & TARGETS.keys())])
    if programs & {"nixl", "mooncake"}:
        if not PEERS.exists():
            steps.append([TOOLS / "python", "-m", "venv", "--system-site-packages", PEERS])
        steps.append([PEERS / "bin/python", "-m", "pip", "install", "--quiet", "--no-deps", *WHEELS])
    for step in steps:
        subprocess.run(step, cwd=ROOT, stdout=sys.stderr, check=True)


def _environment(job: Job, settings: Mapping[str, str]) -> dict[str, str]:
    """The caller's own settings for these libraries are dropped, so that "as installed" means what it says."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("UCX_", "NIXL_", "MC_"))}
    paths = {"PYTHONPATH": f"{HERE}:{BUILD / 'python'}", "BATON_TRANSPORTS": job.transport, "UCX_NET_DEVICES": "lo"}
    if library := next(PEERS.glob("lib/*/site-packages/.nixl*/libnixl_capi.so"), None):
        paths["BATON_NIXL_LIBRARY"] = str(library)
    only_tcp = {"UCX_TLS": "tcp"} if job.transport == "tcp" else {}
    # NumPy's idle BLAS threads would spin on the cores that are being measured.
    return kept | paths | only_tcp | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"} | dict(settings)


@contextlib.contextmanager
def _started(command: Sequence[str | Path], environment: Mapping[str, str]) -> Iterator[subprocess.Popen[str]]:
    """Starts a process group, all of which is gone afterwards."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdout=pipe, stderr=pipe, text=True, process_group=0) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _output(command: Sequence[str | Path], environment: Mapping[str, str]) -> list[str]:
    with _started(command, environment) as process:
        try:
            output, errors = process.communicate(timeout=SECONDS_A_RUN)
        except subprocess.TimeoutExpired:
            raise RunFailed(f"it did not end in {SECONDS_A_RUN} s") from None
    if process.returncode != 0:
        last_words = (errors.strip() or output.strip()).rpartition("\n")[2]
        raise RunFailed(f"status {process.returncode}: {last_words}")
    return output.splitlines()


def _perftest(job: Job, environment: Mapping[str, str]) -> list[dict[str, Any]]:
    """UCX's own tool, on the test that matches the job."""
    test = job.test.replace("notify", "am")
    command: list[str | Path] = [TOOLS / "ucx_perftest", "-s", str(job.sizes[0]), "-f", "-v"]
    if job.method == "ucp":
        command += ["-t", f"ucp_{test}"]
    else:
        command += [
            "-t",
            test,
            *(("-x", "posix", "-d", "memory") if job.transport == "shm" else ("-x", "tcp", "-d", "lo")),
        ]
    count = (200_000 if job.transport == "shm" else 5_000) * (1 if test.endswith("lat") else 5)
    command += ["-n", str(count), "-w", str(count // 10)]
    with _started(["stdbuf", "-oL", *command], environment) as server:
        assert server.stdout
        if not any("Waiting for connection" in line for line in server.stdout):
            raise RunFailed("its server did not start")
        fields = _output([*command, "127.0.0.1"], environment)[-1].split(",")
    return [{"latency_ns": float(fields[3]) * 1e3, "messages_per_second": float(fields[7])}]


def run(program: str, job: Job, settings: Mapping[str, str]) -> list[dict[str, Any]]:
    """What `program` reports for the job, with `settings` in its environment."""
    environment = _environment(job, settings)
    command: list[str | Path]
    match program:
        case "ucx_perftest":
            return _perftest(job, environment)
        case "baton":
            command = [BUILD / "baton", *job.perf_arguments()]
        case "limits" | "ucx":
            command = [BUILD / "benchmarks/transfer" / TARGETS[program], job.to_json()]
        case _:
            python = TOOLS / "python" if program == "baton.nixl" else PEERS / "bin/python"
            command = [python, "-m", "drivers", program, job.to_json()]
    # The libraries log to standard output too.
    return [json.loads(line) for line in _output(command, environment) if line.startswith("{")]
