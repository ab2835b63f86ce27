"""The explanations worth scoring, with their prior weights.

There are too many to list: 500 toggles make 20 million triples. So the sets of the most promising
toggles are all listed, and the rest are sampled and weighted up by their chance of being drawn.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, pairwise, takewhile
from typing import Literal

import numpy as np

from bisector.search.evidence import Evidence
from bisector.search.maths import TINY, Bools, Floats, Ints, normalised
from bisector.search.symptoms.symptom import CURED, FULL, LINGERING, REDUCED, SHARED

Kind = Literal["nothing", "gone", "reducer", "causes"]
NOBODY = -1  # pads a cause to the width of its array; the last row of a table is kept for it

_NOTHING, _REDUCER = 0.15, 0.06
_GONE_AT_ONCE, _GONE_LATER = 0.02, 0.003  # at the first restart; at each later one
# Prior, and sets to sample, for one cause of 1, 2, 3... toggles that are needed together.
_TOGETHER = ((0.45, 0), (0.15, 400), (0.07, 900), (0.01, 200), (0.002, 0), (5e-4, 0), (2e-4, 0))
_EVEN = 0.22  # the prior of each of the first three of those, where none is favoured
# Prior, sets to sample, and the ways to split a set into independent causes.
_APART = (
    (0.06, 400, [[[0], [1]]]),
    (0.004, 100, [[[0], [1], [2]]]),
    (0.006, 100, [[[0, 1], [2, NOBODY]], [[0, 2], [1, NOBODY]], [[1, 2], [0, NOBODY]]]),
)
_EITHER_SUFFICES = 0.15  # of the prior of two causes, that one of them is as bad as both
_CARRY_OVER = 0.03  # of the prior of a cause, that the boot before still tells on the next
_LISTED = {2: 20, 3: 12}  # all sets of this many leading toggles are listed; else size + 2


@dataclass(frozen=True)
class Cuts:
    """The ranges of positions in which a toggle may begin to act: above `low`, up to `high`.

    A plain toggle has one. An ordered one has one for each gap between the positions tried.
    """

    toggle: Ints
    low: Ints
    high: Ints
    prior: Floats

    @classmethod
    def of(cls, evidence: Evidence, weights: Floats) -> "Cuts":
        """The cuts of the toggles that have any weight."""
        rows = []
        for toggle in np.flatnonzero(weights):
            steps = evidence.steps[toggle]
            edges = sorted({0, steps, *evidence.positions[toggle]}) if steps > 1 else [0, 1]
            rows += [(toggle, low, high) for low, high in pairwise(edges)]
        toggles, low, high = np.array(rows, dtype=int).reshape(-1, 3).T
        share = (high - low) / evidence.steps[toggles]
        return cls(toggles, low, high, weights[toggles] * share / max(weights.sum(), TINY))

    def reached(self, positions: Ints) -> Floats:
        """[cut, boot]: the chance that the boot is past the cut. It is 0 or 1 for a boot made."""
        past = (positions[self.toggle] - self.low[:, None]) / (self.high - self.low)[:, None]
        return np.vstack([np.clip(past, 0, 1), np.zeros(positions.shape[1])])


@dataclass(frozen=True)
class Family:
    """Explanations of one shape."""

    kind: Kind
    log_prior: Floats
    cuts: Ints  # [explanation, cause, member]; flipping any member ends that cause
    levels: Ints  # [explanation, boot]
    carries_over: bool = False  # the failure outlasts its cause by one boot


def families(
    evidence: Evidence, cuts: Cuts, refuted: Bools, is_even: bool, rng: np.random.Generator
) -> list[Family]:
    """All the explanations to score, by shape.

    `refuted` is [toggle, 2]: it is no cure by itself; it is none beside other causes. With
    `is_even`, a cause of two or three parts is as likely as a cause of one.
    """
    boots = len(evidence.boots)
    reached = cuts.reached(evidence.positions) == 1
    found = [
        Family("nothing", np.log([_NOTHING]), np.full((1, 1, 1), NOBODY), np.full((1, boots), FULL))
    ]
    baselines = len({boot.replica for boot in takewhile(lambda b: b.found, evidence.boots)}) or 1
    if boots > baselines:
        since = np.arange(baselines, boots)
        prior = np.log(np.where(since == baselines, _GONE_AT_ONCE, _GONE_LATER))
        levels = CURED * (np.arange(boots) >= since[:, None])
        found.append(Family("gone", prior, np.full((len(since), 1, 1), NOBODY), levels))
    if len(cuts.prior):
        alone = np.arange(len(cuts.prior))[:, None, None]
        found.append(
            Family("reducer", np.log(_REDUCER * cuts.prior), alone, REDUCED * reached[:-1])
        )
    for members, log_prior in _causes(evidence, cuts, is_even, rng):
        barred = np.append(refuted[cuts.toggle, int(members.shape[1] > 1)], False)
        standing = ~barred[members].any((1, 2))
        members, log_prior = members[standing], log_prior[standing]
        ended = reached[members].any(2)
        levels = np.where(ended.all(1), np.int8(CURED), ended.any(1) * np.int8(SHARED))
        found.append(Family("causes", log_prior, members, levels))
        if members.shape[1:] == (2, 1):
            as_bad = np.where(levels == SHARED, np.int8(FULL), levels)
            found.append(Family("causes", log_prior + math.log(_EITHER_SUFFICES), members, as_bad))
        if members.shape[1:] in ((1, 1), (1, 2)):
            cured, levels = levels == CURED, levels.copy()
            levels[cured & ~cured[:, evidence.previous]] = LINGERING
            found.append(Family("causes", log_prior + math.log(_CARRY_OVER), members, levels, True))
    return [family for family in found if len(family.log_prior)]


def _causes(
    evidence: Evidence, cuts: Cuts, is_even: bool, rng: np.random.Generator
) -> Iterator[tuple[Ints, Floats]]:
    toggles = len(set(cuts.toggle.tolist()))
    reached = cuts.reached(evidence.positions)[:-1]
    effort = min(max(1, toggles // 40), 12)
    promise = reached @ evidence.against
    for size, (prior, draws) in enumerate(_TOGETHER[:toggles], start=1):
        if size > 3 and (promise > -12).sum() < size:
            break
        sets, logs = _sets(cuts, promise, size, draws * effort, rng)
        yield sets[:, None, :], logs + math.log(_EVEN if is_even and size <= 3 else prior)

    full, shared, cured = evidence.looks[[FULL, SHARED, CURED]]
    promise = reached @ np.log(shared + cured) + (1 - reached) @ np.log(full + shared + 0.1 * cured)
    for prior, draws, splits in _APART:
        size = int(np.max(splits)) + 1
        if size <= toggles and len(splits[0]) <= (evidence.problem.max_flips or size):
            sets, logs = _sets(cuts, promise, size, draws * effort, rng)
            members = np.column_stack([sets, np.full(len(sets), NOBODY)])[:, splits]
            logs = np.repeat(logs, len(splits)) + math.log(prior / len(splits))
            yield members.reshape(-1, *members.shape[2:]), logs


def _sets(
    cuts: Cuts, promise: Floats, size: int, draws: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Sets of cuts of different toggles, and the log of the prior mass that each stands for."""
    log_prior = np.log(cuts.prior)
    if size == 1:
        return np.arange(len(log_prior))[:, None], log_prior
    # Capped, or one clear favourite would be drawn for every place in the set.
    appeal = log_prior + np.minimum(promise, np.sort(promise)[-size])
    order = np.argsort(-appeal, kind="stable")
    leaders = min(_LISTED.get(size, size + 2), len(order))
    ranks = _all_sets(leaders, size)
    drawn_chance = np.ones(len(ranks))
    if draws and leaders < len(order):
        chances = normalised(appeal[order])
        drawn = np.minimum(chances.cumsum().searchsorted(rng.random((draws, size))), len(order) - 1)
        drawn.sort(axis=1)
        drawn = drawn[drawn[:, -1] >= leaders]
        drawn = drawn[np.unique(drawn @ len(order) ** np.arange(size), return_index=True)[1]]
        each = math.factorial(size) * chances[drawn].prod(1)
        ranks = np.vstack([ranks, drawn])
        drawn_chance = np.concatenate([drawn_chance, -np.expm1(-draws * each)])
    sets = np.sort(order[ranks], axis=1)
    distinct = (np.diff(cuts.toggle[sets], axis=1) > 0).all(1)
    logs = log_prior[sets].sum(1) - np.log(drawn_chance) - _log_total(cuts, size)
    return sets[distinct], logs[distinct]


@cache
def _all_sets(count: int, size: int) -> Ints:
    return np.array(list(combinations(range(count), size)), dtype=int).reshape(-1, size)


def _log_total(cuts: Cuts, size: int) -> float:
    """The sum, over every set of `size` toggles, of the product of their priors."""
    priors = np.bincount(cuts.toggle, cuts.prior)
    ending_at = priors
    for _ in range(size - 1):
        ending_at = priors * np.concatenate([[0], ending_at.cumsum()[:-1]])
    return math.log(max(ending_at.sum(), 1e-300))


def padded(designs: Bools) -> Bools:
    """[toggle, design], with a row that is always flipped, and a last one that never is."""
    count = designs.shape[1]
    return np.vstack([designs, np.ones(count, dtype=bool), np.zeros(count, dtype=bool)])
