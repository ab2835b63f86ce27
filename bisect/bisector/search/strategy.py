"""Which boot comes next, or that none should: reproduce, explore, confirm, then tidy up."""

import math
from itertools import takewhile

from bisector.search import probes
from bisector.search.analysis import FINISH, SEEN_TO_REDUCE, Analysis
from bisector.search.confirming import Confirmation, repeat_bet
from bisector.search.history import Flips
from bisector.search.moves import Start, Verdict, Wait
from bisector.search.problem import Problem
from bisector.search.symptoms.symptom import MOST_CRASHES, REDUCED
from bisector.search.verdict import best_verdict, verdict

_QUIET_BOOTS = 5  # even if 3 boots in 10 are lucky, five in a row are so once in 400
_QUIET_STARTS = 12  # where a start is the attempt: enough for one that fails 3 times in 10
# Belief needed for `no_cure`, or to say that the failure has gone. A reducer that is nearly a cure
# could be argued over for ever, so less will do once the search is `_PATIENCE` boots overdue.
_NO_CURE, _NO_CURE_LATE, _PATIENCE = 0.97, 0.9, 5
_NO_REDUCER = (0.85, 0.9)  # belief needed to say that no flip so much as lowers the rate
_NAMED = 0.78  # and to stop looking for the one that does
_NO_SECOND_CAUSE = 0.85  # belief needed to put what a cure leaves down to something unlisted
# Once a cause is confirmed, naming a reducer is only worth a few boots and a little downtime.
_REDUCER_BOOTS, _REDUCER_SECONDS = 6, 60
_DROPPED_CLAIMS = 3  # after which the search gives up


def decide(at: Analysis, seconds_left: float, replica: str = "") -> Start | Wait | Verdict:
    """The next boot on a replica that is fit for it, or the verdict as the boots now stand."""
    if not at.still_shows:
        return _reproduce(at)
    move = _search(at, seconds_left, replica)
    if not isinstance(move, Start) or move.wager:
        return move
    if not move.flips and _is_outdone(at, replica):
        return Wait()
    if at.is_doubted(replica):
        return move
    return Wait() if any(boot.flips == move.flips for boot in at.pending) else move


def _is_outdone(at: Analysis, replica: str) -> bool:
    """Whether it has never looked cured, while a usable replica has: a failure there tells more."""
    unproven, usable = at.seen.unproven, filter(at.is_usable, at.problem.replicas)
    return replica in unproven and any(each not in unproven for each in usable)


def _search(at: Analysis, seconds_left: float, replica: str) -> Start | Wait | Verdict:
    made = [boot for boot in at.campaign if boot.revision == at.problem.revision]
    if len(made) >= _most_boots(at.problem) + 4 * (len({boot.replica for boot in made}) - 1):
        return best_verdict(at, seconds_left, _no_fit(at))
    move: Start | Wait | None
    if move := repeat_bet(at):
        return move
    has_its_cure = at.problem.goal == "fix" and at.claim
    if not has_its_cure and (move := probes.flip_widely(at, replica)):
        return move
    if step := probes.find_company(at) or _try_suspect(at):
        return step
    if at.claim:
        claim = Confirmation(at, at.claim, seconds_left)
        if claim.is_done:
            is_enough = claim.unendured or (at.problem.goal == "fix" and not claim.is_rejected)
            tidying = None if is_enough else _tidy_up_on(at, claim, replica)
            return (
                tidying
                or (claim.check_of(replica) if at.is_doubted(replica) else None)
                or verdict(at, "cause_found", claim, complete=not is_enough)
            )
        if claim.is_possible:
            move = claim.next_boot(replica)
            # While the last bets are pending, a free replica may as well do what comes after them.
            is_free = isinstance(move, Wait) and at.problem.goal == "causes"
            return (_tidy_up_on(at, claim, replica) if is_free else None) or move
        note = "The likeliest causes cannot be flipped as they would have to be to confirm them."
        return best_verdict(at, seconds_left, note)
    if at.partial and not probes.uncleared(at, (at.partial.toggles,)).any():
        return verdict(at, "no_cure")
    if note := _reason_to_give_up(at):
        return best_verdict(at, seconds_left, note)
    if replica not in at.trusted and at.trusted - {boot.replica for boot in at.pending}:
        return Wait()  # or it would take every boot, since it is always the first to be free
    return _explore(at, replica) or best_verdict(at, seconds_left, _no_fit(at))


