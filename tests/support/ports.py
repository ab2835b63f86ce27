import socket
from contextlib import contextmanager


@contextmanager
def held_port():
    """Bound but not listening: no other test is given it, and a server can still take it."""
    with socket.socket() as sock:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind(("127.0.0.1", 0))
        yield sock.getsockname()[1]
