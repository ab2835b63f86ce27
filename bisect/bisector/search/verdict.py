"""Putting an analysis into words: each toggle's finding, the suspects, and the way still to go."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bisector.search.analysis import FINISH, SEEN_TO_REDUCE, Analysis
from bisector.search.confirming import Confirmation
from bisector.search.habits import with_habits
from bisector.search.maths import Bools, Floats, entropy
from bisector.search.moves import Causes, Finding, Outcome, Ratio, Verdict
from bisector.search.obstacles import SURE
from bisector.search.symptoms.lifetime import ENDURANCE

SEEN_TO_WORSEN = 0.8
_SUSPECT = 0.02
_BITS_A_BOOT = 0.85
_NO_TIME = (
    f"The budget had no room to watch the cure for {ENDURANCE} times as long as the failure took, "
    "so it may only be a delay."
)


def verdict(
    at: Analysis,
    outcome: Outcome,
    confirmed: Confirmation | None = None,
    note: str = "",
    complete: bool = True,
    suspect: tuple[str, ...] = (),
) -> Verdict:
    """Builds a final verdict. With no cure but a confirmed effect, it is a `partial_cure`."""
    found = _verdict(at, outcome, confirmed)
    partial = at.partial if outcome in ("no_cure", "inconclusive") else None
    # A search that stops at its first cure may still have seen the failure with every other flip.
    alone = confirmed and at.belief.claims.get(confirmed.causes, 0) >= FINISH
    is_whole = bool(alone) and not {"inconclusive", "untested"} & {*found.findings.values()}
    for contrast in confirmed.contrasts if confirmed else ():
        is_whole &= not at.symptom.has_remainder(at.arms(contrast)[1])
    effective = ("cause", "reduces", "delays", "worsens")
    others = [name for name, finding in found.findings.items() if finding in effective]
    ratios = {
        name: ratio
        for name, finding in found.findings.items()
        if finding in ("cleared", *effective[1:]) and (ratio := _ratio(at, name, others))
    }
    needs = at.obstacles.start_with
    company = {name: tuple(needs[name]) for name in suspect if name in needs}
    suspect = tuple(n for n in suspect if n in company or all(n not in c for c in company.values()))
    notes = (note, _NO_TIME if confirmed and confirmed.unendured else "", at.symptom.note)
    found = replace(
        found,
        outcome="partial_cure" if partial else outcome,
        note=" ".join(filter(None, notes)),
        complete=(complete or is_whole) and outcome in ("cause_found", "no_cure"),
        suspect=suspect,
        start_with=found.start_with or company,
        partial=partial,
        ratios=ratios,
    )
    return with_habits(at, found)


def _ratio(at: Analysis, toggle: str, without: Sequence[str]) -> Ratio | None:
    """The toggle's ratio. Live traffic changes by the hour, so there it rests on lots alone."""
    if not at.problem.is_watched:
        return at.ratio(toggle, without)
    arms = at.arms(at.alone(toggle))
    return at.symptom.ratio(*arms) if all(arms) else None


def best_verdict(at: Analysis, seconds_left: float, note: str = "") -> Verdict:
    """The verdict of a search that goes no further. `note` says why, if nothing is confirmed."""
    if confirmed := _confirmed(at, seconds_left):
        return verdict(
            at, "cause_found", confirmed, complete=not note and confirmed.causes == at.claim
        )
    return verdict(at, "inconclusive" if note or not at.partial else "no_cure", note=note)


def interim_verdict(at: Analysis, seconds_left: float) -> Verdict:
    """Where a search that is under way stands, and about how far it has to go."""
    confirmed = _confirmed(at, seconds_left)
    found = _verdict(at, "cause_found" if confirmed else "inconclusive", confirmed)
    claim = Confirmation(at, at.claim, seconds_left) if at.claim else None
    found = replace(found, note=at.symptom.note, boots_left=_boots_left(at, claim), complete=False)
    return with_habits(at, found)


