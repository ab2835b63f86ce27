"""What a plan is likely to cost, from running the search on made-up faults among its toggles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

import numpy as np

from bisector.search.maths import stream
from bisector.search.problem import Candidate, Problem
from bisector.search.replica_world import ReplicaCampaign, ReplicaSimulator
from bisector.search.symptoms import symptom_of
from bisector.search.world import SimulatedCampaign, World, simulate

# For each scenario. They keep a dry run to a few seconds, and the same on every machine.
_CAMPAIGNS, _BOOTS, _FEWEST_BOOTS = 5, 120, 40
_MOST_REPLICAS = 16  # further ones would only wait
_SCENARIOS = (("one cause", 1), ("two toggles together", 2), ("no toggle matters", 0))


@dataclass(frozen=True)
class Scenario:
    """The mean cost of a search for one kind of fault. Restarts include the final restore."""

    name: str
    mean_restarts: float
    mean_runs: float
    mean_soaks: float  # boots that take a whole `soak`
    mean_in_a_row: float  # the time on the clock, in boots of the mean length


@dataclass(frozen=True)
class Forecast:
    """A plan's likely cost: scenarios, likeliest first, and the rate and run that they assume."""

    scenarios: tuple[Scenario, ...]
    rate: float
    attempts_per_run: int


def forecast(problem: Problem, attempts_per_run: int = 20, max_down: int | None = None) -> Forecast:
    """The mean cost of reaching the problem's goal, in a few scenarios. Runs leave out soaks.

    The problem's replicas are taken to be alike, and `max_down` of them may restart at once.
    """
    symptom = symptom_of(problem, ())
    rate, attempts = symptom.assumed_run(attempts_per_run)
    problem = replace(problem, metric=None, soak=0.0)
    suspects = [each for each in problem.candidates if not each.last_resort] or problem.candidates
    scenarios = tuple(
        _scenario(name, problem, partial(_world, suspects, size, rate, attempts), max_down)
        for name, size in _SCENARIOS
        if size <= len(suspects)
    )
    if symptom.soaks_every_boot:
        scenarios = tuple(replace(each, mean_soaks=each.mean_restarts) for each in scenarios)
    return Forecast(scenarios, rate, attempts)


def _scenario(
    name: str, problem: Problem, world: Callable[[int], World], max_down: int | None
) -> Scenario:
    """Campaigns within an allowance of boots. One that is cut short is finished by estimate."""
    allowance = max(_BOOTS / (1 + len(problem.candidates) / 100), _FEWEST_BOOTS)
    restarts: list[int] = []
    runs: list[int] = []
    clean: list[float] = []
    in_a_row: list[float] = []
    replicas = problem.replicas[:_MOST_REPLICAS]
    if len(replicas) > 1:
        allowance /= 2  # choosing a boot beside others takes twice as long
    while len(restarts) < _CAMPAIGNS and sum(restarts) < allowance * 0.8:
        seed = len(restarts)
        seeded = replace(problem, seed=seed, replicas=replicas)
        played: SimulatedCampaign | ReplicaCampaign
        if len(replicas) > 1:
            worlds = dict.fromkeys(replicas, world(seed))
            played = ReplicaSimulator(seeded, worlds, max_down).play(most_boots=allowance)
            length = played.in_a_row
        else:
            played = simulate(replace(seeded, replicas=()), world(seed), allowance)
            length = played.restarts
        left = played.verdict.boots_left
        in_a_row.append(length * (1 + left / max(played.restarts, 1)))
        restarts.append(played.restarts + left)
        runs.append(round(played.runs * (1 + left / len(played.history))))
        clean.append(sum(not boot.failed for boot in played.history) + left / 2)
    return Scenario(name, fmean(restarts), fmean(runs), fmean(clean), fmean(in_a_row))


def _world(
    suspects: Sequence[Candidate], size: int, rate: float, attempts: int, seed: int
) -> World:
    """A fault of `size` toggles, which are drawn as the plan's own priors say."""
    if not size:
        return World((), rate, attempts)
    rng = stream(seed, size)
    weights = np.array([max(each.weight, 1e-6) for each in suspects])
    cause = [suspects[i] for i in rng.choice(len(suspects), size, False, weights / weights.sum())]
    cuts = {each.name: int(rng.integers(each.steps)) + 1 for each in cause}
    return World((tuple(cuts),), rate, attempts, cuts)
