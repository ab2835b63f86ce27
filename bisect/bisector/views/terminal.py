"""The console, and a campaign's ending and status on it."""

import errno
import os
import shlex
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TextIO, cast

from rich.console import Console
from rich.text import Text

from bisector.journal import findings
from bisector.journal.state import State
from bisector.views.document import (
    Bullets,
    Diff,
    Paragraph,
    Phrase,
    Prose,
    joined,
    say,
    styled,
    told,
)
from bisector.views.printing import (
    hanging,
    print_blocks,
    print_heading,
    print_lines,
    print_verbatim,
    text,
)
from bisector.views.tried import Tried, tried_summary
from bisector.views.wording import ending
from bisector.views.wording.answer import answer, cut_short, grounds
from bisector.views.wording.failure import what_failed
from bisector.views.wording.figures import headline, word
from bisector.views.wording.standing import standing
from bisector.views.wording.where import where

_KILLED = "The controller was killed before it could finish. This is the last that it recorded."
_SELF_RESTORE = "The host restores itself when its lease runs out, but nobody has verified that."


class _Forgiving:
    """A stream that never raises, because a lost terminal must not stand in a restore's way."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.encoding = stream.encoding or "utf-8"

    def write(self, text: str) -> int:
        fitting = text.encode(self.encoding, "backslashreplace").decode(self.encoding)
        self._try(lambda: self._stream.write(fitting))
        return len(text)

    def flush(self) -> None:
        self._try(self._stream.flush)

    def _try(self, action: Callable[[], object]) -> None:
        with suppress(OSError, ValueError):
            try:
                action()
            except OSError as error:
                # Python flushes once more as it exits, and would turn the exit code into 120.
                if error.errno in (errno.EPIPE, errno.EIO):
                    with open(os.devnull, "wb") as nowhere:
                        os.dup2(nowhere.fileno(), self._stream.fileno())


def make_console(stream: TextIO) -> Console:
    """A console whose writes cannot fail, with colour only at a terminal."""
    is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
    return Console(
        file=cast(TextIO, _Forgiving(stream)),
        force_terminal=is_terminal,
        force_interactive=is_terminal,
        color_system="auto" if is_terminal and not os.environ.get("NO_COLOR") else None,
        soft_wrap=not is_terminal,
        markup=False,
        emoji=False,
        highlight=False,
    )


def print_diff(console: Console, diff: str) -> None:
    """Prints a diff in colour."""
    print_blocks(console, [Diff(diff)])


def print_summary(console: Console, state: State, folder: Path, notice: str = "") -> None:
    """Prints how a command ended. `notice` says that this is an earlier ending, printed again."""
    if notice:
        console.print()
        first, _, rest = notice.partition("\n")
        print_blocks(console, [Paragraph(styled(first, "notable"), "lead"), *told("{}", rest)])
    if notice or state.began.command not in findings.SWITCHES:
        _print_result(console, state, folder)
        return
    console.print()  # `apply` and `rollback` have shown their diff, and the answer is known
    print_blocks(console, [*cut_short(state), *ending.service(state)])
    _print_next(console, state, folder)


def print_tried(console: Console, tried: Tried, folder: Path) -> None:
    """Prints how `bisect try` ended."""
    console.print()
    print_blocks(console, tried_summary(tried))
    if not tried.state.as_found:
        _print_next(console, tried.state, folder)


def print_restore(console: Console, state: State, folder: Path, stopped: bool, acted: bool) -> None:
    """How `stop` and `restore` end. `acted` is false if they found nothing to do."""
    did = "stopped" if stopped else "restored" if acted else "not running, and nothing to restore"
    _print(console, say("`{}`: {}.", str(folder), did))
    if not acted:
        _print(console, say("This is how it ended. The service was not looked at again."))
    print_blocks(console, ending.service(state))
    if state.kept:
        _print_next(console, state, folder)


def _print_result(console: Console, state: State, folder: Path) -> None:
    console.print()
    _print(console, _title(state, headline(state)))
    console.print()
    lead, *support = answer(state)
    print_blocks(console, [lead])
    if len(support) > 1:
        console.print()
    _print_points(console, support)
    _print_section(console, "What failed", what_failed(state))
    if place := where(state):
        console.print()
        print_lines(console, hanging(console, Text.assemble(("Where", "bold"), "  "), text(place)))
    title = "Change" if state.change else "Fix" if findings.causes(state) else "What to do"
    _print_section(console, title, [*ending.fix(state), *ending.diff(state)])
    if points := grounds(state):
        print_heading(console, "Evidence")
        _print_points(console, points)
    _print_section(console, "Rejected cures", ending.cures(state, briefly=True))
    _print_section(console, "Stages", ending.stages(state, briefly=True) if state.change else [])
    console.print()
    print_blocks(console, ending.service(state))
    if reports := [f for f in (folder / "report.html", folder / "report.md") if os.path.exists(f)]:
        _print(console, say("Reports:"))
        print_verbatim(console, "\n".join(map(str, reports)), 2)
    _print_next(console, state, folder)


def _print_points(console: Console, blocks: Iterable[Prose]) -> None:
    for block in blocks:
        if isinstance(block, Paragraph):
            print_blocks(console, [Bullets([block.text])], 2)
        else:
            print_blocks(console, [block], 4)


def print_status(console: Console, state: State, folder: Path, running: bool, now: float) -> None:
    """Prints where a campaign stands, or its result if it has ended."""
    if state.ended and not running:
        _print_result(console, state, folder)
        return
    _print(console, _title(state, styled("running", "good") if running else word("killed")))
    since = now - state.timeline[-1][0] if running and state.timeline else 0
    print_blocks(console, [standing(state).table(since)], 2)
    if not running:
        console.print()
        _print(console, say(_KILLED))
        print_blocks(console, ending.service(state))
        if not state.as_found:
            _print(console, say(_SELF_RESTORE))
        _print_next(console, state, folder)


def _title(state: State, status: Phrase) -> Phrase:
    name = say("`{}`: {}", state.outline.name, status)
    return joined((name, ending.cost(state) if state.ended else ()), ", after ")


def _print(console: Console, phrase: Phrase) -> None:
    print_blocks(console, [Paragraph(phrase)])


def _print_section(console: Console, title: str, blocks: list[Prose]) -> None:
    if blocks:
        print_heading(console, title)
        print_blocks(console, blocks, 2)


def _print_next(console: Console, state: State, folder: Path) -> None:
    if step := ending.next_command(state, shlex.quote(str(folder))):
        purpose, command = step
        _print(console, say("{}:", purpose))
        print_verbatim(console, command, 2, "bold")
    print_blocks(console, ending.if_edited(state))
