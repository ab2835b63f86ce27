"""The posterior over explanations, jointly with the nuisances.

It only steers. A wrong belief wastes restarts, but no toggle is blamed without winning its bet.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import get_args

import numpy as np

from bisector.search.evidence import Evidence
from bisector.search.explanations import NOBODY, Cuts, Family, Kind, families
from bisector.search.history import Flips, pending
from bisector.search.maths import TINY, Bools, Floats, Ints, normalised, resample, stream
from bisector.search.moves import Causes
from bisector.search.symptoms.symptom import CURED, FULL, LEVELS, REDUCED, SHARED

_KINDS = get_args(Kind)
_EXACT, _SAMPLED = 80, 240  # explanations handed to the design: the likeliest, and from the rest
_BESIDE_PENDING = 3  # times as many


@dataclass(frozen=True, eq=False)
class Rivals:
    """A weighted sample of explanations for the next boot to tell apart."""

    weights: Floats
    toggles: Ints  # [rival, cause, member], padded with NOBODY
    effect: Ints  # [rival]: the level once all its causes are ended

    def only(self, rows: Bools | Ints) -> "Rivals":
        """Some of them, with the weights that they have among all."""
        return Rivals(self.weights[rows], self.toggles[rows], self.effect[rows])


class Belief:
    """The chance of each explanation, given the evidence."""

    def __init__(self, evidence: Evidence, weights: Floats, refuted: Bools, is_even: bool) -> None:
        """The `weights` are the toggles' priors. `families` has the other two arguments."""
        self.evidence = evidence
        self._rng_key = (evidence.problem.seed, 1, len(evidence.history))
        self._cuts = Cuts.of(evidence, weights)
        self._families = families(evidence, self._cuts, refuted, is_even, stream(*self._rng_key))
        sizes = [len(family.log_prior) for family in self._families]
        self._starts = np.cumsum([0, *sizes])
        self._kinds = np.repeat([_KINDS.index(family.kind) for family in self._families], sizes)
        levels = np.vstack([family.levels for family in self._families], dtype=np.int8)
        log_prior = np.concatenate([f.log_prior for f in self._families], dtype=np.float32)
        logs = evidence.score(levels) + log_prior[:, None]
        # "Nothing matters, but something moves the rate" is what the reducers are listed for.
        logs[self._is("nothing")] -= 3 * evidence.symptom.nuisances.side_effects[evidence.kept]
        joint = normalised(logs)
        self._chances = joint.sum(1).astype(float)
        self.nuisances: Floats = joint.sum(0).astype(float)
        # For each replica that has never looked cured, the chance that no flip moves it.
        self.unmoved: dict[str, float] = {}
        for replica in evidence.unproven:
            odds, rows = evidence.unmoved_odds(replica, levels)
            chances = np.exp(odds - np.logaddexp(odds, 0))
            self.unmoved[replica] = float(np.vdot(joint, chances[rows]))
        self._blames: dict[tuple[Kind, int], Floats] = {}

    def chance_of(self, *kinds: Kind) -> float:
        """The chance that the true explanation is of one of these kinds."""
        return float(sum(self._chances[self._is(kind)].sum() for kind in kinds))

    def _is(self, kind: Kind) -> Bools:
        return np.asarray(self._kinds == _KINDS.index(kind))

    @cached_property
    def claims(self) -> dict[Causes, float]:
        """The likelier sets of causes with their chances, highest first."""
        chances = np.where(self._is("causes"), self._chances, 0)
        claims: dict[Causes, float] = {}
        likely = np.flatnonzero(chances > 1e-3)
        for row in likely[np.argsort(-chances[likely], kind="stable")[:30]]:
            causes = self._causes_in(int(row))
            claims[causes] = claims.get(causes, 0) + float(chances[row])
        return dict(sorted(claims.items(), key=lambda claim: -claim[1]))

    @cached_property
    def carry_over(self) -> float:
        """The chance that the failure outlasts its cause by one boot, given that it has one."""
        mass = sum(chances.sum() for family, chances in self._by_family() if family.carries_over)
        return float(mass) / max(self.chance_of("causes"), TINY)

    @cached_property
    def wild(self) -> float:
        """The chance that boots with the same flips differ widely."""
        return float(self.nuisances @ self.evidence.symptom.nuisances.wild[self.evidence.kept])

    @cached_property
    def cures(self) -> Floats:
        """[toggle]: the chance that flipping it alone ends the failure."""
        return self.blame("causes", most_causes=1)

    @cached_property
    def one_cause(self) -> float:
        """The chance that there is some toggle whose flip alone ends the failure."""
        families = self._by_family()
        return float(
            sum(p.sum() for f, p in families if (f.kind, f.cuts.shape[1]) == ("causes", 1))
        )

    def blame(self, kind: Kind, most_causes: int = 3) -> Floats:
        """[toggle]: the chance that it is named by an explanation of this kind."""
        if (kind, most_causes) not in self._blames:
            self._blames[kind, most_causes] = self._blame(kind, most_causes)
        return self._blames[kind, most_causes].copy()

    def _blame(self, kind: Kind, most_causes: int) -> Floats:
        blame = np.zeros(len(self._toggle_of))
        for family, chances in self._by_family():
            if family.kind == kind and family.cuts.shape[1] <= most_causes:
                cuts = family.cuts.reshape(len(chances), -1) % len(blame)
                blame += np.bincount(cuts.ravel(), chances.repeat(cuts.shape[1]), len(blame))
        return np.bincount(self._cuts.toggle, blame[:-1], len(self.evidence.names)).astype(float)

    def expect(self, flips: Flips) -> Floats:
        """[level]: the chance of each for a next boot with these flips."""
        missed = 1 - self._cuts.reached(self.evidence.matrix([flips]))[:, 0]
        odds = np.zeros(LEVELS)
        for family, chances in self._by_family():
            left = missed[family.cuts].prod(2)
            untouched, ended = chances @ left.prod(1), chances @ (1 - left).prod(1)
            odds[CURED if family.kind == "gone" else FULL] += untouched
            odds[REDUCED if family.kind == "reducer" else CURED] += ended
            odds[SHARED] += max(chances.sum() - untouched - ended, 0)
        return odds

    @cached_property
    def rivals(self) -> Rivals:
        """The likeliest explanations and a sample of the rest, with their weights."""
        # Pending boots split the rivals into groups, and each group must still hold several.
        more = _BESIDE_PENDING if pending(self.evidence.history) else 1
        order = np.argsort(-self._chances, kind="stable")
        rows, rest = order[: more * _EXACT], order[more * _EXACT :]
        weights = self._chances[rows]
        if len(rest):
            count = more * (_SAMPLED + 2 * len(self.evidence.names))
            drawn = resample(self._chances[rest] + TINY, count, stream(*self._rng_key, 1))
            drawn, times = np.unique(drawn, return_counts=True)
            rows = np.concatenate([rows, rest[drawn]])
            weights = np.concatenate([weights, times * self._chances[rest].sum() / count])
        keep: Bools = weights > 1e-7
        rows, weights = rows[keep], weights[keep]
        effect = np.where(self._is("reducer")[rows], REDUCED, CURED)
        toggles = self._toggles_in(rows)
        # One that is gone for good has been ended by the always-flipped row after the last toggle.
        toggles[self._is("gone")[rows]] = len(self.evidence.names)
        return Rivals(weights / weights.sum(), toggles, effect)

    def _by_family(self) -> Iterator[tuple[Family, Floats]]:
        for family, (start, end) in zip(self._families, pairwise(self._starts), strict=True):
            yield family, self._chances[start:end]

    @cached_property
    def _toggle_of(self) -> Ints:
        return np.append(self._cuts.toggle, NOBODY)

    def _toggles_in(self, rows: Ints) -> Ints:
        """[row, cause, member] in one shape; a repeated cause changes nothing, so it pads."""
        owners = self._starts.searchsorted(rows, side="right") - 1
        shapes = {owner: self._families[owner].cuts.shape for owner in set(owners.tolist())}
        _, causes, members = np.max(list(shapes.values()), axis=0)
        cuts = np.full((len(rows), causes, members), NOBODY)
        for owner, (_, count, width) in shapes.items():
            own = self._families[owner].cuts[rows[owners == owner] - self._starts[owner]]
            cuts[owners == owner, :, :width] = own[:, np.arange(causes) % count]
        return self._toggle_of[cuts]

    def _causes_in(self, row: int) -> Causes:
        owner = int(self._starts.searchsorted(row, side="right")) - 1
        causes = self._toggle_of[self._families[owner].cuts[row - self._starts[owner]]].tolist()
        names = self.evidence.names
        return tuple(tuple(names[i] for i in cause if i != NOBODY) for cause in sorted(causes))