def _confirmed(at: Analysis, seconds_left: float) -> Confirmation | None:
    """The claim, or else an earlier one that stays confirmed while further parts are looked for."""
    blame = dict(zip(at.seen.names, at.belief.blame("causes"), strict=True))
    earlier = (
        bet.causes
        for bet in reversed(at.bets)
        if all(blame[contrast.toggle] > 0.5 for contrast in bet.contrasts)
    )
    claims = filter(None, dict.fromkeys([at.claim, *earlier]))
    tried = (Confirmation(at, causes, seconds_left) for causes in claims)
    return next((each for each in tried if each.is_done), None)


def _verdict(at: Analysis, outcome: Outcome, confirmed: Confirmation | None) -> Verdict:
    causes = confirmed.causes if confirmed else ()
    contrasts = confirmed.contrasts if confirmed else []
    blame = at.belief.blame("causes")
    ranked = np.argsort(-blame, kind="stable")
    needs = at.obstacles.start_with
    return Verdict(
        outcome,
        _findings(at, _cleared(at, outcome, blame), causes),
        causes,
        {
            contrast.toggle: contrast.boundary
            for contrast in contrasts
            if at.steps(contrast.toggle) > 1
        },
        {at.seen.names[i]: min(float(blame[i]), 1.0) for i in ranked if blame[i] >= _SUSPECT},
        start_with={t.toggle: tuple(needs[t.toggle]) for t in contrasts if t.toggle in needs},
        symptom=at.symptom.kind,
        min_attempts=at.symptom.min_attempts,
    )


def _boots_left(at: Analysis, confirmation: Confirmation | None) -> int:
    """A rough count, from the bits still to learn and to win, and the toggles still to flip."""
    blame = np.minimum(at.belief.blame("causes"), 1)
    members = max(float(blame.sum()), 1e-9)  # how many toggles are expected to be named
    to_find = members * (float(entropy(blame / members)) - math.log2(max(members, 1)))
    if at.problem.goal != "causes":
        to_find, members = to_find / max(members, 1), min(members, 1)
    halvings = (at.seen.positions % at.seen.steps[:, None] > 0).sum(1)
    to_narrow = float(blame @ np.maximum(np.log2(at.seen.steps) - halvings, 0))
    owed = -math.log(max(1 - at.problem.confidence, 1e-12))
    if confirmation and confirmation.contrasts:
        owed = max(confirmation.owed.values())
    to_win = owed / math.log(2) * members**0.6  # members share an arm, so two cost less than double
    if at.problem.goal == "suspect":
        to_narrow, to_win = 0, 1
    unsettled = (at.weights > 0) & ~at.cleared & (blame < 0.5) & (at.problem.goal == "causes")
    to_flip = unsettled.sum() / max(len(at.designer.widest(unsettled.astype(float)).flips), 1)
    searching = max(to_find / _BITS_A_BOOT, to_flip)
    return max(math.ceil(searching + (to_narrow + to_win) / _BITS_A_BOOT), 1)


def _cleared(at: Analysis, outcome: Outcome, blame: Floats) -> Bools:
    if outcome == "no_cure":
        return np.asarray(at.seen.positions[:, at.seen.sound].any(1) | at.cleared)
    return at.cleared & (blame < _SUSPECT)


def _findings(at: Analysis, cleared: Bools, causes: Causes) -> dict[str, Finding]:
    obstacles = at.obstacles
    tried = at.relevance.flipped
    masking = {contrast.toggle for contrast in at.fell_short if at.masks(contrast)}
    reduces = at.reducers(causes) * (not at.problem.is_watched)
    for contrast in at.fell_short:
        ratio = _ratio(at, contrast.toggle, [name for cause in causes for name in cause])
        if ratio and (ratio.high < 1 or not at.owes(contrast)):
            reduces[at.seen.index[contrast.toggle]] = 1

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
            return at.symptom.lessened
        if obstacles.harm.alone[i] >= SEEN_TO_WORSEN:
            return "worsens"
        return "cleared" if cleared[i] else "inconclusive"

    return {name: finding(i, name) for i, name in enumerate(at.seen.names)}
