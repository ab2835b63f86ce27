"""What one replica does when it is free: measure itself, search, wait, or give the verdict."""

from bisector.search.analysis import Analysis
from bisector.search.history import pending
from bisector.search.moves import Start, Verdict, Wait
from bisector.search.strategy import decide
from bisector.search.verdict import best_verdict

_NOWHERE = "No replica that can take a boot shows the failure in a way that a flip could end."


def turn_of(at: Analysis, seconds_left: float, replica: str) -> Start | Wait | Verdict:
    """The move of a replica that has no live boot. With no boot live, not all of them wait."""
    replicas = at.problem.replicas or (replica,)
    usable = list(filter(at.is_usable, replicas))
    if not usable:
        move: Start | Wait | Verdict = best_verdict(at, seconds_left, _NOWHERE)
    elif replica in usable:
        move = decide(at, seconds_left, replica)
    else:
        move = Wait()
    if isinstance(move, Verdict) and move.outcome == "cause_found":
        # A boot that settles the doubt about a replica is worth waiting for.
        return Wait() if any(at.is_doubted(boot.replica) for boot in at.pending) else move
    unsettled = list(filter(at.baselines.needs_a_look, replicas))
    if replica in unsettled:
        return Start({})
    # Any other verdict rests on how boots compare, so each must have had all its runs.
    is_early = isinstance(move, Verdict) and (unsettled or pending(at.campaign))
    return Wait() if is_early else move
