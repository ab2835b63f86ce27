"""`bisect resume`."""

from dataclasses import replace
from pathlib import Path

import click

from bisector.cli.options import allow_option, folder_argument, goal_option, json_option, set_option
from bisector.model.goal import Goal


@click.command()
@folder_argument
@allow_option
@goal_option
@set_option
@json_option
def resume(
    folder: Path | None,
    allow: str | None,
    goal: Goal | None,
    settings: dict[str, str],
    as_json: bool,
) -> None:
    """Carry on with a campaign, with the options that it had."""
    from bisector.cli import wiring
    from bisector.cli.secrets import REDACT
    from bisector.engine import running
    from bisector.engine.request import Request, stored_invocation, stored_plan
    from bisector.journal.folder import find

    where = find(folder)
    invocation = stored_invocation(where, settings, allow)
    invocation = replace(invocation, goal=goal or invocation.goal)
    plan = invocation.load() if Path(invocation.plan).exists() else stored_plan(invocation, where)
    REDACT.add(plan.secrets)
    with wiring.controller() as controller:
        state = running.run(Request(plan, invocation, where), controller)
    wiring.conclude(state, where.path, as_json)
