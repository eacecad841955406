"""Runs the live page's tests in a network of their own, so that the browser can reach nothing but the servers."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.hosts import Switch, in_own_network


def firefox_starts():
    return shutil.which("geckodriver") and subprocess.run("firefox --version", shell=True).returncode == 0


@pytest.mark.skipif(not firefox_starts(), reason="needs geckodriver, and Firefox with the system's GTK")
@in_own_network
def test_the_page_in_firefox(launch):
    scenes = Path(__file__).with_name("page_scenes.py")
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={launch.folder}/scenes", scenes]
    with Switch():
        assert subprocess.run(command, env=os.environ | {"HOME": str(launch.folder)}, timeout=900).returncode == 0
