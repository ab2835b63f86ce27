"""The `bisect` command. Commands import the engine only when they run, so --help is quick."""

import gc
import os
import sys
from contextlib import suppress
from typing import Any

import click

from bisector.cli.apply import apply, rollback
from bisector.cli.chat import chat
from bisector.cli.init import init
from bisector.cli.report import report
from bisector.cli.restore import restore
from bisector.cli.resume import resume
from bisector.cli.run import run
from bisector.cli.status import status
from bisector.cli.stop import stop
from bisector.cli.try_flips import try_flips
from bisector.cli.validate import validate
from bisector.model.errors import BisectError, PlanError, Stop


class _Commands(click.Group):
    """The group of all commands. It turns each error into a message and an exit code."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use

    def main(self, *args: Any, **options: Any) -> Any:
        _open_closed_streams()
        gc.set_threshold(50_000)  # imports make many objects, and little garbage
        return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # before our own handlers are set, so nothing was changed
            sys.exit(Stop.exit_code)
        except BisectError as error:
            with suppress(OSError):
                click.echo(_explain(error), err=True)
            sys.exit(error.exit_code)


def _open_closed_streams() -> None:
    """Points closed standard streams at nothing, or the journal would be given their numbers."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            os.set_inheritable(number, True)
            setattr(sys, name, open(number, "w" if number else "r", closefd=False))  # noqa: SIM115


def _explain(error: BisectError) -> str:
    from bisector.journal.redaction import Redactor
    from bisector.views.diagnostics import render_diagnostics
    from bisector.views.document import harmless

    text = render_diagnostics(error.diagnostics) if isinstance(error, PlanError) else str(error)
    return "\n".join(map(harmless, Redactor()(text).split("\n")))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bisector", prog_name="bisect")
def main() -> None:
    """Find which setting makes a live service fail now and then, and leave it as found.

    \b
    Start with:
      bisect init serve.sh            write a plan from a launch script
      bisect run PLAN --dry-run       see what it would do
    """


for _command in (
    *(init, validate, chat, run, try_flips, status),
    *(stop, resume, restore, report, apply, rollback),
):
    main.add_command(_command)
