"""`bisect apply`, and `bisect rollback`, which is the same the other way round."""

from functools import partial
from pathlib import Path

import click

import bisector
from bisector.cli.options import allow_option, folder_argument, json_option, set_option
from bisector.model.errors import NotAsFound, Stop
from bisector.model.level import Allow


def _command(name: str, summary: str) -> click.Command:
    @click.command(name, help=summary)
    @folder_argument
    @allow_option
    @set_option
    @json_option
    @click.option("--dry-run", is_flag=True, help="Only show the diff.")
    def command(
        folder: Path | None,
        allow: Allow | None,
        settings: dict[str, str],
        as_json: bool,
        dry_run: bool,
        nearest: bool = False,
    ) -> None:
        from bisector.cli import wiring
        from bisector.views.terminal import print_diff

        campaign = bisector.Campaign.open(folder, front_end=wiring.terminal)
        switch = partial(campaign.apply, nearest=nearest) if name == "apply" else campaign.rollback
        show = partial(print_diff, wiring.console_for_people(as_json))
        try:
            result = switch(allow=allow, vars=settings, dry_run=dry_run, on_diff=show)
        except bisector.Unfinished as stopped:
            wiring.conclude(stopped.result, as_json, stopped.exit_code)
        except (Stop, NotAsFound):
            if as_json:
                wiring.write_json(campaign.result().to_dict())
            raise
        if not dry_run:
            wiring.conclude(result, as_json, 0)

    return command


apply = click.option(
    "--nearest", is_flag=True, help="Keep the passing value next to a boundary, in place of `to`."
)(_command("apply", "Make the fix permanent, with a backup."))
rollback = _command("rollback", "Undo a change that was applied or kept.")
