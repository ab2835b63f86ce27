"""What a boot would add to those that are pending on other replicas.

Rivals are grouped by what they foretell for the pending boots, so only a further boot can part
those of one group. Designs are columns of [toggle, design] arrays.
"""

import numpy as np

from bisector.search.belief import Rivals
from bisector.search.explanations import padded
from bisector.search.maths import TINY, Bools, Floats, Ints, information
from bisector.search.symptoms.symptom import CURED, FULL, REDUCED, SHARED

WORTH_A_REPLICA = 0.08  # bits. For less, a replica is left idle
_LEVELS = [FULL, SHARED, REDUCED, CURED]


class FurtherInformation:
    """Scores designs by what they add about the whole explanation."""

    def __init__(self, rivals: Rivals, pending: Bools, channel: Floats) -> None:
        group = _groups(rivals, pending)
        crowded = np.bincount(group)[group] > 1
        self._rivals, group = rivals.only(crowded), group[crowded]
        members = (np.unique(group)[:, None] == group) * self._rivals.weights
        self._chances = members.sum(1)
        self._members = (members / self._chances[:, None]).astype(np.float32)
        # Outcomes that point to the same level are taken together, which saves most of the work.
        pointing = channel[_LEVELS].argmax(0)[:, None] == np.arange(len(_LEVELS))
        self._channel = (channel[_LEVELS] @ pointing).astype(np.float32)

    def __call__(self, designs: Bools) -> Floats:
        """[design]: the bits that it tells within a group, on average over the groups."""
        levels = _levels(self._rivals, designs)
        mixes = [self._members @ (levels == level).astype(np.float32) for level in _LEVELS]
        return np.asarray(self._chances @ information(np.stack(mixes, axis=-1), self._channel))


class NearerCure:
    """Scores designs by how much nearer they bring one cure, whatever other parts its cause has.

    The way still to go is -log2 of the chance that the likeliest toggle is a cure.
    """

    def __init__(self, rivals: Rivals, pending: Bools, usable: Bools) -> None:
        """Only the `usable` toggles will do as the cure."""
        members = rivals.toggles[:, 0]
        wanted = np.append(usable, [False, False])[members]
        wanted &= (rivals.toggles == members[:, None]).all((1, 2))[:, None]  # it has one cause
        wanted &= (rivals.effect == CURED)[:, None]
        group = _groups(rivals, pending)
        order = np.argsort(group, kind="stable")
        order = order[wanted[order].any(1)]
        self._rivals, group = rivals.only(order), group[order]
        # One entry for each member of each rival, sorted by group and then by toggle.
        rows, places = np.nonzero(wanted[order])
        keys = group[rows] * len(usable) + members[order][rows, places]
        by_key = np.argsort(keys, kind="stable")
        self._rows = rows[by_key]
        keys, self._toggle_starts = np.unique(keys[by_key], return_index=True)
        self._group_starts = np.unique(keys // len(usable), return_index=True)[1]
        self._rival_starts = np.unique(group, return_index=True)[1]
        self._all = self._sums(np.ones((len(order), 1), dtype=bool))

    def __call__(self, designs: Bools) -> Floats:
        """[design]: by how many bits it shortens that way, on average."""
        if not len(self._rows):
            return np.zeros(designs.shape[1])
        clean = self._sums(np.asarray(padded(designs)[self._rivals.toggles[:, 0]].any(1)))
        failing = self._all[0] - clean[0], self._all[1] - clean[1]
        return self._to_go(*self._all) - self._to_go(*clean) - self._to_go(*failing)

    def _sums(self, among: Bools) -> tuple[Floats, Floats]:
        """The weight of these [rival, design], for each group and for each toggle in a group."""
        weights = among * self._rivals.weights.astype(np.float32)[:, None]
        by_toggle = np.add.reduceat(weights[self._rows], self._toggle_starts)
        return np.add.reduceat(weights, self._rival_starts), by_toggle

    def _to_go(self, by_group: Floats, by_toggle: Floats) -> Floats:
        best = np.maximum(np.maximum.reduceat(by_toggle, self._group_starts), TINY)
        return np.asarray((by_group * np.log2(np.maximum(by_group, best) / best)).sum(0))


def _groups(rivals: Rivals, pending: Bools) -> Ints:
    """[rival]: the number of its group."""
    group = np.zeros(len(rivals.weights), dtype=int)
    for foretold in _levels(rivals, pending).T:
        group = np.unique(group * len(_LEVELS) + foretold, return_inverse=True)[1]
    return group


def _levels(rivals: Rivals, designs: Bools) -> Ints:
    """[rival, design]."""
    ended = np.asarray(padded(designs)[rivals.toggles].any(2))
    partly = np.where(ended.any(1), np.int8(SHARED), np.int8(FULL))
    return np.where(ended.all(1), rivals.effect.astype(np.int8)[:, None], partly)
