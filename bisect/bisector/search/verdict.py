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
_BITS_A_BOOT = 0.8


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
        note=note,
    )


def boots_left(at: Position, confirmation: Confirmation | None) -> int:
    """A rough count: the bits still to learn, and then to win."""
    bits_to_win = -math.log2(max(1 - at.problem.confidence, 1e-12))
    blame = np.minimum(at.belief.blame("causes"), 1)
    members = max(float(blame.sum()), 1e-9)
    to_find = members * float(entropy(blame / members)) - members * math.log2(max(members, 1))
    to_narrow = blame * np.log2(at.seen.steps) - blame * (
        at.seen.positions % at.seen.steps[:, None] > 0
    ).sum(1)
    to_win = bits_to_win * members**0.6
    if confirmation and confirmation.trials:
        to_win = max(confirmation.owed.values()) / math.log(2) * len(confirmation.trials) ** 0.6
    bits = max(to_find, 0) + float(np.maximum(to_narrow, 0).sum()) + to_win
    return max(math.ceil(bits / _BITS_A_BOOT), 1)


def _cleared(at: Position, outcome: Outcome, blame: Floats) -> Bools:
    if outcome == "no_cure":
        return at.seen.positions[:, at.seen.sound].any(1)  # type: ignore[return-value]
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
        if name in obstacles.inert or obstacles.never_applied.get(name, 0) > 1:
            return "not_applied"
        if obstacles.errors.alone[i] >= SURE or name in masking:
            return "masks"
        if reduces[i] >= SEEN_TO_REDUCE:
            return "reduces"
        if obstacles.harm.alone[i] >= SURE or cleared[i]:
            return "cleared"
        return "inconclusive"

    return {name: finding(i, name) for i, name in enumerate(at.seen.names)}
