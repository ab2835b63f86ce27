"""Cooperative cancellation: anyone may set a token, and the work checks it at every wait."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bisector.model.clock import Clock, SystemClock
from bisector.model.errors import Stop

_NAP = 0.1


@dataclass(frozen=True)
class Deadline:
    """A moment at which a token cancels itself."""

    at: float
    stop: Stop
    is_wall: bool = False  # `at` is a time of day, and not a reading of the steady clock


class CancelToken:
    """Tells work to stop at its next wait, so that nothing is cut off half-way.

    It is cancelled by `cancel`, its parent, its `event`, its `stop_file` or one of its `deadlines`.
    """

    def __init__(
        self,
        clock: Clock | None = None,
        parent: "CancelToken | None" = None,
        event: threading.Event | None = None,
    ) -> None:
        self.clock = clock or SystemClock()
        self.deadlines: tuple[Deadline, ...] = ()
        self.stop_file: Path | None = None
        self._parent = parent
        self._event = event
        self._stop: Stop | None = None
        self._is_shielded = False
        self._checked_at = self.clock.now()

    def child(self) -> "CancelToken":
        """A token that is cancelled with this one, and can also be cancelled alone."""
        return CancelToken(self.clock, self)

    def cancel(self, stop: Stop) -> None:
        """Makes `check` raise `stop`. Any thread or signal handler may call it. The first wins."""
        self._stop = self._stop or stop

    def reset(self) -> None:
        """Forgets this token's own cancellation and deadlines. Its parent's stand."""
        self._stop, self.deadlines = None, ()

    def check(self) -> None:
        """Raises Stop if the work must not go on."""
        now = self._checked_at = self.clock.now()
        if self._is_shielded:
            return
        if self._parent:
            self._parent.check()
        if self._stop:
            raise self._stop
        if self._event and self._event.is_set():
            raise Stop("cancelled", "The program that started it cancelled it.")
        if self.stop_file and os.path.exists(self.stop_file):
            raise Stop("cancelled", "It was told to stop.")
        for deadline in self.deadlines:
            if (self.clock.wall() if deadline.is_wall else now) > deadline.at:
                raise deadline.stop

    @property
    def idle_for(self) -> float:
        """Seconds since this token or an ancestor was checked. Work that has hung checks none."""
        own = self.clock.now() - self._checked_at
        return min(own, self._parent.idle_for) if self._parent else own

    def sleep(self, seconds: float) -> None:
        """Waits, and raises Stop as soon as the token is cancelled."""
        until = self.clock.now() + seconds
        self.check()
        while (left := until - self.clock.now()) > 0:
            self.clock.sleep(min(left, _NAP))
            self.check()

    @contextmanager
    def shielded(self) -> Iterator[None]:
        """Within this, `check` never raises. It is for a restore, which nothing may interrupt."""
        was, self._is_shielded = self._is_shielded, True
        try:
            yield
        finally:
            self._is_shielded = was
