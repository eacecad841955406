"""Asks the program what it makes of a command line, without running the command."""

import os
import subprocess

from support.servers import PROGRAM

STOP = "--no-such-flag"


def baton(*arguments, **environment):
    return subprocess.run(
        [PROGRAM, *arguments], capture_output=True, text=True, timeout=60, env=os.environ | environment
    )


def complaint(*arguments):
    """An unknown flag is reported after all else has been checked, and keeps the command from running."""
    done = baton(*arguments, STOP)
    assert done.returncode != 0
    first = done.stderr.splitlines()[0]
    return None if first.endswith(f"argument was not expected: {STOP}") else first
