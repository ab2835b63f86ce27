"""HTTP for the router and the lab's command-line tools."""

from __future__ import annotations

import http.client
import json
import sys
from collections.abc import Callable
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit


class Unanswered(Exception):
    """The server was not reached, or did not answer 200."""


def fetch(url: str, body: object = None, timeout: float = 600) -> str:
    """GET `url`, or POST `body` to it as JSON."""
    parts = urlsplit(url)
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    try:
        with closing(kind(parts.netloc, timeout=timeout)) as connection:
            if body is None:
                connection.request("GET", parts.path)
            else:
                headers = {"Content-Type": "application/json"}
                connection.request("POST", parts.path, json.dumps(body).encode(), headers)
            response = connection.getresponse()
            text = response.read().decode("utf-8", "replace")
    except (OSError, http.client.HTTPException) as error:
        raise Unanswered(f"{url}: {error}") from None
    if response.status != 200:
        raise Unanswered(f"{url}: HTTP {response.status}: {text}")
    return text


def post(url: str, body: object, timeout: float = 600) -> Any:
    """POST `body` as JSON, and parse the answer as JSON."""
    return json.loads(fetch(url, body, timeout))


def run_tool(main: Callable[[], None]) -> None:
    """Runs a lab tool, and exits with 125 ("untestable") if the server does not answer."""
    try:
        main()
    except Unanswered as error:
        print(error, file=sys.stderr)
        sys.exit(125)
