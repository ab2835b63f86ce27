"""The search: from the boots so far to the next move."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bisector.search import sampling
from bisector.search.belief import Rivals
from bisector.search.confirming import Confirmation, bound_wants_more
from bisector.search.evidence import exposure, shows_as_found
from bisector.search.explanations import NOBODY
from bisector.search.history import Boot
from bisector.search.moves import Move, Sample, Start, Verdict
from bisector.search.position import FINISH, Position
from bisector.search.problem import Problem
from bisector.search.scale import CURED
from bisector.search.verdict import boots_left, verdict
from bisector.search.wager import Bet

_QUIET_BOOTS = 5  # even if 3 boots in 10 are lucky, five in a row are so once in 400
_NAMED = 0.8  # belief in "nothing matters", or in one reducer, to stop looking for a reducer
_REDUCER_BOOTS = 5  # boots beyond the fewest possible that naming a reducer may take


class Search:
    """Every answer is a function of the problem and the history; the fields only save time."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._positions: list[Position] = []
        self._sampler: tuple[Position, Boot, sampling.Sampler] | None = None

    def next(self, history: Sequence[Boot]) -> Move:
        if history and history[-1].status == "live" and self._wants_more(history):
            return Sample()
        return _decide(self._position(history))

    def standing(self, history: Sequence[Boot]) -> Verdict:
        """What is known so far. Only a confirmed cause is named as one."""
        at = self._position(history)
        confirmation = (
            Confirmation(at, at.claim) if _has_shown(at.problem, history) and at.claim else None
        )
        if confirmation and confirmation.is_done:
            partial = verdict(at, "cause_found", confirmation)
        else:
            partial = verdict(at, "inconclusive")
        return replace(partial, boots_left=boots_left(at, confirmation))

    def _wants_more(self, history: Sequence[Boot]) -> bool:
        problem, boot = self._problem, history[-1]
        if not boot.runs:
            return True
        if not _has_shown(problem, history[:-1]):
            return sampling.baseline_wants_more(boot, problem)
        before = self._position(history[:-1])
        if boot.wager is not None:
            _, complete = Bet.from_wager(boot.wager).rule.read(boot.runs, problem.metric)
            if not complete or sampling.is_too_young(boot, problem):
                return not sampling.is_exhausted(boot, problem)
        elif self._sampler_for(before, boot).wants_more(boot):
            return True
        return bound_wants_more(before, boot)

    def _sampler_for(self, before: Position, boot: Boot) -> sampling.Sampler:
        kept = self._sampler
        if kept is None or kept[0] is not before or kept[1].applied != boot.applied:
            expected = before.belief.expect(boot.applied)
            kept = before, boot, sampling.Sampler(before.seen, expected, bool(boot.applied))
            self._sampler = kept
        return kept[2]

    def _position(self, history: Sequence[Boot]) -> Position:
        boots = list(history)
        if boots and boots[-1].status == "live":
            boots[-1] = replace(boots[-1], status="done")
        for known in self._positions:
            if known.history == boots:
                return known
        self._positions = [Position(self._problem, boots), *self._positions[:1]]
        return self._positions[0]


def _has_shown(problem: Problem, history: Sequence[Boot]) -> bool:
    return any(shows_as_found(boot, problem) for boot in history)


def _decide(at: Position) -> Start | Verdict:
    if not _has_shown(at.problem, at.history):
        return _reproduce(at)
    confirmation = Confirmation(at, at.claim) if at.claim else None
    confirmed = confirmation if confirmation and confirmation.is_done else None
    move: Start | Verdict | None = None
    if len(at.history) < _most_boots(at.problem):
        if confirmed:
            move = _look_for_partners(at, confirmed)
        elif confirmation and confirmation.is_possible:
            move = confirmation.next_boot()
        elif confirmation:
            note = "The likeliest causes cannot be flipped together, so they cannot be confirmed."
            move = verdict(at, "inconclusive", note=note)
        else:
            move = _explore(at)
    if move:
        return move
    if confirmed:
        return verdict(at, "cause_found", confirmed)
    return verdict(at, "inconclusive", note="The boots fit no explanation well enough to confirm.")


