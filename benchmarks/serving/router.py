"""What the router costs, before a mock worker. The router has one core; the mock and the client share another."""

import os
from pathlib import Path

from common import bench, launcher, model_file, print_row, router_with_mock

STREAMS = 2000
INTERVAL_MS = 18
TOKENS = 1000


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    router_core, other_core = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, {other_core})
    with launcher() as launch:
        router = router_with_mock(launch, model_file(), INTERVAL_MS, prefix=["taskset", "-c", router_core])

        print_row("One request at a time", "Median TTFT (ms)", "p99 (ms)", header=True)
        for backend, length in (("openai", 32), ("openai", 2000), ("openai-chat", 32), ("openai-chat", 2000)):
            shape = [f"--backend={backend}", f"--random-input-len={length}", "--random-output-len=1"]
            alone = bench(router.url, *shape, "--num-prompts=500", "--max-concurrency=1")
            kind = "token ids" if backend == "openai" else "words of chat"
            print_row(f"{length} {kind}", f"{alone['median_ttft_ms']:.2f}", f"{alone['p99_ttft_ms']:.2f}")

        before = cpu_seconds(router.process.pid)
        crowd = bench(router.url, f"--num-prompts={STREAMS}", "--random-input-len=32", f"--random-output-len={TOKENS}")
        used = cpu_seconds(router.process.pid) - before
    print(
        f"\n{crowd['completed']} streams, a token every {INTERVAL_MS} ms: "
        f"{crowd['output_throughput']:,.0f} events/s on {used / crowd['duration']:.0%} of the router's core; "
        f"p99 gap {crowd['p99_itl_ms']:.1f} ms"
    )


if __name__ == "__main__":
    main()
