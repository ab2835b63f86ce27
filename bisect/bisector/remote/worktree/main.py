"""Reads one request as JSON on standard input, and prints the answer, if it has one, as JSON.

Exits 0 when done, 4 when somebody else's work is in the way, and 1 on any other failure.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Mapping

from . import moves
from .checkpoint import checkpoint
from .repository import Refusal, Repository, become_owner
from .survey import survey


def main() -> None:
    """Answers one request. A refusal goes to standard error, and sets the exit code."""
    try:
        answer = _serve(json.load(sys.stdin))
    except (Refusal, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, Refusal) else 1)
    if answer is not None:
        print(json.dumps(answer))


def _serve(request: Mapping[str, str]) -> Mapping[str, object] | None:
    verb, folder = request["do"], Path(request["dir"]).expanduser().resolve()
    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder. Give the path of a git work tree.")
    become_owner(folder)
    repository = Repository(folder)
    if verb == "survey":
        return survey(repository, request["to"])
    repository.lock()
    if verb == "checkpoint":
        return checkpoint(repository, request["name"], request["message"])
    if verb == "checkout":
        moves.checkout(repository, request["commit"])
    elif verb == "settle":
        moves.settle(repository)
    elif verb == "restore":
        moves.restore(repository)
    else:
        raise Refusal(f"{verb!r} is not survey, checkout, settle, restore or checkpoint.")
    return None
