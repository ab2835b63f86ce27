"""What the search is told about each boot. All of it comes from the journal."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, Literal

from bisector.model.run import Run

_BLOCK = 10  # attempts: smaller runs are taken together, or no run could stand out

Flips = Mapping[str, int]
"""Each flipped toggle's position, 1 and up. A toggle that is as found is left out."""

Wager = Mapping[str, Any]
"""A confirming boot's claim, rule and lot as JSON data, journalled before the boot starts."""

Status = Literal[
    "live",  # starting or running now; at most one on each replica
    "done",  # the search moved on from it
    "no_start",  # never became ready
    "rejected",  # `validate`, `apply` or a build refused it; nothing was restarted
    "interrupted",  # cut short by something that may depend on what was flipped
]


class BootOutcome:
    """Whether a boot came up, which the search and the journal must read alike."""

    status: Status
    runs: tuple[Run, ...]

    @property
    def refused(self) -> bool:
        """Whether the service could not be brought up with its flips."""
        return self.status in ("no_start", "rejected")

    @property
    def failed_to_start(self) -> bool:
        """Whether it never became ready, in a plan that counts this as the failure."""
        return bool(self.runs) and "no_start" in self.runs[0].kinds


@dataclass(frozen=True)
class Boot(BootOutcome):
    """One start of the service with some flips, and the runs of the repro on it."""

    id: int
    flips: Flips
    status: Status
    runs: tuple[Run, ...] = ()
    found: bool = False  # it was already running, so it never bets
    not_applied: frozenset[str] = frozenset()  # flips shown to have had no effect in this boot
    wager: Wager | None = None
    base: Flips = field(default_factory=dict)  # as in `Start`
    revision: int = 0  # how often the plan had been amended when it started
    is_hint: bool = False  # the repro, a service or a setting as found has changed since
    replica: str = ""  # where it ran; empty in a plan without replicas

    @cached_property
    def failed(self) -> int:
        """The attempts that failed, in all its runs."""
        return sum(run.failed for run in self.runs)

    @cached_property
    def judged(self) -> int:
        """The attempts that either passed or failed."""
        return sum(run.judged for run in self.runs)

    @cached_property
    def seconds(self) -> float:
        """Its time under load."""
        return sum(run.seconds for run in self.runs)

    @cached_property
    def crashes(self) -> int:
        """The runs under which the service crashed or hung."""
        return sum(run.fatal for run in self.runs)

    @property
    def died(self) -> bool:
        """Whether its first failure was the end of the service. That may straddle two runs."""
        failing = [run for run in self.runs if run.failed]
        return self.failed_to_start or any(run.fatal for run in failing[:2])

    @cached_property
    def clean_runs(self) -> tuple[Run, ...]:
        """The runs before the first failure, crash or hang."""
        return tuple(takewhile(lambda run: not (run.failed or run.fatal), self.runs))

    @cached_property
    def clean_seconds(self) -> float:
        """The time under load before the first failure, crash or hang."""
        return sum(run.seconds for run in self.clean_runs)

    @cached_property
    def blocks(self) -> list[tuple[int, int]]:
        """The failed and judged attempts of each run, with small runs taken together."""
        return blocks(self.runs)

    @cached_property
    def clean_spell(self) -> int:
        """The attempts before the first failure, crash or hang."""
        return sum(run.judged for run in self.clean_runs)

    @cached_property
    def applied(self) -> Flips:
        """The flips that took effect, as far as is known."""
        return {name: at for name, at in self.flips.items() if name not in self.not_applied}


def renamed(wager: Wager, names: Mapping[str, str]) -> Wager:
    """The same bet, with some of its toggles under other names."""

    def arm(flips: Iterable[Sequence[Any]]) -> list[list[Any]]:
        return sorted([names.get(name, name), at] for name, at in flips)

    return {
        **wager,
        "causes": [[names.get(name, name) for name in cause] for cause in wager["causes"]],
        "trials": [
            {
                "toggle": names.get(each["toggle"], each["toggle"]),
                "fails": arm(each["fails"]),
                "passes": arm(each["passes"]),
            }
            for each in wager["trials"]
        ],
        "arms": [arm(each) for each in wager["arms"]],
    }


def by_replica(boots: Iterable[Boot]) -> dict[str, list[Boot]]:
    """The boots of each replica, in order."""
    found: dict[str, list[Boot]] = {}
    for boot in boots:
        found.setdefault(boot.replica, []).append(boot)
    return found


def pending(boots: Iterable[Boot]) -> list[Boot]:
    """The boots that are under way, so have more to tell."""
    return [boot for boot in boots if boot.status == "live"]


def tally(boots: Iterable[Boot]) -> Run:
    """The counts of all the boots' runs, as one run."""
    runs = [run for boot in boots for run in boot.runs]
    return Run(
        failed=sum(run.failed for run in runs),
        total=sum(run.total for run in runs),
        errors=sum(run.errors for run in runs),
    )


def blocks(runs: Sequence[Run]) -> list[tuple[int, int]]:
    """The failed and judged attempts of each run, with small runs taken together."""
    found: list[tuple[int, int]] = []
    for run in runs:
        failed, judged = found.pop() if found and found[-1][1] < _BLOCK else (0, 0)
        found.append((failed + run.failed, judged + run.judged))
    return [block for block in found if block[1]]
