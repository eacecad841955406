"""Runs the live page's tests in a network of their own, so that the browser can reach nothing but the servers."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ISOLATED = """
import fcntl, os, socket, struct, sys

try:
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
except OSError:
    sys.exit(77)
SET_FLAGS, UP = 0x8914, 1
with socket.socket() as control:
    fcntl.ioctl(control, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))

import pytest

sys.exit(pytest.main(sys.argv[1:]))
"""


@pytest.mark.skipif(shutil.which("geckodriver") is None, reason="Firefox and geckodriver are not on the PATH")
def test_the_page_in_firefox(tmp_path):
    firefox = subprocess.run(["firefox", "--version"], capture_output=True, text=True)
    if firefox.returncode != 0:
        pytest.skip(f"Firefox lacks a library of the system's, such as GTK: {firefox.stderr}")
    scenes = Path(__file__).with_name("page_scenes.py")
    command = [sys.executable, "-c", ISOLATED, "-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/scenes", scenes]
    run = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"HOME": str(tmp_path)}, timeout=900)
    if run.returncode == 77:
        pytest.skip("this kernel allows no user namespaces")
    assert run.returncode == 0, run.stdout + run.stderr
