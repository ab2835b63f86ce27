"""A made-up service with a known fault, and a campaign against it on a virtual clock."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bisector.model.run import Run
from bisector.search.belief import Causes
from bisector.search.engine import Search
from bisector.search.history import Boot, Flips, Status, Wager
from bisector.search.maths import stream
from bisector.search.moves import Sample, Start, Verdict
from bisector.search.problem import Problem

_WORLD = 9  # the random stream of the world, which the search never draws from


@dataclass(frozen=True)
class World:
    """With no causes, the failure is one that no toggle ends."""

    causes: Causes = ()
    rate: float = 0.15  # of each cause
    attempts: int = 20
    cuts: Mapping[str, int] = field(default_factory=dict)  # an ordered toggle acts from here on
    scales: Mapping[str, float] = field(default_factory=dict)  # what a flip multiplies the rate by
    background: float = 0.0
    luck: float = 0.0  # the share of boots on which the failure cannot show
    spread: float = 0.0  # log-normal, between boots
    lasts: float = math.inf  # boots, the one found running included, before it ends by itself
    stoppers: tuple[tuple[str, ...], ...] = ()  # sets of flips with which it does not start

    def status(self, flips: Flips) -> Status:
        stopped = any(all(name in flips for name in stopper) for stopper in self.stoppers)
        return "no_start" if stopped else "live"

    def not_applied(self, flips: Flips) -> frozenset[str]:
        return frozenset()

    def severity(self, flips: Flips) -> float:
        """The failure rate of an ordinary boot, background aside."""
        rate = self.rate
        if self.causes:
            left = sum(
                all(flips.get(name, 0) < self.cuts.get(name, 1) for name in cause)
                for cause in self.causes
            )
            rate = 1 - (1 - rate) ** left
        return rate * math.prod(self.scales.get(name, 1) for name in flips)

    def boot_rate(self, flips: Flips, earlier_boots: int, rng: np.random.Generator) -> float:
        shows = rng.random() >= self.luck and earlier_boots < self.lasts
        rate = min(shows * self.severity(flips) * rng.lognormal(0, self.spread), 1)
        return 1 - (1 - rate) * (1 - self.background)

    def run(self, boot: Boot, rate: float, rng: np.random.Generator) -> Run:
        return Run(int(rng.binomial(self.attempts, rate)), self.attempts)


class Rig:
    """Boots and samples a world as a campaign does a service, and keeps the bill."""

    def __init__(self, world: World, seed: int) -> None:
        self._world, self._rng = world, stream(seed, _WORLD)
        self._rate = world.boot_rate({}, 0, self._rng)
        self._started = 1
        self.history = [Boot(0, {}, "live", found=True)]

    def start(self, flips: Flips, wager: Wager | None = None) -> Status:
        status = self._world.status(flips)
        if self.history[-1].status == "live":
            self.history[-1] = replace(self.history[-1], status="done")
        boot = Boot(len(self.history), flips, status, wager=wager)
        if status == "live":
            boot = replace(boot, not_applied=self._world.not_applied(flips))
            self._rate = self._world.boot_rate(boot.applied, self._started, self._rng)
            self._started += 1
        self.history.append(boot)
        return status

    def sample(self) -> Run:
        boot = self.history[-1]
        run = self._world.run(boot, self._rate, self._rng)
        self.history[-1] = replace(boot, runs=(*boot.runs, run))
        return run

    def play(self, move: Sample | Start) -> None:
        if isinstance(move, Sample):
            self.sample()
        elif self.start(move.flips, move.wager) == "no_start":
            self.start(move.fallback)


@dataclass(frozen=True)
class Campaign:
    verdict: Verdict
    history: Sequence[Boot]

    @property
    def restarts(self) -> int:
        """Failed starts and the final restore included."""
        restarts = sum(not boot.found and boot.status != "rejected" for boot in self.history)
        return restarts + (restarts > 0)

    @property
    def runs(self) -> int:
        return sum(len(boot.runs) for boot in self.history)


def simulate(problem: Problem, world: World, most_boots: float = math.inf) -> Campaign:
    """The problem's seed decides both the search's lots and, independently, the world's dice."""
    search, rig = Search(problem), Rig(world, problem.seed)
    while not isinstance(move := search.next(rig.history), Verdict):
        if isinstance(move, Start) and len(rig.history) >= most_boots:
            return Campaign(search.standing(rig.history), rig.history)
        rig.play(move)
    return Campaign(move, rig.history)
