"""Campaigns whose plan is amended under way. `python -m benchmarks.worlds --amended` plays them."""

import random
from dataclasses import replace

from benchmarks.search_awkward import plan
from benchmarks.search_worlds import SPREAD, convicts_wrongly
from bisector.search.bet import Bet
from bisector.search.engine import Search
from bisector.search.history import renamed
from bisector.search.moves import Start, Verdict
from bisector.search.problem import Candidate
from bisector.search.world import SimulatedCampaign, Simulator, World, play_out

MORE_RESTARTS = 13  # the target, after two toggles are added to 24
AMENDMENTS = 8


class Hunt:
    """A simulated campaign and the person who amends its plan."""

    def __init__(self, problem, world):
        self.problem, self.world = problem, world
        self.simulator = Simulator(world, problem.seed, problem.run_seconds)
        self._began = 0  # the index of the first boot under the present plan

    @property
    def history(self):
        return self.simulator.history

    @property
    def names(self):
        return [each.name for each in self.problem.candidates]

    def play(self, boots=float("inf")):
        """Goes on to a verdict, or for this many boots. The result is of the present plan alone."""
        played = play_out(self.problem, self.simulator, len(self.history) + boots)
        return SimulatedCampaign(played.verdict, self.history[self._began :], played.guard_boots)

    def amend(self, add=(), remove=(), repro=False, world=None):
        """As the engine does it. A toggle that is both removed and added has been changed."""
        revision = self.problem.revision + 1
        old = {name: f"{name} (before amendment {revision})" for name in remove}
        self.simulator.history = [_as_amended(boot, old, repro) for boot in self.history]
        kept = [each for each in self.problem.candidates if each.name not in remove]
        candidates = (*kept, *map(Candidate, add))
        self.problem = replace(self.problem, candidates=candidates, revision=revision)
        self.world, self._began = world or self.world, len(self.history)
        self.simulator.adopt(revision, self.world)

    def try_by_hand(self, flips, runs):
        """A boot of `bisect try`."""
        if self.simulator.start(flips) == "live":
            for _ in range(runs):
                self.simulator.sample()
            self.history[-1] = replace(self.history[-1], status="done")


def _as_amended(boot, old, is_hint):
    return replace(
        boot,
        flips={old.get(name, name): at for name, at in boot.flips.items()},
        base={old.get(name, name): at for name, at in boot.base.items()},
        not_applied=frozenset(old.get(name, name) for name in boot.not_applied),
        wager=boot.wager and renamed(boot.wager, old),
        is_hint=boot.is_hint or is_hint,
    )


def two_more_toggles(seed, spread=SPREAD):
    """After a verdict on 24 toggles, two are added and one is the cause. Gives the second part."""
    hunt = Hunt(plan(24, seed=seed), World(((f"new{seed % 2}",),), spread=spread))
    hunt.play()
    hunt.amend(add=["new0", "new1"])
    return hunt, hunt.play()


def amend_at_random(hunt, rng):
    """Adds, changes or removes a toggle, or changes the repro. A true cause stays in the plan."""
    new = f"new{hunt.problem.revision}"
    guilty = {name for cause in hunt.world.causes for name in cause}
    other = rng.choice([name for name in hunt.names if name not in guilty])
    way = rng.choice(("add", "change", "replace", "repro"))
    if way == "repro":
        hunt.amend(repro=True, world=replace(hunt.world, rate=rng.uniform(0.1, 0.3)))
    else:
        hunt.amend(add=[other if way == "change" else new], remove=[other] * (way != "add"))


def restless(seed, world):
    """Amends the plan every few boots, and then lets the search finish. Gives every verdict."""
    hunt, rng, verdicts = Hunt(plan(8, seed=seed), world), random.Random(seed), []
    for _ in range(AMENDMENTS):
        verdicts.append(hunt.play(rng.randint(1, 8)).verdict)
        if rng.random() < 0.3:
            hunt.try_by_hand(
                dict.fromkeys([rng.choice(hunt.names), "by hand"], 1), rng.randrange(3)
            )
        amend_at_random(hunt, rng)
    return hunt, [*verdicts, hunt.play().verdict]


def adversary(seed, world, confidence=0.99):
    """Wants a conviction, and amends until there is one: after each verdict and each lost lot.

    It would succeed if an amendment renewed the allowance, or wiped out a loss at no cost.
    """
    hunt = Hunt(plan(3, seed=seed, goal="fix", confidence=confidence), world)
    for amendment in range(2 * AMENDMENTS):
        verdict = _until_a_setback(hunt)
        if verdict.causes or verdict.partial:
            break
        if amendment % 2:
            hunt.amend(repro=True)
        else:
            hunt.amend(add=hunt.names, remove=hunt.names)
    return hunt, [verdict]


def _until_a_setback(hunt):
    search = Search(hunt.problem)
    while not isinstance(move := search.next(hunt.history), Verdict):
        boot = hunt.history[-1]
        if isinstance(move, Start) and boot.wager:
            bet = Bet.from_wager(boot.wager)
            if any(bet.payoff(contrast, boot, None) < 1 for contrast in bet.contrasts):
                return search.interim_verdict(hunt.history)
        hunt.simulator.play(move)
    return move


def convicted_an_innocent(hunt, verdicts):
    """Whether any verdict on the way named a toggle that has no effect."""
    return any(convicts_wrongly(verdict, hunt.world) for verdict in verdicts)


_CAUSE, _NONE = World((("t5",),), spread=SPREAD), World(luck=0.3, spread=SPREAD)
_MOODY = World(rate=0.5, luck=0.5)
# How each campaign is played from its seed, and the share of them that may convict an innocent.
HUNTS = {
    "8 amendments, one cause": (lambda seed: restless(seed, _CAUSE), 0.01),
    "8 amendments, no cause, 30% lucky boots": (lambda seed: restless(seed, _NONE), 0.01),
    "an adversary, no cause, 50% lucky boots": (lambda seed: adversary(seed, _MOODY), 0.01),
    "the same with `confidence: 0.8`": (lambda seed: adversary(seed, _MOODY, 0.8), 0.2),
}
