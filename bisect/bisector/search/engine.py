"""The search: from the boots so far to the next move."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bisector.search.analysis import Analysis
from bisector.search.bet import Bet, arm
from bisector.search.confirming import Confirmation, cure_wants_more
from bisector.search.history import Boot, pending
from bisector.search.moves import Move, Sample, Start, Verdict, Wait
from bisector.search.problem import Problem
from bisector.search.remainder import Remainder
from bisector.search.symptoms import symptom_of
from bisector.search.traffic import is_passed_over, without_quiet_windows
from bisector.search.turns import turn_of
from bisector.search.verdict import best_verdict, interim_verdict


class Search:
    """Chooses each move of a campaign, from the problem and the history alone.

    Its fields only save time. `seconds_left` is what remains of the budget of time, and only cuts
    short the watch over a cure.
    """

    def __init__(self, problem: Problem) -> None:
        # A modest reducer cannot be told from the time of day.
        self.problem = replace(problem, seeks_reducers=False) if problem.is_watched else problem
        self._recent: list[Analysis] = []
        self._remainder: tuple[Sequence[Boot], Remainder | None] | None = None

    def next(
        self, history: Sequence[Boot], seconds_left: float = math.inf, replica: str = ""
    ) -> Move:
        """What this replica should do now: run the repro again, start a boot, wait, or stop."""
        is_live = any(boot.replica == replica for boot in pending(history))
        if is_live and self.wants_more(history, seconds_left, replica):
            return Sample()
        history = self._heard(history)
        remainder = self._remainder_in(history)
        at = self._analysis(history, remainder)
        move = turn_of(at, seconds_left, replica)
        if isinstance(move, Verdict) and at.has_shown and not at.still_shows:
            return self._as_it_stood(history, seconds_left, move.note)
        if isinstance(move, Verdict) and not remainder and (remainder := Remainder.of(at, move)):
            if pending(at.campaign):
                return Wait()  # that search rests on the boots before it, so they must be over
            boots = at.campaign if self.problem.replicas else at.history
            move = turn_of(remainder.analysis(boots), seconds_left, replica)
        if not remainder or isinstance(move, Wait):
            return move
        return remainder.start(move) if isinstance(move, Start) else remainder.verdict(move)

    def interim_verdict(self, history: Sequence[Boot], seconds_left: float = math.inf) -> Verdict:
        """What is known so far. Only a confirmed cause is named as one."""
        history = self._heard(history)
        remainder = self._remainder_in(history)
        found = interim_verdict(self._analysis(history, remainder), seconds_left)
        if not remainder:
            return found
        return replace(remainder.verdict(found), boots_left=found.boots_left, complete=False)

    def has_shown(self, history: Sequence[Boot]) -> bool:
        """Whether the symptom has been seen on the service as found."""
        return self._analysis(self._heard(history), None).has_shown

    def is_on_trial(self, history: Sequence[Boot], replica: str = "") -> bool:
        """Whether the replica's boot has just the flips of a cure that is being confirmed."""
        history = self._heard(history)
        at, boot = self._analysis(history, self._remainder_in(history)), _latest(history, replica)
        if not (boot.flips and at.claim) or boot.not_applied or replica in at.unmoved:
            return False
        flips = next((each.flips for each in at.history if each.id == boot.id), None)
        if flips is None:
            return False  # it has other flips than those of the search
        if at.is_doubted(replica):
            return False  # the guards might turn the cure down for a fault of the replica's own
        contrasts = Confirmation(at, at.claim, math.inf).contrasts
        whole = all(position == at.steps(name) for name, position in flips.items())
        return whole and any(contrast.passes == arm(flips) for contrast in contrasts)

    def wants_more(
        self, history: Sequence[Boot], seconds_left: float = math.inf, replica: str = ""
    ) -> bool:
        """Whether the replica's live boot should have another run of the repro."""
        if self.problem.is_watched and is_passed_over(_latest(history, replica), history):
            return False
        history = self._heard(history)
        latest = _latest(history, replica)
        if not latest.runs:
            return True
        others = [each for each in history if each is not latest]
        beside, remainder = pending(others), self._remainder_in(history)
        # Live boots are left out, so that one analysis serves until the next of them ends.
        before = self._analysis([each for each in others if each.status != "live"], remainder)
        boot = remainder.seen_from_base(latest) if remainder else latest
        if not before.relevance.is_plain(boot):
            return False
        if shown := _shown_elsewhere(before, boot, beside):
            return symptom_of(self.problem, [*shown, boot]).wants_more_beside(boot, shown)
        if not before.has_shown or (boot.found and not (remainder or before.has_baseline)):
            symptom = symptom_of(self.problem, [*before.history, boot])
            return not boot.applied and symptom.baseline_wants_more(boot)
        symptom = before.symptom
        if symptom.is_exhausted(boot):
            return False
        # Under live traffic a calm spell is waited out, since no boot would tell anything in it.
        is_awaited = self.problem.is_watched or not before.still_shows
        if (
            is_awaited
            and not (boot.applied or symptom.shows(boot))
            and symptom.baseline_wants_more(boot)
        ):
            return True
        if symptom.may_be_cold([each for each in (*others, latest) if not each.is_hint]):
            return True
        if boot.wager is not None:
            _, complete = Bet.from_wager(boot.wager).rule.read(boot.runs, self.problem.metric)
            if not complete or symptom.is_too_young(boot):
                return True
        elif _is_overtaken(self.problem, boot, others):
            return False
        elif before.stopping_rule(boot.applied).wants_more(boot, beside):
            return True
        return cure_wants_more(before, boot, beside, seconds_left)

    def _heard(self, history: Sequence[Boot]) -> Sequence[Boot]:
        return without_quiet_windows(history) if self.problem.is_watched else history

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
        """The last two are kept: the one without the live boots, and the one with them."""
        boots = list(history)
        if boots and boots[-1].status == "live" and not boots[-1].replica:
            boots[-1] = replace(boots[-1], status="done")
        for known in self._recent:
            if known.campaign == boots and known.is_of_remainder == bool(remainder):
                self._recent.sort(key=lambda each: each is not known)
                return known
        made = remainder.analysis(boots) if remainder else Analysis(self.problem, boots)
        self._recent = [made, *self._recent[:1]]
        return made


def _latest(history: Sequence[Boot], replica: str) -> Boot:
    return next(boot for boot in reversed(history) if boot.replica == replica)


def _is_overtaken(problem: Problem, boot: Boot, others: Sequence[Boot]) -> bool:
    """Whether it was started to look for a cure, and the blind test of one has since begun."""
    later = [each for each in others if each.id > boot.id]
    return problem.goal == "fix" and len(boot.flips) > 1 and bool(later and later[-1].wager)


def _shown_elsewhere(before: Analysis, boot: Boot, beside: Sequence[Boot]) -> list[Boot]:
    """If the boot is its replica's baseline: the boots as found that show it on other replicas."""
    if not boot.replica or boot.applied or boot.wager:
        return []
    if not boot.found and before.baselines.is_fit(boot.replica):
        return []
    live = [] if before.is_of_remainder else beside
    shown = [
        each
        for each in (*before.history, *live)
        if not each.applied and each.replica != boot.replica
        if each.revision == boot.revision or not boot.found
    ]
    symptom = symptom_of(before.problem, shown)
    return list(filter(symptom.shows, shown))
