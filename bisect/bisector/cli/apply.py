"""`bisect apply`, and `bisect rollback`, which is the same the other way round."""

import sys
from pathlib import Path

import click

from bisector.cli.options import allow_option, folder_argument, json_option, set_option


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
    ) -> None:
        from bisector.campaign.applying import switch
        from bisector.cli import wiring
        from bisector.journal.folder import find
        from bisector.views.terminal import make_console, print_diff

        where, console = find(folder), make_console(sys.stderr if as_json else sys.stdout)
        with wiring.controller() as controller:
            state = switch(
                where,
                controller,
                lambda diff: print_diff(console, diff),
                rollback=name == "rollback",
                settings=settings,
                allow=allow,
                dry_run=dry_run,
            )
        if not dry_run:
            done = (state.kept is None) == (name == "rollback")
            wiring.conclude(
                state, where.path, as_json, 4 if not state.as_found else 0 if done else 3
            )

    return command


apply = _command("apply", "Make the fix permanent, with a backup.")
rollback = _command("rollback", "Undo a change that was applied or kept.")
