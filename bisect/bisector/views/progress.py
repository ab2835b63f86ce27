"""Tells what a campaign is doing, as it happens."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console

from bisector.journal.events import Event
from bisector.journal.state import State


class Progress:
    def __init__(self, console: Console) -> None:
        self._console = console

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._console.file.flush()

    def __call__(self, at: float, event: Event, state: State) -> None:
        self._console.print(repr(event)[:200])

    @contextmanager
    def paused(self) -> Iterator[None]:
        yield
