"""A timer that fires while the keeper works, even inside a regex or a blocking read."""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from . import clock

_watchers: list[Callable[[], None]] = []


class Overrun(Exception):
    """Work took longer than its `time_limit`."""


def _fire(*_: object) -> None:
    for watcher in list(_watchers):
        watcher()


@contextmanager
def periodically(watcher: Callable[[], None]) -> Iterator[None]:
    """Calls `watcher` four times a second, wherever the main thread is. It may raise."""
    if not _watchers:
        signal.signal(signal.SIGALRM, _fire)
        signal.setitimer(signal.ITIMER_REAL, 0.25, 0.25)
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)
        if not _watchers:
            signal.setitimer(signal.ITIMER_REAL, 0)


@contextmanager
def time_limit(seconds: float, what: str) -> Iterator[None]:
    """Raises Overrun in work that takes too long. The work must be safe to cut off anywhere."""
    deadline = clock.uptime() + seconds

    def watcher() -> None:
        if clock.uptime() > deadline:
            raise Overrun(f"{what} took more than {seconds:g}s")

    with periodically(watcher):
        yield
