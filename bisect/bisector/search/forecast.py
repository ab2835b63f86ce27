"""What a plan is likely to cost, from running the search on made-up faults among its toggles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from bisector.search.maths import stream
from bisector.search.problem import Candidate, Problem
from bisector.search.world import World, simulate

RATE = 0.15  # the failure rate that is assumed
_SCENARIOS = (("one cause", 1), ("two toggles together", 2), ("no toggle matters", 0))


@dataclass(frozen=True)
class Scenario:
    """Restarts include the final restore. The worst figures are the highest simulated."""

    name: str
    campaigns: int
    mean_restarts: float
    worst_restarts: int
    mean_runs: float
    worst_runs: int


@dataclass(frozen=True)
class Forecast:
    """The first scenario is the likeliest: one cause, if the plan has a toggle to blame."""

    scenarios: tuple[Scenario, ...]
    rate: float
    attempts_per_run: int


def forecast(problem: Problem, attempts_per_run: int = 20) -> Forecast:
    # A slowdown is planned as a failure that nearly every run shows.
    rate, attempts = (0.9, 1) if problem.metric else (RATE, max(attempts_per_run, 1))
    problem = replace(problem, metric=None)
    suspects = [each for each in problem.candidates if not each.last_resort] or problem.candidates
    count = len(problem.candidates)
    work = max(count / 50, 1) * max(count / (problem.max_flips or max(count, 1)) / 12, 1)
    campaigns = max(round(5 / work), 1)
    scenarios = []
    for name, size in _SCENARIOS:
        if size <= len(suspects):
            played = [
                simulate(replace(problem, seed=seed), _world(suspects, size, rate, attempts, seed))
                for seed in range(campaigns)
            ]
            restarts, runs = [each.restarts for each in played], [each.runs for each in played]
            scenarios.append(
                Scenario(name, campaigns, fmean(restarts), max(restarts), fmean(runs), max(runs))
            )
    return Forecast(tuple(scenarios), rate, attempts)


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
