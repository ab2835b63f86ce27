"""Where along an ordered toggle the failure ends, given that the toggle is a cause.

An explanation here is the first position that passes, and the number of positions before it over
which the rate fades. A fade leaves no two neighbours that differ enough to be told apart, so it
ends in a bracket.
"""

from itertools import pairwise

import numpy as np

from bisector.search.belief import Causes
from bisector.search.evidence import Evidence
from bisector.search.history import Flips
from bisector.search.maths import Floats, Ints, information, normalised
from bisector.search.moves import Boundary
from bisector.search.sampling import channel
from bisector.search.scale import CURED, FADED, FULL, LEVELS, REDUCED, SHARED

_SHARP = 0.9  # the prior that the rate does not fade
_POINTS = 8  # positions that stand for each gap between those tried
_PROBES = 12  # refused positions in a bracket before the rest of it is taken to be the same


class Narrowing:
    def __init__(self, seen: Evidence, causes: Causes, toggle: str, company: Flips) -> None:
        """`company` ends the other causes, so that only this toggle's own is left to see."""
        self._seen, self._steps = seen, int(seen.steps[seen.index[toggle]])
        self._failing = FULL if len(causes) == 1 else SHARED
        own = next(cause for cause in causes if toggle in cause)
        partners = [seen.index[name] for name in own if name != toggle]
        telling = ~seen.positions[partners].any(0)
        for name, position in company.items():
            telling &= seen.positions[seen.index[name]] >= position
        tried = seen.positions[seen.index[toggle], telling]
        sound = seen.positions[seen.index[toggle], telling & seen.sound]
        self._worked = np.unique([0, self._steps, *sound])
        useless = [b for b in seen.history if b.refused or toggle in b.not_applied]
        refused = [boot.flips.get(toggle, 0) for boot in useless + seen.masked + seen.worsened]
        self._refused = np.setdiff1d(np.array(refused, dtype=int), self._worked)

        points, spans = _points(np.union1d(self._worked, self._refused))
        fades = 2 ** np.arange(int(self._steps - 1).bit_length())
        fade_prior = np.append(_SHARP, np.full(len(fades), (1 - _SHARP) / max(len(fades), 1)))
        self._ends = np.repeat(points, len(fade_prior))
        self._fades = np.minimum(np.tile(np.append(0, fades), len(points)), self._ends - 1)
        log_prior = np.log(np.outer(spans, fade_prior)).ravel().astype(np.float32)
        joint = normalised(seen.score(self._levels(tried), telling) + log_prior[:, None])
        self._chances, self._nuisances = joint.sum(1).astype(float), joint.sum(0).astype(float)
        self._open = np.setdiff1d(np.append(0, points), self._refused)
        self._mixes = self._mixes_at(self._open)

    def chance_of(self, boundary: Boundary) -> float:
        """That the failure shows plainly on one side of it and not at all on the other."""
        if np.isin([boundary.fails, boundary.passes], self._refused).any():
            return 0.0
        fails, passes = self._levels(np.array([boundary.fails, boundary.passes])).T
        return float(self._chances[(fails != CURED) & (fails != FADED) & (passes == CURED)].sum())

    def settled(self, sure: float) -> Boundary | None:
        """The bracket to confirm, once more boots would not make it much narrower."""
        fading = self._chances[self._fades > 0].sum() > 0.5
        bracket = self.bracket(0.997 if fading else (1 + sure) / 2)
        inside = self._open[(self._open > bracket.fails) & (self._open < bracket.passes)]
        refused = (self._refused > bracket.fails) & (self._refused < bracket.passes)
        worked = np.isin(inside, self._worked)
        if not len(inside) or (refused.sum() >= _PROBES and not worked.any()):
            return bracket
        fade = self._chances @ self._fades
        if fading and (bracket.passes - bracket.fails <= 2 * fade + 1 or worked.sum() >= 8):
            return bracket
        return None

    def bracket(self, sure: float) -> Boundary:
        """The nearest positions that plainly fail and that pass, each with this chance."""
        cured = self._mixes[:, CURED]
        plain = 1 - cured - self._mixes[:, FADED]
        fails = self._open[plain >= min(sure, 0.95)].max(initial=0)
        return Boundary(int(fails), int(self._open[cured >= sure].min(initial=self._steps)))

    def wider(self, boundary: Boundary) -> Boundary:
        """About three times as wide."""
        width = boundary.passes - boundary.fails
        fails = self._open[self._open <= boundary.fails - width].max(initial=0)
        passes = self._open[self._open >= boundary.passes + width].min(initial=self._steps)
        return Boundary(int(fails), int(passes))

    def best_position(self) -> int:
        gains = information(self._mixes, channel(self._seen, self._nuisances))
        return int(self._open[np.argmax(gains * self._will_work())])

    def _will_work(self) -> Floats:
        """Unbuildable commits come in stretches, so keep away from those that were found."""
        known = np.concatenate([self._worked, self._refused])
        worked = np.arange(len(known)) < len(self._worked)
        order = np.argsort(known)
        chance: Floats = np.interp(self._open, known[order], worked[order])
        return np.sqrt(chance) + 0.05

    def _levels(self, positions: Ints) -> Ints:
        """[explanation, position]."""
        left = (self._ends[:, None] - positions) / (self._fades[:, None] + 1)
        levels = np.array([CURED, FADED, REDUCED, self._failing], dtype=np.int8)
        return levels[(left > 0).astype(np.int8) + (left > 0.26) + (left > 0.65)]  # type: ignore[no-any-return]

    def _mixes_at(self, positions: Ints) -> Floats:
        """[position, level]."""
        likely = self._chances > 1e-7
        levels = self._levels(positions)[likely]
        return np.column_stack(
            [self._chances[likely] @ (levels == level) for level in range(LEVELS)]
        )


def _points(edges: Ints) -> tuple[Ints, Ints]:
    """Positions spread over each gap, and how many positions up to itself each stands for."""
    points = np.unique(
        np.concatenate(
            [np.linspace(low, high, _POINTS + 1) for low, high in pairwise(edges)]
        ).round()
    ).astype(int)
    return points[1:], np.diff(points)
