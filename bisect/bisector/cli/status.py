"""`bisect status`."""

import json
import sys
import time
from pathlib import Path

import click

import bisector
from bisector.cli.options import folder_argument, json_option


@click.command()
@folder_argument
@json_option
def status(folder: Path | None, as_json: bool) -> None:
    """Show where a campaign stands. No host is contacted."""
    from bisector.views.terminal import make_console, print_status

    campaign = bisector.Campaign.open(folder)
    result, running = campaign.result(), campaign.is_running
    state = result.state
    if as_json:
        now = {"running": running, "step": state.node, "flipped": list(state.flipped)}
        click.echo(json.dumps({**result.to_dict(), **now}, indent=2))
    else:
        print_status(make_console(sys.stdout), state, campaign.dir, running, time.time())
