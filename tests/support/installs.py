"""Makes environments as a user would, and checks what was installed in them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEVELOPMENT = ROOT / ".conda"


def run(*command, env=None, status=0):
    """Runs a command to its end, and gives all that it printed."""
    done = subprocess.run(
        [str(word) for word in command],
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def conda(*arguments, env=None):
    tool = os.environ.get("CONDA") or next(filter(shutil.which, ("micromamba", "mamba", "conda")))
    return run(tool, *arguments, env={"CONDA_ALWAYS_YES": "true", "MAMBA_ALWAYS_YES": "true", **(env or {})})


def conda_environment(prefix, *packages):
    conda("create", "--prefix", prefix, "--override-channels", "--channel=conda-forge", *packages)
    return prefix


def virtual_environment(prefix, package, python=sys.executable):
    run(python, "-m", "venv", prefix)
    run(prefix / "bin/pip", "install", package)
    return prefix


def cached_compiler(base):
    """The environment in which a build of sources under `base` reuses what `make` has compiled."""
    return {"CXX": "g++", "CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": base}


def libraries_of(binary):
    """Where the loader finds each library that `binary` needs."""
    listing = run("ldd", binary)
    assert "not found" not in listing
    return {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (\S+)", listing)}


def assert_moves_buffers(prefix):
    python = prefix / "bin/python"
    assert Path(run(python, "-c", "import baton; print(baton.__file__)").strip()).is_relative_to(prefix)
    for transport in ("shm", "tcp"):
        output = run(python, ROOT / "examples/tensor_parallel.py", env={"BATON_TRANSPORTS": transport})
        assert output.endswith("every head arrived\n")


def assert_answers(server):
    """A divided chat under a schema, which takes llama.cpp, the transfer engine, Jinja2 and llguidance."""
    schema = {"type": "json_schema", "json_schema": {"schema": {"enum": ["north", "south"]}}}
    reply = server.call(
        "/v1/chat/completions", {"messages": [{"role": "user", "content": "Which way?"}], "response_format": schema}
    )
    assert reply["baton"]["prefill"] == "remote"
    assert json.loads(reply["choices"][0]["message"]["content"]) in ("north", "south")


def assert_links_from_outside(prefix, folder):
    """Builds the C++ example in a project of its own, against the library in `prefix`, and runs it."""
    project = shutil.copytree(ROOT / "examples", folder / "outside")
    run("cmake", "-G", "Ninja", "-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert f"baton_DIR:PATH={prefix}/" in (project / "build/CMakeCache.txt").read_text()
    run("cmake", "--build", project / "build")
    assert "block 42 holds x\n" in run(project / "build/read_blocks")
