"""Tells what a campaign is doing, as it happens."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.rule import Rule
from rich.text import Text

from bisector.journal import events as e
from bisector.journal.state import State
from bisector.model.wait import Wait
from bisector.views.document import harmless, say
from bisector.views.printing import hanging, lines, print_lines, text
from bisector.views.wording.narration import Entry, configuration, narrate, on_its_replica
from bisector.views.wording.standing import Standing, standing
from bisector.views.wording.waiting import Awaited, awaited, still_waiting

_MOST_FLIPS_LOGGED = 30
_SILENCE = 50.0  # seconds. With the time to ask the hosts for their logs, it is under a minute


class Progress:
    """The journal's listener that shows progress. Its console comes from `make_console`."""

    def __init__(self, console: Console, silence: float = _SILENCE) -> None:
        self.waits: Callable[[], Mapping[str, Wait]] = dict  # by replica; any thread may ask
        self._console, self._silence = console, silence
        self._spoke_at = self._moved_at = time.monotonic()
        self._awaited: Awaited | None = None
        self._closed = threading.Event()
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
        else:
            self._closed, self._spoke_at = threading.Event(), time.monotonic()
            threading.Thread(target=self._break_silences, args=(self._closed,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        if self._live:
            self._live.stop()
            self._live = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Takes the panel down, so that a question can be asked."""
        was_up = self._live is not None or not (self._console.is_terminal or self._closed.is_set())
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
            self._awaited, self._moved_at = awaited(state), time.monotonic()
            begun = None if entry else _beginning(event, state)
            self._print(at, entry or (begun and on_its_replica(begun, event, state)))

    def _break_silences(self, closed: threading.Event) -> None:
        """Whoever follows a log must be able to tell a long wait from a hang."""
        while not closed.wait(max(self._spoke_at + self._silence - time.monotonic(), 0.01)):
            if time.monotonic() - self._spoke_at >= self._silence:
                said = still_waiting(self._awaited, self.waits(), time.monotonic() - self._moved_at)
                if not closed.is_set():
                    self._print(time.time(), Entry("waiting", said))

    def _print(self, at: float, entry: Entry | None) -> None:
        if entry is None:
            return
        self._spoke_at = time.monotonic()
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
