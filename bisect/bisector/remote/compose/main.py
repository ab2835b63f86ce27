"""Reads one request as JSON on standard input, and prints the answer, if it has one, as JSON.

A refusal goes to standard error, with the exit code 1.
"""

from __future__ import annotations

import json
import os
import sys

from . import docker, looking
from .docker import Address, Json, Refusal

_BLIP = 10.0  # an engine that is away for less is not noticed
# As services/container.py has them.
_FAILED_INSIDE = 201
_NOT_RUN = 125


def main() -> int:
    """Answers one request, and returns the exit code."""
    request = json.load(sys.stdin)
    try:
        if request["do"] == "exec":
            return _execute(request)
        if request["do"] == "healthy":
            return int(not looking.is_healthy(_address(request).container(_BLIP)))
        if request["do"] == "log":
            return looking.print_log(_address(request).container(_BLIP))
        answer = _restart(request) if "found" in request else _look(request)
    except (Refusal, OSError) as error:
        print(error, file=sys.stderr)
        return _NOT_RUN if request["do"] == "exec" else 1
    if answer is not None:
        print(answer if isinstance(answer, str) else json.dumps(answer))
    return 0


def _address(request: Json) -> Address:
    file = os.path.expanduser(request["file"])
    return Address(request["service"], request["project"], file, os.getcwd())


def _execute(request: Json) -> int:
    container = _address(request).container()
    code = looking.execute(container, request["argv"], request["variables"])
    return {1: _NOT_RUN, _FAILED_INSIDE: 1}.get(code, code)  # 1 is the client's own failure


def _look(request: Json) -> Json | str:
    verb, address = request["do"], _address(request)
    if verb == "state":
        return looking.state(next(iter(address.containers(_BLIP)), None))
    if verb == "name":
        container = address.container()
        return f"{container.label('project')} in {container.label('project.working_dir')}"
    if verb == "image":
        return str((docker.image(request["image"]) or {}).get("Id", ""))
    if verb == "gap":
        return looking.log_gap(address.container(_BLIP), request["name"])
    from .survey import survey  # compiled only when needed, since most requests are quick ones

    return survey(address)


def _restart(request: Json) -> Json | None:
    from .restart import Boot, Restart, differences, notes
    from .survey import Found

    found = Found.of(request["found"])
    if request["do"] == "compare":
        now = next((each for each in found.containers(_BLIP) if each.runs), None)
        return {
            "copy": f"{now.id} {now.state['StartedAt']}" if now else "",
            "differences": list(differences(found, now)) if now else [],
            "notes": list(notes(found, now)) if now else [],
        }
    restart = Restart(found, request["boot"] and Boot(**request["boot"]), request["targets"])
    {"prepare": restart.prepare, "stop": restart.stop, "start": restart.start}[request["do"]]()
    return None
