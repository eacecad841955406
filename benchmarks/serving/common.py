"""What the serving benchmarks share. They start Baton with the tests' launcher, so run them with PYTHONPATH=tests."""

import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from support.servers import PROGRAM, Launcher, Node, eventually, free_port

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BUILD = Path(__file__).parents[2] / "build/release/benchmarks/serving"


def model_file() -> str:
    return subprocess.check_output([PROGRAM, "pull", MODEL], text=True).strip()


@contextlib.contextmanager
def launcher() -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as folder, Launcher(Path(folder)) as launch:
        yield launch


def router_with_mock(launch: Any, model: object, interval_ms: int, prefix: Sequence[object] = ()) -> Any:
    """A router whose only worker is mock_worker.cpp."""
    router = launch.start("router", "--port=0", prefix=prefix).wait_until_listening()
    key = launch.folder / "baton/cluster.key"
    mock = subprocess.Popen([BUILD / "mock_worker", router.url, key, str(model), str(interval_ms)])
    launch.callback(mock.terminate)
    eventually(lambda: router.call("/cluster_info")["is_ready"])
    return router


def is_healthy(node: Any) -> bool:
    assert node.process.poll() is None, node.output
    with contextlib.suppress(ConnectionError), contextlib.closing(node.send("/health")) as connection:
        return bool(connection.getresponse().status == 200)
    return False


@contextlib.contextmanager
def llama_server(model: object, flags: str) -> Iterator[Any]:
    """llama.cpp's server on loopback, as a Node."""
    port = free_port()
    command = [Path(sys.executable).with_name("llama-server"), "-m", str(model), *flags.split()]
    with tempfile.TemporaryDirectory() as folder:
        node = Node(Path(folder, "log"), [*command, "--host", "127.0.0.1", "--port", str(port), "--offline"], None)
        node.host, node.port, node.url = "127.0.0.1", port, f"http://127.0.0.1:{port}"
        with node.process:
            try:
                eventually(lambda: is_healthy(node))
                yield node
            finally:
                node.process.kill()


def bench(url: str, *flags: object, save: Path | None = None, prefix: Sequence[str] = ()) -> dict[str, Any]:
    """Runs `baton bench`, and returns its results."""
    with tempfile.TemporaryDirectory() as folder:
        path = save or Path(folder, "result.json")
        command = [*prefix, PROGRAM, "bench", f"--base-url={url}", f"--result-filename={path}", *flags]
        run = subprocess.run([str(word) for word in command], capture_output=True, text=True)
        if run.returncode != 0:
            raise RuntimeError(run.stdout + run.stderr)
        results: dict[str, Any] = json.loads(path.read_text())
    return results


def print_row(*cells: object, header: bool = False) -> None:
    """Prints a row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    if header:
        print("|---" + "|--:" * (len(cells) - 1) + "|")
