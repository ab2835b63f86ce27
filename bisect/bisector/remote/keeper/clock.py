"""The clock of every wait and lease, on the hosts and in the controller."""

from __future__ import annotations

import os
import time
from collections.abc import Callable


def uptime() -> float:
    """Seconds since this machine started. Setting the time does not move it, and sleep counts."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def ticks() -> int:
    """`uptime`, in the unit in which the kernel dates processes."""
    return int(uptime() * os.sysconf("SC_CLK_TCK"))


def poll(done: Callable[[], bool], seconds: float) -> bool:
    """Asks until `done` is true, less and less often. False if `seconds` pass first."""
    began = uptime()
    while not done():
        waited = uptime() - began
        if waited > seconds:
            return False
        time.sleep(min(2.0, 0.01 + waited / 10))
    return True
