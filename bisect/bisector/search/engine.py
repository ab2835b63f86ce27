"""The search: from the boots so far to the next move."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bisector.search.analysis import Analysis
from bisector.search.bet import Bet, arm
from bisector.search.confirming import Confirmation, cure_wants_more
from bisector.search.history import Boot
from bisector.search.moves import Move, Sample, Start, Verdict, Wait
from bisector.search.problem import Problem
from bisector.search.remainder import Remainder
from bisector.search.strategy import decide
from bisector.search.symptoms import symptom_of
from bisector.search.verdict import best_verdict, interim_verdict


class Search:
    """Chooses each move of a campaign, from the problem and the history alone.

    Its fields only save time. `seconds_left` is what remains of the budget of time, and only cuts
    short the watch over a cure.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._recent: list[Analysis] = []
        self._remainder: tuple[Sequence[Boot], Remainder | None] | None = None

    def next(
        self, history: Sequence[Boot], seconds_left: float = math.inf, replica: str = ""
    ) -> Move:
        """What to do now: run the repro again, start another boot, or stop with a verdict."""
        if any(boot.status == "live" and boot.replica != replica for boot in history):
            return Wait()
        is_live = history and history[-1].status == "live"
        if is_live and self.wants_more(history, seconds_left, replica):
            return Sample()
        remainder = self._remainder_in(history)
        at = self._analysis(history, remainder)
        move = decide(at, seconds_left)
        if isinstance(move, Verdict) and at.has_shown and not at.still_shows:
            return self._as_it_stood(history, seconds_left, move.note)
        if isinstance(move, Verdict) and not remainder and (remainder := Remainder.of(at, move)):
            move = decide(remainder.analysis(at.history), seconds_left)
        if not remainder:
            return move
        return remainder.start(move) if isinstance(move, Start) else remainder.verdict(move)

    def interim_verdict(self, history: Sequence[Boot], seconds_left: float = math.inf) -> Verdict:
        """What is known so far. Only a confirmed cause is named as one."""
        remainder = self._remainder_in(history)
        found = interim_verdict(self._analysis(history, remainder), seconds_left)
        if not remainder:
            return found
        return replace(remainder.verdict(found), boots_left=found.boots_left, complete=False)

    def has_shown(self, history: Sequence[Boot]) -> bool:
        """Whether the symptom has been seen on the service as found."""
        return self._analysis(history, None).has_shown

    def is_on_trial(self, history: Sequence[Boot], replica: str = "") -> bool:
        """Whether the replica's boot has just the flips of a cure that is being confirmed."""
        history = _up_to(history, replica)
        remainder = self._remainder_in(history)
        at = self._analysis(history, remainder)
        if not (history[-1].flips and at.claim) or history[-1].not_applied:
            return False
        if at.history[-1].id != history[-1].id:
            return False  # it has other flips than those of the search
        flips = at.history[-1].flips
        contrasts = Confirmation(at, at.claim, math.inf).contrasts
        whole = all(position == at.steps(name) for name, position in flips.items())
        return whole and any(contrast.passes == arm(flips) for contrast in contrasts)

    def wants_more(
        self, history: Sequence[Boot], seconds_left: float = math.inf, replica: str = ""
    ) -> bool:
        """Whether the replica's live boot should have another run of the repro."""
        history = _up_to(history, replica)
        if not history[-1].runs:
            return True
        remainder = self._remainder_in(history)
        before = self._analysis(history[:-1], remainder)
        boot = remainder.seen_from_base(history[-1]) if remainder else history[-1]
        if not before.relevance.is_plain(boot):
            return False
        if not before.has_shown or (boot.found and not (remainder or before.has_baseline)):
            symptom = symptom_of(self.problem, [*before.history, boot])
            return not boot.applied and symptom.baseline_wants_more(boot)
        symptom = before.symptom
        if symptom.is_exhausted(boot):
            return False
        is_awaited = not (before.still_shows or boot.applied or symptom.shows(boot))
        if is_awaited and symptom.baseline_wants_more(boot):
            return True
        if symptom.may_be_cold([each for each in history if not each.is_hint]):
            return True
        if boot.wager is not None:
            _, complete = Bet.from_wager(boot.wager).rule.read(boot.runs, self.problem.metric)
            if not complete or symptom.is_too_young(boot):
                return True
        elif before.stopping_rule(boot.applied).wants_more(boot):
            return True
        return cure_wants_more(before, boot, seconds_left)

    def _as_it_stood(self, history: Sequence[Boot], seconds_left: float, why: str) -> Verdict:
        """What was known before an amendment, since which the failure has not shown."""
        earlier = [boot for boot in history if boot.revision < self.problem.revision]
        search = Search(replace(self.problem, revision=earlier[-1].revision))
        note = f"It has not shown since the plan was amended, so the search went no further. {why}"
        return replace(search.interim_verdict(earlier, seconds_left), note=note, boots_left=0)

    def _remainder_in(self, history: Sequence[Boot]) -> Remainder | None:
        """The search for what a cure leaves, once it has begun. It rests on the boots before.

        An amendment reopens the search for the cure itself, so it has to begin again after each.
        """
        revision = self.problem.revision
        held = (i for i, boot in enumerate(history) if boot.base and boot.revision == revision)
        if (began := next(held, None)) is None:
            return None
        if history[began].base.keys() - {each.name for each in self.problem.candidates}:
            return None
        if self._remainder is None or self._remainder[0] != history[:began]:
            at = Analysis(self.problem, history[:began])
            found = Remainder(at, best_verdict(at, math.inf), history[began].base)
            self._remainder = history[:began], found
        return self._remainder[1]

    def _analysis(self, history: Sequence[Boot], remainder: Remainder | None) -> Analysis:
        """The last two are kept: the one before the live boot, and the one with it."""
        boots = list(history)
        if boots and boots[-1].status == "live":
            boots[-1] = replace(boots[-1], status="done")
        for known in self._recent:
            if known.campaign == boots and known.is_of_remainder == bool(remainder):
                return known
        made = remainder.analysis(boots) if remainder else Analysis(self.problem, boots)
        self._recent = [made, *self._recent[:1]]
        return made


def _up_to(history: Sequence[Boot], replica: str) -> Sequence[Boot]:
    """The boots up to the replica's latest."""
    return history[: 1 + max(i for i, boot in enumerate(history) if boot.replica == replica)]
