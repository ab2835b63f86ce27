"""picire on several replicas, on the simulator's clock.

picire's parallel modes run real processes, so their schedule is followed here round its own ddmin:
the subsets of a round are tried side by side, then their complements, and the first that cures ends
the others. It splits into as many parts as there are replicas. Like the other peers it is told the
mean failure rate, and its answer goes through the blind bet.
"""

import math

from picire import DD, Outcome
from picire.config_splitters import ZellerSplit

from benchmarks.peers import GOAL, contrasts_of, shortest_rule, verdict_of
from bisector.search.bet import Bet
from bisector.search.bet_design import choose_chances
from bisector.search.error_budget import ErrorBudget
from bisector.search.history import pending
from bisector.search.maths import stream
from bisector.search.moves import Start, Wait

LOST = math.log(20 * GOAL)  # owed by a contrast whose wealth has fallen to a twentieth


class StepOpenError(Exception):
    """ddmin cannot go past this step until more of its tests are known."""


class ParallelPicire:
    def __init__(self, problem, world):
        self.problem, self.rule = problem, shortest_rule(world, world.rate)
        self._cures = {}  # by set of flips
        self._given_up = set()  # the tests that another of their step has overtaken
        self._wanted = {}  # the open tests of the step under way, by set of flips
        self._contrasts = None

    def wants_more(self, history, seconds_left, replica):
        boot = next(boot for boot in reversed(history) if boot.replica == replica)
        shown, complete = self.rule.read(boot.runs, None)
        flips = frozenset(boot.flips)
        if boot.found or boot.wager:
            return not complete
        if complete and flips in self._wanted:
            self._cures[flips] = shown < 0.5
            del self._wanted[flips]
            if self._cures[flips]:
                self._given_up |= {*self._wanted.values()}
                self._wanted = {}
        return flips in self._wanted

    def next(self, history, seconds_left, replica):
        if self._contrasts is None:
            try:
                self._contrasts = contrasts_of(self._shrink())
            except StepOpenError:
                live = {frozenset(boot.flips) for boot in pending(history)}
                flips = next((each for each in self._wanted if each not in live), None)
                return Start(dict.fromkeys(sorted(flips), 1)) if flips else Wait()
        return self._bet(history)

    def interim_verdict(self, history, seconds_left):
        return verdict_of([])

    def _shrink(self):
        """Replays ddmin on what is known. A cure is taken out, and the rest is tried again."""
        names, cures = [each.name for each in self.problem.candidates], []
        self._wanted = {}

        def test(config, name):
            step = name[0], name[-1][0]  # the round, and whether it is at subsets or complements
            if any(key[1] != step for key in self._wanted.values()):
                raise StepOpenError
            if name[-1] == "assert":
                return Outcome.FAIL
            flips, key = frozenset(config), (len(cures), step, frozenset(config))
            if key in self._given_up or not flips:
                return Outcome.PASS
            if flips not in self._cures:
                self._wanted[flips] = key
            elif self._cures[flips]:
                self._given_up |= {*self._wanted.values()}
                self._wanted = {}
            return Outcome.FAIL if self._cures.get(flips) else Outcome.PASS

        split = ZellerSplit(max(len(self.problem.replicas), 2))
        while names and not (cures and self.problem.goal == "fix"):
            if test(names, ("all",)) is Outcome.PASS:
                break
            cure = DD(test, split=split)(names)
            if self._wanted:
                break
            cures.append(cure)
            names = [name for name in names if name not in cure]
        if self._wanted:
            raise StepOpenError
        return cures

    def _bet(self, history):
        budget = ErrorBudget(self.problem, history)
        hopes = ErrorBudget(self.problem, history, hopeful=True)
        if lost := [t for t, left in hopes.owed(self._contrasts).items() if left > LOST]:
            self._contrasts.remove(lost[0])
            return self._bet(history)
        if not any(budget.owed(self._contrasts).values()):
            return verdict_of(self._contrasts)
        owed = {contrast: left for contrast, left in hopes.owed(self._contrasts).items() if left}
        if not owed:
            return Wait()
        arms = tuple(dict.fromkeys(each for t in owed for each in (t.fails, t.passes)))
        chances = choose_chances(arms, owed, self.rule)
        lot = int(stream(self.problem.seed, 0, len(history)).choice(len(arms), p=chances))
        bet = Bet((), tuple(self._contrasts), arms, chances, lot, self.rule)
        return Start(dict(arms[lot]), wager=bet.as_wager())
