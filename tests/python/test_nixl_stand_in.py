import os
import sys
from pathlib import Path

import pytest


@pytest.fixture
def installed_nixl(tmp_path, monkeypatch):
    """Another package of that name, which the stand-in must win over."""
    (tmp_path / "nixl").mkdir()
    (tmp_path / "nixl/__init__.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


@pytest.mark.parametrize("engine", ["vllm", "sglang"])
def test_an_engines_calls_work_between_processes(python, transport, installed_nixl, engine):
    done = python("-m", "baton.nixl", sys.executable, Path(__file__).with_name("nixl_engines.py"), engine)
    assert done.stdout == "[0, 0]\n"


def test_standing_in_is_opt_in(python, installed_nixl):
    script = """
        import baton.nixl, nixl
        print(nixl.__name__, flush=True)
        baton.nixl.stand_in()
    """
    done = python(script=script, check=False)
    assert done.stdout == "nixl\n"
    assert "NIXL itself is already imported" in done.stderr


def test_a_launcher_stands_in_for_its_children_too(python, installed_nixl):
    script = """
        import subprocess, sys, baton.nixl
        baton.nixl.stand_in()
        check = "import nixl._utils, nixl.logging; from nixl import nixl_agent; print(nixl_agent.__module__)"
        exec(check)
        subprocess.run([sys.executable, "-c", check], check=True)
    """
    assert python(script=script).stdout == "baton.nixl._api\n" * 2


def test_the_printed_folder_stands_in_from_pythonpath(python, installed_nixl, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", python("-m", "baton.nixl", "--path").stdout.strip(), prepend=os.pathsep)
    script = """
        from nixl import _utils
        from nixl.logging import get_logger
        first, second = _utils.malloc_passthru(64), _utils.malloc_passthru(64)
        _utils.ba_buf(first, 64)
        try:
            _utils.verify_transfer(first, second, 64)
        except AssertionError:
            get_logger("test").info("they differ")
        _utils.free_passthru(first)
    """
    assert python(script=script).stdout.endswith("INFO nixl.test: they differ\n")
