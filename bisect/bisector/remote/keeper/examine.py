"""Reads a source where it is, so that only tallies and the end of the output cross the link."""

from __future__ import annotations

import base64
import json
import re
from typing import Any

from . import jobs, logs
from .actions import Exec, Fetch, LogFile, Probe, Source
from .messages import Output, Pattern
from .scan import Scanner, Tallies
from .timer import Overrun, time_limit


def examine(
    source: Source,
    context: jobs.Context,
    patterns: tuple[Pattern, ...] = (),
    keep: int = 65536,
    lasting: bool = False,
) -> Output:
    """Runs, fetches or reads a source. Returns the patterns' tallies and the last `keep` bytes."""
    tallies = Tallies(patterns)
    output = Scanner(tallies, keep)
    code, missing = None, ""
    try:
        if isinstance(source, Exec):
            return jobs.run(source, context, tallies, keep, lasting)
        with time_limit(source.timeout, "reading it"):
            if isinstance(source, Fetch):
                code = _fetch(source, output)
            elif isinstance(source, LogFile):
                missing = logs.read(source, output.feed, None if patterns else keep)
            else:
                output.feed(source.text.encode("utf-8", "replace"))
            text = output.finish()
    except Overrun as error:
        return Output(problem=str(error), timed_out=True)
    except (OSError, ValueError, re.error) as error:
        return Output(problem=explain(error), refused=isinstance(error, ConnectionRefusedError))
    return Output(
        code, text, "", output.size, output.size > keep, tuple(tallies.totals), missing=missing
    )


def explain(error: Exception) -> str:
    """An error's message, for people."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or type(error).__name__


def succeeded(source: Source, code: int | None, codes: tuple[int, ...]) -> bool:
    """Whether an exit code or HTTP status is in `codes` or, with none, means success."""
    if code is None:
        return not isinstance(source, (Exec, Fetch))
    if codes:
        return code in codes
    return 200 <= code < 300 if isinstance(source, Fetch) else code == 0


def passes(probe: Probe, context: jobs.Context) -> bool:
    """Tries a probe once."""
    wanted = [
        (regex, want) for regex, want in ((probe.matches, True), (probe.lacks, False)) if regex
    ]
    seen = examine(probe.source, context, tuple(Pattern(regex) for regex, _ in wanted), keep=1)
    return (
        not seen.problem
        and succeeded(probe.source, seen.code, probe.codes)
        and all(bool(tally.count) == want for tally, (_, want) in zip(seen.tallies, wanted))
    )


def failing(probes: tuple[Probe, ...], context: jobs.Context) -> Probe | None:
    """The first of the probes that does not pass."""
    return next((probe for probe in probes if not passes(probe, context)), None)


def _fetch(source: Fetch, output: Scanner) -> int:
    """Straight to the address: no proxy, no redirect and no retry."""
    import http.client  # slow to import, and most requests do not need it
    from urllib.parse import quote, unquote, urlsplit

    url = urlsplit(source.url)
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError(f"{source.url} is not an http or https address")
    headers: dict[str, Any] = {}
    if url.username:
        login = f"{unquote(url.username)}:{unquote(url.password or '')}".encode()
        headers["Authorization"] = b"Basic " + base64.b64encode(login)
    if source.body is not None:
        headers["Content-Type"] = _content_type(source.body)
    headers.update((name.title(), value.encode()) for name, value in source.headers.items())
    connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    connection = connect(url.hostname, url.port)
    target = quote((url.path or "/") + (f"?{url.query}" if url.query else ""), "%/?&=:@!$'()*+,;[]")
    try:
        body = None if source.body is None else source.body.encode()
        connection.request("GET" if body is None else "POST", target, body, headers)
        response = connection.getresponse()
        for data in iter(lambda: response.read(1 << 16), b""):
            output.feed(data)
        if response.length:
            raise ValueError("the reply was cut off")
        return response.status
    except http.client.HTTPException as error:
        raise ValueError(f"the reply is not whole HTTP ({type(error).__name__})") from error
    finally:
        connection.close()


def _content_type(body: str) -> str:
    try:
        json.loads(body)
    except ValueError:
        return "application/x-www-form-urlencoded"  # as curl would send it
    return "application/json"