def _reproduce(at: Analysis) -> Start | Wait | Verdict:
    """Boot as found until the failure shows, or there is a reason to stop."""
    as_found = [boot for boot in at.since_amendment if not boot.applied]
    watched = [boot for boot in as_found if boot.runs and not at.symptom.baseline_wants_more(boot)]
    judged = [boot for boot in watched if at.symptom.exposure(boot)]
    if sum(boot.crashes >= MOST_CRASHES for boot in watched) >= 2:
        note = (
            "The service kept crashing or hanging under the repro, which counts as an error. "
            "If that is the failure, set `on_crash: failed`."
        )
        return verdict(at, "inconclusive", note=note)
    wanted = _QUIET_BOOTS
    if at.problem.start_may_fail:  # however many replicas were found running, none shows a start
        wanted = _QUIET_STARTS + max(len({boot.replica for boot in judged if boot.found}) - 1, 0)
    if len(judged) >= wanted:
        why = (
            "It may need other traffic."
            if at.problem.is_watched
            else "The repro may need more load."
        )
        return verdict(at, "not_reproduced", note=f"{why} {_if_warm(at)}")
    if len(watched) - len(judged) >= 2 or sum(boot.refused for boot in as_found) >= 3:
        return verdict(at, "inconclusive", note="The repro judged nothing on the service as found.")
    return Wait() if len(judged) + len(at.pending) >= wanted else Start({})


def _try_suspect(at: Analysis) -> Start | Verdict | None:
    """For the goal `suspect`: flip the best guess alone, then see the failure come back."""
    if at.problem.goal != "suspect" or not at.belief.claims:
        return None
    belief, seen = at.belief, at.seen
    causes, chance = next(iter(belief.claims.items()))
    if belief.one_cause > 0.5:
        causes = ((seen.names[int(belief.cures.argmax())],),)
        chance = belief.cures.max() / belief.one_cause
    cure = {cause[0]: at.steps(cause[0]) for cause in causes}
    flips = {**cure, **at.obstacles.lacking(cure)}
    made = [i for i, boot in enumerate(seen.boots) if boot.applied == flips]
    if chance < (0.8 if made else 0.6) or not at.designer.allows(flips):
        return None
    if not made:
        return Start(flips) if sum(boot.flips == flips for boot in at.history) < 2 else None
    back = [i for i, boot in enumerate(seen.boots) if i > made[0] and not boot.applied]
    if seen.against[back].sum() > -1:
        return Start({})
    return verdict(at, "suspect_found", complete=False, suspect=tuple(sorted(flips)))


def _explore(at: Analysis, replica: str) -> Start | Wait | Verdict | None:
    """With no claim to confirm: look for one, or make sure that there is none."""
    belief = at.belief
    move: Start | Wait | None
    no_cure = belief.chance_of("nothing", "reducer")
    if at.is_of_remainder and belief.chance_of("causes") < 1 - _NO_SECOND_CAUSE:
        return verdict(at, "no_cure")
    as_found = ~at.seen.positions.any(0)
    if belief.chance_of("gone") >= _NO_CURE and (at.seen.against[as_found] > -1).any():
        note = "It stopped showing even with nothing flipped: a restart or time may have ended it."
        return verdict(at, "inconclusive", note=f"{note} {_if_warm(at)}")
    if belief.chance_of("gone") > 0.5:
        return Start({})  # if it is gone, this is the restore as well
    if no_cure > 0.7 and (split := probes.split_the_offsets(at)):
        return split

    reducers = belief.blame("reducer")
    is_named = reducers.max(initial=0) >= _NAMED
    # A reducer is told from chance less easily than a cure, so it is given longer.
    patience = 2 * _fewest_boots(at.problem) + 5 if reducers.sum() > 0.2 and not is_named else 0
    boots = at.boots_made
    patient = boots < _fewest_boots(at.problem) + max(patience, _PATIENCE)
    # Once the first boots have raised the doubt, it takes more to lay it.
    nothing = belief.chance_of("nothing")
    is_settled = is_named or nothing >= _NO_REDUCER[boots > 3]
    is_settled |= not at.problem.seeks_reducers
    if no_cure < (_NO_CURE if patient else _NO_CURE_LATE) or (patient and not is_settled):
        if no_cure > 0.9 and nothing > 0.3 and len(at.seen.as_found) < 2:
            return Start({})  # the baseline may be the odd one, and this is the restore as well
        if probes.needs_control(at, no_cure):
            return Start({})
        if no_cure > 0.7 and not is_named and (move := probes.leave_out_the_leader(at, reducers)):
            return move
        # Halving the reducers also shows whether there is one, so it need not be asked first.
        halve = no_cure > 0.7 and reducers.sum() > 0.25 and not is_named
        rivals = probes.one_of(reducers / reducers.sum(), [], REDUCED) if halve else belief.rivals
        if (move := probes.halve_the_cures(at) or probes.most_telling(at, rivals)) or no_cure < 0.5:
            return move
    if (
        move := probes.clear_the_rest(at, ())
        or probes.repeat_the_clean(at)
        or probes.name_the_harm(at)
    ):
        return move
    if is_named and (move := probes.twice_in_a_row(at, at.seen.names[int(reducers.argmax())])):
        return move
    if at.held_back.any():
        return at.designer.widest(at.held_back.astype(float))
    if cure := _cured_again_and_again(at):
        note = (
            f"The boots with {', '.join(f'`{name}`' for name in sorted(cure))} flipped look "
            "cured when taken together, but no toggle among these could be confirmed."
        )
        return verdict(at, "inconclusive", note=note)
    last = probes.pair_the_rest(at) or probes.flip_widely_elsewhere(at, replica)
    return last or verdict(at, "no_cure", note=_unpaired(at))


