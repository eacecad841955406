"""What the serving benchmarks share. They start Baton with the tests' launcher, so run them with PYTHONPATH=tests."""

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from support.servers import PROGRAM, Launcher

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def model_file() -> str:
    return subprocess.check_output([PROGRAM, "pull", MODEL], text=True).strip()


@contextlib.contextmanager
def launcher() -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as folder, Launcher(Path(folder)) as launch:
        yield launch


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
