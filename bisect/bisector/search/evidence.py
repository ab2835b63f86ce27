"""The history as numbers: which boots count, what was flipped in them, and what they looked like."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bisector.search.history import Boot, Flips, tally
from bisector.search.maths import Bools, Floats, Ints, excess, normalised
from bisector.search.problem import Problem
from bisector.search.rates import Rates
from bisector.search.scale import CURED, FREAK, FULL, Scale
from bisector.search.slowdowns import Slowdowns, readings

CLEARLY = 6.0  # a G statistic: about one boot in a hundred reaches it by chance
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


def exposure(boot: Boot, problem: Problem) -> int:
    """How many attempts, or figures of a metric, the boot has given."""
    return len(readings(boot, problem.metric)) if problem.metric else boot.judged


def _shows_as_found(boot: Boot, problem: Problem) -> bool:
    """Whether it has measured the symptom with nothing flipped."""
    return not boot.applied and (exposure(boot, problem) > 1 if problem.metric else boot.failed > 0)


def has_shown(history: Sequence[Boot], problem: Problem) -> bool:
    return any(_shows_as_found(boot, problem) for boot in history)


class Evidence:
    """Arrays here run over `boots`, which are those with at least one judged attempt."""

    def __init__(self, problem: Problem, history: Sequence[Boot]) -> None:
        self.problem = problem
        self.history = history
        self.names = [candidate.name for candidate in problem.candidates]
        self.index = {name: i for i, name in enumerate(self.names)}
        self.steps = np.array([candidate.steps for candidate in problem.candidates], dtype=int)
        self.boots = [boot for boot in history if exposure(boot, problem)]
        self.as_found = [boot for boot in self.boots if not boot.applied]
        self.positions = self.matrix([boot.applied for boot in self.boots])
        self.scale: Scale = (
            Slowdowns.fitted(problem.metric, self.boots)
            if problem.metric
            else Rates(problem.min_attempts)
        )
        self._usual = tally(self.as_found)
        self._usual_errors = tally(boot for boot in history if not boot.applied)
        latest = tally([boot for boot in history if boot.runs and not boot.applied][-1:])
        if self._more_errors(latest.errors, latest.total) > CLEARLY:
            self._usual_errors = latest  # errors have risen by themselves: blame no toggle

        # The sets of flips that others can be measured against.
        same: dict[frozenset[tuple[str, int]], list[Boot]] = {}
        for boot in self.boots:
            same.setdefault(frozenset(boot.applied.items()), []).append(boot)
        self._bases = {
            base: boots
            for base, boots in same.items()
            if not base or (problem.metric and len(boots) > 1)
        }
        self.masked = [b for b in history if b.applied and self.error_excess([b]) > CLEARLY]
        self.worsened = [boot for boot in self.boots if self.worsening(boot) > CLEARLY]
        spoiled = {id(boot) for boot in self.masked + self.worsened}
        self.sound: Bools = np.array([id(boot) not in spoiled for boot in self.boots], dtype=bool)
        self.kept, self.fit, self._rough = self._fit()
        self.log_prior = self.scale.nuisances.log_prior[self.kept].astype(np.float32)

    def matrix(self, flips: Sequence[Flips]) -> Ints:
        """[toggle, boot]: positions."""
        positions = np.zeros((len(self.names), len(flips)), dtype=int)
        for column, each in enumerate(flips):
            positions[[self.index[name] for name in each], column] = list(each.values())
        return positions

    def error_excess(self, boots: Sequence[Boot]) -> float:
        """How clearly the boots have more errors than as found, and enough to hide failures."""
        seen = tally(boots)
        return self._more_errors(seen.errors, seen.total)

    def worsening(self, boot: Boot, margin: float = 1) -> float:
        """How clearly some of the boot's flips have made things worse than without them."""
        flips = frozenset(boot.applied.items())
        bases = (usual for base, usual in self._bases.items() if base < flips)
        return max((self.scale.worsening(boot, usual, margin) for usual in bases), default=0.0)

    def exactly(self, flips: Flips) -> list[Boot]:
        """The sound boots that had these flips and no others."""
        pairs = zip(self.boots, self.sound, strict=True)
        return [boot for boot, sound in pairs if sound and boot.applied == flips]

    def cells(self, nuisances: Floats, flipped: bool) -> Floats:
        """[level, cell], given a belief over the kept nuisances."""
        return nuisances @ self.scale.nuisances.cells(flipped)[:, self.kept]

    def score(self, levels: Ints, boots: Bools | slice = slice(None)) -> Floats:
        """[explanation, nuisance]: log chance of the boots, given each explanation's levels."""
        fit = self.fit[:, boots]
        logs: Floats = np.tile(self.log_prior + fit[FULL].sum(0), (len(levels), 1))
        for level in range(FULL + 1, len(fit)):
            if (here := levels == level).any():
                logs += here.astype(np.float32) @ (fit[level] - fit[FULL])
        return logs

    @cached_property
    def looks(self) -> Floats:
        """[level, boot]: how well each level fits each boot by itself; the best has 1."""
        fit = np.exp(self.fit.astype(float))
        weights = self._rough / fit[: CURED + 1].mean(0)  # leave the boot's own vote out
        looks = (fit * weights).sum(-1)
        return looks / looks.max(0)  # type: ignore[no-any-return]

    @cached_property
    def against(self) -> Floats:
        """[boot]: the log chance, at most 0, that a cured boot would look like this one."""
        cured = self.looks[CURED]
        return np.log(cured / np.maximum(cured, self.looks[:CURED].max(0)))  # type: ignore[no-any-return]

    def _more_errors(self, errors: int, total: int) -> float:
        usual = self._usual_errors
        if not errors or not usual.total:
            return 0.0
        could_hide = max(
            self._usual.failed / max(self._usual.judged, 1) / 4, usual.errors / usual.total / 2
        )
        if errors / total - usual.errors / usual.total < (
            0.02 if self.problem.metric else could_hide
        ):
            return 0.0
        return excess(errors, total, usual.errors, usual.total)

    def _fit(self) -> tuple[Ints, Floats, Floats]:
        """The plausible nuisances, log fits over [level, boot, those], and their rough chances."""
        nuisances = self.scale.nuisances
        levels, count, cells = nuisances.flipped.shape
        seen = np.array([self.scale.likelihood(boot) for boot in self.boots], dtype=np.float32)
        seen = np.maximum(seen.reshape(-1, cells), 1e-12)
        flipped = self.positions.any(0)
        fit = np.empty((levels, len(seen), count), dtype=np.float32)
        for which in (False, True):
            kernels = nuisances.cells(which).swapaxes(1, 2)
            fit[:, flipped == which] = seen[flipped == which] @ kernels
        # The boot that first shows the symptom defines it, so it is hardly ever a lucky one.
        first = [i for i, boot in enumerate(self.boots) if _shows_as_found(boot, self.problem)][:1]
        fit[FULL, first] = 0.98 * (seen[first] @ nuisances.unlucky.T) + 0.02 * fit[FULL, first]
        self._discount(fit)

        shares = _SKETCHES[:, flipped.astype(int)]  # [sketch, boot, level]
        shares[:, first] = np.eye(levels)[FULL]
        sketched = np.log(shares.swapaxes(0, 1) @ fit.swapaxes(0, 1)).sum(0)
        rough = normalised(nuisances.log_prior + sketched).sum(0)
        kept = np.argsort(-rough, kind="stable")[:_NUISANCES]
        kept = kept[rough[kept] > 1e-5 * rough.max()]
        return kept, np.log(fit[:, :, kept]), rough[kept]

    def _discount(self, fit: Floats) -> None:
        """Allow for flips that hide whether the failure has ended."""
        # A boot drowned in errors can still show the failure, but never its absence.
        fit[:, ~self.sound] = np.minimum(fit[:, ~self.sound] / fit[FULL, ~self.sound], 1)
        if not self.worsened:
            return
        # A harmful flip may outweigh a cure beside it: for sure in a boot that it made worse, and
        # perhaps in any that holds the toggles which such boots have most in common.
        flipped = self.positions > 0
        worse = np.array([boot in self.worsened for boot in self.boots])
        votes = flipped[:, worse] * flipped[:, worse].sum(1, keepdims=True)
        suspects = votes == votes.max(0)
        hidden = 0.5 * (flipped.T @ (suspects / suspects.sum(0))).max(1)
        fit += (hidden * (flipped.sum(0) > 1))[:, None] * np.maximum(fit[FULL] - fit, 0)
        fit[:, worse] = 1
        fit[CURED, worse & (flipped.sum(0) == 1)] = FREAK
