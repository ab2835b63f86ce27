"""Where along an ordered toggle the failure ends, given that the toggle is a cause.

An explanation here is the first position that passes, and the number of positions before it over
which the rate fades. A fade leaves no two neighbours that differ enough to be told apart, so it
ends in a bracket.
"""

from itertools import pairwise

import numpy as np

from bisector.search.evidence import Evidence
from bisector.search.groups import WORTH_A_REPLICA
from bisector.search.history import Flips, pending
from bisector.search.maths import Bools, Floats, Ints, information, normalised
from bisector.search.moves import Boundary, Causes
from bisector.search.symptoms.symptom import CURED, FADED, FULL, LEVELS, REDUCED, SHARED

_SHARP = 0.9  # the prior that the rate does not fade
_POINTS = 8  # positions that stand for each gap between those tried
_STALEMATE = 24  # boots inside a bracket that have failed to narrow it
_PROBES = 16  # refused positions in a bracket before the rest of it is taken to be the same


class Narrowing:
    """The belief about one ordered toggle's threshold, and the position to try next."""

    def __init__(self, seen: Evidence, causes: Causes, toggle: str, company: Flips) -> None:
        """`company` ends the other causes, so that only this toggle's own is left to see."""
        self._seen, self._steps = seen, int(seen.steps[seen.index[toggle]])
        self._failing = FULL if len(causes) == 1 else SHARED
        own = next(cause for cause in causes if toggle in cause)
        telling = seen.leaving_alone(name for name in own if name != toggle)
        for name, position in company.items():
            telling &= seen.positions[seen.index[name]] >= position
        self._tried = seen.positions[seen.index[toggle], telling]
        unmasked = seen.positions[seen.index[toggle], ~seen.masking.is_masked]
        self._worked = np.unique([0, self._steps, *unmasked])
        useless = [boot for boot in seen.history if boot.refused or toggle in boot.not_applied]
        refused = [boot.flips.get(toggle, 0) for boot in useless + seen.masking.masked]
        self._refused = np.setdiff1d(np.array(refused, dtype=int), self._worked)

        points, spans = _points(np.union1d(self._worked, self._refused))
        fades = 2 ** np.arange(int(self._steps - 1).bit_length())
        fade_prior = np.append(_SHARP, np.full(len(fades), (1 - _SHARP) / max(len(fades), 1)))
        self._ends = np.repeat(points, len(fade_prior))
        self._fades = np.minimum(np.tile(np.append(0, fades), len(points)), self._ends - 1)
        log_prior = np.log(np.outer(spans, fade_prior)).ravel().astype(np.float32)
        joint = normalised(seen.score(self._levels(self._tried), telling) + log_prior[:, None])
        self._chances, self._nuisances = joint.sum(1).astype(float), joint.sum(0).astype(float)
        self._open = np.setdiff1d(np.append(0, points), self._refused)
        self._mixes = self._mixes_at(self._open)
        self._pending = [b.flips[toggle] for b in pending(seen.history) if toggle in b.flips]

    def chance_of(self, boundary: Boundary) -> float:
        """The chance that the failure shows plainly on one side of it, and never on the other."""
        if np.isin([boundary.fails, boundary.passes], self._refused).any():
            return 0.0
        fails, passes = self._levels(np.array([boundary.fails, boundary.passes])).T
        return float(self._chances[(fails != CURED) & (fails != FADED) & (passes == CURED)].sum())

    def expect(self, position: int) -> Floats:
        """[level]: the chance of each level at this position."""
        return np.asarray(self._mixes_at(np.array([position]))[0])

    def settled(self) -> Boundary | None:
        """The bracket to confirm, once more boots would not make it much narrower."""
        sharp = self._bracket(0.9, 0.95)
        inside = _between(self._open, sharp)
        if not len(inside):
            return sharp
        refused, worked = _between(self._refused, sharp), _between(self._worked, sharp)
        if len(refused) >= _PROBES and not len(worked):
            return sharp
        wide = self._bracket(0.95, 0.997)
        fade = self._chances @ self._fades
        tight = wide.passes - wide.fails <= 2 * fade + 1 or len(_between(self._worked, wide)) >= 8
        if tight and self._chances[self._fades > 0].sum() > 0.9:
            return wide
        boots_inside = len(_between(self._tried, wide))
        return wide if boots_inside >= _STALEMATE else None

    def wider(self, boundary: Boundary) -> Boundary:
        """A bracket round this one that is at least three times as wide."""
        width = boundary.passes - boundary.fails
        fails = self._worked[self._worked <= boundary.fails - width].max(initial=0)
        passes = self._worked[self._worked >= boundary.passes + width].min(initial=self._steps)
        return Boundary(int(fails), int(passes))

    def best_position(self) -> int | None:
        """The position whose boot would tell most, or None if pending boots will tell it all."""
        typical = self._seen.cells(self._nuisances, flipped=True)
        channel = self._seen.symptom.channel(typical)
        if self._pending:
            gains = self._further_information(channel)
            if gains.max() < WORTH_A_REPLICA:
                return None
        else:
            gains = information(self._mixes, channel)
        if len(self._refused):  # unbuildable commits come in stretches, so keep away from them
            distance = abs(self._open[:, None] - self._refused).min(1)
            bracket = self._bracket(0.9, 0.9)
            aloof = distance / (distance + bracket.passes - bracket.fails)
            gains *= (gains > gains.max() / 8) * aloof
        return int(self._open[np.argmax(gains)])

    def _further_information(self, channel: Floats) -> Floats:
        """[open position]: the bits that it tells within each gap between pending positions."""
        gaps = np.searchsorted(np.sort(self._pending), self._ends)
        gains = np.zeros(len(self._open))
        for gap in np.unique(gaps):
            if (chance := self._chances[gaps == gap].sum()) > 1e-4:
                mixes = self._mixes_at(self._open, gaps == gap) / chance
                gains += chance * information(mixes, channel)
        return gains

    def _bracket(self, plainly_fails: float, passes: float) -> Boundary:
        """The nearest positions, among those tried, that fail and pass with these chances."""
        mixes = self._mixes[np.isin(self._open, self._worked)]
        plain = 1 - mixes[:, CURED] - mixes[:, FADED]
        low = self._worked[plain >= plainly_fails].max(initial=0)
        high = self._worked[mixes[:, CURED] >= passes].min(initial=self._steps)
        return Boundary(int(low), int(high))

    def _levels(self, positions: Ints) -> Ints:
        """[explanation, position]."""
        # The share of the rate that is left, falling in a straight line over the fade.
        left = (self._ends[:, None] - positions) / (self._fades[:, None] + 1)
        levels = np.array([CURED, FADED, REDUCED, self._failing], dtype=np.int8)
        return np.asarray(levels[(left > 0).astype(np.int8) + (left > 0.26) + (left > 0.65)])

    def _mixes_at(self, positions: Ints, among: Bools | bool = True) -> Floats:
        """[position, level]."""
        likely = (self._chances > 1e-7) & among
        levels = self._levels(positions)[likely]
        return np.column_stack(
            [self._chances[likely] @ (levels == level) for level in range(LEVELS)]
        )


def _between(positions: Ints, boundary: Boundary) -> Ints:
    return positions[(positions > boundary.fails) & (positions < boundary.passes)]


def _points(edges: Ints) -> tuple[Ints, Ints]:
    """Positions spread over each gap, and how many positions up to itself each stands for."""
    spread = [np.linspace(low, high, _POINTS + 1) for low, high in pairwise(edges)]
    points = np.unique(np.round(spread)).astype(int)
    return points[1:], np.diff(points)
