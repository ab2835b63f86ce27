"""The keeper's entry point: it serves a controller, watches a lease, or restores on request."""

from __future__ import annotations

import os
import select
import signal
import sys
import traceback
from contextlib import suppress
from typing import Any

from . import own_log, watchdog, wire
from .examine import explain
from .messages import Refusal, Refused, Trouble
from .requests import answer
from .timer import periodically


def main() -> int:
    """Runs the keeper as its arguments say, and returns the exit code."""
    # A handler, since an ignored signal would stay ignored in every service that we start.
    signal.signal(signal.SIGHUP, lambda *_: None)
    verb, folder = sys.argv[1:], os.path.dirname(os.path.abspath(sys.argv[0]))
    if verb == ["watch"]:
        return watchdog.watch(folder) if os.path.isdir(folder) else 0
    if verb in (["restore"], ["restore", watchdog.OTHERS_ARE_DONE]):
        code = watchdog.restore_alone(folder, may_wait=False, others_are_done=len(verb) > 1)
        print("Not restored." if code else "Restored.")
        return code
    if sys.argv[0] != "-c":
        print(f"To put this host back as found: python3 {sys.argv[0]} restore", file=sys.stderr)
        return 2
    _serve(sys.modules["__main__"].BUNDLE)
    return 0


def _serve(program: str) -> None:
    for line in sys.stdin:
        if not line.endswith("\n"):
            return  # the link broke in the middle of a request
        request: Any = None
        try:
            request = wire.decode(line)
            with periodically(lambda: _send(wire.HEARTBEAT)):
                reply = answer(request, program, _hung_up)
        except Refused as refusal:
            reply = Refusal(refusal.kind, str(refusal))
        except Exception as error:  # even a fault of ours must reach the controller, which restores
            why = explain(error) if isinstance(error, OSError) else f"the keeper failed: {error!r}"
            kind: Trouble = "denied" if isinstance(error, PermissionError) else "broken"
            reply = Refusal(kind, why, traceback.format_exc())
            if getattr(request, "custody", None):
                own_log.write(request.custody, reply.traceback)
        _send(b"\n" + wire.REPLY + wire.encode(reply))


def _send(data: bytes) -> None:
    with suppress(OSError):  # a restore goes on with nobody listening
        while data:
            data = data[os.write(1, data) :]


def _hung_up() -> bool:
    """Nothing is sent while a request is open, so anything to read is the end of the stream."""
    return bool(select.select([0], [], [], 0)[0])
