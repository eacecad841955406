"""What someone on the wire between two machines sees, and what they can do without the cluster key."""

import struct
import subprocess
import sys

from support.answers import prompt
from support.hosts import SWITCH_ADDRESS, Switch, capture, in_own_network
from support.servers import eventually

SECRET = "the launch code is xyzzy-plugh " * 20
MOST_HEADER_BYTES = 14 + 20 + 60  # Ethernet, IP and TCP.

# Sends what a link, a transfer or the API would begin with, and prints what comes back.
STRANGER = r"""
import socket, sys
upgrade = b"GET /baton/%s HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: baton\r\n\r\n"
openings = [upgrade % b"serve", upgrade % b"join", b"GET /cluster_info HTTP/1.0\r\n\r\n", b""]
for address in sys.argv[1:]:
    for opening in openings:
        with socket.create_connection(address.split(":"), timeout=0.3) as link:
            try:
                for words in (opening, bytes(4096)):
                    link.sendall(words)
                    if words:
                        sys.stdout.buffer.write(link.recv(1 << 16))
            except OSError:
                pass
"""


def start_router(launch):
    flags = (f"--host={SWITCH_ADDRESS}", "--port=0", "--api-key=open-sesame", "--local-prefill=never")
    router = launch.start("router", *flags).wait_until_listening()
    router.api_key = "open-sesame"
    return router


def start_worker(launch, router, model, role, host, *flags):
    return launch.joined(router, model, role, "--host=0.0.0.0", *flags, prefix=host.prefix)


@in_own_network
def test_no_prompt_or_kv_crosses_the_wire_in_the_clear(launch, tiny):
    switch = launch.enter_context(Switch())
    hosts = {role: switch.host() for role in ("prefill", "decode")}

    def watch(*flags):
        with capture(*hosts.values()) as packets:
            router = start_router(launch)
            for role, host in hosts.items():
                start_worker(launch, router, tiny(), role, host, *flags)
            reply = router.complete(SECRET)
        assert (reply["baton"]["prefill"], reply["baton"]["transport"]) == ("remote", "tcp")
        assert sum(map(len, packets)) > reply["baton"]["transferred_bytes"] / 2
        return packets, router.call("/tokenize", {"prompt": SECRET})["tokens"]

    # The same prompt has the same KV each time, so pieces of it that two open captures share show what to look for.
    first, second = watch("--plaintext")[0], b"".join(watch("--plaintext")[0])
    # Packets' headers are alike in every capture, encrypted or not.
    pieces = {packet[at : at + 32] for packet in first for at in range(MOST_HEADER_BYTES, len(packet) - 32, 997)}
    known = [piece for piece in pieces if len(set(piece)) > 24 and not piece.isascii() and piece in second]
    assert len(known) > 50

    packets, tokens = watch()
    seen = b"".join(packets)
    assert not any(piece in seen for piece in known)
    for clear in (b"xyzzy", b"open-sesame", struct.pack("<6i", *tokens[:6])):
        assert clear not in seen


@in_own_network
def test_without_the_cluster_key_a_process_neither_joins_nor_reads(launch, tiny, tmp_path):
    switch = launch.enter_context(Switch())
    near, far, outside = (switch.host() for _ in range(3))
    router = start_router(launch)
    prefill = start_worker(launch, router, tiny(), "prefill", near, "--transfer-port=7000")
    start_worker(launch, router, tiny(), "decode", far)
    assert router.complete(SECRET)["baton"]["prefill"] == "remote"

    other_key = f"--cluster-key-file={tmp_path}/other.key"
    assert "another cluster key" in launch.worker(router, tiny(), "decode", other_key, prefix=outside.prefix).failure()
    doors = (f"{near.address}:{prefill.port}", f"{near.address}:7000", f"{SWITCH_ADDRESS}:{router.port}")
    heard = subprocess.check_output([*outside.prefix, sys.executable, "-c", STRANGER, *doors])
    assert b"101 Switching" in heard and b"401" in heard
    assert len(heard) < 4000 and b"weights" not in heard
    assert len(router.workers()) == 2
    assert router.complete(prompt(200))["baton"]["prefill"] == "remote"


@in_own_network
def test_by_default_nothing_listens_off_loopback(launch, tiny):
    launch.enter_context(Switch())
    server = launch.serve(tiny(), "--local-prefill=never")
    server.complete(prompt(100))
    listed = eventually(lambda: subprocess.check_output(["ss", "-Hltun"], text=True).splitlines())
    assert len(listed) >= 4
    assert all(line.split()[4].startswith(("127.0.0.1:", "[::1]:")) for line in listed)
