"""Time, passed in so that tests can fake it."""

import time
from typing import Protocol

from bisector.remote.keeper.clock import uptime

_MACHINE_STARTED = time.time() - uptime()


class Clock(Protocol):
    """The controller's source of time."""

    def now(self) -> float:
        """Seconds since the epoch, advancing steadily. Every wait and duration uses this."""

    def wall(self) -> float:
        """The time of day, which NTP or a person may step. Only windows use this."""

    def sleep(self, seconds: float) -> None:
        """Waits this long."""


class SystemClock(Clock):
    """Real time. `now` starts at the time of day, and then ignores changes to it."""

    def now(self) -> float:
        return _MACHINE_STARTED + uptime()

    def wall(self) -> float:
        stepped = time.time() - uptime() - _MACHINE_STARTED
        return self.now() + stepped

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
