"""Time to first token of a divided request against an undivided worker, on one host and over a slow link.

Needs root and iproute2, for two network namespaces. The servers take turns, so drift hits all alike.
"""

import contextlib
import os
import statistics
import subprocess
from collections.abc import Iterator
from typing import Any

from common import bench, launcher, model_file, print_row

PROMPT_TOKENS = 2000
ROUNDS = 3
LINK_SHARE = 0.7
FLAGS = ["--threads=1", "--no-prefix-cache", "--kv-type=q8_0"]
NEAR, FAR = (f"baton-{side}-{os.getpid()}" for side in ("near", "far"))
ADDRESS = {NEAR: "10.77.0.1", FAR: "10.77.0.2"}


def inside(namespace: str) -> list[str]:
    return ["ip", "netns", "exec", namespace]


def sh(command: str) -> None:
    subprocess.run(command.split(), check=True)


@contextlib.contextmanager
def two_hosts() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for namespace in ADDRESS:
            sh(f"ip netns add {namespace}")
            stack.callback(sh, f"ip netns delete {namespace}")
        sh(f"ip link add wire netns {NEAR} type veth peer name wire netns {FAR}")
        for namespace, address in ADDRESS.items():
            sh(f"ip -n {namespace} address add {address}/24 dev wire")
            sh(f"ip -n {namespace} link set wire up")
            sh(f"ip -n {namespace} link set lo up")
        yield


def start_across_hosts(launch: Any, model: str) -> str:
    """A router and a decode worker here, and a prefill worker at the far end of the wire."""
    flags = [f"--host={ADDRESS[NEAR]}", "--port=0", "--no-api-key", "--local-prefill=never"]
    router = launch.start("router", *flags, prefix=inside(NEAR)).wait_until_listening()
    for role, namespace in (("prefill", FAR), ("decode", NEAR)):
        flags = [f"--host={ADDRESS[namespace]}", *FLAGS[1:]]
        launch.worker(router, model, role, *flags, prefix=inside(namespace)).wait_until_listening()
    return str(router.url)


def first_token(url: str, prefix: list[str]) -> tuple[float, dict[str, Any]]:
    flags = ["--num-prompts=1", f"--random-input-len={PROMPT_TOKENS}", "--random-output-len=1", "--no-test-input"]
    results = bench(url, *flags, prefix=prefix)
    return results["ttfts"][0], results["baton"][0]


def main() -> None:
    model = model_file()
    with two_hosts(), launcher() as launch:
        servers: dict[str, tuple[str, list[str]]] = {
            "Slow link": (start_across_hosts(launch, model), inside(NEAR)),
            "Undivided": (launch.start("worker", model, "--port=0", *FLAGS).wait_until_listening().url, []),
            "One host": (
                launch.start("serve", model, "--port=0", "--local-prefill=never", *FLAGS).wait_until_listening().url,
                [],
            ),
        }
        seconds, _ = first_token(*servers["Undivided"])
        _, report = first_token(*servers["One host"])
        bits_per_second = 8 * report["transferred_bytes"] / (LINK_SHARE * seconds)
        sh(f"tc -n {FAR} qdisc add dev wire root tbf rate {bits_per_second:.0f}bit burst 32kb latency 50ms")
        print(f"{report['transferred_bytes'] / 1e6:.1f} MB of KV; the slow link is {bits_per_second / 1e6:.0f} Mb/s\n")

        times: dict[str, list[float]] = {name: [] for name in servers}
        for _ in range(ROUNDS):
            for name, server in servers.items():
                seconds, report = first_token(*server)
                assert report["transferred_tokens"] == (0 if name == "Undivided" else PROMPT_TOKENS - 1), report
                times[name].append(seconds)

    print_row("Server", "Median TTFT (s)", "Range (s)", "Against undivided", header=True)
    for name in ("Undivided", "One host", "Slow link"):
        median = statistics.median(times[name])
        ratio = median / statistics.median(times["Undivided"])
        print_row(name, f"{median:.2f}", f"{min(times[name]):.2f} to {max(times[name]):.2f}", f"{ratio - 1:+.1%}")


if __name__ == "__main__":
    main()
