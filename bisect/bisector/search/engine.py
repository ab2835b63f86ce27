"""The search: from the boots so far to the next move."""

from collections.abc import Sequence
from dataclasses import replace

from bisector.search.confirming import Confirmation, bound_wants_more
from bisector.search.evidence import has_shown
from bisector.search.history import Boot
from bisector.search.moves import Move, Sample, Verdict
from bisector.search.position import Position
from bisector.search.problem import Problem
from bisector.search.sampling import baseline_wants_more, is_exhausted, is_too_young
from bisector.search.strategy import decide
from bisector.search.verdict import boots_left, verdict
from bisector.search.wager import Bet
from bisector.search.warming import may_be_cold


class Search:
    """Every answer is a function of the problem and the history; the fields only save time."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._positions: list[Position] = []

    def next(self, history: Sequence[Boot]) -> Move:
        if history and history[-1].status == "live" and self._wants_more(history):
            return Sample()
        return decide(self._position(history))

    def standing(self, history: Sequence[Boot]) -> Verdict:
        """What is known so far. Only a confirmed cause is named as one."""
        at = self._position(history)
        confirmation = Confirmation(at, at.claim) if at.claim else None
        if confirmation and confirmation.is_done:
            partial = verdict(at, "cause_found", confirmation)
        else:
            partial = verdict(at, "inconclusive")
        return replace(partial, boots_left=boots_left(at, confirmation))

    def _wants_more(self, history: Sequence[Boot]) -> bool:
        problem, boot = self._problem, history[-1]
        if not boot.runs:
            return True
        if not has_shown(history[:-1], problem):
            return baseline_wants_more(boot, problem)
        if not problem.metric and may_be_cold(history):
            return True
        before = self._position(history[:-1])
        if boot.wager is not None:
            _, complete = Bet.from_wager(boot.wager).rule.read(boot.runs, problem.metric)
            if not complete or is_too_young(boot, before.problem):
                return not is_exhausted(boot, before.problem)
        elif before.sampler(boot.applied).wants_more(boot):
            return True
        return bound_wants_more(before, boot)

    def _position(self, history: Sequence[Boot]) -> Position:
        """The last two are kept: the one before the live boot, and the one with it."""
        boots = list(history)
        if boots and boots[-1].status == "live":
            boots[-1] = replace(boots[-1], status="done")
        for known in self._positions:
            if known.history == boots:
                return known
        self._positions = [Position(self._problem, boots), *self._positions[:1]]
        return self._positions[0]
