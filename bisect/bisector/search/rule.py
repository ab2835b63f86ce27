"""How a confirming boot's runs are read as "shown" or "clean". It is fixed before the lot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bisector.model.run import Metric, Run

BOLDEST = 0.985  # no outcome is taken as surer, so that one upset costs about five boots


@dataclass(frozen=True)
class Rule:
    """The test that reads a confirming boot as "shown" or "clean".

    Shown means `failures` or more among the first `attempts`, or in the first `seconds`.
    Counting attempts, not runs, keeps the outcome blind when a flip changes the size of a run.
    """

    attempts: int
    failures: int
    limit: float | None  # with a metric, a run is one attempt, and fails if it is worse than this
    shown_if_fails: float
    shown_if_passes: float
    seconds: float = 0.0  # with a metric, the runs that end before this are left out instead

    def read(self, runs: Sequence[Run], metric: Metric | None) -> tuple[float, bool]:
        """The chance that the outcome is "shown", and whether further runs cannot change it."""
        needed, left, wait = self.failures, self.attempts, self.seconds
        for run in runs:
            early, wait = wait > 0, wait - run.seconds
            if metric and wait > 0:
                continue
            failed, judged = self._counts(run, metric)
            if judged > left and not early:  # only part of it counts, and its order is unknown
                return _at_least(needed, left, failed, judged), True
            needed, left = needed - failed, max(left - judged, 0)
            if needed <= 0 or (needed > left and wait <= 0):
                return float(needed <= 0), True
        lean = 1 - needed / self.failures
        to_go = max(left / self.attempts, wait / self.seconds if self.seconds else 0)
        return lean + (1 - lean) * to_go / 2, False

    def _counts(self, run: Run, metric: Metric | None) -> tuple[int, int]:
        if metric is None or self.limit is None:
            return run.failed, run.judged
        value = metric.reading(run)
        if value is None:
            return 0, 0
        return int(value > self.limit if metric.higher_is_worse else value < self.limit), 1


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
