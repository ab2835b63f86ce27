"""What the search makes of an amended plan, and of boots that were made by hand."""

import math
import random
from dataclasses import replace

import pytest

from benchmarks.search_amended import Hunt, two_more_toggles
from benchmarks.search_awkward import CASES, Unequal, plan
from bisector.model.run import Metric, Run
from bisector.search.engine import Search
from bisector.search.error_budget import ErrorBudget
from bisector.search.history import Boot
from bisector.search.moves import Sample, Start, Verdict
from bisector.search.world import World
from tests.search.test_bet import CLEAN, RULE, SHOWN, bet_on, contrast, journalled, share_for, wins

ONE = World((("t1",),), rate=0.5)
BASELINE = Boot(0, {}, "done", (Run(10, 20),) * 6, found=True)


def finished(problem, world):
    hunt = Hunt(problem, world)
    return hunt, hunt.play().verdict


def test_added_toggles_are_flipped_first_once_the_failure_is_seen_again():
    _, more = two_more_toggles(0)
    adopted, first = more.history[:2]

    assert adopted.found
    assert adopted.failed
    assert first.flips == {"new0": 1, "new1": 1}
    assert (more.verdict.causes, more.verdict.complete) == ((("new0",),), True)
    assert more.restarts <= 15


def test_a_won_bet_stays_won_and_the_cause_may_gain_a_part():
    hunt, _ = finished(plan(3), World((("t1", "late"),), rate=0.5))
    hunt.amend(add=["late", "idle"])
    assert Search(hunt.problem).interim_verdict(hunt.history).causes == (("t1",),)
    more = hunt.play()

    assert more.verdict.causes == (("t1", "late"),)
    assert not any(boot.wager and "t1" in boot.flips for boot in more.history)


@pytest.mark.parametrize(
    ("problem", "world", "amendment", "causes"),
    [
        (plan(3), ONE, {}, ONE.causes),
        (plan(3, goal="fix"), ONE, {"add": ["late"]}, ONE.causes),
        (plan(3), World((("t1", "t2"),), rate=0.5), {"remove": ["t2"]}, ONE.causes),
        (
            plan(4),
            Unequal((("t0",), ("t3",)), 0.3, 100, shares=(0.88, 0.12)),
            {},
            (("t0",), ("t3",)),
        ),
    ],
    ids=["no toggle changes", "a fix is enough", "a part is removed", "the cause of a remainder"],
)
def test_what_is_confirmed_needs_no_new_bet(problem, world, amendment, causes):
    hunt, _ = finished(problem, world)
    hunt.amend(**amendment)
    more = hunt.play()

    assert more.verdict.causes == causes
    assert not any(boot.wager for boot in more.history)


def test_a_changed_toggle_starts_from_nothing():
    hunt, _ = finished(plan(3), ONE)
    hunt.amend(add=["t1"], remove=["t1"], world=World(rate=0.5))
    assert Search(hunt.problem).interim_verdict(hunt.history).findings["t1"] == "untested"
    verdict = hunt.play().verdict

    assert (verdict.outcome, sorted(verdict.findings)) == ("no_cure", ["t0", "t1", "t2"])


def test_after_a_new_repro_the_baseline_is_measured_and_the_bet_won_again():
    hunt, _ = finished(plan(3), ONE)
    hunt.amend(repro=True)
    standing = Search(hunt.problem).interim_verdict(hunt.history)
    more = hunt.play()

    assert (standing.causes, set(standing.findings.values())) == ((), {"untested"})
    assert len(more.history[0].runs) == len(hunt.history[0].runs)
    assert sum(bool(boot.wager) for boot in more.history) >= 7
    assert more.verdict.causes == ONE.causes


def test_hints_do_not_hide_another_cause():
    hunt, _ = finished(plan(3), ONE)
    hunt.amend(repro=True, world=World((("t2",),), rate=0.5))
    assert hunt.play().verdict.causes == (("t2",),)


def test_a_failure_that_has_gone_is_said_and_what_was_confirmed_stands():
    hunt, _ = finished(plan(3), ONE)
    hunt.amend(add=["late"], world=World(rate=0))
    more = hunt.play()

    assert not any(boot.flips for boot in more.history)
    assert (more.verdict.causes, more.verdict.complete) == (ONE.causes, False)
    assert more.verdict.findings["late"] == "untested"
    assert "has not shown since the plan was amended" in more.verdict.note


def test_limits_start_afresh():
    quiet, verdict = finished(plan(3), World(rate=0))
    assert verdict.outcome == "not_reproduced"
    quiet.amend()
    assert len(quiet.play().history) == 5

    old = [replace(BASELINE, id=i) for i in range(200)]
    assert Search(plan(3)).next(old).outcome == "inconclusive"
    again = replace(BASELINE, id=200, revision=1)
    assert len(Search(plan(3, revision=1)).next([*old, again]).flips) == 3


