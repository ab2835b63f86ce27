"""Finds which setting makes a live service fail now and then, and leaves the service as found.

These names are the Python interface, which docs/python.md describes. They are imported at first
use, so that `bisect --help` and the lab's servers start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bisector.api.campaign import Campaign
    from bisector.api.plans import dry_run, run, try_flips
    from bisector.api.results import DryRun, Event, Result, TryResult, Unfinished
    from bisector.model.errors import BisectError, NotAsFound, PlanError, Stop, UsageError

__all__ = [
    "BisectError",
    "Campaign",
    "DryRun",
    "Event",
    "NotAsFound",
    "PlanError",
    "Result",
    "Stop",
    "TryResult",
    "Unfinished",
    "UsageError",
    "dry_run",
    "run",
    "try_flips",
]

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name in __all__:
            for module in ("model.errors", "api.results", "api.plans", "api.campaign"):
                if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
