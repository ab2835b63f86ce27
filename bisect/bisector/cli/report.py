"""`bisect report`."""

from pathlib import Path

import click

import bisector
from bisector.cli.options import folder_argument, json_option


@click.command()
@folder_argument
@json_option
def report(folder: Path | None, as_json: bool) -> None:
    """Write a campaign's reports anew, and print report.md."""
    from bisector.journal.folder import Folder

    campaign = bisector.Campaign.open(folder)
    where, files = Folder(campaign.dir), campaign.reports()
    try:
        for name, text in files.items():
            where.write(name, text)
        click.echo(f"Wrote {', '.join(files)} in {where.path}.", err=True)
    except OSError as error:
        click.echo(f"The reports in {where.path} were not written: {error.strerror}.", err=True)
    click.echo(files["result.json" if as_json else "report.md"], nl=False)
