"""Reads the chat load's `requests`: a JSON Lines file of the user's own."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from bisector.plan import limits
from bisector.plan.field import Field
from bisector.plan.source.decode import Unreadable, read_source
from bisector.plan.source.node import Spot
from bisector.plan.source.problems import Problems

_EXAMPLE = '{"messages": [{"role": "user", "content": "Hello"}]}'


def read_requests(field: Field, folder: Path) -> tuple[Mapping[str, Any], ...]:
    written = field.filled()
    try:
        return requests_in(folder / os.path.expanduser(written), field.problems) if written else ()
    except Unreadable as error:
        field.error(str(error))
        return ()


def requests_in(path: Path, problems: Problems) -> tuple[Mapping[str, Any], ...]:
    """Raises Unreadable for the file as a whole. Each bad line goes to `problems`."""
    source = read_source(path, limits.REQUESTS_BYTES, problems)
    if not source.text.strip():
        raise Unreadable(f"{source.name} is empty. Give it one request a line, such as {_EXAMPLE}.")
    requests = []
    for number, line in enumerate(source.text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            requests.append(_request(line))
        except (ValueError, RecursionError) as error:
            why = error.msg if isinstance(error, json.JSONDecodeError) else error
            problems.error(
                Spot(source, number, getattr(error, "colno", 1)),
                f"This is not a request ({why}). Write each on one line, such as {_EXAMPLE}.",
            )
    return tuple(requests)


def _request(line: str) -> dict[str, Any]:
    request = json.loads(line, parse_constant=_refuse_constant)
    if not isinstance(request, dict):
        raise ValueError("it is not a JSON object")
    messages = request.get("messages")
    if not (messages and isinstance(messages, list) and all(isinstance(m, dict) for m in messages)):
        raise ValueError("it has no list of `messages`")
    return request


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")
