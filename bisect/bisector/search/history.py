"""What the search is told about each boot. All of it comes from the journal."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from bisector.model.run import Run

Flips = Mapping[str, int]
"""Each flipped toggle's position, 1 and up. A toggle that is as found is left out."""

Wager = Mapping[str, Any]
"""A confirming boot's claim, rule and lot as JSON data, journalled before the boot starts."""

Status = Literal[
    "live",  # running now, so it can be sampled; only ever the last boot
    "done",  # the search moved on from it
    "no_start",  # never became ready
    "rejected",  # `validate`, `apply` or a build refused it; nothing was restarted
    "interrupted",  # cut short by something that may depend on what was flipped
]


@dataclass(frozen=True)
class Boot:
    id: int
    flips: Flips
    status: Status
    runs: tuple[Run, ...] = ()
    found: bool = False  # it was already running, so it never bets
    not_applied: frozenset[str] = frozenset()  # flips shown to have had no effect in this boot
    wager: Wager | None = None
