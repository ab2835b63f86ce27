from dataclasses import replace
from statistics import fmean

import pytest

from benchmarks.search_awkward import CASES, plan
from bisector.model.run import Metric
from bisector.search.forecast import forecast
from bisector.search.world import World, simulate


@pytest.mark.slow
def test_it_is_near_what_campaigns_cost():
    one, pair, nothing = forecast(plan(12)).scenarios
    for scenario, causes in ((one, (("t3",),)), (pair, (("t3", "t8"),))):
        played = [simulate(plan(12, seed=seed), World(causes)) for seed in range(100, 105)]
        assert scenario.mean_restarts == pytest.approx(fmean(c.restarts for c in played), rel=0.25)
        assert scenario.mean_runs == pytest.approx(fmean(c.runs for c in played), rel=0.25)
    assert nothing.mean_restarts < 4


@pytest.mark.slow
def test_it_follows_the_plan():
    def restarts(problem):
        return forecast(problem).scenarios[0].mean_restarts

    assert restarts(plan(1, {"t0": {"steps": 1000}})) > restarts(plan(1)) + 8


@pytest.mark.slow
def test_it_is_the_same_every_time_whatever_the_seed():
    assert forecast(plan(2, seed=1), 1) == forecast(plan(2, seed=2), 1)


def test_it_follows_the_goal():
    suspect, fix = (forecast(plan(1, goal=goal), 100).scenarios[0] for goal in ("suspect", "fix"))
    assert suspect.mean_restarts < 4 < 8 <= fix.mean_restarts


def test_only_clean_boots_take_a_whole_soak_unless_there_is_a_metric():
    problem = plan(1, goal="suspect", soak=3600)
    counted = forecast(problem, 100).scenarios[0]
    measured = forecast(replace(problem, metric=Metric("ms", True, 0.2))).scenarios[0]

    assert 1 <= counted.mean_soaks < counted.mean_restarts
    assert measured.mean_soaks == measured.mean_restarts


def test_it_leaves_out_what_the_plan_cannot_have():
    assert [s.name for s in forecast(CASES["no toggles"].problem).scenarios] == [
        "no toggle matters"
    ]
