"""Choosing the flips that teach most: the mutual information between explanation and outcome."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property, partial

import numpy as np

from bisector.search.belief import Rivals
from bisector.search.evidence import Evidence
from bisector.search.explanations import NOBODY, padded
from bisector.search.groups import WORTH_A_REPLICA, FurtherInformation, NearerCure
from bisector.search.history import Flips, pending
from bisector.search.maths import Bools, Floats, Ints, entropy, information, stream
from bisector.search.moves import Start, Wait
from bisector.search.obstacles import Obstacles
from bisector.search.symptoms.symptom import CURED, FULL, LEVELS, REDUCED, SHARED

_CLIMBS = 12
_OBSTACLE_WORTH = 0.6  # a bit about what wastes boots, against a bit about the cause
_STALE = 0.75
_WORTHLESS = 0.002  # bits
_SHUFFLES = 6  # random orders of the toggles that a climb starts from, beside pending boots
_BEYOND_THE_CURE = 0.25  # a bit about the rest of the cause, against a bit towards one cure

Score = Callable[[Bools], Floats]
"""[design]: the bits that each of some designs is worth."""


class Designer:
    """Chooses the flips of a boot. Designs are columns of [toggle, design] arrays."""

    def __init__(self, seen: Evidence, obstacles: Obstacles, usable: Bools) -> None:
        self._seen, self._obstacles, self._usable = seen, obstacles, usable
        self._limit = seen.problem.max_flips or len(usable)
        self._declared = np.zeros((len(usable), len(usable)), dtype=bool)
        for i, candidate in enumerate(seen.problem.candidates):
            self._declared[i, self._indices(candidate.conflicts)] = True
        self._declared |= self._declared.T
        # A flip is only relied on away from those that may have kept it from applying.
        self._clashes = self._declared.copy()
        for name, blockers in obstacles.blockers.items():
            self._clashes[seen.index[name], self._indices(blockers)] = True
        self._clashes |= self._clashes.T
        self._pending = seen.matrix([boot.flips for boot in pending(seen.history)]) > 0
        self._moves: dict[tuple[Rivals, str], Start | Wait | None] = {}

    def allows(self, flips: Flips) -> bool:
        """Whether these flips keep to `max_flips` and `conflicts`, and are not known to fail."""
        chosen = self._indices(flips)
        clash = self._declared[np.ix_(chosen, chosen)].any()
        return len(chosen) <= self._limit and not clash and flips not in self._obstacles.dead_ends

    @property
    def compatible(self) -> Bools:
        """[toggle, toggle]: both are in the search, and they may be flipped in one boot."""
        return np.outer(self._usable, self._usable) & ~self._clashes & (self._limit > 1)

    def widest(self, weights: Floats) -> Start:
        """A boot of as many weighted toggles as may be flipped together, the heaviest first."""
        order = np.argsort(-weights, kind="stable")
        return Start(self._flips(self._prefixes(order[weights[order] > 0])[:, -1]))

    def best(self, rivals: Rivals, channel: Floats) -> Start | Wait | None:
        """The most telling boot, or None if none tells anything. `channel` is [level, outcome].

        While boots are pending it is the one that adds most to them, or else `Wait`.
        """
        return self._climbed(rivals, "best", lambda: self._information_on(rivals, channel))

    def halving(self, chances: Floats, rivals: Rivals, channel: Floats) -> Start | Wait | None:
        """A boot of the likeliest toggles: as many as give it an even chance of being clean."""
        if self._pending.size:  # the likeliest toggles are taken, so halves must cut across them
            return self._climbed(rivals, "halving", lambda: self._nearer(chances, rivals, channel))
        score = self._information_on(rivals, channel)
        order = np.argsort(-chances, kind="stable")
        designs = self._prefixes(order[self._usable[order] & (chances[order] > 0)])
        cured = (rivals.weights * (rivals.effect == CURED)) @ self._ended(designs, rivals).all(1)
        # Flipping nothing cures only where the failure is gone, which is no part of the bet.
        even = (cured[0] + rivals.weights @ (rivals.toggles[:, 0, 0] != NOBODY)) / 2
        design = designs[:, np.abs(cured - even).argmin()]
        gain = float(self._gains(design[:, None], score)[0])
        return self._start(design, gain, rivals, score) if design.any() else None

    def _climbed(
        self, rivals: Rivals, aim: str, scorer: Callable[[], Score]
    ) -> Start | Wait | None:
        """The best boot for an aim. It is kept, since every idle replica asks the same."""
        if (rivals, aim) not in self._moves:
            score = scorer()
            design, gain = self._climb(rivals, score, self._usable)
            self._moves[rivals, aim] = self._start(design, gain, rivals, score)
        return self._moves[rivals, aim]

    def _start(
        self, design: Bools, gain: float, rivals: Rivals, score: Score
    ) -> Start | Wait | None:
        if self._pending.size and gain < WORTH_A_REPLICA:
            return Wait()
        if gain < _WORTHLESS:
            return None
        flips = self._flips(design)
        if lacking := self._obstacles.lacking(flips):
            flips = {**flips, **lacking}
            # The gain was reckoned without that company, which may take it all away.
            if not self.allows(flips) or sum(b.flips == flips for b in self._seen.history) > 1:
                return None
        return Start(self._with_retries(flips), self._fallback(flips, rivals, score))

    def _fallback(self, flips: Flips, rivals: Rivals, score: Score) -> Flips:
        """The most telling part of a boot that has started before."""
        started = [boot.applied for boot in self._seen.history if boot.runs and boot.applied]
        foreseen = not any(flips.items() <= known.items() for known in started)
        if not started or not foreseen or not self._obstacles.fewer_is_safe:
            return {}
        within = (self._seen.matrix(started) == self._seen.steps[:, None]) & self._usable[:, None]
        promise = np.minimum(self._blame(rivals), 0.2) @ within
        options = [self._climb(rivals, score, within[:, i]) for i in np.argsort(-promise)[:2]]
        return self._flips(max(options, key=lambda option: option[1])[0])

    def _with_retries(self, flips: Flips) -> Flips:
        """Flips that have never applied come along for free, to be tried in other company."""
        for name in sorted(self._obstacles.never_applied):
            toggle = self._seen.index[name]
            more = {**flips, name: int(self._seen.steps[toggle])}
            if self._usable[toggle] and self.allows(more):
                flips = more
        return flips

    def _climb(self, rivals: Rivals, score: Score, within: Bools) -> tuple[Bools, float]:
        blame = self._blame(rivals)
        order = np.argsort(-blame, kind="stable")
        order = order[within[order] & (blame[order] > 0)]
        # Climb from the best of: the likeliest few, the same without the leaders, the least likely
        # few, and each toggle by itself.
        starts = [self._prefixes(each) for each in (order, order[1:], order[2:], order[::-1])]
        if self._pending.size:  # it should cut across those boots, which followed the same order
            rng = stream(self._seen.problem.seed, 3, len(self._seen.history))
            shuffled = (
                order[np.argsort(rng.random(len(order)) / np.sqrt(blame[order]))]
                for _ in range(_SHUFFLES)
            )
            starts = [starts[0], *map(self._prefixes, shuffled)]
        designs = np.hstack([*starts, np.arange(len(within))[:, None] == order])
        best, gain = designs[:, 0], -1.0
        for _ in range(_CLIMBS):
            gains = self._gains(designs, score)
            if gains.max() < gain + 1e-3 * abs(gain):
                break
            best, gain = designs[:, gains.argmax()], float(gains.max())
            designs = self._neighbours(best, order)
        return best, gain

    def _blame(self, rivals: Rivals) -> Floats:
        count = len(self._usable)
        toggles = rivals.toggles.reshape(len(rivals.weights), -1) % (count + 2)
        weights = np.repeat(rivals.weights, toggles.shape[1])
        return np.bincount(toggles.ravel(), weights, count + 2)[:count].astype(float)

    def _prefixes(self, order: Ints) -> Bools:
        """Nothing, the first toggle, the first two and so on, skipping those that may not join."""
        rank = np.full(len(self._usable), len(order) + 1)
        barred = np.zeros(len(self._usable), dtype=bool)
        taken = 0
        for toggle in order:
            if taken < self._limit and not barred[toggle]:
                taken += 1
                rank[toggle] = taken
                barred |= self._clashes[toggle]
        return rank[:, None] <= np.arange(taken + 1)

    def _neighbours(self, design: Bools, order: Ints) -> Bools:
        """The design itself, and with one toggle dropped or added; room is made for an addition."""
        designs = design[:, None] & ~self._clashes[:, order]
        designs[order, np.arange(len(order))] = ~design[order]
        crowded = designs.sum(0) > self._limit
        if crowded.any():
            designs[order[design[order]][-1], crowded] = False
        return np.column_stack([design, designs])

    def _ended(self, designs: Bools, rivals: Rivals) -> Bools:
        """[rival, cause, design]: the design flips a member of that cause."""
        return np.asarray(padded(designs)[rivals.toggles].any(2))

    def _gains(self, designs: Bools, score: Score) -> Floats:
        gains = score(designs)
        obstacles = (each for each in self._obstacles.all if each.guesses.size)
        struck = [each.strikes(padded(designs)) for each in obstacles]
        if struck:
            waste = np.any(struck, axis=0).mean(0)
            lesson = entropy(np.column_stack([waste, 1 - waste])) * min(gains.max() * 2, 1)
            gains = ((1 - waste) * gains + _OBSTACLE_WORTH * lesson) / (1 + waste / 2)
        worth, tried = self._staleness
        repeats = designs.T.astype(np.float32) @ (2 * tried - 1) == tried.sum(0)
        return np.asarray(gains * np.where(repeats, worth, 1).prod(1))

    def _nearer(self, chances: Floats, rivals: Rivals, channel: Floats) -> Score:
        nearer = NearerCure(rivals, self._pending, self._usable & (chances > 0))
        tells = self._information_on(rivals, channel)
        return lambda designs: nearer(designs) + _BEYOND_THE_CURE * tells(designs)

    def _information_on(self, rivals: Rivals, channel: Floats) -> Score:
        if self._pending.size:
            return FurtherInformation(rivals, self._pending, channel)
        return partial(self._information, rivals, channel)

    def _information(self, rivals: Rivals, channel: Floats, designs: Bools) -> Floats:
        """[design]: the bits that it tells about the rivals."""
        ended = self._ended(designs, rivals)
        touched, done = rivals.weights @ ended.any(1), ended.all(1)
        mixes = np.zeros((designs.shape[1], LEVELS))
        for level in (REDUCED, CURED):
            mixes[:, level] = (rivals.weights * (rivals.effect == level)) @ done
        mixes[:, SHARED] = np.maximum(touched - mixes.sum(1), 0)
        mixes[:, FULL] = np.maximum(1 - touched, 0)
        return information(mixes, channel)

    @cached_property
    def _staleness(self) -> tuple[Floats, Floats]:
        """Designs that were made before, as columns, and what a repeat of each is worth.

        One that keeps being chosen without settling anything promises more than it gives.
        """
        made = Counter(frozenset(b.flips.items()) for b in self._seen.history if not b.wager)
        stale = [(_STALE ** (n - 1), dict(flips)) for flips, n in made.items() if n > 1]
        stale += [(0.0, flips) for flips in self._obstacles.dead_ends]
        tried = self._seen.matrix([flips for _, flips in stale]) == self._seen.steps[:, None]
        whole = tried.sum(0) == [len(flips) for _, flips in stale]
        return np.array([worth for worth, _ in stale])[whole], tried[:, whole].astype(np.float32)

    def _indices(self, names: Iterable[str]) -> list[int]:
        return [self._seen.index[name] for name in names if name in self._seen.index]

    def _flips(self, design: Bools) -> Flips:
        return {self._seen.names[i]: int(self._seen.steps[i]) for i in np.flatnonzero(design)}
