"""Tells what a campaign is doing, as it happens."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.rule import Rule
from rich.text import Text

from bisector.journal import events as e
from bisector.journal.state import State
from bisector.views.document import harmless, say
from bisector.views.printing import hanging, lines, print_lines, text
from bisector.views.wording.narration import Entry, configuration, narrate, on_its_replica
from bisector.views.wording.standing import Standing, standing

_MOST_FLIPS_LOGGED = 30


class Progress:
    """The journal's listener that shows progress. Its console comes from `make_console`."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._live: Live | None = None
        self._latest: tuple[Standing, float] | None = None  # and when it was taken

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live = Live(
                console=self._console,
                get_renderable=self._panel,
                refresh_per_second=2,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start(refresh=True)
            self._console.show_cursor()  # or `kill -9` would leave it hidden
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Takes the panel down, so that a question can be asked."""
        was_up = self._live is not None
        self.__exit__()
        try:
            yield
        finally:
            if was_up:
                self.__enter__()

    def __call__(self, at: float, event: e.Event, state: State) -> None:
        entry = narrate(event, state, kept=state.kept is not None)
        if isinstance(event, e.Ended) and state.began.command == "restore" and state.as_found:
            entry = None  # it repeats why the campaign stopped; the restore itself went well
        if self._console.is_terminal:
            self._latest = None if state.ended else (standing(state), time.monotonic())
            self._print(at, entry)
        else:
            begun = None if entry else _beginning(event, state)
            self._print(at, entry or (begun and on_its_replica(begun, event, state)))

    def _print(self, at: float, entry: Entry | None) -> None:
        if entry is None:
            return
        clock = "%H:%M:%S" if self._console.is_terminal else "%Y-%m-%d %H:%M:%S"
        stamp = time.strftime(clock, time.localtime(at))
        lead = Text.assemble((stamp, "dim"), f" {harmless(entry.subject):<8} ")
        if self._console.is_terminal:
            print_lines(self._console, hanging(self._console, lead, text(entry.text)))
        else:  # every line of a log has its time
            print_lines(self._console, (lead + row for row in text(entry.text).split()))

    def _panel(self) -> RenderableType:
        if (latest := self._latest) is None:
            return Group()
        table = latest[0].table(time.monotonic() - latest[1])
        return Group(Rule(style="dim"), *lines(self._console, table))


def _beginning(event: e.Event, state: State) -> Entry | None:
    """What the panel would show. A log needs it too, to say what was flipped when it broke off."""
    match event:
        case e.BootStarted(trigger=None):
            what = configuration(state, event, _MOST_FLIPS_LOGGED)
            return Entry(event.boot, say("{} {}", "measuring" if event.found else "starting", what))
        case e.NodeStarted(node="triggers") if state.outline.triggers:
            return Entry("trigger", say("varying the load, with no restart"))
        case e.Restoring() if not state.kept:
            return Entry("restore", say("begun"))
    return None
