"""Plays a release of Baton that has the cluster key, and speaks another version of the protocol."""

import ctypes
import hmac
import socket
import struct
import sys

# Python's own ssl module has pre-shared keys only from 3.13.
SSL = ctypes.CDLL(f"{sys.base_prefix}/lib/libssl.so.3")
POINTER, UNSIGNED = ctypes.c_void_p, ctypes.c_uint
for name in ("TLS_method", "SSL_CTX_new", "SSL_new"):
    getattr(SSL, name).restype = POINTER
OFFER = ctypes.CFUNCTYPE(UNSIGNED, POINTER, POINTER, POINTER, UNSIGNED, POINTER, UNSIGNED)
LOOK_UP = ctypes.CFUNCTYPE(UNSIGNED, POINTER, POINTER, POINTER, UNSIGNED)
UPGRADE = b"Connection: Upgrade\r\nUpgrade: baton\r\n\r\n"
VERSION = 999


def read_head(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        byte = connection.recv(1)
        assert byte, head
        head += byte
    return head


def exchange_versions(connection, key_file, handshake):
    """Returns the other side's version, once that side has hung up."""
    key = hmac.digest(key_file.read_bytes().strip(), b"baton cluster link", "sha256")

    def give_key(out):
        ctypes.memmove(out, key, len(key))
        return len(key)

    def offer(_ssl, _hint, identity, _size, out, _capacity):
        ctypes.memmove(identity, b"baton\0", 6)
        return give_key(out)

    callbacks = OFFER(offer), LOOK_UP(lambda _ssl, _identity, out, _capacity: give_key(out))
    connection.setblocking(True)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 30, 0))
    context = POINTER(SSL.SSL_CTX_new(POINTER(SSL.TLS_method())))
    SSL.SSL_CTX_set_ciphersuites(context, b"TLS_AES_128_GCM_SHA256")
    SSL.SSL_CTX_set_psk_client_callback(context, callbacks[0])
    SSL.SSL_CTX_set_psk_server_callback(context, callbacks[1])
    tls = POINTER(SSL.SSL_new(context))
    try:
        SSL.SSL_set_fd(tls, connection.fileno())
        assert handshake(tls) == 1
        assert SSL.SSL_write(tls, struct.pack("<H", VERSION), 2) == 2
        theirs = ctypes.c_uint16()
        assert SSL.SSL_read(tls, ctypes.byref(theirs), 2) == 2
        while SSL.SSL_read(tls, ctypes.create_string_buffer(4096), 4096) > 0:
            pass
        return theirs.value
    finally:
        SSL.SSL_free(tls)
        SSL.SSL_CTX_free(context)


def dial(node, path, key_file):
    with socket.create_connection((node.host, node.port), 30) as connection:
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: {node.host}\r\n".encode() + UPGRADE)
        assert read_head(connection).startswith(b"HTTP/1.1 101")
        return exchange_versions(connection, key_file, SSL.SSL_connect)


def answer(listener, key_file):
    listener.settimeout(60)
    with listener.accept()[0] as connection:
        read_head(connection)
        connection.sendall(b"HTTP/1.1 101 Switching Protocols\r\n" + UPGRADE)
        return exchange_versions(connection, key_file, SSL.SSL_accept)
