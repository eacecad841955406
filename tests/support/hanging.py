"""Hangs a worker's engine as a device would: that thread stands still, and the others go on."""

import contextlib
import ctypes
import os
from pathlib import Path

from support.servers import eventually

_SEIZE, _INTERRUPT, _DETACH = 0x4206, 0x4207, 17
_ANY_THREAD = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _trace(request, thread):
    return _libc.ptrace(ctypes.c_long(request), ctypes.c_long(thread), None, None) == 0


def _stop_in_computation(pid, thread):
    """Anywhere else the thread may hold a lock that the others need, so there it is let go again."""
    assert _trace(_SEIZE, thread) and _trace(_INTERRUPT, thread), os.strerror(ctypes.get_errno())
    os.waitpid(thread, _ANY_THREAD)
    instruction = int(Path(f"/proc/{pid}/task/{thread}/syscall").read_text().split()[-1], 16)
    for mapping in Path(f"/proc/{pid}/maps").read_text().splitlines():
        begin, end = (int(address, 16) for address in mapping.split()[0].split("-"))
        if begin <= instruction < end and "libggml" in mapping:
            return True
    assert _trace(_DETACH, thread), os.strerror(ctypes.get_errno())
    return False


@contextlib.contextmanager
def hung_engine(pid):
    """The engine must have work, or there is nothing for it to be late with."""
    names = Path(f"/proc/{pid}/task").glob("*/comm")
    thread = min(int(name.parent.name) for name in names if name.read_text() == "baton-engine\n")
    eventually(lambda: _stop_in_computation(pid, thread))
    try:
        yield
    finally:
        # One that has been killed stays until its tracer has waited for it.
        if not _trace(_DETACH, thread):
            os.waitpid(thread, _ANY_THREAD)
