"""Metadata over a plain TCP socket: one request and one reply on each connection.

Each is the 8 bytes "BatonMx1", one byte of `Verb`, a 32-bit length and that many bytes. Whoever can connect can fetch
the metadata, and with it reach all registered memory.
"""

import enum
import logging
import os
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from baton.nixl._config import HOW_TO_OPEN, is_loopback
from baton.nixl._errors import nixlBackendError, nixlError, nixlNotSupportedError, nixlRemoteDisconnectError

_log = logging.getLogger(__name__)

_MAGIC = b"BatonMx1"
_HEAD = struct.Struct("<8sBI")
MAX_BYTES = 16 << 20
SERVE_SECONDS = 2.0
ASK_SECONDS = 10.0


class Verb(enum.IntEnum):
    LOAD = 0
    FETCH = 1
    FORGET = 2
    DONE = 3
    REFUSED = 4


def _send(connection: socket.socket, verb: Verb, body: bytes) -> None:
    connection.sendall(_HEAD.pack(_MAGIC, verb, len(body)) + body)


def _read(connection: socket.socket, size: int, deadline: float) -> bytes:
    data = bytearray()
    while len(data) < size:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError("timed out")
        connection.settimeout(left)
        if not (more := connection.recv(min(size - len(data), 1 << 16))):
            raise ConnectionError("the connection was closed early")
        data += more
    return bytes(data)


def _receive(connection: socket.socket, deadline: float) -> tuple[Verb, bytes]:
    magic, verb, size = _HEAD.unpack(_read(connection, _HEAD.size, deadline))
    if magic != _MAGIC or verb not in Verb:
        raise ConnectionError("the other end is not this version of baton.nixl")
    if size > MAX_BYTES:
        raise ConnectionError(f"{size} bytes of metadata are more than the limit of {MAX_BYTES}")
    return Verb(verb), _read(connection, size, deadline)


def _dial(host: str, port: int, patient: bool) -> socket.socket:
    """Peers are usually started together, so a patient caller lets the other be a moment late."""
    deadline = time.monotonic() + ASK_SECONDS
    while True:
        try:
            return socket.create_connection((host, port), ASK_SECONDS)
        except ConnectionRefusedError:
            if not patient or time.monotonic() > deadline:
                raise
        time.sleep(0.05)


def ask(host: str, port: int, verb: Verb, body: bytes) -> bytes:
    if not host:
        raise nixlNotSupportedError("Baton has no central metadata server (etcd); give the peer's ip_addr and port")
    try:
        with _dial(host, port, patient=verb != Verb.FORGET) as connection:
            _send(connection, verb, body)
            outcome, reply = _receive(connection, time.monotonic() + ASK_SECONDS)
    except OSError as error:
        raise nixlRemoteDisconnectError(
            f"cannot exchange metadata with {host}:{port}: {error}. That agent needs enable_listen_thread, and if it "
            f"is on another host, there {HOW_TO_OPEN}"
        ) from error
    if outcome != Verb.DONE:
        raise nixlBackendError(f"{host}:{port} refused: {reply.decode(errors='replace')!r}")
    return reply


class Listener:
    """Answers requests one at a time, on a thread that sleeps between them."""

    def __init__(self, host: str, port: int, answer: Callable[[Verb, bytes], bytes]) -> None:
        try:
            family = socket.getaddrinfo(host, port)[0][0]
            self._socket = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
        except OSError as error:
            raise nixlBackendError(f"cannot listen for metadata on {host}:{port}: {error}") from error
        self.port: int = self._socket.getsockname()[1]
        if not is_loopback(host):
            _log.warning("anyone who can connect to %s:%d can read and write this agent's memory", host, self.port)
        self._answer = answer
        self._process = os.getpid()
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="baton-metadata", daemon=True).start()

    def close(self) -> None:
        # A forked child shares the socket, and shutting it down would stop the parent's listener too.
        if os.getpid() == self._process:
            self._closed.set()
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _run(self) -> None:
        with self._socket:
            while not self._closed.is_set():
                try:
                    connection, _ = self._socket.accept()
                except OSError:
                    self._closed.wait(0.1)
                    continue
                with connection, suppress(OSError):
                    self._serve(connection)

    def _serve(self, connection: socket.socket) -> None:
        request = _receive(connection, time.monotonic() + SERVE_SECONDS)
        try:
            _send(connection, Verb.DONE, self._answer(*request))
        except nixlError as error:
            _send(connection, Verb.REFUSED, str(error).encode(errors="replace"))