def _reproduce(at: Position) -> Start | Verdict:
    watched = [
        boot
        for boot in at.history
        if boot.runs and not sampling.baseline_wants_more(boot, at.problem)
    ]
    judged = [boot for boot in watched if exposure(boot, at.problem)]
    if len(judged) >= _QUIET_BOOTS:
        attempts = sum(boot.judged for boot in at.history)
        note = f"None of {attempts} attempts failed, over {len(judged)} boots as found."
        return verdict(at, "not_reproduced", note=note)
    if len(watched) - len(judged) >= 2 or sum(boot.refused for boot in at.history) >= 3:
        return verdict(at, "inconclusive", note="The repro judged nothing on the service as found.")
    return Start({})


def _explore(at: Position) -> Start | Verdict | None:
    belief = at.belief
    if at.weights.any() and not any(boot.flips for boot in at.history):
        return at.designer.widest(at.weights)  # settles "nothing listed matters" at once
    if belief.chance_of("gone") >= FINISH:
        note = "The failure stopped showing even with nothing flipped: a restart or time ended it."
        return verdict(at, "inconclusive", note=note)
    spoiled = at.seen.masked + at.seen.worsened
    if len(at.history) > 3 and all(boot in spoiled for boot in at.history[-3:]):
        return Start({})  # the machine may have got worse, not the toggles

    no_cure = belief.chance_of("nothing", "reducer")
    named = max(belief.chance_of("nothing"), belief.blame("reducer").max(initial=0)) >= _NAMED
    patient = len(at.history) < _fewest_boots(at.problem) + _REDUCER_BOOTS
    if no_cure < FINISH or (patient and not named):
        if move := _most_telling(at, belief.rivals()):
            return move
        if no_cure < 0.5:
            return None
    if move := _clear_the_rest(at, []):
        return move
    if at.held_back.any():
        return at.designer.widest(at.held_back.astype(float))
    return verdict(at, "no_cure")


def _look_for_partners(at: Position, confirmed: Confirmation) -> Start | None:
    """A confirmed toggle may be only part of the cause."""
    if at.belief.claims.get(confirmed.causes, 0) < FINISH and (
        move := _most_telling(at, at.belief.rivals())
    ):
        return move
    return _clear_the_rest(at, [at.seen.index[name] for name in confirmed.causes[0]], confirmed)


def _clear_the_rest(
    at: Position, cause: list[int], confirmed: Confirmation | None = None
) -> Start | None:
    """Test each toggle that only its low prior has kept out of suspicion."""
    rest = (at.weights > 0) & ~at.cleared
    rest[[at.seen.index[trial.toggle] for trial in confirmed.trials] if confirmed else []] = False
    if not rest.any():
        return None
    extra = np.append(np.flatnonzero(rest), NOBODY)
    toggles = np.column_stack([np.tile(np.array(cause, dtype=int), (len(extra), 1)), extra])
    weights = np.append(np.full(rest.sum(), 0.4 / rest.sum()), 0.6)
    return _most_telling(at, Rivals(weights, toggles[:, None, :], np.full(len(extra), CURED)))


def _most_telling(at: Position, rivals: Rivals) -> Start | None:
    return at.designer.best(rivals, sampling.channel(at.seen, at.belief.nuisances))


def _fewest_boots(problem: Problem) -> int:
    """To flip every toggle once and then single one out."""
    count = max(len(problem.candidates), 1)
    return math.ceil(count / (problem.max_flips or count) + math.log2(count))


def _most_boots(problem: Problem) -> int:
    """Several times what the hardest world takes: past it, the world is not one we can explain."""
    ordered = sum(sorted(math.log2(each.steps) for each in problem.candidates)[-3:])
    return 80 + 8 * (_fewest_boots(problem) + math.ceil(ordered))
