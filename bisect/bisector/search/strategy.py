"""Which boot comes next, or that none should: reproduce, explore, confirm, then tidy up."""

import math
from itertools import compress, takewhile

import numpy as np

from bisector.search.belief import Causes, Rivals
from bisector.search.confirming import Confirmation
from bisector.search.evidence import exposure, has_shown
from bisector.search.explanations import NOBODY
from bisector.search.maths import Floats
from bisector.search.moves import Start, Verdict
from bisector.search.position import FINISH, Position
from bisector.search.problem import Problem
from bisector.search.sampling import baseline_wants_more, channel
from bisector.search.scale import CURED, REDUCED
from bisector.search.spoilage import CLEARLY
from bisector.search.verdict import SEEN_TO_REDUCE, verdict

_QUIET_BOOTS = 5  # even if 3 boots in 10 are lucky, five in a row are so once in 400
# Belief needed for `no_cure`. A reducer that is nearly a cure could be argued over for ever, so
# less will do once the search has had `_PATIENCE` boots more than it could have needed.
_NO_CURE, _NO_CURE_LATE, _PATIENCE = 0.97, 0.9, 5
_DRIFT_BOOTS = 6  # with a metric, the machine's own speed is measured again after this many
# Once a cause is confirmed, naming a reducer is only worth a few boots and a little downtime.
_REDUCER_BOOTS, _REDUCER_SECONDS = 6, 60
_IF_WARM = "If it only shows once the service is warm, set `min_attempts` above that many attempts."


def decide(at: Position) -> Start | Verdict:
    if not has_shown(at.history, at.problem):
        return _reproduce(at)
    in_time = len(at.history) < _most_boots(at.problem)
    confirmation = Confirmation(at, at.claim) if at.claim else None
    if confirmation and confirmation.is_done:
        return (in_time and _tidy_up(at, confirmation)) or verdict(at, "cause_found", confirmation)
    if confirmation and not confirmation.is_possible:
        note = "The likeliest causes cannot be flipped as they would have to be to confirm them."
        return verdict(at, "inconclusive", note=note)
    if in_time and (move := confirmation.next_boot() if confirmation else _explore(at)):
        return move
    note = f"The boots fit no explanation well enough to confirm. {_IF_WARM}"
    return verdict(at, "inconclusive", note=note)


def _reproduce(at: Position) -> Start | Verdict:
    watched = [boot for boot in at.history if not baseline_wants_more(boot, at.problem)]
    judged = [boot for boot in watched if exposure(boot, at.problem)]
    if len(judged) >= _QUIET_BOOTS:
        return verdict(at, "not_reproduced", note=f"The repro may need more load. {_IF_WARM}")
    if len(watched) - len(judged) >= 2 or sum(boot.refused for boot in at.history) >= 3:
        return verdict(at, "inconclusive", note="The repro judged nothing on the service as found.")
    return Start({})


def _explore(at: Position) -> Start | Verdict | None:
    belief = at.belief
    if at.weights.any() and not any(boot.flips for boot in at.history):
        return at.designer.widest(at.weights)  # may settle "nothing listed matters" at once
    if belief.chance_of("gone") >= FINISH:
        note = "It stopped showing even with nothing flipped: a restart or time may have ended it."
        return verdict(at, "inconclusive", note=f"{note} {_IF_WARM}")

    no_cure = belief.chance_of("nothing", "reducer")
    if no_cure > 0.7 and (split := _split_the_offsets(at)):
        return split
    patient = len(at.history) < _fewest_boots(at.problem) + _PATIENCE
    reducers = belief.blame("reducer")
    named = max(belief.chance_of("nothing"), reducers.max(initial=0))
    if no_cure < (_NO_CURE if patient else _NO_CURE_LATE) or (patient and named < SEEN_TO_REDUCE):
        if _needs_control(at, no_cure):
            return Start({})
        # Halving the reducers also shows whether there is one, so it need not be asked first.
        halve = no_cure > 0.7 and reducers.sum() > 0.25 and reducers.max() < SEEN_TO_REDUCE
        rivals = _one_of(reducers / reducers.sum(), [], REDUCED) if halve else belief.rivals()
        if (move := _most_telling(at, rivals)) or no_cure < 0.5:
            return move
    if move := _clear_the_rest(at, ()) or _repeat_the_clean(at):
        return move
    if at.held_back.any():
        return at.designer.widest(at.held_back.astype(float))
    return verdict(at, "no_cure")


