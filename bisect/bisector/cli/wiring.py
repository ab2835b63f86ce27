"""Connects a campaign to this process: its signals, its terminal and the clock."""

import json
import os
import select
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NoReturn

from rich.console import Console

from bisector.api.results import DryRun, Result, Unfinished
from bisector.engine.controller import Controller
from bisector.journal.redaction import Redactor
from bisector.model.cancel import CancelToken
from bisector.model.clock import SystemClock
from bisector.model.errors import Stop
from bisector.views.dry_run import print_dry_run
from bisector.views.progress import Progress
from bisector.views.terminal import make_console, print_summary


@contextmanager
def terminal() -> Iterator[Controller]:
    """The command line's front end: signals stop the work, and standard error shows it."""
    token, redact = CancelToken(SystemClock()), Redactor()

    def on_signal(number: int, _: object) -> None:
        token.cancel(Stop("signal", f"Stopped by {signal.Signals(number).name}."))

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        # Under nohup, the user has asked to outlive the terminal.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, on_signal)
    console = make_console(sys.stderr)
    with Progress(console) as progress:

        def ask(question: str) -> bool:
            with progress.paused():
                console.print(f"{redact(question)} [y/N] ", end="", markup=False, highlight=False)
                while not select.select([sys.stdin], [], [], 0.1)[0]:
                    token.check()
                return sys.stdin.readline().strip().lower() in ("y", "yes")

        asks = ask if _someone_is_there() else None
        controller = Controller(token, redact, progress, asks, takes_signals=True)
        progress.waits = controller.waits.now
        yield controller


def _someone_is_there() -> bool:
    with suppress(OSError):  # a job in the background would be stopped by reading
        return os.isatty(2) and os.tcgetpgrp(0) == os.getpgrp()
    return os.isatty(0) and os.isatty(2)


def console_for_people(as_json: bool) -> Console:
    """Where an ending is told: standard output, unless that is kept for JSON."""
    return make_console(sys.stderr if as_json else sys.stdout)


def write(text: str) -> None:
    """Writes to standard output, which may be closed or broken."""
    stream = make_console(sys.stdout).file
    stream.write(text)
    stream.flush()


def write_json(data: Mapping[str, object]) -> None:
    """Writes a result to standard output."""
    write(json.dumps(data, indent=2) + "\n")


def conclude(result: Result, as_json: bool, code: int | None = None) -> NoReturn:
    """Prints a command's ending, and exits with `code` or else the result's."""
    print_summary(console_for_people(as_json), result.state, result.dir, result.notice)
    if as_json:
        write_json(result.to_dict())
    write("")
    sys.exit(result.exit_code if code is None else code)


def show_dry_run(make: Callable[[], DryRun], as_json: bool, mermaid: bool = False) -> None:
    """Makes a dry run and prints it. If it is stopped, the JSON is that of a stopped campaign."""
    try:
        shown = make()
    except Unfinished as stopped:
        if as_json:
            write_json(stopped.result.to_dict())
        raise
    if mermaid:
        write(shown.mermaid() + "\n")
    elif as_json:
        write_json(shown.to_dict())
    else:
        print_dry_run(make_console(sys.stdout), shown.preview)
