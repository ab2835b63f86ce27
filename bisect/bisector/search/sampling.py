"""How long to run the repro on one boot, when no bet fixes that."""

from collections.abc import Sequence

import numpy as np

from bisector.search.belief import Belief
from bisector.search.history import Boot
from bisector.search.masking import CLEARLY
from bisector.search.maths import TINY, Floats, failure_counts, information
from bisector.search.symptoms.symptom import CURED, FADED, FULL, REDUCED, SHARED

# To tell the rate as found from half of it, a boot gets the attempts for this many failures at that
# rate: the fewer if it plainly shows one of the two, and the more while it does not.
_FEWEST_TO_COMPARE, _MOST_TO_COMPARE = 18, 45
_PLAINLY_FULL, _PLAINLY_REDUCED = 0.18, 2.2  # how well the lower rate fits, over the full one
# A dim boot goes on until the lower rate fits this many times better. Less will do once it is
# believed that some flip lowers the rate, since later boots then check each step of the halving.
_SURELY_DIM, _DIM_ENOUGH, _HAS_REDUCER = 20, 8, 0.7


class StoppingRule:
    """Decides when a boot has had enough runs: once another boot would teach faster."""

    def __init__(self, before: Belief, odds: Floats, flipped: bool) -> None:
        """`odds` are of each level for this boot, given the boots `before` it."""
        self._seen = seen = before.evidence
        self._typical = seen.cells(before.nuisances, flipped)
        self._chances = seen.symptom.chances(self._typical[FULL], self._typical[CURED])
        self._rate = float(self._typical[FULL] @ self._chances)
        # Expectations are softened: a boot that is cut short because it "must" be clean, or "must"
        # fail, proves nothing and has to be made again.
        self._odds = np.sqrt(odds)
        self._odds[[FULL, CURED]] += 0.1
        self._odds[FADED] = odds[FADED]
        # With no cure in sight, what is left to learn lies in modest differences of rate.
        no_cure = before.chance_of("nothing", "reducer")
        has_reducer = before.chance_of("reducer") > _HAS_REDUCER
        self._care = 2 if has_reducer else 3 if no_cure > 0.45 else 1
        self._surely_dim = _DIM_ENOUGH if has_reducer else _SURELY_DIM
        is_last_hope = flipped and 1 - odds[CURED] < no_cure + 0.1
        # Rates are compared at length to learn whether any flip moves them, not which one does.
        may_be_nothing = is_last_hope or (no_cure > 0.7 and before.chance_of("nothing") > 0.15)
        self._compares_rates = seen.problem.seeks_reducers and (
            bool(seen.masking.worsened) or (may_be_nothing and not has_reducer)
        )
        self._partial_cure = odds[SHARED] > 0.1

    def wants_more(self, boot: Boot, beside: Sequence[Boot] = ()) -> bool:
        """Whether to run the repro on this boot once more. Those `beside` it are live too."""
        symptom, runs = self._seen.symptom, len(boot.runs)
        errors = self._seen.masking.error_excess([boot]) if boot.applied else 0
        if symptom.is_exhausted(boot) or errors > 2 * CLEARLY:
            return False
        if symptom.needs_more(boot, self._typical):
            return True
        if symptom.has_enough(boot, self._rate) or boot.runs[-1].fatal:
            return False
        cells = self._typical * symptom.likelihood(boot)
        # A flipped boot that is clean so far is a cure in sight, which the belief has not seen.
        is_hopeful = any(each.flips and each.judged and not symptom.shows(each) for each in beside)
        is_comparing = not is_hopeful and self._is_comparing(boot, cells.sum(1))
        if is_comparing or self._is_odd(boot, errors, cells.sum(1)):
            return True

        # Look far enough ahead for a failure to have a fair chance, however small a run is.
        size = symptom.exposure(boot) / runs
        attempts = min(max(size, 3 / self._rate), 12 / self._rate)
        ahead = max(attempts / size, 1)
        outcomes = cells @ failure_counts(self._chances, round(attempts))
        fits = np.maximum(outcomes.sum(1), TINY)
        bits = information(fits * self._odds / (fits @ self._odds), outcomes / fits[:, None])
        elsewhere = 0.7 * ahead / (self._seen.problem.restart_in_runs + runs + ahead)
        return bool(bits * (1 if is_hopeful else self._care) > min(elsewhere, 0.06))

    def _is_comparing(self, boot: Boot, fits: Floats) -> bool:
        """Whether more runs are needed to tell the boot's rate from half of the rate as found."""
        if not (self._compares_rates and boot.failed):
            return False
        is_open = _PLAINLY_FULL * fits[FULL] < fits[REDUCED] < _PLAINLY_REDUCED * fits[FULL]
        expected = self._seen.symptom.exposure(boot) * self._rate
        return expected < (_MOST_TO_COMPARE if is_open else _FEWEST_TO_COMPARE) * (1 - self._rate)

    def _is_odd(self, boot: Boot, errors: float, fits: Floats) -> bool:
        """Whether some flip may be hiding the failure, worsening it or reducing it."""
        if errors > 1 and not boot.failed:
            return True
        worsening = self._seen.masking.worsening
        if worsening(boot, margin=0.4) > 1 and worsening(boot) <= CLEARLY:
            return True
        dim = fits[REDUCED] > max(1.5 * fits[FULL], 4 * fits[CURED])
        unexplained = len(boot.applied) > 1 and not self._partial_cure
        return bool(dim and unexplained and fits[REDUCED] < self._surely_dim * fits[FULL])