def _needs_control(at: Position, no_cure: float) -> bool:
    """Whether the doubt is now about the service as found, which no flip can settle."""
    latest = at.history[-3:]
    if all(boot in at.seen.spoilage.masked + at.seen.spoilage.worsened for boot in latest):
        return True  # the machine may have got worse, not the toggles
    if at.problem.metric and all(boot.flips for boot in at.history[-_DRIFT_BOOTS:]):
        return True
    blame = at.belief.blame("reducer") + at.belief.blame("causes")
    leaders = {at.seen.names[i] for i in np.flatnonzero(blame > 0.8)}
    return no_cure > 0.1 and any(all(name in b.flips for b in latest) for name in leaders)


def _tidy_up(at: Position, confirmed: Confirmation) -> Start | None:
    """A confirmed toggle may be only part of the cause, and another may be seen to reduce."""
    in_doubt = at.belief.claims.get(confirmed.causes, 0) < FINISH
    if in_doubt and (move := _most_telling(at, at.belief.rivals())):
        return move
    if move := _clear_the_rest(at, confirmed.causes):
        return move
    reducers = at.reducers(confirmed.causes)
    spent = 1 + sum(1 for _ in takewhile(lambda boot: not boot.wager, reversed(at.history)))
    cheap = spent <= _REDUCER_BOOTS and spent * at.problem.restart_seconds <= _REDUCER_SECONDS
    if cheap and reducers.sum() > 0.4 and reducers.max() < SEEN_TO_REDUCE:
        return _most_telling(at, _one_of(reducers, [], REDUCED))
    return None


def _clear_the_rest(at: Position, causes: Causes) -> Start | None:
    """Test each toggle that only its low prior has kept out of suspicion."""
    rest = (at.weights > 0) & ~at.cleared
    rest[[at.seen.index[name] for cause in causes for name in cause]] = False
    if not rest.any():
        return None
    partners = [at.seen.index[name] for cause in causes[:1] for name in cause]
    return _most_telling(at, _one_of(0.4 * rest / rest.sum(), partners, CURED))


def _repeat_the_clean(at: Position) -> Start | None:
    """Before a clean boot is put down to luck, see whether the same flips are clean again."""
    seen = at.seen
    for boot in compress(seen.boots, seen.sound):
        once = sum(other.flips == boot.flips for other in at.history) == 1
        if boot.applied and once and seen.scale.doubt(seen.as_found, [boot]) < 0.15:
            return Start(boot.flips)
    return None


def _split_the_offsets(at: Position) -> Start | None:
    """One flip's gain can be cancelled by another's loss. Where that is likely, part every pair."""
    usable = np.flatnonzero(at.weights)
    harm = any(at.seen.spoilage.worsening(boot, margin=0.4) > CLEARLY for boot in at.seen.boots)
    if len(usable) < 2 or not (harm or at.problem.metric):
        return None
    flipped = at.seen.positions[usable] > 0
    _, group, sizes = np.unique(flipped, axis=0, return_inverse=True, return_counts=True)
    half = np.zeros(len(at.weights))
    for together in np.flatnonzero(sizes > 1):
        half[usable[group.ravel() == together][::2]] = 1
    move = at.designer.widest(half)
    return move if move.flips and all(move.flips != boot.flips for boot in at.history) else None


def _one_of(chances: Floats, partners: list[int], effect: int) -> Rivals:
    """The rivals in which one of the toggles, or else none, acts along with `partners`."""
    toggles = [[[*partners, toggle]] for toggle in (*np.flatnonzero(chances), NOBODY)]
    weights = np.append(chances[chances > 0], max(1 - chances.sum(), 0))
    return Rivals(weights, np.array(toggles), np.full(len(weights), effect))


def _most_telling(at: Position, rivals: Rivals) -> Start | None:
    return at.designer.best(rivals, channel(at.seen, at.belief.nuisances))


def _fewest_boots(problem: Problem) -> int:
    """To flip every toggle once and then single one out."""
    count = max(len(problem.candidates), 1)
    return math.ceil(count / (problem.max_flips or count) + math.log2(count))


def _most_boots(problem: Problem) -> int:
    """Several times what the hardest world takes: past it, the world is not one we can explain."""
    ordered = sum(sorted(math.log2(each.steps) for each in problem.candidates)[-3:])
    conflicts = max((len(each.conflicts) for each in problem.candidates), default=0)
    return 80 + 8 * (_fewest_boots(problem) + math.ceil(ordered) + conflicts)
