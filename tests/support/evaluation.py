"""Made-up questions in MMLU's layout, and `baton eval` run on them."""

import csv
import json
import subprocess

from support.servers import PROGRAM


def write_mmlu(folder, split, subject, rows):
    (folder / split).mkdir(parents=True, exist_ok=True)
    with (folder / split / f"{subject}_{split}.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def evaluate(folder, task, *arguments, status=0):
    """Runs in `folder`. Returns what it saved, if anything, and what it printed."""
    saved = folder / "saved.json"
    saved.unlink(missing_ok=True)
    words = [f"http://127.0.0.1:{word.port}" if hasattr(word, "port") else str(word) for word in arguments]
    command = [PROGRAM, "eval", task, *words, "-o", saved]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=folder)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(saved.read_text()) if saved.exists() else None, done.stdout + done.stderr
