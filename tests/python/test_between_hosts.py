"""An address that is not loopback, inside a network namespace that has nothing else."""

import subprocess
import sys

import pytest

SCRIPT = """
import fcntl, os, socket, struct, sys

try:
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
except OSError:
    sys.exit(77)
SET_FLAGS, SET_ADDRESS, UP = 0x8914, 0x8916, 1
with socket.socket() as control:
    fcntl.ioctl(control, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
    fcntl.ioctl(control, SET_ADDRESS, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, bytes([192, 0, 2, 1])))

import baton

owner_options, reader_options = ({"encryption": word} if word != "default" else {} for word in sys.argv[1:])
owner = baton.Agent(host="192.0.2.1", transports=["tcp"], **owner_options)
owner.register_memory(b"some KV", "read")
reader = baton.Agent(**reader_options)
copy = bytearray(7)
peer = reader.connect(owner.metadata())
transfer = peer.read(reader.register_memory(copy), peer.regions[0])
transfer.wait()
print(transfer.telemetry.path, copy.decode())
"""


@pytest.mark.parametrize(
    ("owner", "reader", "path"),
    [
        ("default", "default", "tcp-tls"),
        ("never", "default", "tcp-tls"),
        ("default", "never", "tcp-tls"),
        ("never", "never", "tcp"),
    ],
)
def test_traffic_is_encrypted_unless_both_ends_turn_that_off(owner, reader, path):
    run = subprocess.run([sys.executable, "-c", SCRIPT, owner, reader], capture_output=True, text=True)
    if run.returncode == 77:
        pytest.skip("this kernel allows no user namespaces")
    assert run.stdout == f"{path} some KV\n", run.stderr
