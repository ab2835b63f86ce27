"""`bisect apply`, and `bisect rollback`, which is the same the other way round."""

import sys
from functools import partial
from pathlib import Path

import click

from bisector.cli.options import allow_option, folder_argument, json_option, set_option
from bisector.model.errors import NotAsFound, Stop


def _command(name: str, summary: str) -> click.Command:
    @click.command(name, help=summary)
    @folder_argument
    @allow_option
    @set_option
    @json_option
    @click.option("--dry-run", is_flag=True, help="Only show the diff.")
    def command(
        folder: Path | None,
        allow: str | None,
        settings: dict[str, str],
        as_json: bool,
        dry_run: bool,
        nearest: bool = False,
    ) -> None:
        from bisector.cli import wiring
        from bisector.engine.applying import Switch, switch
        from bisector.journal.codec import read_state
        from bisector.journal.folder import find
        from bisector.views.files import result_text
        from bisector.views.terminal import make_console, print_diff

        where, console = find(folder), make_console(sys.stderr if as_json else sys.stdout)
        wish = Switch(
            name == "rollback", settings, allow, dry_run, partial(print_diff, console), nearest
        )
        try:
            with wiring.controller() as controller:
                state = switch(where, controller, wish)
        except (Stop, NotAsFound):
            if as_json:
                click.echo(result_text(read_state(where.journal)), nl=False)
            raise
        if not dry_run:
            code = 4 if not state.as_found else 0 if wish.is_done(state) else 3
            wiring.conclude(state, where.path, as_json, code)

    return command


apply = click.option(
    "--nearest", is_flag=True, help="Keep the passing value next to a boundary, in place of `to`."
)(_command("apply", "Make the fix permanent, with a backup."))
rollback = _command("rollback", "Undo a change that was applied or kept.")
