"""`bisect chat`."""

import json
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from bisector.cli.options import json_option
from bisector.model.durations import parse_duration
from bisector.model.errors import UsageError
from bisector.remote.load.kinds import DEFAULT_FAILS_IF, FAILURE_KINDS


@click.command()
@click.argument("url")
@click.option("--model", required=True, help="Sent in every request.")
@click.option("--conversations", type=click.IntRange(1), default=20, help="How many at once.")
@click.option("--rounds", type=click.IntRange(1), default=4, help="Requests in a conversation.")
@click.option("--max-tokens", type=click.IntRange(1), help="The limit for one reply.")
@click.option(
    "--fails-if",
    type=click.Choice(FAILURE_KINDS),
    multiple=True,
    metavar="KIND",
    help="Count this kind as a failure, such as differs. May be repeated.",
)
@click.option("--matches", metavar="REGEX", help="A reply that matches is a failure.")
@click.option(
    "--header", "headers", multiple=True, metavar="'NAME: VALUE'", help="May be repeated."
)
@click.option(
    "--requests", type=click.Path(path_type=Path), metavar="FILE", help="Your own, as JSON Lines."
)
@click.option("--revisit", metavar="SHARE", help="How many open as an earlier one did, as in 30%.")
@click.option(
    "--timeout", type=parse_duration, default="10m", metavar="DURATION", help="For the whole run."
)
@json_option
def chat(headers: tuple[str, ...], requests: Path | None, as_json: bool, **given: Any) -> None:
    """Run the chat load once against URL, to try a repro.

    Exits 0 if every conversation passed, 1 if some failed, and 3 if some only had errors or
    none could be judged.
    """
    from bisector.journal.redaction import Redactor
    from bisector.remote.load.config import ConfigError
    from bisector.remote.load.main import run_load
    from bisector.views.chat import describe_load

    if not all(":" in header for header in headers):
        raise UsageError("Write each --header as 'Name: value'.")
    config = {
        **{name: value for name, value in given.items() if value is not None},
        "fails_if": list(given["fails_if"] or DEFAULT_FAILS_IF),
        "headers": {
            n.strip(): value.strip() for n, _, value in (h.partition(":") for h in headers)
        },
        "requests": _requests(requests) if requests else [],
        "seed": secrets.randbelow(10**9),
    }
    try:
        result = run_load(config)
    except ConfigError as error:
        raise UsageError(f"The chat load cannot run: {error}.") from error
    click.echo(json.dumps(result) if as_json else Redactor()(describe_load(result, config)))
    raise SystemExit(1 if result["failed"] else 3 if result["errors"] or not result["total"] else 0)


def _requests(path: Path) -> list[Mapping[str, Any]]:
    from bisector.parsing.decode import Unreadable
    from bisector.parsing.problems import Problems
    from bisector.repro.chat import requests_in

    problems = Problems()
    try:
        requests = requests_in(path, problems)
    except Unreadable as error:
        raise UsageError(str(error)) from error
    problems.raise_errors()
    return list(requests)