def test_lots_are_not_drawn_again_after_the_old_boots_became_hints():
    hunt, _ = finished(plan(1), World((("t0",),), rate=1, attempts=1))
    lots = []
    for _ in range(3):
        hunt.amend(repro=True)
        lots.append(tuple(boot.wager["lot"] for boot in hunt.play().history if boot.wager))
    assert len(set(lots)) > 1


def hints(boots, revision=0):
    return [replace(boot, is_hint=True, revision=revision) for boot in boots]


def test_a_frozen_bet_confirms_nothing_and_holds_its_share_unless_it_had_won():
    assert share_for("a", hints(wins("a", 12))) == pytest.approx(0.008)
    assert share_for("a", hints(wins("a", 3))) == pytest.approx(0.001)
    twice = hints(wins("a", 3)) + hints(wins("a", 3), revision=1)
    assert share_for("a", twice) == pytest.approx(0.0005)


def test_a_frozen_bet_is_never_won_by_a_new_metric():
    slow = (Run(0, 0, metrics={"ms": 5}),)
    lost = [journalled(bet_on("a", 1, replace(RULE, attempts=1, limit=1.0)), slow)] * 30
    problem = plan(0, metric=Metric("ms", False, 0.2))
    owed = ErrorBudget(problem, hints(lost)).owed([contrast("a")])
    assert math.exp(-owed[contrast("a")]) == pytest.approx(0.001)


def test_an_open_bet_keeps_its_wealth_and_a_won_one_vouches_for_each_part():
    assert share_for("a", [replace(boot, revision=1) for boot in wins("a", 3)]) > 0.008
    assert share_for("a", [journalled(bet_on("ab", 0), SHOWN)] * 20) == 1
    assert share_for("a", [journalled(bet_on("ab", 1), CLEAN)] * 20) == pytest.approx(0.001)


def test_beside_an_unknown_flip_a_failure_counts_and_nothing_else_does():
    def standing(status, *runs):
        boots = [Boot(i, {"t0": 1, "gone": 1}, status, runs) for i in range(1, 4)]
        return Search(plan(3)).interim_verdict([BASELINE, *boots])

    assert standing("done", Run(30, 60)).findings["t0"] == "cleared"
    for verdict in (
        standing("done", Run(0, 200)),
        standing("done", Run(0, 200, errors=190)),
        standing("done", Run(2000, 2000)),
        standing("no_start"),
    ):
        assert verdict.findings["t0"] == "inconclusive"
        assert verdict.suspects["t0"] <= 1.05 * verdict.suspects["t1"]


def test_a_boot_with_an_unknown_flip_is_never_the_baseline():
    by_hand = replace(BASELINE, flips={"gone": 1}, found=False)
    assert Search(plan(3)).next([by_hand]) == Start({})


def test_boots_by_hand_do_not_use_up_the_baseline():
    clean = [Boot(i, {"t1": 1}, "done", (Run(0, 500),) * 2) for i in range(6)]
    assert Search(plan(3)).next(clean) == Start({})
    glimpse, adopted = (
        Boot(0, {}, "done", (Run(1, 20),)),
        Boot(1, {}, "live", (Run(9, 20),) * 4, True),
    )
    assert Search(plan(3)).next([glimpse, adopted]) == Sample()


def test_one_last_resort_by_hand_does_not_release_the_others():
    hunt = Hunt(plan(4, {name: {"last_resort": True} for name in ("t2", "t3")}), ONE)
    hunt.try_by_hand({"t2": 1}, 1)
    assert hunt.play().verdict.findings["t3"] == "untested"


def play_with_interference(name, seed):
    """Amends and boots by hand at random, and checks that no move names an unknown toggle."""
    case, rng = CASES[name], random.Random(seed)
    hunt = Hunt(case.seeded(seed), case.world)
    for turn in range(5):
        for _ in range(rng.randrange(3)):
            flips = rng.sample([*hunt.names, "by hand"], rng.randrange(min(len(hunt.names), 3) + 2))
            hunt.try_by_hand(dict.fromkeys(flips, 1), rng.randrange(3))
        search, until = Search(hunt.problem), len(hunt.history) + rng.randrange(1, 14)
        while len(hunt.history) < until:
            move = search.next(hunt.history)
            if not isinstance(move, Sample):
                search.is_on_trial(hunt.history)
                verdict = (
                    move if isinstance(move, Verdict) else search.interim_verdict(hunt.history)
                )
                assert list(verdict.findings) == hunt.names
                assert "amendment" not in f"{move}{verdict}"
                assert "by hand" not in f"{move}{verdict}"
            if isinstance(move, Verdict):
                break
            hunt.simulator.play(move)
        gone = rng.sample(hunt.names, min(rng.randrange(3), len(hunt.names)))
        hunt.amend(add=[f"new{turn}"], remove=gone, repro=rng.random() < 0.2)


@pytest.mark.parametrize(
    "name",
    [
        "four do not start",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("flagship", "slowdown", "a hang that a flip only delays")
        ),
    ],
)
def test_no_move_names_a_toggle_that_is_not_in_the_plan(name):
    play_with_interference(name, 0)
