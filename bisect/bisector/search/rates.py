"""The scale for a failure that is counted: a cell is one boot's own failure rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from bisector.search.history import Boot, tally
from bisector.search.maths import Floats, excess, normalised
from bisector.search.scale import Nuisances, bell, combinations, with_luck

CURE = 0.3  # a cause leaves less than this share of the failures

_LOGITS = np.arange(-16, 7.1, 0.2)
# The two ends stand for "never" and "always", however many attempts there are.
_RATES = np.concatenate([[1e-10], 1 / (1 + np.exp(-_LOGITS[1:-1])), [1 - 1e-10]])
_LOG_FAIL, _LOG_PASS = np.log(_RATES), np.log1p(-_RATES)
# Beyond this many failures a boot's rate is known more finely than the cells can hold.
_SHARPEST = 80


@dataclass(frozen=True)
class Rates:
    min_attempts: int

    @property
    def nuisances(self) -> Nuisances:
        return _nuisances()

    def likelihood(self, boot: Boot) -> Floats:
        failed, judged = boot.failed, boot.judged
        if not failed and judged < self.min_attempts:
            return np.ones_like(_RATES)
        # Some failures cannot show in a young boot, so its first clean attempts may mean nothing.
        young = min(boot.clean_spell, self.min_attempts)
        passed = judged - failed - young * np.array([[0], [0.5], [1]])
        weight = min(1, _SHARPEST / max(min(failed, judged - failed), 1))
        logs = weight * (failed * _LOG_FAIL + passed * _LOG_PASS)
        fit: Floats = np.exp(np.maximum(logs - logs.max(), -60)).sum(0)
        return np.asarray(fit / fit.max())

    def chances(self, failing: Floats, passing: Floats) -> tuple[Floats, None]:
        return _RATES, None

    def doubt(self, failing: Sequence[Boot], passing: Sequence[Boot]) -> float:
        before, after = _rate_belief(failing), _rate_belief(passing)
        enough = np.interp(CURE * _RATES, _RATES, after.cumsum() - after / 2)
        return float(1 - before @ enough)

    def usual(self, boots: Sequence[Boot]) -> float:
        shown = tally(boot for boot in boots if boot.failed)
        return shown.failed / shown.judged if shown.failed else 1.0

    def worsening(self, boot: Boot, usual: float, margin: float) -> float:
        # The margin already covers the doubt about the usual rate, so that is taken as well known.
        limit = min((1 + margin) * usual, 1)
        return excess(boot.failed, boot.judged, limit * 10 * boot.judged, 10 * boot.judged)


def _rate_belief(boots: Sequence[Boot]) -> Floats:
    """The boots' pooled rate over the cells, from Jeffreys' prior."""
    seen = tally(boots)
    passed = seen.judged - seen.failed
    return normalised((seen.failed + 0.5) * _LOG_FAIL + (passed + 0.5) * _LOG_PASS)


@cache
def _nuisances() -> Nuisances:
    logits = np.arange(-12, 4.1, 0.35)
    usual = np.where((logits > -5.3) & (logits < 1.3), 1, 0.25)  # 0.6% to 75% is most likely
    rates = np.append(1 / (1 + np.exp(-logits)), 1.0), np.append(usual, usual.sum() / 4)
    (rate, background, luck, temper), log_prior = combinations(
        rates,
        (np.array([0, 0.05, 0.15]), np.array([0.76, 0.12, 0.12])),
        (np.array([0, 0.15, 0.3, 0.5]), np.array([0.8, 0.1, 0.075, 0.025])),
        # Steady boots; boots that differ widely; steady, but other toggles move the rate.
        (np.arange(3.0), np.array([0.65, 0.15, 0.2])),
    )
    spread = np.where(temper == 1, 0.5, 0.17)

    def around(centre: Floats, extra: float = 0) -> Floats:
        centre = np.clip(centre, 1e-12, 1 - 1e-12)
        return bell(_LOGITS, np.log(centre / (1 - centre)), np.hypot(spread, extra))

    full = around(rate)
    others = [
        around(1 - (1 - rate) ** 0.5, 0.25),  # if each cause always strikes, one left is as bad
        around(0.42 * rate, 0.15),
        around(background * rate),
        around(0.12 * rate, 0.7),
    ]
    moved = 0.75 * around(0.4 * rate, 0.5) + 0.25 * around(1 - (1 - rate) ** 2, 0.3)
    side = np.where(temper == 2, 0.35, 0.0)[:, None]
    return Nuisances(
        log_prior,
        with_luck([full, *others], luck),
        with_luck([full * (1 - side) + moved * side, *others], luck),
        temper == 2,
        full,
    )
