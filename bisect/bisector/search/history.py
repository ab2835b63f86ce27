"""What the search is told about each boot. All of it comes from the journal."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import takewhile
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

    @property
    def failed(self) -> int:
        return sum(run.failed for run in self.runs)

    @property
    def judged(self) -> int:
        return sum(run.judged for run in self.runs)

    @property
    def clean_spell(self) -> int:
        """The attempts before the first run with a failure."""
        return sum(run.judged for run in takewhile(lambda run: not run.failed, self.runs))

    @property
    def applied(self) -> Flips:
        """The flips that took effect, as far as is known."""
        return {name: at for name, at in self.flips.items() if name not in self.not_applied}

    @property
    def refused(self) -> bool:
        return self.status in ("no_start", "rejected")


def tally(boots: Iterable[Boot]) -> Run:
    """The counts of all the boots' runs, as one run."""
    runs = [run for boot in boots for run in boot.runs]
    return Run(
        failed=sum(run.failed for run in runs),
        total=sum(run.total for run in runs),
        errors=sum(run.errors for run in runs),
    )
