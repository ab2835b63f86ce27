"""A link between two loopback ports that can break, or go silent."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, target):
        self._target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        self._deaf = set()
        self._silent = False

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.cut()

    def cut(self):
        """Closes every connection. New ones still get through."""
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def go_silent(self):
        """Nothing is passed on and nothing is closed, as when a firewall forgets a flow."""
        self._silent = True
        self._deaf.update(self._sockets)

    def come_back(self):
        """For new connections. The old ones stay dead."""
        self._silent = False

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                self._sockets.append(near)
                if not self._silent:
                    far = socket.create_connection(("127.0.0.1", self._target))
                    self._sockets.append(far)
                    for pair in ((near, far), (far, near)):
                        pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if source not in self._deaf:
                    sink.sendall(data)
        if source not in self._deaf:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)
