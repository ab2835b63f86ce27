"""Other ways to search, played on the same worlds as ours.

Each is given what ours has to learn: the true failure rates and the share of lucky boots. It uses
them to sample a boot just long enough, and to repeat a clean boot until luck is ruled out. Its
answer then goes through the same blind bet as ours, so that "right" means the same for all. Under
the goal `fix`, each stops at its first cure.
"""

import math
from dataclasses import replace
from itertools import islice

import numpy as np
from git_bayesect import Bisector
from picire import DD, Outcome

from bisector.search.bet import Bet, Contrast, arm
from bisector.search.bet_design import choose_chances
from bisector.search.maths import failure_counts, stream
from bisector.search.moves import Boundary, Verdict
from bisector.search.rule import Rule
from bisector.search.world import SimulatedCampaign, Simulator

ERROR = 0.005  # of each kind, in reading one boot
GOAL = 125  # the wealth that our first claim needs at a confidence of 0.99
MOST_BOOTS = 400


class Bench:
    """A world, and an operator who knows its rates."""

    def __init__(self, problem, world):
        self.problem, self.world = problem, world
        self.simulator = Simulator(world, problem.seed)
        self.names = [candidate.name for candidate in problem.candidates]
        self.rule = shortest_rule(world, world.rate * math.prod(world.scales.values()))
        self._known = {}
        self.shows(self.rule)  # the baseline

    def shows(self, rule):
        """Samples the live boot until the rule can tell."""
        while not (outcome := rule.read(self.simulator.history[-1].runs, None))[1]:
            self.simulator.sample()
        return outcome[0] > 0.5

    def cures(self, names):
        flips = arm(dict.fromkeys(names, 1))
        if flips not in self._known:
            luck = self.world.luck
            boots = math.ceil(math.log(0.01, luck)) if luck else 1
            self._known[flips] = all(self._is_clean(dict(flips)) for _ in range(boots))
        return self._known[flips]

    def _is_clean(self, flips):
        if self.simulator.start(flips) != "live":
            self.simulator.start({})  # the service is not left down
            return False
        return not self.shows(self.rule)

    def confirmed(self, contrasts):
        """The contrasts that win the bet. One whose wealth falls to a twentieth is dropped."""
        rule = shortest_rule(self.world, self.world.rate)
        lots, wealth = stream(self.problem.seed), dict.fromkeys(contrasts, 1.0)
        goal = GOAL
        for _ in range(MOST_BOOTS):
            if min(wealth.values(), default=1) <= 0.05:
                goal = GOAL * len(contrasts)  # the claim has split, and each part may err by itself
            owed = {t: math.log(goal / now) for t, now in wealth.items() if 0.05 < now < goal}
            if not owed:
                break
            arms = tuple(dict.fromkeys(each for t in owed for each in (t.fails, t.passes)))
            chances = choose_chances(arms, owed, rule)
            bet = Bet((), tuple(owed), arms, chances, int(lots.choice(len(arms), p=chances)), rule)
            if self.simulator.start(dict(arms[bet.lot])) == "live":
                self.shows(rule)
            for contrast in owed:
                wealth[contrast] *= bet.payoff(contrast, self.simulator.history[-1], None)
        return [contrast for contrast, now in wealth.items() if now >= goal]

    def conclude(self, cures):
        won = self.confirmed(contrasts_of(cures))
        return SimulatedCampaign(verdict_of(won), self.simulator.history)


def contrasts_of(cures):
    """From the smallest sets of flips that cure: several of one each, or one of several."""
    return [
        Contrast(name, arm(dict.fromkeys(set(cure) - {name}, 1)), arm(dict.fromkeys(cure, 1)))
        for cure in cures
        for name in cure
    ]


def verdict_of(won):
    together = tuple(contrast.toggle for contrast in won if not contrast.fails)
    causes = tuple((contrast.toggle,) for contrast in won if contrast.fails)
    causes += (together,) if together else ()
    return Verdict("cause_found" if causes else "no_cure", {}, causes)


def shortest_rule(world, rate):
    """The shortest reading of a boot that tells this rate from the background."""
    chances = np.array([1 - (1 - rate) * (1 - world.background), world.background])
    attempts = 0
    while True:
        attempts += world.attempts
        shown = 1 - failure_counts(chances, attempts).cumsum(1)
        good = np.flatnonzero((shown[0] >= 1 - ERROR) & (shown[1] <= ERROR))
        if len(good):
            hit = min(1 - world.luck, 0.985)
            return Rule(attempts, int(good[0]) + 1, None, hit, 0.015)


def one_at_a_time(problem, world):
    bench = Bench(problem, world)
    cures = ([name] for name in bench.names if bench.cures([name]))
    return bench.conclude(list(islice(cures, 1 if problem.goal == "fix" else None)))


def ddmin(problem, world):
    """picire shrinks a curing set of flips. That is taken out, and the rest is tried again."""
    bench = Bench(problem, world)
    shrink = DD(lambda names, _: Outcome.FAIL if bench.cures(names) else Outcome.PASS)
    size = problem.max_flips or len(bench.names)
    groups = [bench.names[start : start + size] for start in range(0, len(bench.names), size)]
    cures = []
    while groups and not (cures and problem.goal == "fix"):
        group = groups.pop()
        if group and bench.cures(group):
            cures.append(shrink(group))
            groups.append([name for name in group if name not in cures[-1]])
        elif len(group) > 1 and world.status(dict.fromkeys(group, 1)) != "live":
            groups += [group[::2], group[1::2]]  # it did not start, so try it in halves
    return bench.conclude(cures)


def bayesect_by_attempt(problem, world):
    """Each attempt is an observation, as each run of a test is in git_bayesect's own use."""
    rate = world.rate * (1 - world.luck)
    return _bayesect(problem, world, rate, lambda bench: _attempts(bench.simulator, runs=2))


def bayesect_by_boot(problem, world):
    """Each boot is one observation, which is how to keep git_bayesect safe from lucky boots."""
    rate = (1 - world.luck) * (1 - ERROR)
    return _bayesect(problem, world, rate, lambda bench: [bench.shows(bench.rule)])


def _attempts(simulator, runs):
    made = [simulator.sample() for _ in range(runs)]
    return [attempt < run.failed for run in made for attempt in range(run.total)]


def _bayesect(problem, world, rate, observe):
    bench, (toggle,) = Bench(problem, world), problem.candidates
    bisector = Bisector(np.ones(toggle.steps), 100 * rate, 100 * (1 - rate), 0.05, 100)
    with np.errstate(all="ignore"):
        while bisector.distribution.max() < 0.99 and len(bench.simulator.history) < MOST_BOOTS:
            position = bisector.select()
            bench.simulator.start(dict(arm({toggle.name: position})))
            for failed in observe(bench):
                bisector.record(position, failed)
    last = int(bisector.distribution.argmax())
    verdict = Verdict("inconclusive", {})
    if bench.confirmed(
        [Contrast(toggle.name, arm({toggle.name: last}), arm({toggle.name: last + 1}))]
    ):
        boundaries = {toggle.name: Boundary(last, last + 1)}
        verdict = replace(
            verdict, outcome="cause_found", causes=((toggle.name,),), boundaries=boundaries
        )
    return SimulatedCampaign(verdict, bench.simulator.history)


FOR_TOGGLES = {"one at a time": one_at_a_time, "picire": ddmin}
FOR_VERSIONS = {
    "git_bayesect, by attempt": bayesect_by_attempt,
    "git_bayesect, by boot": bayesect_by_boot,
}
