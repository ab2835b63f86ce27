"""`bisect status`."""

import json
import sys
import time
from pathlib import Path

import click

from bisector.cli.options import folder_argument, json_option


@click.command()
@folder_argument
@json_option
def status(folder: Path | None, as_json: bool) -> None:
    """Show where a campaign stands. No host is contacted."""
    from bisector.journal.codec import read_state
    from bisector.journal.folder import find
    from bisector.views.result import result
    from bisector.views.terminal import make_console, print_status

    where = find(folder)
    state, running = read_state(where.journal), where.controller() is not None
    if as_json:
        now = {"running": running, "step": state.node, "flipped": list(state.flipped)}
        click.echo(json.dumps({**result(state), **now}, indent=2))
    else:
        print_status(make_console(sys.stdout), state, where.path, running, time.time())
