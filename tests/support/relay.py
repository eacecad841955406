"""A TCP relay on loopback, for watching or spoiling what passes between two processes."""

import contextlib
import socket
import threading


class Relay(contextlib.ExitStack):
    """Listens on 127.0.0.2 and forwards to the same port on 127.0.0.1.

    `edit(position, data)` may change the bytes that come back from there. `seen` holds all that passed either way.
    """

    def __init__(self, port, edit=None):
        super().__init__()
        self.port = port
        self.edit = edit
        self.seen = bytearray()
        listener = self.enter_context(socket.create_server(("127.0.0.2", port)))
        self.callback(listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                near = self.enter_context(listener.accept()[0])
                far = self.enter_context(socket.create_connection(("127.0.0.1", self.port)))
                for arguments in ((near, far, None), (far, near, self.edit)):
                    threading.Thread(target=self._pump, args=arguments, daemon=True).start()

    def _pump(self, source, target, edit):
        position = 0
        with contextlib.suppress(OSError):
            while data := bytearray(source.recv(1 << 16)):
                self.seen += data
                if edit:
                    edit(position, data)
                position += len(data)
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
