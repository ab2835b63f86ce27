"""How long to run the repro on one boot, when no bet fixes that."""

import numpy as np

from bisector.search.belief import Belief
from bisector.search.evidence import Evidence, exposure
from bisector.search.history import Boot
from bisector.search.maths import TINY, Floats, failure_counts, information
from bisector.search.problem import Problem
from bisector.search.scale import CURED, FADED, FULL, REDUCED, SHARED
from bisector.search.spoilage import BLIND_RUNS, CLEARLY

MOST_RUNS = 1000  # on one boot, unless `min_attempts` asks for more
# A restart disturbs people and a run mostly does not, so its seconds count several times.
_RESTART_WEIGHT = 12

# A boot that has shown nothing is given this many attempts, or runs. Five such boots catch a rate
# of 0.6% with 20 attempts a run, and 2% with one, more than 99 times in 100.
_QUIET_ATTEMPTS, _QUIET_RUNS = 200, 50
_BASELINE_FAILURES = 20  # pins the rate to about a quarter of itself
_BASELINE_FIGURES, _FEWEST_FIGURES = 8, 3  # of a metric, where any one run may be a hiccup
# Once an ordinary boot would have failed this often, boots differ by more than counting can settle.
_AMPLE = 32


def restart_in_runs(problem: Problem) -> float:
    """How many runs of the repro are worth spending to save a restart."""
    runs = _RESTART_WEIGHT * problem.restart_seconds / max(problem.run_seconds, 1e-3)
    return min(max(runs, 4), 200)


def is_exhausted(boot: Boot, problem: Problem) -> bool:
    """Whether more runs are pointless, however little the boot has told."""
    seen = exposure(boot, problem)
    if len(boot.runs) >= BLIND_RUNS and not seen:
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
    watched = grown >= patience * _QUIET_ATTEMPTS or min(runs, grown) >= patience * _QUIET_RUNS
    if watched and runs > 1:
        return False
    return failed < max(4, _BASELINE_FAILURES * (1 - failed / max(judged, 1)))


def channel(seen: Evidence, nuisances: Floats) -> Floats:
    """[level, outcome]: what a boot that is sampled for the usual time will show."""
    cells = seen.cells(nuisances, flipped=True)
    chances, _ = seen.scale.chances(cells[FULL], cells[CURED])
    return cells @ failure_counts(chances, round(12 / (cells[FULL] @ chances)))


class Sampler:
    """Samples one boot while that teaches faster than another boot would."""

    def __init__(self, before: Belief, odds: Floats, flipped: bool) -> None:
        """`odds` are of each level for this boot, given the boots `before` it."""
        self._seen = seen = before.evidence
        self._typical = seen.cells(before.nuisances, flipped)
        self._chances, _ = seen.scale.chances(self._typical[FULL], self._typical[CURED])
        self._rate = float(self._typical[FULL] @ self._chances)
        # Expectations are softened: a boot that is cut short because it "must" be clean, or "must"
        # fail, proves nothing and has to be made again.
        self._odds = np.sqrt(odds)
        self._odds[[FULL, CURED]] += 0.1
        self._odds[FADED] = odds[FADED]
        # With no cure in sight, what is left to learn lies in modest differences of rate.
        self._care = 3 if before.chance_of("nothing", "reducer") > 0.45 else 1
        self._partial_cure = odds[SHARED] > 0.1

    def wants_more(self, boot: Boot) -> bool:
        problem, runs = self._seen.problem, len(boot.runs)
        errors = self._seen.spoilage.error_excess([boot]) if boot.applied else 0
        if is_exhausted(boot, problem) or errors > 2 * CLEARLY:
            return False
        count = exposure(boot, problem)
        if count < (_FEWEST_FIGURES if problem.metric else 1) or is_too_young(boot, problem):
            return True
        if count * self._rate >= _AMPLE:
            return False
        cells = self._typical * self._seen.scale.likelihood(boot)
        if self._is_odd(boot, errors, cells.sum(1)):
            return True

        # Look far enough ahead for a failure to have a fair chance, however small a run is.
        size = count / runs
        attempts = min(max(size, 3 / self._rate), 12 / self._rate)
        ahead = max(attempts / size, 1)
        outcomes = cells @ failure_counts(self._chances, round(attempts))
        fits = np.maximum(outcomes.sum(1), TINY)
        bits = information(fits * self._odds / (fits @ self._odds), outcomes / fits[:, None])
        elsewhere = 0.7 * ahead / (restart_in_runs(problem) + runs + ahead)
        return bool(bits * self._care > min(elsewhere, 0.06))

    def _is_odd(self, boot: Boot, errors: float, fits: Floats) -> bool:
        """Whether some flip may be hiding the failure, worsening it or reducing it."""
        if errors > 1 and not boot.failed:
            return True
        worsening = self._seen.spoilage.worsening
        if worsening(boot, margin=0.4) > 1 and worsening(boot) <= CLEARLY:
            return True
        dim = fits[REDUCED] > max(1.5 * fits[FULL], 4 * fits[CURED])
        unexplained = len(boot.applied) > 1 and not self._partial_cure
        return bool(dim and unexplained and fits[REDUCED] < 20 * fits[FULL])
