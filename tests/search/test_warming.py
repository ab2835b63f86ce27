"""A failure that needs a warm service, when the plan does not say so."""

import pytest

from benchmarks.search_awkward import Awkward, plan
from bisector.model.run import Run
from bisector.search.history import Boot
from bisector.search.symptoms.timing import warm_up
from bisector.search.world import World, simulate

CAUSE = (("t3",),)


def boots(*failures, found=False):
    return [
        Boot(i, {}, "done", tuple(Run(failed, 60) for failed in runs), found)
        for i, runs in enumerate(failures)
    ]


@pytest.mark.parametrize(
    ("history", "learned"),
    [
        (boots((0, 11), (0, 0, 0), (0, 10, 12)), 120),
        (boots((0, 11), (0, 10), (1, 9)), 120),  # a stray failure does not undo it
        (boots((9, 11), (0, 11), (0, 10)), 0),
        (boots((0, 30, 30, 30)), 0),  # one burst
        (boots((0, 1), (0, 0, 1), (0, 1), (0, 2)), 0),  # merely rare
        (boots((0, 11), (0, 10), found=True), 0),
    ],
)
def test_it_is_learned_only_from_clear_evidence(history, learned):
    assert warm_up(history) == learned


@pytest.mark.parametrize(("rate", "attempts", "clean"), [(0.18, 60, 60), (0.15, 20, 40)])
@pytest.mark.parametrize("seed", range(3))
def test_the_cause_is_confirmed_and_the_warm_up_reported(rate, attempts, clean, seed):
    verdict = simulate(plan(12, seed=seed), Awkward(CAUSE, rate, attempts, warm_up=clean)).verdict
    assert verdict.causes == CAUSE
    assert f"`min_attempts` were {clean + attempts}." in verdict.note


def test_a_world_without_one_gets_no_such_note():
    assert simulate(plan(12), World(CAUSE, 0.18, 60)).verdict.note == ""


@pytest.mark.parametrize(
    ("world", "outcome"),
    [(Awkward(CAUSE, warm_up=5000), "inconclusive"), (World(rate=0), "not_reproduced")],
)
def test_with_no_answer_it_suggests_min_attempts(world, outcome):
    verdict = simulate(plan(6), world).verdict
    assert verdict.outcome == outcome
    assert "set `min_attempts`" in verdict.note
