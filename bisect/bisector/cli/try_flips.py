"""`bisect try`."""

import sys
from pathlib import Path

import click

import bisector
from bisector.cli import options
from bisector.model.level import Allow


def _flips(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str | None]:
    flips: dict[str, str | None] = {}
    for name, equals, value in (each.partition("=") for each in given):
        if name in flips:
            raise click.BadParameter(f"{name!r} is given twice. A boot has one value for each.")
        flips[name] = value if equals else None
    return flips


@click.command("try")
@click.argument("plan", type=click.Path(path_type=Path))
@click.option(
    "--flip",
    "flips",
    multiple=True,
    required=True,
    metavar="NAME[=VALUE]",
    callback=_flips,
    help="Flip a toggle, to its `to` or to VALUE. May be repeated.",
)
@click.option(
    "--runs", type=click.IntRange(1), default=1, metavar="N", help="Run the repro N times."
)
@click.option("--hold", default="0s", metavar="DURATION", help="Wait this long before the restore.")
@options.site_option
@options.set_option
@options.allow_option
@options.replicas_option
@options.dir_option
@options.amend_option
@options.json_option
def try_flips(
    plan: Path,
    flips: dict[str, str | None],
    runs: int,
    hold: str,
    site: Path | None,
    settings: dict[str, str],
    allow: Allow | None,
    replicas: int | None,
    folder: Path | None,
    amend: bool,
    as_json: bool,
) -> None:
    """Make one boot with chosen flips, measure it, and restore."""
    from bisector.cli import wiring
    from bisector.views.terminal import print_tried

    result = bisector.try_flips(
        plan,
        flips,
        runs=runs,
        hold=hold,
        allow=allow,
        dir=folder,
        site=site,
        vars=settings,
        amend=amend,
        replicas=replicas,
        front_end=wiring.terminal,
    )
    print_tried(wiring.console_for_people(as_json), result.tried, result.dir)
    if as_json:
        wiring.write_json(result.to_dict())
    wiring.write("")
    sys.exit(result.exit_code)
