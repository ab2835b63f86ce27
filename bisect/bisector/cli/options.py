"""Options that several commands share."""

from pathlib import Path
from typing import get_args

import click

from bisector.model.goal import GOALS
from bisector.model.level import Allow

LEVELS = get_args(Allow)


def _settings(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    for pair in given:
        if not pair.partition("=")[0] or "=" not in pair:
            raise click.BadParameter(f"{pair!r} should be NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in given)


site_option = click.option(
    "--site", type=click.Path(path_type=Path), metavar="FILE", help="Use this site, not the plan's."
)
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_settings,
    help="Set a variable. May be repeated.",
)
allow_option = click.option(
    "--allow", type=click.Choice(LEVELS), help="The most disruptive level that may run."
)
goal_option = click.option(
    "--goal",
    type=click.Choice(GOALS),
    help="How far to search. Raising it carries on from the boots.",
)
replicas_option = click.option(
    "--replicas",
    type=click.IntRange(1),
    metavar="N",
    help="Set the number of replicas, or use the first N that are listed.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
folder_argument = click.argument(
    "folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path, file_okay=False)
)
dir_option = click.option(
    "--dir",
    "folder",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="The campaign's folder. [default: .bisect/NAME]",
)
amend_option = click.option(
    "--amend", is_flag=True, help="Go on under a changed plan, and keep the boots so far."
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Show what would happen. Run and write nothing."
)
