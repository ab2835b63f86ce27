"""What a boot would add to those that are pending on other replicas."""

import numpy as np

from bisector.search.belief import Rivals
from bisector.search.maths import Bools, Floats, Ints, information
from bisector.search.symptoms.symptom import CURED, FULL, REDUCED, SHARED

WORTH_A_REPLICA = 0.1  # bits. For less, a replica is left idle
_LEVELS = [FULL, SHARED, REDUCED, CURED]


class Groups:
    """Rivals, grouped by what they foretell for the pending boots. Only a further boot parts them.

    Designs are columns of [toggle, design] arrays, with the rows that pad `Rivals.toggles`.
    """

    def __init__(self, rivals: Rivals, pending: Bools, channel: Floats) -> None:
        self.rivals = rivals
        self._toggles, self._effect = rivals.toggles, rivals.effect
        group = np.zeros(len(rivals.weights), dtype=int)
        for foretold in self._levels(pending).T:
            group = np.unique(group * len(channel) + foretold, return_inverse=True)[1]
        crowded = np.bincount(group)[group] > 1
        self._toggles, self._effect = rivals.toggles[crowded], rivals.effect[crowded]
        groups = np.unique(group[crowded])
        members = (groups[:, None] == group[crowded]) * rivals.weights[crowded]
        self._chances = members.sum(1)
        self._members = (members / self._chances[:, None]).astype(np.float32)
        # Outcomes that point to the same level are taken together, which saves most of the work.
        pointing = channel[_LEVELS].argmax(0)[:, None] == np.arange(len(_LEVELS))
        self._channel = (channel[_LEVELS] @ pointing).astype(np.float32)

    def information(self, designs: Bools) -> Floats:
        """[design]: the bits that it tells within a group, on average over the groups."""
        levels = self._levels(designs)
        mixes = [self._members @ (levels == level).astype(np.float32) for level in _LEVELS]
        return np.asarray(self._chances @ information(np.stack(mixes, axis=-1), self._channel))

    def _levels(self, designs: Bools) -> Ints:
        """[rival, design]."""
        ended = np.asarray(designs[self._toggles].any(2))
        partly = np.where(ended.any(1), np.int8(SHARED), np.int8(FULL))
        return np.where(ended.all(1), self._effect.astype(np.int8)[:, None], partly)
