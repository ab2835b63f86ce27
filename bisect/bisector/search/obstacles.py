"""Which toggles, alone or in pairs, waste a boot: by stopping it, or by drowning its symptom."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from bisector.search.evidence import Evidence
from bisector.search.explanations import NOBODY
from bisector.search.history import Boot, Flips
from bisector.search.maths import Bools, Floats, Ints, resample, stream

SURE = 0.95  # a toggle this likely to be an obstacle by itself is not flipped again
_GUESSES = 128
_PAIRS = 3000  # more suspect pairs than this are sampled
_FLUKE = 0.004  # the chance that a boot is wasted for no lasting reason
_EXCUSED = 0.005  # the chance that a boot is fine although it holds a culprit
_TRIES = 6  # boots in which a flip may fail to apply before it is given up


@dataclass(frozen=True)
class Obstacle:
    """Equally likely guesses at what is behind one kind of waste."""

    guesses: Ints  # [guess, culprit, 2]: toggle pairs; one toggle is a pair with itself
    alone: Floats  # [toggle]: the chance that it is a culprit by itself

    @classmethod
    def behind(cls, wasted: Sequence[Boot], fine: Sequence[Boot], seen: Evidence) -> "Obstacle":
        """Guesses at the toggles that are in the wasted boots and not in the fine ones."""
        count = len(seen.names)
        # A position part-way along an ordered toggle says nothing about its full flip.
        positions = seen.matrix([boot.flips for boot in wasted])
        whole = (positions % seen.steps[:, None] == 0).all(0) & positions.any(0)
        bad = positions[:, whole] > 0
        if not bad.size:
            return cls(np.full((_GUESSES, 0, 2), NOBODY), np.zeros(count))
        good = seen.matrix([boot.applied for boot in fine]) == seen.steps[:, None]
        rng = stream(seen.problem.seed, 2, len(wasted))
        guesses = _guess(*_suspects(bad, good, rng), bad, rng)
        singles = np.where(guesses[..., 0] == guesses[..., 1], guesses[..., 0], NOBODY)
        alone = np.bincount(singles[singles != NOBODY], minlength=count) / _GUESSES
        # Twice by itself settles it, even for a toggle that is fine in some company.
        by_itself = bad[:, bad.sum(0) == 1].sum(1) - 2 * good[:, good.sum(0) == 1].sum(1)
        return cls(guesses, np.where(by_itself >= 2, 1.0, alone))

    def strikes(self, designs: Bools) -> Bools:
        """[guess, design], for designs as [toggle, design] with a last row that is never set."""
        return np.asarray(np.any(designs[self.guesses].all(2), axis=1))


class Obstacles:
    """All that the boots have shown about flips that do not start, mask, harm or do not apply."""

    def __init__(self, seen: Evidence) -> None:
        ran = [boot for boot in seen.history if boot.runs]
        refused = [boot for boot in seen.history if boot.refused]
        sound = list(compress(seen.boots, seen.sound))
        # Where the failure is absent there is nothing to turn into errors, or to multiply.
        showed = list(compress(seen.boots, seen.sound & (seen.against < -1)))
        self.start_with = _start_with(ran, refused)
        unexplained = [boot for boot in refused if not self.lacking(boot.flips)]
        self.start = Obstacle.behind(unexplained, ran, seen)
        self._refused = [frozenset(boot.flips) for boot in refused]
        self._started = [frozenset(boot.flips) for boot in ran]
        self.errors = Obstacle.behind(seen.masking.masked, showed, seen)
        harmless = [
            boot
            for boot in (sound if seen.symptom.drifts else showed)
            if seen.masking.worsened and seen.masking.worsening(boot, margin=0.4) < 1
        ]
        self.harm = Obstacle.behind(seen.masking.worsened, harmless, seen)
        self.all = (self.start, self.errors, self.harm)

        started = {frozenset(boot.flips.items()) for boot in ran}
        refusals = Counter(frozenset(boot.flips.items()) for boot in refused)
        self.dead_ends = [
            dict(flips) for flips, n in refusals.items() if n > 1 and flips not in started
        ]
        # Whether leaving flips out of a boot that started has so far always started too.
        self.fewer_is_safe = not any(flips <= other for flips in refusals for other in started)

        self.blockers = _blockers(ran)
        applied = {name for boot in ran for name in boot.applied}
        tries = Counter(name for boot in ran for name in boot.not_applied)
        self.never_applied = {name: n for name, n in tries.items() if name not in applied}
        self.inert = {
            name
            for name, n in tries.items()
            if not self.blockers[name] and (name not in applied or n >= _TRIES)
        }

    def lacking(self, flips: Flips) -> Flips:
        """The further flips that these need for the service to start."""
        needed = (self.start_with.get(name, {}) for name in flips)
        return {name: at for each in needed for name, at in each.items() if name not in flips}

    def smaller_company(self, toggle: str) -> Flips | None:
        """The next flips to try, to learn which of its company a toggle needs in order to start."""
        company = self.start_with.get(toggle, {})
        refused = [flips for flips in self._refused if toggle in flips]
        # Those that were in no refused boot, and in the most that started, are likeliest.
        fresh = [name for name in company if not any(name in flips for flips in refused)]
        votes = Counter(name for flips in self._started if toggle in flips for name in flips)
        fresh.sort(key=lambda name: -votes[name])
        likeliest = [name for name in fresh if votes[name] == votes[fresh[0]]]
        halves = [likeliest[: (len(likeliest) + 1) // 2]] if fresh else []
        but_one = [[name for name in company if name != other] for other in company]
        for fewer in (*halves, *but_one):
            untried = not any({toggle, *fewer} <= flips for flips in refused)
            # One failed start of the toggle alone may have been chance.
            is_new = {toggle, *fewer} not in self._started
            if (
                is_new
                and len(fewer) < len(company)
                and (untried if fewer else refused.count(frozenset([toggle])) < 2)
            ):
                return {name: company[name] for name in fewer}
        return None

    def usable(self, names: Sequence[str]) -> Floats:
        """[toggle]: the chance that it can be tested at all; 0 once it is given up."""
        alone = np.max([obstacle.alone for obstacle in self.all], axis=0)
        inert = np.array([name in self.inert for name in names], dtype=bool)
        return np.where((alone >= SURE) | inert, 0, 1 - alone)


def _start_with(ran: Sequence[Boot], refused: Sequence[Boot]) -> dict[str, Flips]:
    """For each toggle that does not start alone, the fewest other flips with which it has."""
    company: dict[str, Flips] = {}
    for alone in (boot.flips for boot in refused if len(boot.flips) == 1):
        started = [boot.flips for boot in ran if alone.items() <= boot.flips.items()]
        if started and len(fewest := min(started, key=len)) > 1:
            (toggle,) = alone
            company[toggle] = {name: at for name, at in fewest.items() if name != toggle}
    return company


def _blockers(ran: Sequence[Boot]) -> dict[str, set[str]]:
    """For each flip that has failed to apply, the other flips that could be the reason."""
    blockers: dict[str, set[str]] = {}
    for boot in ran:
        for name in boot.not_applied:
            company = set(boot.applied)
            blockers[name] = blockers.get(name, company) & company
    for boot in ran:
        for name in blockers.keys() & boot.applied.keys():
            blockers[name] -= boot.applied.keys()
    return blockers


def _suspects(bad: Bools, good: Bools, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """The toggles and pairs that were in a wasted boot, with their priors given the fine boots."""
    count = len(bad)
    in_bad, in_good = bad.astype(np.float32), good.astype(np.float32)
    singles = np.flatnonzero(bad.any(1))
    # A toggle may be fine in some company, so a fine boot does not quite clear it.
    single_priors = 0.5 / max(count, 5) * _EXCUSED ** np.minimum(good[singles].sum(1), 8)
    pairs = np.argwhere(np.triu((in_bad @ in_bad.T > 0) & (in_good @ in_good.T == 0), 1))
    pair_prior = 0.3 / max(count**2, 100) * max(len(pairs) / _PAIRS, 1)
    pairs = rng.permutation(pairs)[:_PAIRS]
    items = np.vstack([np.column_stack([singles, singles]), pairs])
    return items, np.append(single_priors, np.full(len(pairs), pair_prior))


def _guess(items: Ints, priors: Floats, bad: Bools, rng: np.random.Generator) -> Ints:
    """Sets of items that account for every wasted boot, drawn in proportion to their priors.

    Each guess takes the boots in turn and adds a culprit, or a fluke, where it has none yet.
    Choices that account for later boots too are favoured; in the end all have had the same favour.
    """
    favour = 8.0
    covers = np.vstack([bad[items].all(1), np.zeros(bad.shape[1], dtype=bool)])
    items = np.vstack([items, [NOBODY, NOBODY]])
    chosen = np.empty((_GUESSES, 0), dtype=int)
    covered = np.zeros((_GUESSES, bad.shape[1]), dtype=bool)
    for boot in range(bad.shape[1]):
        if covered[:, boot].all():
            continue
        options = np.append(np.flatnonzero(covers[:, boot]), NOBODY)
        later = (~covered[:, boot + 1 :]).astype(float) @ covers[options, boot + 1 :].T
        weights = np.append(priors, _FLUKE)[options] * favour ** (later + 1)
        weights[covered[:, boot]] = options == NOBODY
        picks, parents = np.divmod(resample(weights.T.ravel(), _GUESSES, rng), _GUESSES)
        chosen = np.column_stack([chosen[parents], options[picks]])
        covered = covered[parents] | covers[options[picks]]
    return items.take(rng.permutation(chosen), axis=0)
