"""`bisect run`."""

import json
import sys
from pathlib import Path

import click

from bisector.cli.options import allow_option, goal_option, json_option, set_option, site_option
from bisector.model.errors import Stop
from bisector.model.goal import Goal


@click.command()
@click.argument("plan", type=click.Path(path_type=Path))
@site_option
@set_option
@allow_option
@goal_option
@click.option(
    "--dir",
    "folder",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="The campaign's folder. [default: .bisect/NAME]",
)
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Seed the search's lots.")
@json_option
@click.option("--keep", is_flag=True, help="Leave an accepted change in place.")
@click.option("--fresh", is_flag=True, help="Set the earlier campaign aside, and start anew.")
@click.option("--dry-run", is_flag=True, help="Show what would happen. Run and write nothing.")
@click.option("--mermaid", is_flag=True, help="A dry run that prints only the DAG, as Mermaid.")
@click.option("--approve", metavar="DIGEST", help="Run only if all is as in that dry run.")
def run(
    plan: Path,
    site: Path | None,
    settings: dict[str, str],
    allow: str | None,
    goal: Goal | None,
    folder: Path | None,
    seed: int | None,
    as_json: bool,
    keep: bool,
    fresh: bool,
    dry_run: bool,
    mermaid: bool,
    approve: str | None,
) -> None:
    """Run PLAN, resume its campaign, or print its result."""
    if approve is not None and (dry_run or mermaid):
        raise click.UsageError("--approve starts the run, so it cannot go with --dry-run.")
    from bisector.cli import wiring
    from bisector.cli.secrets import REDACT
    from bisector.engine import running
    from bisector.engine.request import Invocation, Request
    from bisector.journal.folder import Folder

    invocation = Invocation(
        str(plan), str(site) if site else None, settings, allow, keep, goal=goal
    )
    loaded = invocation.load()
    REDACT.add(loaded.secrets)
    where = Folder(folder or invocation.default_folder(loaded))
    request = Request(loaded, invocation, where, seed, fresh, approve)
    if dry_run or mermaid:
        from bisector.engine.controller import Controller
        from bisector.engine.preview import preview
        from bisector.engine.running import unopened
        from bisector.model.cancel import CancelToken
        from bisector.views import dry_run as view
        from bisector.views.files import result_text
        from bisector.views.terminal import make_console

        quiet = Controller(CancelToken(), REDACT, lambda *_: None)
        try:
            shown = preview(request, quiet)
        except Stop as stop:
            if as_json:
                click.echo(result_text(unopened(loaded, stop, quiet)), nl=False)
            raise
        if mermaid or as_json:
            click.echo(
                view.mermaid(shown) if mermaid else json.dumps(view.dry_run_json(shown), indent=2)
            )
        else:
            view.print_dry_run(make_console(sys.stdout), shown)
        return
    with wiring.controller() as controller:
        state = running.run(request, controller)
    wiring.conclude(state, where.path, as_json)
