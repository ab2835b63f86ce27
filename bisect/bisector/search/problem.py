"""What the search is told before the first boot."""

from dataclasses import dataclass, replace

from bisector.model.goal import Goal
from bisector.model.run import Metric

# A restart disturbs people and a run mostly does not, so its seconds count several times.
_RESTART_WEIGHT = 12


@dataclass(frozen=True)
class Candidate:
    """A toggle that the search may flip. Position 0 is as found, and `steps` is the full flip."""

    name: str
    weight: float = 1.0  # relative prior
    steps: int = 1  # above 1 for an ordered toggle
    conflicts: frozenset[str] = frozenset()  # symmetric
    last_resort: bool = False  # tried only when the others explain nothing


@dataclass(frozen=True)
class Problem:
    """The toggles to search among, how far to go, and what a restart and a run cost."""

    candidates: tuple[Candidate, ...]
    seed: int = 0
    confidence: float = 0.99
    max_flips: int | None = None
    min_attempts: int = 0  # a boot with fewer is too young to call clean
    metric: Metric | None = None
    restart_seconds: float = 80.0
    run_seconds: float = 40.0
    goal: Goal = "causes"
    soak: float = 0.0  # a boot with fewer seconds under load is too young to call clean
    start_may_fail: bool = False  # a failed start counts as the failure
    may_be_fatal: bool = False  # so does a crash or a hang
    cure_doubt: float = 0.01  # the chance that may remain that a cure leaves too much
    seeks_reducers: bool = True  # whether a flip that only lowers the rate is worth finding
    rejected: frozenset[frozenset[str]] = frozenset()  # cures that a guard has turned down
    revision: int = 0  # how often the plan has been amended
    replicas: tuple[str, ...] = ()  # those that can take a boot now; none in a plan without any
    is_watched: bool = False  # a run is a window of live traffic, and not a load of ours

    @property
    def restart_in_runs(self) -> float:
        """How many runs of the repro are worth spending to save a restart."""
        runs = _RESTART_WEIGHT * self.restart_seconds / max(self.run_seconds, 1e-3)
        return min(max(runs, 4), 200)


def for_trigger(problem: Problem, trigger: Candidate, seed: int) -> Problem:
    """The problem of whether the failure needs one part of the load, which takes no restart.

    The service has not just started, so it needs no warm-up. Nobody applies the answer as a fix, so
    beyond the blind test a looser bound will do: a light load gives few attempts a run.
    """
    return replace(
        problem,
        candidates=(trigger,),
        seed=seed,
        goal="causes",
        min_attempts=0,
        soak=0.0,
        restart_seconds=0.0,
        cure_doubt=0.1,
        seeks_reducers=False,
        replicas=(),
    )
