"""The history as numbers: which boots count, what was flipped in them, and how they looked."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from bisector.search.history import Boot, Flips, by_replica
from bisector.search.masking import MaskedBoots
from bisector.search.maths import Bools, Floats, Ints, normalised
from bisector.search.problem import Problem
from bisector.search.relevance import Relevance
from bisector.search.symptoms.symptom import CURED, FULL, LEVELS, LINGERING_MIX, REDUCED, Symptom

_NUISANCES = 112  # at most this many are carried into the belief
# Nuisances are picked before explanations are, by how they fit in rough sketches of a world: the
# shares of each level among boots as found, and among the others.
_SKETCHES = np.array(
    [
        [[1, 0, 0, 0, 0], [0.98, 0, 0.01, 0.01, 0]],  # nothing matters
        [[1, 0, 0, 0, 0], [0.3, 0, 0.7, 0, 0]],  # a reducer
        [[1, 0, 0, 0, 0], [0.45, 0, 0, 0.55, 0]],  # a cause
        [[1, 0, 0, 0, 0], [0.15, 0, 0, 0.85, 0]],
        [[1, 0, 0, 0, 0], [0.15, 0.45, 0, 0.4, 0]],  # independent causes
        [[0.05, 0, 0, 0.95, 0], [0.4, 0, 0, 0.6, 0]],  # gone
        [[0.02, 0, 0, 0.98, 0], [0.02, 0, 0, 0.98, 0]],
    ],
    dtype=np.float32,
)

# The prior that no flip moves a replica: if it is like the others as found, and if it is not.
_UNMOVED, _UNMOVED_IF_UNLIKE = 0.04, 0.3
_UNPROVEN = -2.5  # the most that such a replica's boots, all together, can count against a cure


class Evidence:
    """The boots as arrays, which run over `boots`: those that have observed something."""

    def __init__(self, problem: Problem, symptom: Symptom, relevance: Relevance) -> None:
        self.problem = problem
        self.symptom = symptom
        self.history = history = relevance.plain
        self.names = [candidate.name for candidate in problem.candidates]
        self.index = {name: i for i, name in enumerate(self.names)}
        self.steps = np.array([candidate.steps for candidate in problem.candidates], dtype=int)
        self.boots = [boot for boot in relevance.plain_or_confounded if symptom.exposure(boot)]
        self.as_found = [boot for boot in self.boots if not boot.applied]
        self.masking = MaskedBoots(symptom, history, self.boots)
        self.sound = self.masking.is_sound

    @cached_property
    def positions(self) -> Ints:
        """[toggle, boot]: how far each flip that took effect went."""
        return self.matrix([boot.applied for boot in self.boots])

    @cached_property
    def previous(self) -> Ints:
        """[boot]: the one before it on its replica, or itself if there is none."""
        latest: dict[str, int] = {}
        found = np.arange(len(self.boots))
        for i, boot in enumerate(self.boots):
            found[i], latest[boot.replica] = latest.get(boot.replica, i), i
        return found

    def last_on(self, replica: str) -> Flips:
        """The flips of the replica's latest boot."""
        return next((boot.applied for boot in reversed(self.boots) if boot.replica == replica), {})

    @cached_property
    def unproven(self) -> dict[str, Bools]:
        """The replicas that have never looked cured, and so may fail whatever is flipped.

        Each has its boots, as a mask. That doubt needs another replica to compare with.
        """
        replicas = by_replica(self.boots)
        if len(replicas.keys() - {""}) < 2:
            return {}
        return {
            name: np.array([boot.replica == name for boot in self.boots])
            for name, boots in replicas.items()
            if not any(map(self.looks_cured, boots))
        }

    def looks_cured(self, boot: Boot) -> bool:
        """Whether the boot, by itself, is clearly more like a cured one than like one as found."""
        return boot.id in self._cured_ids

    @cached_property
    def _cured_ids(self) -> set[int]:
        looks = self.looks
        cured = looks[CURED] > np.maximum(5 * looks[FULL], looks[REDUCED])
        return {self.boots[i].id for i in np.flatnonzero(cured)}

    @property
    def kept(self) -> Ints:
        """The symptom's nuisances that are still plausible."""
        return self._fitted[0]

    @property
    def fit(self) -> Floats:
        """[level, boot, kept nuisance]: the log chance of what the boot saw. LINGERING is last."""
        return self._fitted[1]

    def matrix(self, flips: Sequence[Flips]) -> Ints:
        """[toggle, boot]: the positions of the candidates in each of these sets of flips."""
        positions = np.zeros((len(self.names), len(flips)), dtype=int)
        for column, each in enumerate(flips):
            known = {self.index[name]: at for name, at in each.items() if name in self.index}
            positions[list(known), column] = list(known.values())
        return positions

    def leaving_alone(self, toggles: Iterable[str]) -> Bools:
        """[boot]: none of these toggles was flipped in it."""
        return np.asarray(self.positions[[self.index[name] for name in toggles]].sum(0) == 0)

    def exactly(self, flips: Flips) -> list[Boot]:
        """The sound boots that had these flips and no others.

        If the flips have cured some replica, those that nothing has ever cured are left out.
        """
        pairs = zip(self.boots, self.sound, strict=True)
        boots = [boot for boot, sound in pairs if sound and boot.applied == flips]
        if flips and self.unproven and any(map(self.looks_cured, boots)):
            return [boot for boot in boots if boot.replica not in self.unproven]
        return boots

    def cells(self, nuisances: Floats, flipped: bool) -> Floats:
        """[level, cell]: the chance of each cell, given a belief over the kept nuisances."""
        return nuisances @ self.symptom.nuisances.cells(flipped)[:, self.kept]

    def score(self, levels: Ints, boots: Bools | slice = slice(None)) -> Floats:
        """[explanation, nuisance]: log chance of the boots, given each explanation's levels."""
        fit = self.fit[:, boots]
        log_prior = self.symptom.nuisances.log_prior[self.kept].astype(np.float32)
        logs: Floats = np.tile(log_prior + fit[FULL].sum(0), (len(levels), 1))
        for level in range(FULL + 1, len(fit)):
            if (here := levels == level).any():
                logs += here.astype(np.float32) @ (fit[level] - fit[FULL])
        for replica in self.unproven:
            if self.positions[:, self.unproven[replica]].any():
                odds, rows = self.unmoved_odds(replica, levels, boots)
                logs += np.logaddexp(odds, 0)[rows]
        return logs

    def unmoved_odds(
        self, replica: str, levels: Ints, boots: Bools | slice = slice(None)
    ) -> tuple[Floats, Ints]:
        """The log odds that no flip moves an unproven replica, given explanation and nuisance.

        Few explanations differ on its boots, so this gives [row, nuisance], and the row of each.
        """
        own = np.asarray(self.unproven[replica][boots])
        fit, levels = self.fit[:, boots][:, own], levels[:, own]
        rows = np.zeros(len(levels), dtype=int)
        for column in levels.T:
            rows = np.unique(rows * len(fit) + column, return_inverse=True)[1]
        examples = levels[np.unique(rows, return_index=True)[1]]
        ordinary = fit[examples, np.arange(own.sum())].sum(1)
        # A fault of its own may come on top of a cause, so that a cure seems to lower the rate.
        lowered = 0.25 * np.asarray(self.positions[:, boots][:, own].any(0))[:, None]
        unmoved = np.log((1 - lowered) * np.exp(fit[FULL]) + lowered * np.exp(fit[REDUCED])).sum(0)
        prior = _UNMOVED_IF_UNLIKE if replica in self.symptom.scales else _UNMOVED
        return np.asarray(unmoved - ordinary + np.log(prior / (1 - prior)), dtype=np.float32), rows

    @cached_property
    def looks(self) -> Floats:
        """[level, boot]: how well each level fits each boot by itself; the best has 1."""
        fit = np.exp(self.fit[:LEVELS].astype(float))
        weights = self._fitted[2] / fit[: CURED + 1].mean(0)  # leave the boot's own vote out
        looks = (fit * weights).sum(-1)
        return np.asarray(looks / looks.max(0))

    @cached_property
    def against(self) -> Floats:
        """[boot]: the log chance, at most 0, that a cured boot would look like this one."""
        cured = self.looks[CURED]
        logs: Floats = np.log(cured / np.maximum(cured, self.looks[:CURED].max(0)))
        for own in self._doubtful:
            logs[own] = np.maximum(logs[own], _UNPROVEN)
        return logs

    def against_each(self, flipped: Bools) -> Floats:
        """[toggle]: `against` over the boots that flip it, capped on each unproven replica."""
        logs: Floats = flipped @ self.against
        for own in self._doubtful:
            logs += np.maximum(_UNPROVEN - flipped[:, own] @ self.against[own], 0)
        return logs

    @cached_property
    def _doubtful(self) -> list[Bools]:
        """The boots of each unproven replica, once another one has looked cured."""
        return list(self.unproven.values()) if self.unproven and self._cured_ids else []

    @cached_property
    def _fitted(self) -> tuple[Ints, Floats, Floats]:
        """The plausible nuisances, log fits over [level, boot, those], and their rough chances."""
        nuisances = self.symptom.nuisances
        levels, count, cells = nuisances.flipped.shape
        seen = np.array([self.symptom.likelihood(boot) for boot in self.boots], dtype=np.float32)
        seen = np.maximum(seen.reshape(-1, cells), 1e-12)
        flipped = self.positions.any(0)
        fit = np.empty((levels, len(seen), count), dtype=np.float32)
        for which in (False, True):
            kernels = nuisances.cells(which).swapaxes(1, 2)
            fit[:, flipped == which] = seen[flipped == which] @ kernels
        # The boot that first shows the symptom defines it, so it is hardly ever a lucky one.
        shown = (not boot.applied and self.symptom.shows(boot) for boot in self.boots)
        first = [i for i, shows in enumerate(shown) if shows][:1]
        fit[FULL, first] = 0.98 * (seen[first] @ nuisances.unlucky.T) + 0.02 * fit[FULL, first]
        self.masking.discount(fit, self.positions > 0)

        shares = _SKETCHES[:, flipped.astype(int)]  # [sketch, boot, level]
        shares[:, first] = np.eye(levels)[FULL]
        sketched = np.log(shares.swapaxes(0, 1) @ fit.swapaxes(0, 1)).sum(0)
        rough = normalised(nuisances.log_prior + sketched).sum(0)
        kept = np.argsort(-rough, kind="stable")[:_NUISANCES]
        kept = kept[rough[kept] > 1e-5 * rough.max()]
        fit = fit[:, :, kept]
        lingering = np.tensordot(LINGERING_MIX, fit, 1)
        return kept, np.log(np.concatenate([fit, lingering[None]])), rough[kept]
