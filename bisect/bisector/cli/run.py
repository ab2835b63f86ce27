"""`bisect run`."""

from pathlib import Path
from typing import Any

import click

import bisector
from bisector.cli import options
from bisector.model.goal import Goal
from bisector.model.level import Allow


@click.command()
@click.argument("plan", type=click.Path(path_type=Path))
@options.site_option
@options.set_option
@options.allow_option
@options.goal_option
@options.replicas_option
@options.dir_option
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Seed the search's lots.")
@options.json_option
@click.option("--keep", is_flag=True, help="Leave an accepted change in place.")
@options.amend_option
@click.option("--fresh", is_flag=True, help="Set the earlier campaign aside, and start anew.")
@options.dry_run_option
@click.option("--mermaid", is_flag=True, help="A dry run that prints only the DAG, as Mermaid.")
@click.option("--approve", metavar="DIGEST", help="Run only if all is as in that dry run.")
def run(
    plan: Path,
    site: Path | None,
    settings: dict[str, str],
    allow: Allow | None,
    goal: Goal | None,
    replicas: int | None,
    folder: Path | None,
    seed: int | None,
    as_json: bool,
    keep: bool,
    amend: bool,
    fresh: bool,
    dry_run: bool,
    mermaid: bool,
    approve: str | None,
) -> None:
    """Run PLAN, resume its campaign, or print its result."""
    if approve is not None and (dry_run or mermaid):
        raise click.UsageError("--approve starts the run, so it cannot go with --dry-run.")
    from bisector.cli import wiring

    given: dict[str, Any] = {"site": site, "vars": settings, "allow": allow, "goal": goal}
    given |= {"dir": folder, "seed": seed, "keep": keep, "amend": amend, "fresh": fresh}
    given |= {"replicas": replicas}
    if dry_run or mermaid:
        wiring.show_dry_run(lambda: bisector.dry_run(plan, **given), as_json, mermaid)
    else:
        result = bisector.run(plan, **given, approve=approve, front_end=wiring.terminal)
        wiring.conclude(result, as_json)
