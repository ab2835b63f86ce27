"""A timer that beats while the keeper works, even inside a regex or a blocking read."""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from . import clock

_watchers: list[Callable[[], None]] = []


class Overrun(Exception):
    pass


def _beat(*_: object) -> None:
    for watcher in list(_watchers):
        watcher()


@contextmanager
def every_beat(watcher: Callable[[], None]) -> Iterator[None]:
    """Calls `watcher` four times a second, wherever the main thread is. It may raise."""
    if not _watchers:
        signal.signal(signal.SIGALRM, _beat)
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
    """Only for work that is safe to cut off anywhere."""
    deadline = clock.uptime() + seconds

    def watcher() -> None:
        if clock.uptime() > deadline:
            raise Overrun(f"{what} took more than {seconds:g}s")

    with every_beat(watcher):
        yield
