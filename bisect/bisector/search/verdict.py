"""Putting a position into words: each toggle's finding, the suspects, and the way still to go."""

import math

import numpy as np

from bisector.search.belief import Causes
from bisector.search.confirming import Confirmation
from bisector.search.maths import Bools, Floats, entropy
from bisector.search.moves import Finding, Outcome, Verdict
from bisector.search.obstacles import SURE
from bisector.search.position import Position

SEEN_TO_REDUCE = 0.7
_SUSPECT = 0.02
_BITS_A_BOOT = 0.85


def verdict(
    at: Position, outcome: Outcome, confirmed: Confirmation | None = None, note: str = ""
) -> Verdict:
    causes = confirmed.causes if confirmed else ()
    trials = confirmed.trials if confirmed else []
    blame = at.belief.blame("causes")
    ranked = np.argsort(-blame, kind="stable")
    return Verdict(
        outcome,
        _findings(at, _cleared(at, outcome, blame), causes),
        causes,
        {trial.toggle: trial.boundary for trial in trials if at.steps(trial.toggle) > 1},
        {at.seen.names[i]: min(float(blame[i]), 1.0) for i in ranked if blame[i] >= _SUSPECT},
        note=note or _warm_up_note(at),
    )


def _warm_up_note(at: Position) -> str:
    if not at.warm_up:
        return ""
    return (
        "It only showed once the service was warm, so the search went on as if `min_attempts` "
        f"were {at.warm_up}. Set that in the plan, so that guards and later runs wait too."
    )


def boots_left(at: Position, confirmation: Confirmation | None) -> int:
    """A rough count, from the bits still to learn and to win, and the toggles still to flip."""
    blame = np.minimum(at.belief.blame("causes"), 1)
    members = max(float(blame.sum()), 1e-9)  # how many toggles are expected to be named
    to_find = members * (float(entropy(blame / members)) - math.log2(max(members, 1)))
    halvings = (at.seen.positions % at.seen.steps[:, None] > 0).sum(1)
    to_narrow = float(blame @ np.maximum(np.log2(at.seen.steps) - halvings, 0))
    owed = -math.log(max(1 - at.problem.confidence, 1e-12))
    if confirmation and confirmation.trials:
        owed = max(confirmation.owed.values())
    to_win = owed / math.log(2) * members**0.6  # members share an arm, so two cost less than double

    unsettled = (at.weights > 0) & ~at.cleared & (blame < 0.5)
    to_flip = unsettled.sum() / max(len(at.designer.widest(unsettled.astype(float)).flips), 1)
    searching = max(to_find / _BITS_A_BOOT, to_flip)
    return max(math.ceil(searching + (to_narrow + to_win) / _BITS_A_BOOT), 1)


def _cleared(at: Position, outcome: Outcome, blame: Floats) -> Bools:
    if outcome == "no_cure":
        return np.asarray(at.seen.positions[:, at.seen.sound].any(1))
    return at.cleared & (blame < _SUSPECT)


def _findings(at: Position, cleared: Bools, causes: Causes) -> dict[str, Finding]:
    obstacles = at.obstacles
    tried = {name for boot in at.history for name in boot.flips}
    masking = {trial.toggle for trial in at.fell_short if at.masks(trial)}
    reduces = at.reducers(causes)

    def finding(i: int, name: str) -> Finding:
        if any(name in cause for cause in causes):
            return "cause"
        if name not in tried:
            return "untested"
        if obstacles.start.alone[i] >= SURE:
            return "did_not_start"
        if obstacles.never_applied.get(name, 0) > (0 if name in obstacles.inert else 1):
            return "not_applied"
        if obstacles.errors.alone[i] >= SURE or name in masking:
            return "masks"
        if reduces[i] >= SEEN_TO_REDUCE:
            return "reduces"
        if obstacles.harm.alone[i] >= SURE or cleared[i]:
            return "cleared"
        return "inconclusive"

    return {name: finding(i, name) for i, name in enumerate(at.seen.names)}
