"""Asks llama.cpp's own programs, found beside this Python or on PATH, what a GGUF file computes."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np


def tool_command(name, *arguments):
    search = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    return [shutil.which(name, path=search) or name, *map(str, arguments)]


def run_tool(name, *arguments, stdin=b""):
    done = subprocess.run(tool_command(name, *arguments), input=stdin, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def tokenize(model, text):
    """Token ids, with control tokens recognised in the text."""
    return json.loads(run_tool("llama-tokenize", "-m", model, "--ids", "--no-escape", "--stdin", stdin=text.encode()))


def last_logits(model, text):
    """The text's token ids and the logits after the last, with a float32 KV cache on one CPU thread."""
    exact = ("--device", "none", "-t", 1, "-c", 4096, "-fa", "off", "-ctk", "f32", "-ctv", "f32", "--no-escape")
    with tempfile.TemporaryDirectory() as folder:
        run_tool("llama-debug", "-m", model, "-p", text, *exact, "--save-logits", "--logits-output-dir", folder)
        stem = f"{folder}/llamacpp-{Path(model).stem}"
        return np.fromfile(f"{stem}-tokens.bin", np.int32).tolist(), np.fromfile(f"{stem}.bin", np.float32)
