"""A crash or a hang, which ends its boot. A cell is how long that boot would last under load.

A boot's *age* is counted in attempts, but never runs ahead of the clock: it is the lesser of the
attempts made and those that the service as found would have made in the same time. So a flip that
only changes the pace makes no boot look older.
"""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean, median

import numpy as np

from bisector.model.run import Run
from bisector.search.history import Boot
from bisector.search.maths import Floats
from bisector.search.moves import Ratio
from bisector.search.problem import Problem
from bisector.search.rule import BOLDEST, Rule
from bisector.search.symptoms.symptom import (
    CURE,
    FULL,
    OVERDUE,
    Nuisances,
    Symptom,
    combinations,
    interval,
    with_luck,
)

ENDURANCE = 20  # one boot of a cure must last this many times as long as the failure took
# The cells' edges, in mean lives as found. One more cell, after them, stands for "never".
_EDGES = np.append(0, np.exp(np.arange(-4, 6.1, 0.2)))
_WATCHED = 0.95  # a boot is watched until this share of failing ones would have failed
_SHORTEST_WATCH, _LONGEST_WATCH = 2.0, 12.0  # mean lives


class Lifetime(Symptom):
    """The statistics of a crash or a hang: the time and the work until a boot first fails."""

    kind = "lifetime"
    lessened = "delays"
    keeps_its_rule = False  # each failure tells much about how long a boot should be watched
    patience = 0.6

    def __init__(self, problem: Problem, history: Sequence[Boot]) -> None:
        super().__init__(problem)
        as_found = [boot for boot in history if not boot.applied]
        clean_as_found = [run for boot in as_found for run in boot.clean_runs]
        self._run = _usual_run(clean_as_found or [r for b in history for r in b.clean_runs])
        spans = [self._span(boot, to_the_end=True) for boot in as_found]
        attempts, seconds = (sum(each) for each in zip(*spans, strict=True))
        failures = sum(boot.failed > 0 for boot in as_found)
        self._pace = seconds / attempts  # seconds an attempt
        # The unit of the cells. One or two failures as found say little, so the others have a say.
        mean = sum(self._ages(boot)[1] for boot in as_found) / failures
        overall = fmean(self._ages(boot)[1] for boot in history if boot.failed)
        self._mean = min(max(overall, mean / 2), mean * (1 + 3 / failures))
        if not clean_as_found:  # other flips' runs may be quicker, so take the time in full
            seconds = sum(boot.runs[0].seconds for boot in as_found if boot.runs)
        self._endurance = ENDURANCE * attempts / failures, ENDURANCE * seconds / failures

    def _span(self, boot: Boot, to_the_end: bool) -> tuple[float, float]:
        """The attempts and seconds up to the start, or the end, of the boot's first failing run."""
        attempts, seconds = boot.clean_spell, boot.clean_seconds
        if not (to_the_end and boot.failed):
            return attempts, seconds
        last = next(run for run in boot.runs if run.failed)
        # A hang is only noticed at the timeout. It began within the time that a run takes.
        size, takes = _usual_run(boot.clean_runs) or self._run or (last.total, last.seconds)
        crashed = "crash" in last.kinds
        return attempts + size, seconds + (last.seconds if crashed else min(last.seconds, takes))

    def _ages(self, boot: Boot) -> tuple[float, float]:
        """The ages between which the boot failed, or twice the age that it has reached."""
        low, high = (
            min(attempts, seconds / self._pace) if self._pace else attempts
            for attempts, seconds in (self._span(boot, False), self._span(boot, True))
        )
        return low, max(high, 1e-3)

    def is_masked(self, boot: Boot) -> bool:
        """Whether the boot cannot show the failure, as after a crash that counts as an error."""
        return (boot.crashes > 0 and not boot.failed) or super().is_masked(boot)

    def is_exhausted(self, boot: Boot) -> bool:
        """Whether the boot is over: its first failure ends it."""
        return boot.failed > 0 or self.is_masked(boot)

    def baseline_wants_more(self, boot: Boot) -> bool:
        """Never goes on: one boot has failed, and each further failure would cost a restart."""
        return False

    def wants_more_beside(self, boot: Boot, shown: Sequence[Boot]) -> bool:
        """Whether the boot still runs, and has not yet outlived the others several times over."""
        return not self.is_exhausted(boot) and self.expected([boot], shown) < OVERDUE

    def needs_more(self, boot: Boot, typical: Floats) -> bool:
        """Whether the boot is younger than the age by which nearly all failing boots fail."""
        return self._ages(boot)[0] < self._watch(typical[FULL]) or self.is_too_young(boot)

    def has_enough(self, boot: Boot, rate: float) -> bool:
        """Always true: a boot that has outlived that age teaches little more."""
        return True

    def _watch(self, failing: Floats) -> float:
        """The age by which nearly all boots of this mix of cells fail, if they ever do."""
        ended = failing[:-1].cumsum()
        lives = float(_EDGES[1:][np.searchsorted(ended, _WATCHED * ended[-1])])
        return min(max(lives, _SHORTEST_WATCH), _LONGEST_WATCH) * self._mean

    @property
    def nuisances(self) -> Nuisances:
        """The guesses at the usual life, its regularity, a flip's delay and lucky boots."""
        return _nuisances()

    def likelihood(self, boot: Boot) -> Floats:
        """How well each cell fits the age at which the boot failed, or that it has reached."""
        low, high = self._ages(boot)
        if not boot.failed:
            return 1 - self._ended_by(0 if self.is_too_young(boot) else low)
        last = _EDGES[-2] * self._mean
        fit = self._ended_by(max(high, 1.01 * low)) - self._ended_by(min(low, last))
        return np.asarray(fit / fit.max())

    def _ended_by(self, age: float) -> Floats:
        """[cell]: the share of it that lies below this age."""
        return np.append(np.clip((age / self._mean - _EDGES[:-1]) / np.diff(_EDGES), 0, 1), 0)

    def chances(self, failing: Floats, passing: Floats) -> Floats:
        """Each cell's chance of failing while a boot is watched."""
        return self._ended_by(self._watch(failing))

    def channel(self, typical: Floats) -> Floats:
        """[level, outcome]: the chance of failing in each part of the watch, or not at all."""
        watch = self._watch(typical[FULL])
        ended = np.column_stack([self._ended_by(watch * part) for part in (0.1, 0.2, 0.4, 0.6, 1)])
        return np.asarray(typical @ np.diff(ended, prepend=0, append=1))

    def rule(self, failing: Floats, passing: Floats, run_size: int, replica: str) -> Rule:
        """The rule that asks for one failure within the watch, in both time and attempts."""
        age, chances = self._watch(failing), self.chances(failing, passing)
        hit, false = np.clip([failing @ chances, passing @ chances], 1 - BOLDEST, BOLDEST).tolist()
        attempts = max(math.ceil(age), self.min_attempts)
        return Rule(attempts, 1, None, hit, false, max(age * self._pace, self.problem.soak))

    def ratio(self, without: Sequence[Boot], flipped: Sequence[Boot]) -> Ratio:
        """The failures per unit of age in the second boots, over those in the first."""
        (before, age), (after, other_age) = self._pooled(without), self._pooled(flipped)
        before, after = before or 0.5, after or 0.5
        return interval(math.log(after / other_age * age / before), 1 / before + 1 / after)

    def doubt(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> float:
        """The chance that the second boots keep `CURE` of the hazard; 1 if any has failed."""
        (failures, age), (left, other_age) = self._pooled(failing), self._pooled(passing)
        return 1.0 if left else float((age / (age + CURE * other_age)) ** failures)

    def is_no_cure(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> bool:
        """Whether any of the second boots has failed."""
        # A bound on the rate would pass a flip that only makes the failure come ten times later.
        return any(boot.failed for boot in passing)

    def bound_balance(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> float:
        """Favours the passing arm, once the failing arm has had a failure."""
        return 0.0 if any(boot.failed for boot in failing) else math.inf

    def seconds_to_endure(self, boot: Boot | None) -> float:
        """The time until the boot has lasted `ENDURANCE` lives, in both time and attempts."""
        attempts, seconds = self._span(boot, to_the_end=False) if boot else (0, 0)
        wanted_attempts, wanted_seconds = self._endurance
        pace = max(seconds / attempts if attempts else self._pace, 1e-9)
        return max(wanted_seconds - seconds, (wanted_attempts - attempts) * pace, 0)

    def expected(self, boots: Sequence[Boot], like: Sequence[Boot]) -> float:
        """The age of these boots together, in mean lives of those others."""
        failures, age = self._pooled(like)
        return self._pooled(boots)[1] * failures / age

    def _pooled(self, boots: Sequence[Boot]) -> tuple[float, float]:
        """How many of the boots failed, and the ages of all of them together."""
        age = sum(sum(self._ages(boot)) / 2 for boot in boots)
        return sum(boot.failed > 0 for boot in boots), max(age, 1e-9)


def _usual_run(runs: Sequence[Run]) -> tuple[float, float] | None:
    """The attempts and seconds of a run that passes."""
    if not (runs := [run for run in runs if run.judged]):
        return None
    return median(run.judged for run in runs), median(run.seconds for run in runs)


@cache
def _nuisances() -> Nuisances:
    logs = np.arange(-2.4, 1.9, 0.3)
    (scale, shape, delay, luck, side), log_prior = combinations(
        (np.exp(logs), np.exp(-0.5 * (logs / 1.3) ** 2)),
        # Weibull's: at random; a slow leak; like clockwork.
        (np.array([1, 2.5, 6]), np.array([0.5, 0.22, 0.28])),
        (np.array([2, 4, 9, 22]), np.array([0.35, 0.3, 0.25, 0.1])),
        (np.array([0, 0.25]), np.array([0.92, 0.08])),
        (np.array([0, 0.45]), np.array([0.7, 0.3])),  # the share of flipped boots that are delayed
    )

    def lasting(times: Floats | float) -> Floats:
        """[nuisance, cell], for lives about this many times as long as they are as found."""
        blurred = (scale * times)[:, None, None] * np.array([0.8, 1, 1.25])[:, None]
        alive = np.exp(-((_EDGES / blurred) ** shape[:, None, None])).mean(1)
        return np.asarray(-np.diff(alive, append=0))

    full, delayed = lasting(1), lasting(delay)
    others = [lasting(2 ** (1 / shape)), delayed, lasting(1e9), lasting(8)]
    moved = full * (1 - side[:, None]) + delayed * side[:, None]
    return Nuisances(
        log_prior,
        with_luck([full, *others], luck),
        with_luck([moved, *others], luck),
        side > 0,
        full,
        np.zeros(len(side), dtype=bool),
    )
