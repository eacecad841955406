"""Runs benchmarks, and rewrites their figures in the docs. The prose around a figure is yours to check afterwards.

A page holds a figure between the lines `<!-- figure: BENCHMARK/NAME -->` and `<!-- end -->`. A benchmark that this
machine cannot run is skipped, and one that fails changes nothing. What each printed is kept in build/figures.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from catalogue import BENCHMARKS, Benchmark

ROOT = Path(__file__).resolve().parents[1]
OUTPUTS = ROOT / "build/figures"
MARKED = re.compile(r"^(<!-- figure: (\S+) -->\n)(.*?)(<!-- end -->)$", re.MULTILINE | re.DOTALL)


class Failed(Exception):
    pass


def pages(root: Path = ROOT) -> list[Path]:
    return [root / "README.md", *sorted(root.glob("docs/*.md"))]


def run(name: str) -> str:
    """Shows what the benchmark prints, and returns it."""
    benchmark = BENCHMARKS[name]
    scratch = OUTPUTS / name
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": ":".join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")])),
        "PYTHONUNBUFFERED": "1",
        "SCRATCH": str(scratch),
    }
    steps = [f"ninja -C build/release {benchmark.targets}"] if benchmark.targets else []
    steps.append(f'({benchmark.command}) | tee "$SCRATCH/output.md"')
    if subprocess.run(["bash", "-o", "pipefail", "-c", " && ".join(steps)], cwd=ROOT, env=environment).returncode:
        raise Failed(f"`{benchmark.command}` failed")
    return (scratch / "output.md").read_text()


def pick(benchmark: Benchmark, output: str) -> dict[str, str]:
    """Each figure is the table or paragraph that its pattern begins, or the one under such a heading."""
    blocks = [block.strip("\n") for block in re.split(r"\n\n+", output)]
    figures = {}
    for figure, pattern in benchmark.figures.items():
        found = [at + block.startswith("#") for at, block in enumerate(blocks) if re.match(pattern, block)]
        if len(found) != 1:
            raise Failed(f"its output has {len(found)} tables or paragraphs that begin with `{pattern}`, and not one")
        figures[figure] = blocks[found[0]] + "\n"
    return figures


def rewrite(name: str, output: str, root: Path = ROOT) -> None:
    figures = {f"{name}/{figure}": text for figure, text in pick(BENCHMARKS[name], output).items()}
    for page in pages(root):
        old = page.read_text()
        new = MARKED.sub(lambda marked: marked[1] + figures.get(marked[2], marked[3]) + marked[4], old)
        if new != old:
            page.write_text(new)


def missing(benchmark: Benchmark) -> str:
    return ", and ".join(need.what for need in benchmark.needs if not need.is_met())


def regenerate(name: str, saved: Path | None) -> str:
    """Returns what became of it."""
    if not saved and (lacking := missing(BENCHMARKS[name])):
        return f"skipped: it needs {lacking}"
    try:
        rewrite(name, saved.read_text() if saved else run(name))
    except (Failed, OSError) as failure:
        return f"FAILED: {failure}"
    return "rewritten"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", choices=BENCHMARKS, help="all of them if left out")
    parser.add_argument("--list", action="store_true", help="say what each needs, and run nothing")
    parser.add_argument("--output", type=Path, help="take what one benchmark printed, perhaps on another machine")
    arguments = parser.parse_args()
    if arguments.output and len(arguments.names) != 1:
        parser.error("--output needs the name of one benchmark")
    names = arguments.names or list(BENCHMARKS)

    for name in names:
        benchmark = BENCHMARKS[name]
        needs = "".join(f"; {need.what}{'' if need.is_met() else ' (missing)'}" for need in benchmark.needs)
        print(f"{name:16}{benchmark.minutes:3} min{needs}", flush=True)
    if arguments.list:
        return 0
    outcomes = {name: regenerate(name, arguments.output) for name in names}
    print()
    for name, outcome in outcomes.items():
        print(f"{name:16}{outcome}")
    print("\nNow read `git diff`, and bring the prose, the named hardware and the README's ratios into line.")
    return any(outcome.startswith("FAILED") for outcome in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
