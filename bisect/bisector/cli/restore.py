"""`bisect restore`."""

import sys
from pathlib import Path

import click

import bisector
from bisector.cli.options import folder_argument


@click.command()
@folder_argument
@click.option("--accept-edits", is_flag=True, help="Keep someone else's edit, and restart with it.")
def restore(folder: Path | None, accept_edits: bool) -> None:
    """Put the service back as found, and verify it.

    It works with the plan gone or the journal damaged. A running campaign is stopped first.
    """
    from bisector.cli import wiring
    from bisector.views.terminal import make_console, print_restore

    campaign = bisector.Campaign.open(folder, unfinished=True, front_end=wiring.terminal)
    done = campaign.restore(accept_edits=accept_edits)
    acted = done.was_running or done.was_due
    print_restore(make_console(sys.stdout), done.state, done.dir, done.was_running, acted)
