"""How long to run the repro on one boot, when no bet fixes that."""

import numpy as np

from bisector.search.evidence import CLEARLY, Evidence, exposure
from bisector.search.history import Boot, Flips
from bisector.search.maths import TINY, Floats, failure_counts, information
from bisector.search.problem import Problem
from bisector.search.scale import CURED, FULL, REDUCED

MOST_RUNS = 1000  # on one boot, unless `min_attempts` asks for more
_BLIND_RUNS = 6  # runs that judge nothing before a boot is given up
# A restart disturbs people and a run mostly does not, so its seconds count several times.
_RESTART_WEIGHT = 12

# A boot that has shown nothing is given this many attempts, or runs. Five such boots catch a rate
# of 0.6% with 20 attempts a run, and 2% with one, more than 99 times in 100.
_QUIET_ATTEMPTS, _QUIET_RUNS = 200, 50
_BASELINE_FAILURES = 14  # pins the rate to about a quarter of itself
_BASELINE_FIGURES = 6


def restart_in_runs(problem: Problem) -> float:
    """How many runs of the repro are worth spending to save a restart."""
    runs = _RESTART_WEIGHT * problem.restart_seconds / max(problem.run_seconds, 1e-3)
    return min(max(runs, 4), 200)


def is_exhausted(boot: Boot, problem: Problem) -> bool:
    """Whether more runs are pointless, however little the boot has told."""
    seen = exposure(boot, problem)
    if len(boot.runs) >= _BLIND_RUNS and not seen:
        return True
    return len(boot.runs) >= MOST_RUNS + problem.min_attempts


def is_too_young(boot: Boot, problem: Problem) -> bool:
    """Whether it has had too few attempts to count as clean."""
    attempts = max(boot.judged, exposure(boot, problem))
    return attempts < problem.min_attempts and (problem.metric is not None or not boot.failed)


def baseline_wants_more(boot: Boot, problem: Problem) -> bool:
    """For a boot as found while the symptom has not been measured yet."""
    if is_exhausted(boot, problem):
        return False
    if is_too_young(boot, problem):
        return True
    if problem.metric:
        return exposure(boot, problem) < _BASELINE_FIGURES
    failed, judged, runs = boot.failed, boot.judged, len(boot.runs)
    patience = 4 if failed else 1
    grown = judged - problem.min_attempts
    if runs > 1 and (
        grown >= patience * _QUIET_ATTEMPTS or min(runs, grown) >= patience * _QUIET_RUNS
    ):
        return False
    return failed < max(4, _BASELINE_FAILURES * (1 - failed / max(judged, 1)))


def channel(seen: Evidence, nuisances: Floats) -> Floats:
    """[level, outcome]: what a boot that is sampled for the usual time will show."""
    cells = seen.cells(nuisances, flipped=True)
    chances, _ = seen.scale.chances(cells[FULL], cells[CURED])
    return cells @ failure_counts(chances, round(12 / (cells[FULL] @ chances)))


class Sampler:
    """Samples one boot while that teaches faster than another boot would."""

    def __init__(self, before: Evidence, nuisances: Floats, odds: Floats, flips: Flips) -> None:
        """The belief in `nuisances` and the `odds` of each level rest on the boots `before`."""
        self._before = before
        typical = before.cells(nuisances, bool(flips))
        self._chances, _ = before.scale.chances(typical[FULL], typical[CURED])
        self._rate = float(typical[FULL] @ self._chances)
        # Expectations are softened: a boot that is cut short because it "must" be clean, or "must"
        # fail, proves nothing and has to be made again.
        softened = np.sqrt(odds)
        softened[[FULL, CURED]] += 0.1
        softened[REDUCED] += 0.1 * (len(flips) > 1)
        self._cells = typical * softened[:, None]

    def wants_more(self, boot: Boot) -> bool:
        problem, runs = self._before.problem, len(boot.runs)
        errors = self._before.error_excess([boot]) if boot.applied else 0
        if is_exhausted(boot, problem) or errors > 2 * CLEARLY:
            return False
        seen = exposure(boot, problem)
        if not seen or is_too_young(boot, problem):
            return True
        if errors > 1 and not boot.failed and seen * self._rate < 15:
            return True  # the errors may be the failure in disguise
        if 0.2 < self._before.worsening(boot) <= CLEARLY and seen * self._rate < 15:
            return True

        # Look far enough ahead for a failure to have a fair chance, however small a run is.
        size = seen / runs
        attempts = min(max(size, 3 / self._rate), 12 / self._rate)
        ahead = max(attempts / size, 1)
        cells = self._cells * self._before.scale.likelihood(boot)
        outcomes = cells @ failure_counts(self._chances, round(attempts))
        mix = outcomes.sum(1)
        bits = information(mix / mix.sum(), outcomes / np.maximum(mix, TINY)[:, None])
        elsewhere = 0.7 * ahead / (restart_in_runs(problem) + runs + ahead)
        return bool(bits > min(elsewhere, 0.06))
