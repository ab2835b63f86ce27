"""Requests to the keeper on one host.

Each request in flight has a keeper process to itself, so threads never wait on one another, and
abandoning a request is closing its stream: the keeper then ends whatever it was running.
"""

import threading
from contextlib import suppress
from logging import CRITICAL, Logger
from typing import Any

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from bisector.hosts.bundle import BOOTSTRAP, FLAGS, bundle
from bisector.hosts.host import Stream, open_host
from bisector.model.cancel import CancelToken
from bisector.model.errors import Declined, HostError, LinkLost
from bisector.model.place import HostSpec
from bisector.remote.keeper import excerpts, wire
from bisector.remote.keeper.clock import uptime
from bisector.remote.keeper.messages import Do, Hello, Refusal, Renew, Restore

SILENCE = 20.0  # a busy keeper sends a heartbeat every second
_SLACK = 60.0  # on top of a request's own limit, for ending a process tree
_POLL = 0.1
_BRIEFLY = 3.0  # how long an impatient link tries
NO_LIMIT = 86400.0  # for a request whose every step the keeper holds to a limit of its own
NO_LOG = Logger("nowhere", CRITICAL)


class Link:
    """The connection to one host. `patience` is how long a host that is away is waited for."""

    def __init__(self, spec: HostSpec, patience: float = 0.0, log: Logger = NO_LOG) -> None:
        self.spec = spec
        self._log = log
        self._host = open_host(spec)
        self._patience = patience
        self._silence = min(SILENCE, max(4.0, patience / 3)) if patience else SILENCE
        self._idle: list[Stream] = []
        self._lock = threading.Lock()
        self._reached = False
        self._lost_at: float | None = None  # when the host was last heard, while it is away
        self.is_impatient = False  # a service elsewhere is down for as long as we wait
        self._connection = 0  # counts up, so that one loss closes one connection

    def send(self, request: object, limit: float, token: CancelToken) -> Any:
        """Sends a request that does no harm twice, and reconnects until patience runs out."""
        if self.is_impatient and self._lost_for() > _BRIEFLY:
            raise LinkLost(f"The link to {self.spec.name} is still lost.")
        retrying = Retrying(
            retry=retry_if_exception_type(LinkLost),
            wait=wait_exponential(0.1, max=3),
            stop=self._out_of_patience,
            before_sleep=lambda _: token.check(),
            reraise=True,
        )
        return retrying(self.send_once, request, limit, token)

    def _out_of_patience(self, tries: RetryCallState) -> bool:
        if not self._reached:  # a wrong address should be told at once
            return True
        if self.is_impatient:
            return self._lost_for() > _BRIEFLY
        return tries.attempt_number > 1 and self._lost_for() >= self._patience

    def _lost_for(self) -> float:
        lost_at = self._lost_at
        return 0.0 if lost_at is None else uptime() - lost_at

    def send_once(self, request: object, limit: float, token: CancelToken) -> Any:
        """Sends a request and returns its reply. `limit` is how long the work itself may take."""
        with self._lock:
            stream = self._idle.pop() if self._idle else None
            connection = self._connection
        began, asked = uptime(), f"{self.spec.name}: {wire.summary(request)}"
        if isinstance(request, Do | Restore):  # these may be the last thing that we ever do
            self._log.info("%s", asked)
        try:
            stream = stream or self._start(token)
            reply = self._exchange(stream, wire.encode(request), limit, token)
        except BaseException as error:
            self._log.warning("%s -> %r", asked, error)
            if isinstance(error, OSError | LinkLost):
                silent = (
                    min(uptime() - began, self._silence) if isinstance(error, TimeoutError) else 0
                )
                self._lost_at = self._lost_at or uptime() - silent
            if isinstance(error, OSError) and connection == self._connection:
                self.close()
            if stream:
                stream.close()
            if isinstance(error, OSError):
                raise LinkLost(f"The link to {self.spec.name} was lost ({error}).") from error
            raise
        self._lost_at = None
        if reply is not None or not isinstance(request, Renew):
            self._log.debug("%s -> %s in %.2fs", asked, wire.summary(reply), uptime() - began)
        with self._lock:
            self._idle.append(stream)
        if isinstance(reply, Refusal):
            raise Declined(reply.kind, f"On {self.spec.name}, {reply.message}")
        return reply

    def close(self) -> None:
        """Drops the connection. The next request makes a new one."""
        with self._lock:
            idle, self._idle = self._idle, []
            self._connection += 1
        self._host.close()
        for stream in idle:
            stream.close()

    def _start(self, token: CancelToken) -> Stream:
        stream = self._host.start_python([*FLAGS, "-c", BOOTSTRAP])
        try:
            with suppress(BrokenPipeError):  # it never started, and the next read will say why
                stream.send(bundle("bisector.remote.keeper").encode(), SILENCE)
            self._exchange(stream, wire.encode(Hello()), 0.0, token, SILENCE)
        except BaseException as error:
            complaint = stream.complaint() if isinstance(error, OSError) else ""
            stream.close()
            if complaint:
                raise HostError(self._explain(complaint)) from error
            raise
        self._reached = True
        return stream

    def _explain(self, complaint: str) -> str:
        said = excerpts.end_of(" ".join(complaint.split()), 300)
        if "sudo" in said and "python3" not in said:
            advice = (
                "Allow this user to run python3 with sudo and no password, or drop `sudo: true`"
            )
        else:
            advice = "The host needs python3, 3.8 or later, on the login's PATH"
        return f"bisect could not start on {self.spec.name} ({said}). {advice}."

    def _exchange(
        self, stream: Stream, request: bytes, limit: float, token: CancelToken, silence: float = 0.0
    ) -> object:
        silence = silence or self._silence
        stream.send(request, silence)
        pieces: list[bytes] = []
        # Counted in polls, not by the clock: time spent suspended is not the host's silence.
        waited = quiet = 0.0
        began = uptime()
        while quiet < silence and waited < limit + _SLACK:
            data = stream.receive(_POLL)
            if data == b"":
                raise ConnectionError("the keeper's connection closed")
            if data is None:
                waited, quiet = waited + _POLL, quiet + _POLL
            else:
                quiet = 0.0
                pieces.append(data)
                if data.endswith(b"\n"):
                    # A chatty login script may print before the keeper does.
                    lines = b"".join(pieces).split(b"\n")
                    pieces.clear()
                    for line in lines:
                        if line.startswith(wire.REPLY):
                            return wire.decode(line[len(wire.REPLY) :])
            if uptime() - began > _POLL:
                token.check()
        raise TimeoutError("no answer in time")
