"""Connects a campaign to this process: its signals, its terminal and the clock."""

import os
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from bisector.cli.secrets import REDACT
from bisector.engine.controller import Controller
from bisector.journal import findings
from bisector.journal.state import State
from bisector.model.cancel import CancelToken
from bisector.model.clock import SystemClock
from bisector.model.errors import Stop
from bisector.views.files import result_text
from bisector.views.progress import Progress
from bisector.views.terminal import make_console, print_summary


@contextmanager
def controller() -> Iterator[Controller]:
    token = CancelToken(SystemClock())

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
                console.print(f"{REDACT(question)} [y/N] ", end="", markup=False, highlight=False)
                while not select.select([sys.stdin], [], [], 0.1)[0]:
                    token.check()
                return sys.stdin.readline().strip().lower() in ("y", "yes")

        wired = Controller(token, REDACT, progress, ask if _someone_is_there() else None)
        with wired.logging_errors():
            yield wired


def _someone_is_there() -> bool:
    with suppress(OSError):  # a job in the background would be stopped by reading
        return os.isatty(2) and os.tcgetpgrp(0) == os.getpgrp()
    return os.isatty(0) and os.isatty(2)


def conclude(state: State, folder: Path, as_json: bool, code: int | None = None) -> NoReturn:
    print_summary(make_console(sys.stderr if as_json else sys.stdout), state, folder)
    if as_json:
        make_console(sys.stdout).file.write(result_text(state))
    make_console(sys.stdout).file.flush()
    sys.exit(findings.exit_code(state) if code is None else code)
