"""A small HTTP server that hands over requests in batches, as an inference server does.

It is one thread and a selector, because a campaign starts it dozens of times: importing asyncio
or http.server would double the cost of a restart.
"""

from __future__ import annotations

import json
import re
import resource
import selectors
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NamedTuple, NoReturn

# Requests that arrive within this many seconds of the first are concurrent, and share a batch.
BATCH_WINDOW = 0.005
_MAX_REQUEST = 64 * 2**20
_SEND_TIMEOUT = 5.0
_CONTENT_LENGTH = re.compile(rb"(?im)^content-length: *(\d{1,12})")

Json = dict[str, Any]


class Request(NamedTuple):
    """A request's path, and its parsed JSON body."""

    path: str
    body: Json


class Response(NamedTuple):
    """An HTTP response."""

    body: str = ""
    status: int = 200
    content_type: str = "text/plain; charset=utf-8"


def json_response(value: object, status: int = 200) -> Response:
    """A response that holds `value` as JSON."""
    return Response(json.dumps(value), status, "application/json")


def error_response(status: int, message: str) -> Response:
    """An error in the OpenAI format."""
    return json_response({"error": {"message": message, "code": status}}, status)


class Server:
    """An HTTP server that collects some requests into batches."""

    def __init__(self, host: str, port: int) -> None:
        signal.signal(signal.SIGTERM, _stop)
        signal.signal(signal.SIGINT, _stop)
        with suppress(ValueError, OSError):
            hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        try:
            self._listener = socket.create_server((host, port), backlog=4096)
        except (OSError, OverflowError) as error:
            reason = str(error).partition(" (while")[0]
            sys.exit(f"Cannot listen on {host}:{port}: {reason}. Choose another port.")
        self._listener.setblocking(False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._batch_due = 0.0
        self.waiting: list[tuple[socket.socket, Request]] = []

    def serve(
        self,
        routes: dict[str, Callable[[Json], Response]],
        batched: tuple[str, ...],
        run_batch: Callable[[list[Request]], list[Response]],
    ) -> NoReturn:
        """Serves forever. `routes` answer at once; POSTs to `batched` paths go to `run_batch`."""
        while True:
            wait = max(0.0, self._batch_due - time.monotonic()) if self.waiting else None
            ready = self._selector.select(wait)
            for key, _ in ready:
                if key.fileobj is self._listener:
                    self._accept()
                elif raw := self._receive(*key.data):
                    self._route(key.data[0], raw, routes, batched)
            # What has already arrived joins the batch, even if a busy machine made us late.
            lateness = time.monotonic() - self._batch_due
            if self.waiting and lateness >= (10 * BATCH_WINDOW if ready else 0):
                for response in run_batch([request for _, request in self.waiting]):
                    _send(self.waiting.pop(0)[0], response)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                sock, _ = self._listener.accept()
                sock.settimeout(_SEND_TIMEOUT)
                self._selector.register(sock, selectors.EVENT_READ, (sock, bytearray()))

    def _receive(self, sock: socket.socket, received: bytearray) -> bytes | None:
        """The whole request, once it is there."""
        try:
            data = sock.recv(2**17)
        except OSError:
            data = b""
        received += data
        if not data or len(received) > _MAX_REQUEST:
            self._selector.unregister(sock)
            sock.close()
            return None
        head_end = received.find(b"\r\n\r\n")
        if head_end < 0:
            return None
        length = _CONTENT_LENGTH.search(received, 0, head_end)
        if len(received) < head_end + 4 + (int(length[1]) if length else 0):
            return None
        self._selector.unregister(sock)
        return bytes(received)

    def _route(
        self,
        sock: socket.socket,
        raw: bytes,
        routes: dict[str, Callable[[Json], Response]],
        batched: tuple[str, ...],
    ) -> None:
        head, _, payload = raw.partition(b"\r\n\r\n")
        try:
            method, target, _ = head.decode("latin-1").split(" ", 2)
            body = json.loads(payload or b"{}")
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            _send(sock, error_response(400, "expected HTTP, with a JSON object as the body"))
            return
        path = target.partition("?")[0]
        if method == "POST" and path in batched:
            if not self.waiting:
                self._batch_due = time.monotonic() + BATCH_WINDOW
            self.waiting.append((sock, Request(path, body)))
        elif route := routes.get(f"{method} {path}"):
            _send(sock, answer(route, body))
        else:
            _send(sock, error_response(404, f"no route for {method} {path}"))


def answer(handler: Callable[[Json], Response], body: Json) -> Response:
    """The handler's response, or a 400 if the body has not the shape that it expects."""
    try:
        return handler(body)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        return error_response(400, f"malformed request: {error!r}")


def _send(sock: socket.socket, response: Response) -> None:
    body = response.body.encode("utf-8", "replace")
    head = (
        f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}\r\n"
        f"Content-Type: {response.content_type}\r\n"
        f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    )
    with sock, suppress(OSError):  # the client may have given up
        sock.sendall(head.encode() + body)


def _stop(*_: object) -> NoReturn:
    sys.exit(0)
