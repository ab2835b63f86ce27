"""A made-up service with a known fault, and a campaign against it on a virtual clock."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bisector.model.run import Run
from bisector.search.engine import Search
from bisector.search.history import Boot, Flips, Status, Wager
from bisector.search.maths import stream
from bisector.search.moves import Causes, Sample, Start, Verdict, Wait
from bisector.search.problem import Problem

WORLD = 9  # the random stream of the world, which the search never draws from


@dataclass(frozen=True)
class World:
    """A made-up service and its fault. With no causes, the failure is one that no toggle ends."""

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
    start_with: Mapping[str, str] = field(default_factory=dict)  # a flip, and one that it needs
    carry_over: float = 0.0  # the share of a boot's rate that is the last boot's own

    def status(self, flips: Flips) -> Status:
        """How a start with these flips goes."""
        stopped = any(all(name in flips for name in stopper) for stopper in self.stoppers)
        stopped |= any(
            name in flips and needs not in flips for name, needs in self.start_with.items()
        )
        return "no_start" if stopped else "live"

    def at(self, seconds: float) -> "World":
        """The world at this time on the clock."""
        return self

    def not_applied(self, flips: Flips) -> frozenset[str]:
        """Those of the flips that have no effect in this company."""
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
        """Draws the failure rate of a new boot."""
        shows = rng.random() >= self.luck and earlier_boots < self.lasts
        rate = min(shows * self.severity(flips) * rng.lognormal(0, self.spread), 1)
        return 1 - (1 - rate) * (1 - self.background)

    def run(self, boot: Boot, rate: float, rng: np.random.Generator) -> Run:
        """Draws a further run of a boot that has this rate."""
        return Run(int(rng.binomial(self.attempts, rate)), self.attempts)


class Simulator:
    """Boots and samples a world as a campaign does a service, and keeps the bill."""

    def __init__(self, world: World, seed: int, run_seconds: float = 40.0) -> None:
        self._run_seconds = run_seconds
        self._world, self._rng = world, stream(seed, WORLD)
        self._rate = self._own_rate = world.boot_rate({}, 0, self._rng)
        self._started, self._revision = 1, 0
        self.history = [Boot(0, {}, "live", found=True)]

    def start(self, flips: Flips, wager: Wager | None = None, base: Flips | None = None) -> Status:
        """Ends the live boot and starts one with these flips."""
        status = self._world.status(flips)
        if self.history[-1].status == "live":
            self.history[-1] = replace(self.history[-1], status="done")
        boot = Boot(
            len(self.history), flips, status, wager=wager, base=base or {}, revision=self._revision
        )
        if status == "live":
            boot = replace(boot, not_applied=self._world.not_applied(flips))
            carried = self._world.carry_over
            own = self._world.boot_rate(boot.applied, self._started, self._rng)
            self._rate = own + carried * (self._own_rate - own) if carried else own
            self._own_rate = own
            self._started += 1
        self.history.append(boot)
        return status

    def adopt(self, revision: int, world: World | None = None) -> None:
        """Restores the service and takes it as found under an amended plan, in `world` if given."""
        self._revision, self._world = revision, world or self._world
        self.start({})
        self.history[-1] = replace(self.history[-1], found=True)

    def sample(self) -> Run:
        """Runs the repro once on the live boot."""
        boot = self.history[-1]
        run = self._world.run(boot, self._rate, self._rng)
        run = run if run.seconds else replace(run, seconds=self._run_seconds)
        self.history[-1] = replace(boot, runs=(*boot.runs, run))
        return run

    def play(self, move: Sample | Start) -> None:
        """Carries out a move. A start that fails is followed by its fallback."""
        if isinstance(move, Sample):
            self.sample()
        elif self.start(move.flips, move.wager, move.base) == "no_start":
            self.start(move.fallback, base=move.base)


@dataclass(frozen=True)
class SimulatedCampaign:
    """A simulated campaign that has ended."""

    verdict: Verdict
    history: Sequence[Boot]
    guard_boots: int = 0  # for cures whose guards could not run on a confirming boot

    @property
    def restarts(self) -> int:
        """Its restarts, with failed starts, revivals, boots for guards and the final restore."""
        started = [boot for boot in self.history if boot.status != "rejected"]
        revivals = sum(run.fatal for boot in started for run in boot.runs[:-1])
        last = started[-1]  # one that runs as found needs no restore
        is_back = not (last.flips or last.refused or last.crashes or self.guard_boots)
        return sum(not boot.found for boot in started) + revivals + self.guard_boots + (not is_back)

    @property
    def runs(self) -> int:
        """The runs of the repro, on all its boots."""
        return sum(len(boot.runs) for boot in self.history)

    @property
    def seconds_under_load(self) -> float:
        """The time that those runs took."""
        return sum(boot.seconds for boot in self.history)


def simulate(problem: Problem, world: World, most_boots: float = math.inf) -> SimulatedCampaign:
    """Plays a campaign. The problem's seed decides the lots and, apart from them, the world."""
    return play_out(problem, Simulator(world, problem.seed, problem.run_seconds), most_boots)


def play_out(
    problem: Problem, simulator: Simulator, most_boots: float = math.inf
) -> SimulatedCampaign:
    """Carries a campaign on from the simulator's boots, until a verdict or `most_boots` in all."""
    search = Search(problem)
    while not isinstance(move := search.next(simulator.history), Verdict):
        if isinstance(move, Start) and len(simulator.history) >= most_boots:
            return SimulatedCampaign(search.interim_verdict(simulator.history), simulator.history)
        assert not isinstance(move, Wait)
        simulator.play(move)
    # Guards run on a confirming boot, unless none had the cure's full flip.
    steps = {each.name: each.steps for each in problem.candidates}
    short = any(ends.passes < steps[name] for name, ends in move.boundaries.items())
    return SimulatedCampaign(move, simulator.history, int(short))
