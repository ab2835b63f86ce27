"""The search keeps nothing that the history does not hold, and takes whatever a resume brings."""

import json
import random
from dataclasses import replace

import pytest

from benchmarks.search_awkward import CASES, plan
from bisector.model.run import Run
from bisector.search.engine import Search
from bisector.search.history import Boot
from bisector.search.moves import Sample, Start, Verdict
from bisector.search.world import Simulator, World, simulate

PAIR = World((("t1", "t4"),), rate=0.3)


def from_journal(history):
    return [replace(boot, wager=json.loads(json.dumps(boot.wager))) for boot in history]


@pytest.mark.parametrize(
    "name", ["a mask", "unbuildable commits", "slowdown", "a warm-up that the plan omits"]
)
@pytest.mark.slow
def test_a_new_search_makes_the_same_move_at_every_point(name):
    problem = CASES[name].seeded(1)
    search, simulator = Search(problem), Simulator(CASES[name].world, 1)
    while True:
        search.interim_verdict(simulator.history)
        move = search.next(simulator.history)
        assert Search(problem).next(from_journal(simulator.history)) == move
        if isinstance(move, Verdict):
            break
        simulator.play(move)


@pytest.mark.parametrize("status", ["interrupted", "done"])
@pytest.mark.parametrize("seed", range(2))
def test_it_ends_right_through_many_stops(status, seed):
    problem, dice, stops = plan(8, seed=seed), random.Random(seed), 0
    search, simulator = Search(problem), Simulator(PAIR, seed)
    while not isinstance(move := search.next(simulator.history), Verdict):
        simulator.play(move)
        if dice.random() < 0.08:
            stops += 1
            simulator.history = from_journal(
                [*simulator.history[:-1], replace(simulator.history[-1], status=status)]
            )
            if dice.random() < 0.5:  # the restored service is adopted as it runs
                simulator.start({})
                simulator.history[-1] = replace(simulator.history[-1], found=True)
            search = Search(replace(problem, restart_seconds=dice.uniform(1, 200)))
    assert stops
    assert move.causes == PAIR.causes


@pytest.mark.slow
def test_it_ends_right_when_starts_fail_at_random():
    dice = random.Random(1)

    class Flaky(World):
        def status(self, flips):
            return "no_start" if flips and dice.random() < 0.15 else "live"

    campaign = simulate(plan(8), Flaky(PAIR.causes, rate=0.3))
    assert any(boot.refused for boot in campaign.history)
    assert campaign.verdict.causes == PAIR.causes


def test_a_thousand_boots_get_an_answer():
    problem = plan(8)
    history = simulate(problem, PAIR).history
    long = [replace(history[i % len(history)], id=i, status="done") for i in range(1000)]
    assert Search(problem).next(long).causes == PAIR.causes


@pytest.mark.parametrize("name", ["no toggles", "flagship", "slowdown"])
def test_before_any_run_nothing_is_known(name):
    search = Search(CASES[name].problem)
    for history in ([], [Boot(0, {}, "live", found=True)]):
        standing = search.interim_verdict(history)
        assert (standing.outcome, standing.causes) == ("inconclusive", ())
        assert set(standing.findings.values()) <= {"untested"}
    assert search.next(history) == Sample()
    assert search.next([Boot(0, {}, "interrupted", found=True)]) == Start({})


def test_one_clean_boot_is_not_taken_for_no_failure():
    history = [Boot(0, {}, "done", (Run(0, 100_000),) * 5, found=True)]
    assert Search(plan(3)).next(history) == Start({})


def test_a_campaign_that_stops_early_says_where_it_stands():
    problem = plan(24)
    history = simulate(problem, World((("t9",),))).history
    betting = next(boot.id for boot in history if boot.wager)
    early, late = (Search(problem).interim_verdict(history[:end]) for end in (2, betting + 2))
    assert (late.outcome, late.causes) == ("inconclusive", ())
    assert next(iter(late.suspects)) == "t9"
    assert late.findings["t9"] == "inconclusive"
    assert list(late.findings.values()).count("cleared") >= 12
    assert early.boots_left == pytest.approx(len(history) - 2, rel=0.6)
    assert late.boots_left == pytest.approx(len(history) - betting - 2, abs=4)
