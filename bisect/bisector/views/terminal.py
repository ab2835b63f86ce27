"""The ending and the status, at a terminal."""

from pathlib import Path
from typing import TextIO

from rich.console import Console

from bisector.journal.state import State
from bisector.views import findings


def make_console(stream: TextIO) -> Console:
    return Console(file=stream, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_summary(console: Console, state: State, folder: Path) -> None:
    console.print(findings.outcome(state), findings.causes(state), findings.fix(state), folder)
    console.print(state.ended, state.trouble)


def print_diff(console: Console, diff: str) -> None:
    console.print(diff)


def print_status(console: Console, state: State, folder: Path, running: bool, now: float) -> None:
    console.print(state.node, state.flipped, running)
    print_summary(console, state, folder)
