"""One streamed request on one new connection. Nothing is retried, redirected or proxied."""

from __future__ import annotations

import errno
import http.client
import json
import socket
import threading
import time
from typing import Any, NamedTuple

from .config import Config
from .kinds import CLIENT_ERROR, CONNECTION_ERROR, CUT_OFF, HTTP_ERROR, TIMEOUT
from .stream import NoReply, StreamParser

# Hundreds of handshakes at once overflow a small listen backlog, and the kernel's back-off then
# looks like a slow or refusing server. Requests that are connected are not limited.
_HANDSHAKES_AT_ONCE = 16
_READ_SIZE = 65536
_OUR_OWN_LIMITS = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class Timing(NamedTuple):
    """Seconds from sending a request to the first piece of its reply, and to the last."""

    first_piece: float
    whole: float


class Client:
    """Sends the requests of all of a run's conversations, which share one deadline."""

    def __init__(self, config: Config) -> None:
        self._endpoint = config.endpoint
        headers = {
            "Host": config.endpoint.authority,
            "User-Agent": "bisect",
            "Content-Type": "application/json",
            "Accept": "text/event-stream",
            **{name.title(): value for name, value in config.headers.items()},
            "Accept-Encoding": "identity",
            # A kept connection can be closed by the server just as it is reused, which would be
            # an error of our own making.
            "Connection": "close",
        }
        headers.pop("Content-Length", None)
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._handshakes = threading.Semaphore(_HANDSHAKES_AT_ONCE)
        self._tls = None
        if config.endpoint.secure:
            import ssl

            self._tls = ssl.create_default_context()

    def stream(self, body: dict[str, Any], parser: StreamParser, deadline: float) -> Timing:
        """Sends `body`, and feeds `parser` the reply. Raises NoReply unless that is finished."""
        payload = json.dumps(body)
        path = self._endpoint.chat_path if "messages" in body else self._endpoint.completions_path
        head = f"POST {path} HTTP/1.1\r\n{self._headers}"
        # One write, where HTTPConnection makes two: when a listen backlog is full, Linux drops
        # the first and answers the second with a reset.
        request = f"{head}Content-Length: {len(payload)}\r\n\r\n{payload}".encode()
        try:
            with self._connect(deadline) as sock, http.client.HTTPResponse(sock) as response:
                sock.settimeout(_left(deadline))
                sent = time.monotonic()
                sock.sendall(request)
                response.begin()
                if response.status != 200:
                    text = response.read(_READ_SIZE).decode("utf-8", "replace")
                    raise NoReply(HTTP_ERROR, f"HTTP {response.status}: {text}")
                first_piece = _read_body(response, sock, parser, deadline)
                return Timing(first_piece - sent, time.monotonic() - sent)
        except socket.timeout:
            raise NoReply(TIMEOUT, "the conversation ran out of time") from None
        except (OSError, http.client.HTTPException) as error:
            ours = getattr(error, "errno", None) in _OUR_OWN_LIMITS
            raise NoReply(CLIENT_ERROR if ours else CONNECTION_ERROR, str(error)) from None

    def _connect(self, deadline: float) -> socket.socket:
        host, port = self._endpoint.host, self._endpoint.port
        with self._handshakes:
            sock = socket.create_connection((host, port), _left(deadline))
            return self._tls.wrap_socket(sock, server_hostname=host) if self._tls else sock


def _read_body(
    response: http.client.HTTPResponse, sock: socket.socket, parser: StreamParser, deadline: float
) -> float:
    """Feeds the body to `parser`. Returns the time at which the first piece came."""
    first_piece = None
    try:
        while not parser.done and not response.isclosed():
            sock.settimeout(_left(deadline))
            data = response.read1(_READ_SIZE)
            if not data:
                break
            parser.feed(data)
            if first_piece is None and parser.pieces:
                first_piece = time.monotonic()
    except socket.timeout:
        raise
    except (OSError, http.client.HTTPException) as error:
        raise NoReply(CUT_OFF, f"the connection broke during the reply: {error!r}") from None
    parser.finish(whole_body=bool(response.chunked) or response.length == 0)
    return first_piece or time.monotonic()


def _left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise socket.timeout
    return left
