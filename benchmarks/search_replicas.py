"""The worlds with replicas or live traffic that the search is measured on, and their targets."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, replace

from benchmarks.search_worlds import GOAL_ROWS, PLAIN_ROWS, SPREAD, Row
from bisector.model.run import Run
from bisector.search.moves import Habit
from bisector.search.problem import Problem
from bisector.search.world import World

DAY, WINDOW = 86_400, 300


@dataclass(frozen=True)
class Daily(World):
    """Live traffic. Requests and the share that fail each swing by 90% over the day."""

    rate: float = 20 / 36_000  # 20 errors an hour
    attempts: int = 10 * WINDOW
    start: float = 0.0  # the time of day at which the campaign begins
    lag: float = 0.0  # of the rate behind the traffic
    night: float = 0.0  # the share of the day, round its low, with no traffic at all
    now: float = 0.0

    def at(self, seconds):
        return replace(self, now=self.start + seconds)

    def run(self, boot, rate, rng):
        traffic, errors = (math.sin(math.tau * t / DAY) for t in (self.now, self.now - self.lag))
        is_night = traffic < -math.cos(math.pi * self.night)
        total = int(rng.poisson(self.attempts * (1 + 0.9 * traffic))) * (not is_night)
        return Run(int(rng.binomial(total, rate * (1 + 0.9 * errors))), total, seconds=WINDOW)


def _alike(world, count, rng):
    return [(world, "ordinary")] * count


def _one_bad(world, count, rng):
    """One fails whatever is flipped: as often as the others do, or up to four times as often."""
    bad = replace(world, causes=(), rate=world.rate * rng.choice((1, 2, 4)))
    return [(bad, "always_fails"), *_alike(world, count - 1, rng)]


def _half_silent(world, count, rng):
    silent = [(replace(world, rate=0), "never_fails")] * (count // 2)
    return silent + _alike(world, count - len(silent), rng)


def _one_fails(world, count, rng):
    return [(world, "always_fails"), *[(replace(world, rate=0), "never_fails")] * (count - 1)]


def _daily(world, count, rng):
    start, lag = rng.uniform(0, DAY), rng.uniform(-DAY / 4, DAY / 4)
    daily = Daily(world.causes, spread=SPREAD, start=start, lag=lag, night=0.15)
    first = replace(daily, rate=2 * daily.rate) if count > 1 else daily
    return [(first, "ordinary"), *_alike(daily, count - 1, rng)]


@dataclass(frozen=True)
class ReplicaRow:
    row: Row
    replicas: int
    in_a_row: float | None = None  # the target
    trait: str = ""
    build: Callable[[World, int, random.Random], list[tuple[World, Habit]]] = _alike

    @property
    def name(self) -> str:
        return f"{self.row.name}{self.trait and '; '}{self.trait}"

    def draw(self, seed: int) -> tuple[Problem, World, dict[str, World], dict[str, Habit]]:
        """The problem, the fault that it should find, and each replica's world and habit."""
        problem, world = self.row.draw(seed)
        rng = random.Random(f"{self.name} {self.replicas} {seed}")
        built = rng.sample(self.build(world, self.replicas, rng), self.replicas)
        names = tuple(f"r{i}" for i in range(self.replicas))
        worlds, habits = (dict(zip(names, each, strict=True)) for each in zip(*built, strict=True))
        problem = replace(problem, replicas=names)
        if self.build is _daily:
            problem = replace(problem, is_watched=True, run_seconds=WINDOW)
        return problem, world, worlds, habits


_FIX, _CAUSES, _NO_CAUSE = GOAL_ROWS[0], GOAL_ROWS[3], PLAIN_ROWS[6]
_GOALS = GOAL_ROWS[:6]  # a fix, then all the parts, for a cause of one, two and three
_TARGETS = {4: (6, 6, 6, 6, 9, 12), 8: (4.5, 4.5, 4.5, 4.5, 6, 7.5)}
REPLICA_ROWS = (
    *(
        ReplicaRow(row, replicas, target)
        for replicas, targets in _TARGETS.items()
        for row, target in zip(_GOALS, targets, strict=True)
    ),
    ReplicaRow(_CAUSES, 4, None, "one bad replica", _one_bad),
    ReplicaRow(_CAUSES, 4, None, "half never fail", _half_silent),
    ReplicaRow(_FIX, 1, None, "live traffic", _daily),
    ReplicaRow(_FIX, 4, None, "live traffic", _daily),
    ReplicaRow(_NO_CAUSE, 1, None, "live traffic", _daily),
    ReplicaRow(_NO_CAUSE, 4, None, "live traffic", _daily),
    ReplicaRow(_NO_CAUSE, 4, None, "one replica fails", _one_fails),
)
