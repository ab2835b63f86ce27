"""The blind bet that confirms a toggle.

A confirming boot is drawn by lot from a claim's arms. A rule fixed beforehand reads its runs as
"shown" or "clean", and each trial's wealth is multiplied by P(lot | outcome) / P(lot). For an
innocent toggle, lot and outcome are independent and that factor averages 1. Ville's inequality then
caps at a the chance that its wealth ever gets to 1 / a. A poor rule only slows the bet.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from bisector.model.run import Metric, Run
from bisector.search.belief import Causes
from bisector.search.history import Boot, Flips, Wager
from bisector.search.moves import Boundary
from bisector.search.slowdowns import reading

Arm = tuple[tuple[str, int], ...]


def arm(flips: Flips) -> Arm:
    return tuple(sorted((name, at) for name, at in flips.items() if at))


@dataclass(frozen=True)
class Trial:
    """The claim that one toggle alone makes the difference between two arms."""

    toggle: str
    fails: Arm
    passes: Arm

    @property
    def boundary(self) -> Boundary:
        return Boundary(dict(self.fails).get(self.toggle, 0), dict(self.passes)[self.toggle])


@dataclass(frozen=True)
class Rule:
    """Shown means `failures` or more among the first `attempts`.

    Counting attempts, not runs, keeps the outcome blind when a flip changes the size of a run.
    """

    attempts: int
    failures: int
    limit: float | None  # with a metric, a run is one attempt, and fails if it is worse than this
    shown_if_fails: float
    shown_if_passes: float

    def read(self, runs: Sequence[Run], metric: Metric | None) -> tuple[float, bool]:
        """The chance that the outcome is "shown", and whether further runs cannot change it."""
        needed, left = self.failures, self.attempts
        for run in runs:
            failed, judged = self._counts(run, metric)
            if judged > left:  # only part of this run counts, and its order is unknown
                return _at_least(needed, left, failed, judged), True
            needed, left = needed - failed, left - judged
            if needed <= 0 or needed > left:
                return float(needed <= 0), True
        lean = 1 - needed / self.failures
        return lean + (1 - lean) * left / self.attempts / 2, False

    def _counts(self, run: Run, metric: Metric | None) -> tuple[int, int]:
        if metric is None or self.limit is None:
            return run.failed, run.judged
        value = reading(run, metric)
        if value is None:
            return 0, 0
        return int(value > self.limit if metric.higher_is_worse else value < self.limit), 1


@dataclass(frozen=True)
class Bet:
    """All that is fixed before a confirming boot starts."""

    causes: Causes
    trials: tuple[Trial, ...]
    arms: tuple[Arm, ...]
    chances: tuple[float, ...]
    lot: int
    rule: Rule

    @classmethod
    def from_wager(cls, wager: Wager) -> "Bet":
        return msgspec.convert(dict(wager), cls)

    def as_wager(self) -> Wager:
        wager: Wager = msgspec.to_builtins(self)
        return wager

    def payoff(self, trial: Trial, boot: Boot, metric: Metric | None) -> float:
        """What the trial's wealth is multiplied by. It only bets between its own two arms."""
        chance = dict(zip(self.arms, self.chances, strict=True))
        drawn = self.arms[self.lot]
        if drawn not in (trial.fails, trial.passes):
            return 1.0
        fails, passes = chance.get(trial.fails, 0), chance.get(trial.passes, 0)
        rule = self.rule
        either = (fails * rule.shown_if_fails + passes * rule.shown_if_passes) / (fails + passes)
        own = rule.shown_if_fails if drawn == trial.fails else rule.shown_if_passes
        if_shown, if_clean = own / either, (1 - own) / (1 - either)
        shown, complete = rule.read(boot.runs, metric)
        if not complete and boot.status not in ("live", "done"):
            return min(if_shown, if_clean)  # the lot may be why it was cut short
        return shown * if_shown + (1 - shown) * if_clean


def _at_least(needed: int, drawn: int, failed: int, judged: int) -> float:
    """The chance of `needed` or more failures among `drawn` of a run's attempts."""

    def log_ways(among: int, some: int) -> float:
        return math.lgamma(among + 1) - math.lgamma(some + 1) - math.lgamma(among - some + 1)

    fewer = sum(
        math.exp(
            log_ways(failed, k) + log_ways(judged - failed, drawn - k) - log_ways(judged, drawn)
        )
        for k in range(max(0, drawn - judged + failed), min(needed - 1, failed, drawn) + 1)
    )
    return min(max(1 - fewer, 0.0), 1.0)
