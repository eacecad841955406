"""Checks that the real model answers MMLU and GSM8K alike undivided and divided, on each back end.

Each server answers once. Its answers are saved as it ends, and a second run of this script only asks for those that
are missing. Then a server whose prefill worker misreads a few tokens must fail the same comparison.
"""

import argparse
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import launcher, model_file, print_row

from support.divided import Divided
from support.servers import PROGRAM

BACKENDS = ("baton", "ucx", "nixl")
WORKER_FLAGS = ("--no-prefix-cache", "--kv-type=q8_0")
# One letter, or an empty answer, can stay the same through damage. So MMLU's answers run on, and GSM8K is a chat.
TASKS = {"mmlu": ("--max-tokens=16",), "gsm8k": ("--chat", "--max-tokens=96")}
DAMAGED_TOKENS = list(range(1000, 1100))
DAMAGED_SAMPLE = 4


class Exam:
    def __init__(self, data: Path, results: Path, sizes: dict[str, int]) -> None:
        self.data, self.results, self.sizes = data, results, sizes
        results.mkdir(parents=True, exist_ok=True)

    def answers(self, server: str, task: str) -> Path:
        return self.results / f"{server}-{task}.json"

    def evaluate(self, task: str, *sources: object, output: Path) -> int:
        questions = (f"--data={self.data / task}", f"--num-samples={self.sizes[task]}", *TASKS[task])
        command = [PROGRAM, "eval", task, *sources, *questions, f"--output={output}"]
        return subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL).returncode

    def sit(self, server: str) -> None:
        missing = [task for task in TASKS if not self.answers(server, task).exists()]
        if not missing:
            return
        with launcher() as launch:
            url = start(launch, server).url
            for task in missing:
                if self.evaluate(task, url, output=self.answers(server, task)) != 0:
                    raise RuntimeError(f"{server} did not answer all of {task}")

    def compare(self, server: str, task: str) -> bool:
        """Prints a row, and returns whether `baton eval` passed the server."""
        output = self.results / f"compared-{server}-{task}.json"
        output.unlink(missing_ok=True)
        sources = self.answers("undivided", task), self.answers(server, task)
        status = self.evaluate(task, *sources, "--min-identical=100", output=output)
        saved = json.loads(output.read_text())
        own = saved["servers"][1]
        distinct = len({answer["text"] for answer in own["answers"]})
        tokens = sum(answer["tokens"] for answer in own["answers"])
        figures = own["remote_prefills"], saved["comparison"]["identical"], distinct, tokens, own["right"]
        print_row(server, task, len(own["answers"]), *figures, "passes" if status == 0 else "fails")
        return status == 0


def start(launch: Any, server: str) -> Any:
    if server == "undivided":
        return launch.lone_worker(model_file(), *WORKER_FLAGS)
    if server in BACKENDS:
        return launch.serve(model_file(), f"--backend={server}", "--local-prefill=never", *WORKER_FLAGS)
    divided = Divided(launch, model_file(), *WORKER_FLAGS)
    divided.swap_embeddings(DAMAGED_TOKENS)
    return divided.router


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds mmlu/ and gsm8k/")
    parser.add_argument("results", type=Path, help="a folder for the answers")
    parser.add_argument("--mmlu", type=int, default=95, help="questions; 57 reach every subject")
    parser.add_argument("--gsm8k", type=int, default=50, help="questions")
    parser.add_argument("--jobs", type=int, default=2, help="servers that answer side by side")
    arguments = parser.parse_args()

    whole = Exam(arguments.data, arguments.results, {task: getattr(arguments, task) for task in TASKS})
    small = Exam(arguments.data, arguments.results / "small", dict.fromkeys(TASKS, DAMAGED_SAMPLE))
    sittings = [(whole, server) for server in ("undivided", *BACKENDS)] + [(small, "undivided"), (small, "damaged")]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for sitting in [pool.submit(exam.sit, server) for exam, server in sittings]:
            sitting.result()

    columns = "Questions", "Handed off", "Identical", "Distinct answers", "Tokens", "Right", "Verdict"
    print_row("Server", "Task", *columns, header=True)
    sound = [whole.compare(backend, task) for backend in BACKENDS for task in TASKS]
    damaged = [small.compare("damaged", task) for task in TASKS]
    if not all(sound) or any(damaged):
        raise SystemExit("a back end changed an answer, or the damage went unseen")


if __name__ == "__main__":
    main()
