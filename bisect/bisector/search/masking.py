"""Boots whose flips have hidden the answer: by turning attempts into errors, or by doing harm."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from bisector.model.run import Run
from bisector.search.history import Boot
from bisector.search.maths import Bools, Floats, excess
from bisector.search.symptoms.symptom import CURED, FREAK, FULL, Symptom

CLEARLY = 6.0  # a squared z-score: about one boot in a hundred reaches it by chance


class MaskedBoots:
    """Tells sound boots from those that are drowned in errors, worse or confounded."""

    def __init__(self, symptom: Symptom, history: Sequence[Boot], boots: Sequence[Boot]) -> None:
        """`boots` have judged something. Those of them that are not in `history` are confounded."""
        is_plain = _among(boots, history)
        plain = list(compress(boots, is_plain))
        self._symptom = symptom
        as_found = [boot for boot in history if boot.runs and not boot.applied]
        self._as_found = usual = symptom.errors(as_found)
        self._harmless = symptom.harmless_errors(usual.failed / max(usual.judged, 1))
        if self.error_excess(as_found[-1:]) > CLEARLY:
            self._as_found = symptom.errors(as_found[-1:])  # errors have risen by themselves

        # Harm is measured against as found; where that drifts, against flips booted twice too.
        same: dict[frozenset[tuple[str, int]], list[Boot]] = {}
        for boot in plain:
            same.setdefault(frozenset(boot.applied.items()), []).append(boot)
        self._usual = {
            flips: symptom.usual(made, plain)
            for flips, made in same.items()
            if not flips or (symptom.drifts and len(made) > 1)
        }

        self.masked = [
            boot
            for boot in history
            if boot.applied and (self.error_excess([boot]) > CLEARLY or symptom.is_masked(boot))
        ]
        is_worse = np.array([self.worsening(boot) > CLEARLY for boot in boots], dtype=bool)
        self.is_masked, self._is_worse = _among(boots, self.masked), is_worse & is_plain
        self.worsened = list(compress(boots, self._is_worse))
        self._is_confounded, self._says_nothing = ~is_plain, is_worse & ~is_plain
        self.is_sound: Bools = is_plain & ~(self.is_masked | is_worse)
        self.has_hidden_any = bool((is_plain & ~self.is_sound).any())  # through candidates alone

    def error_excess(self, boots: Sequence[Boot]) -> float:
        """How clearly the boots have more errors than as found, and enough to matter."""
        seen, usual = self._symptom.errors(boots), self._as_found
        if not seen.errors:
            return 0.0
        if _error_rate(seen) - _error_rate(usual) < max(self._harmless, _error_rate(usual) / 2):
            return 0.0
        return excess(seen.errors, seen.total, usual.errors, usual.total)

    def worsening(self, boot: Boot, margin: float = 1) -> float:
        """How clearly some of the boot's flips have made things worse than without them."""
        flips = frozenset(boot.applied.items())
        without = (usual for fewer, usual in self._usual.items() if fewer < flips)
        return max((self._symptom.worsening(boot, usual, margin) for usual in without), default=0.0)

    def discount(self, fit: Floats, flipped: Bools) -> None:
        """Weaken `fit`, [level, boot, nuisance], where a boot could not have shown a cure."""
        # One that is drowned in errors, or confounded, can show the failure but never its absence.
        masked, worse = self.is_masked | self._is_confounded, self._is_worse
        fit[:, masked] = np.minimum(fit[:, masked] / fit[FULL, masked], 1)
        fit[:, self._says_nothing] = 1
        if not self.worsened:
            return
        # A harmful flip may outweigh a cure beside it: in a boot that it made worse, and perhaps
        # in any that holds the toggles which such boots have most in common.
        votes = flipped[:, worse] * flipped[:, worse].sum(1, keepdims=True)
        suspects = votes == votes.max(0)
        hidden = 0.5 * (flipped.T @ (suspects / suspects.sum(0))).max(1)
        fit += (hidden * (flipped.sum(0) > 1))[:, None] * np.maximum(fit[FULL] - fit, 0)
        fit[:, worse] = 1
        fit[CURED, worse & (flipped.sum(0) == 1)] = FREAK


def _error_rate(run: Run) -> float:
    return run.errors / max(run.total, 1)


def _among(boots: Sequence[Boot], some: Sequence[Boot]) -> Bools:
    ids = {boot.id for boot in some}
    return np.array([boot.id in ids for boot in boots], dtype=bool)