def _unpaired(at: Analysis) -> str:
    if not len(at.unpaired):
        return ""
    first, second = (at.seen.names[i] for i in at.unpaired[0])
    others = len(at.unpaired) - 1
    rest = f", nor {'were' if others > 1 else 'was'} {others:,} other pair{'s' * (others > 1)}"
    return (
        f"`{first}` and `{second}` were never measured together{rest if others else ''}, "
        "so a cure that needs two flips at once is not ruled out."
    )


def _reason_to_give_up(at: Analysis) -> str:
    blame = dict(zip(at.seen.names, at.belief.blame("causes"), strict=True))
    lost = {
        bet.causes
        for bet in at.relevance.bets(at.since_amendment)
        if any(blame[t.toggle] < 0.1 and t not in at.fell_short for t in bet.contrasts)
    }
    if len(lost) >= _DROPPED_CLAIMS:
        return f"{len(lost)} suspects in turn failed the blind test. {_no_fit(at)}"
    overdue = at.boots_made >= 4 * (_fewest_boots(at.problem) + 1)
    return _no_fit(at) if overdue and at.belief.wild > 0.5 > max(blame.values(), default=0) else ""


def _no_fit(at: Analysis) -> str:
    if at.belief.wild > 0.5:
        return (
            "The boots differ too widely to tell what one flip does. Either several flips each "
            "move it, or something that the plan does not list changes from one start to the next."
        )
    return f"The boots fit no explanation well enough to confirm. {_if_warm(at)}"


def _if_warm(at: Analysis) -> str:
    if at.problem.is_watched:
        return "If it only shows once the service has run for a while, set `soak` above that."
    if at.problem.min_attempts or at.problem.soak:
        return "If it needs a longer load than the plan asks for, raise `min_attempts` or `soak`."
    return "If it only shows once the service is warm, set `min_attempts` or `soak` above that."


def _tidy_up_on(at: Analysis, confirmed: Confirmation, replica: str) -> Start | Wait | None:
    """Tidies up, but not on a replica that has never been cured: a failure there clears nothing."""
    move = _tidy_up(at, confirmed)
    if not (isinstance(move, Start) and replica in at.seen.unproven):
        return move
    return Wait() if _is_outdone(at, replica) else confirmed.check_of(replica)


def _tidy_up(at: Analysis, confirmed: Confirmation) -> Start | Wait | None:
    """A confirmed toggle may be only part of the cause, and another may be seen to reduce."""
    in_doubt = (
        at.belief.chance_of("causes") - at.belief.claims.get(confirmed.causes, 0) > 1 - FINISH
    )
    if in_doubt and (move := probes.most_telling(at, at.belief.rivals)):
        return move
    if move := probes.clear_the_rest(at, confirmed.causes) or probes.name_the_harm(at):
        return move
    reducers = at.reducers(confirmed.causes)
    spent = 1 + sum(1 for _ in takewhile(lambda boot: not boot.wager, reversed(at.history)))
    cheap = spent <= _REDUCER_BOOTS and spent * at.problem.restart_seconds <= _REDUCER_SECONDS
    if cheap and reducers.sum() > 0.4 and reducers.max() < SEEN_TO_REDUCE:
        return probes.most_telling(at, probes.one_of(reducers, [], REDUCED))
    return None


def _cured_again_and_again(at: Analysis) -> Flips | None:
    """The fewest flips that were booted more than once, and together look like a cure."""
    seen = at.seen
    for flips in sorted((boot.applied for boot in seen.boots if boot.applied), key=len):
        boots = seen.exactly(flips)
        is_cure = len(boots) > 1 and at.symptom.doubt(seen.as_found, boots) <= at.problem.cure_doubt
        # A flip that has since failed its contrast only put the failure off.
        if is_cure and not any(contrast.toggle in flips for contrast in at.fell_short):
            return flips
    return None


def _fewest_boots(problem: Problem) -> int:
    """To flip every toggle once and then single one out."""
    count = max(len(problem.candidates), 1)
    return math.ceil(count / (problem.max_flips or count) + math.log2(count))


def _most_boots(problem: Problem) -> int:
    """Several times what the hardest world takes: past it, the world is not one we can explain."""
    ordered = sum(sorted(math.log2(each.steps) for each in problem.candidates)[-3:])
    conflicts = max((len(each.conflicts) for each in problem.candidates), default=0)
    return 80 + 8 * (_fewest_boots(problem) + math.ceil(ordered) + conflicts)
