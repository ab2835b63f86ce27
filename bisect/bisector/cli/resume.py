"""`bisect resume`."""

from pathlib import Path

import click

import bisector
from bisector.cli import options
from bisector.model.goal import Goal
from bisector.model.level import Allow


@click.command()
@options.folder_argument
@options.allow_option
@options.goal_option
@options.replicas_option
@options.set_option
@options.json_option
@options.amend_option
@options.dry_run_option
def resume(
    folder: Path | None,
    allow: Allow | None,
    goal: Goal | None,
    replicas: int | None,
    settings: dict[str, str],
    as_json: bool,
    amend: bool,
    dry_run: bool,
) -> None:
    """Carry on with a campaign, with the options that it had."""
    from bisector.cli import wiring

    campaign = bisector.Campaign.open(folder, front_end=wiring.terminal)
    if dry_run:
        wiring.show_dry_run(
            lambda: campaign.dry_run(
                allow=allow, vars=settings, goal=goal, amend=amend, replicas=replicas
            ),
            as_json,
        )
    else:
        result = campaign.resume(
            allow=allow, vars=settings, goal=goal, amend=amend, replicas=replicas
        )
        wiring.conclude(result, as_json)
