"""`bisect stop`."""

from pathlib import Path

import click

from bisector.cli.options import folder_argument
from bisector.cli.restore import restore


@click.command()
@folder_argument
@click.pass_context
def stop(context: click.Context, folder: Path | None) -> None:
    """Stop a running campaign, and wait for its restore."""
    context.invoke(restore, folder=folder)
