"""The search on replicas that each keep their own time, and on live traffic."""

import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.search_awkward import Hanging, Slow, Unequal, plan
from benchmarks.search_replicas import Daily
from bisector.model.run import Metric, Run
from bisector.search.analysis import Analysis
from bisector.search.bet import Bet
from bisector.search.engine import Search
from bisector.search.error_budget import ErrorBudget
from bisector.search.forecast import forecast
from bisector.search.history import Boot
from bisector.search.moves import Start, Verdict, Wait
from bisector.search.replica_world import ReplicaSimulator
from bisector.search.rule import Rule
from bisector.search.world import World, simulate
from tests.search.test_bet import contrast

NAMES = ("a", "b", "c", "d")
ONE = (("t0",),)
FAULT = World(ONE, rate=0.3)
SHOWN, CLEAN, QUIET = (Run(8, 20),) * 2, (Run(0, 20),) * 2, Run(0, 0, seconds=60)


def played(problem, world, **others):
    worlds = dict.fromkeys(NAMES, world) | others
    return ReplicaSimulator(replace(problem, replicas=NAMES), worlds).play(most_boots=150)


def boots(*rows):
    """Boots from (replica, flipped toggles, runs). A replica's first is the one found running."""
    names = [name for name, *_ in rows]
    return [
        Boot(i, dict.fromkeys(flips, 1), "done", runs, name not in names[:i], replica=name)
        for i, (name, flips, runs) in enumerate(rows)
    ]


def baselines(names=NAMES):
    return boots(*((name, (), SHOWN) for name in names))


def lot(name, drawn, runs, status="done", share=None):
    arms, rule = ((), ((name, 1),)), Rule(40, 1, None, 0.98, 0.02)
    bet = Bet(((name,),), (contrast(name),), arms, (0.5, 0.5), drawn, rule, share)
    return Boot(0, dict(arms[drawn]), status, runs, wager=bet.as_wager(), replica="a")


def owed(history, name="t0", **options):
    return ErrorBudget(plan(0), history, **options).owed([contrast(name)])[contrast(name)]


def test_a_pending_bet_counts_as_lost_until_the_bets_before_it_have_won():
    won, pending = lot("t0", 0, SHOWN), lot("t0", 1, (), "live")

    assert owed([pending, *[won] * 8]) > 0
    assert owed([pending, *[won] * 8], hopeful=True) == 0
    assert owed([*[won] * 8, pending]) == 0


def test_quick_failures_do_not_convict_before_slower_boots_have_ended():
    # Nothing is a cure here, and the boots as found happen to show it first.
    history = [lot("t0", 1, (), "live"), lot("t0", 0, SHOWN)] * 10
    assert owed(history) > owed([])


def test_a_share_stays_as_it_was_when_the_lot_was_drawn():
    second = lot("t1", 0, (), "interrupted", share=0.001)
    for status, runs in (("live", ()), ("done", SHOWN)):
        history = [*[lot("t0", 0, SHOWN)] * 7, lot("t0", 0, runs, status), second]
        assert owed(history, "t1") == pytest.approx(math.log(1000 / 0.04))


def test_free_replicas_get_different_boots_and_then_wait():
    names = tuple(map(str, range(12)))
    search, history, moves = Search(plan(4, replicas=names)), baselines(names), []
    for name in names:
        moves.append(move := search.next(history, replica=name))
        if isinstance(move, Start):
            history.append(Boot(len(history), move.flips, "live", replica=name))
    flips = [frozenset(move.flips) for move in moves if isinstance(move, Start)]

    assert 2 <= len(flips) == len(set(flips))
    assert moves[-1] == Wait()


def test_a_new_replica_is_first_measured_as_found():
    search = Search(plan(4, replicas=("a", "b", "new")))
    assert search.next(baselines("ab"), replica="new") == Start({})
    assert search.next(baselines("ab"), replica="a").flips


def test_a_campaign_that_goes_on_without_replicas_measures_the_service_first():
    assert Search(plan(4)).next(baselines("ab")) == Start({})


def test_the_search_ends_when_only_silent_replicas_are_left():
    history = boots(("a", (), SHOWN), *[("b", (), CLEAN * 4)] * 3)
    verdict = Search(plan(4, replicas=("b",))).next(history, replica="b")

    assert verdict.outcome == "inconclusive"
    assert verdict.replicas == {"a": "ordinary", "b": "never_fails"}


def test_one_clean_boot_does_not_give_a_replica_a_habit():
    history = boots(("a", (), SHOWN), ("b", (), CLEAN * 4))
    assert Search(plan(4, replicas=("a", "b"))).interim_verdict(history).replicas == {
        "a": "ordinary"
    }


def test_the_boot_that_carries_over_is_the_last_on_the_same_replica():
    def carries_over(replica):
        dim = (Run(3, 20),) * 2
        rows = ("a", (), SHOWN), ("b", (), SHOWN), ("a", ["t0"], dim), (replica, ["t0"], CLEAN)
        at = Analysis(plan(3, replicas=("a", "b")), boots(*rows))
        return at.carries_over(at.alone("t0"))

    assert carries_over("a")
    assert not carries_over("b")


def test_a_replica_that_fails_more_is_compared_with_itself():
    rows = [(name, (), (Run(40, 400),)) for name in "abc"] + [("d", (), (Run(240, 400),))]
    at = Analysis(plan(3, replicas=NAMES), boots(*rows, ("d", ["t1"], (Run(240, 400),))))

    assert at.ratio("t1").value == pytest.approx(1, abs=0.1)
    assert not at.seen.masking.worsened


def test_a_failure_on_a_replica_that_was_never_cured_clears_nothing():
    rows = [(name, (), SHOWN) for name in "abc"] + [("a", ["t0"], CLEAN * 3), ("b", ["t0"], CLEAN)]

    def is_cleared(replica):
        at = Analysis(plan(3, replicas=NAMES), boots(*rows, (replica, ["t1"], SHOWN)))
        return at.cleared[1]

    assert is_cleared("a")
    assert not is_cleared("c")


@pytest.mark.parametrize("rounds", [2, 3, 4])
def test_whether_the_failure_has_gone_is_seen_on_a_replica_that_has_looked_cured(rounds):
    # Whatever was flipped, `a` failed and the others did not.
    rows = [(name, (), SHOWN) for name in NAMES]
    for i, name in enumerate("bcda" * rounds):
        flips = [f"t{(2 * i + k) % 13}" for k in range(2)]
        rows.append((name, flips, SHOWN if name == "a" else CLEAN))
    search = Search(plan(13, goal="fix", replicas=NAMES))

    assert search.next(boots(*rows), replica="a") == Wait()
    assert search.next(boots(*rows), replica="b") == Start({})
    while isinstance(move := search.next(boots(*rows), replica="b"), Start):
        rows.append(("b", move.flips, CLEAN))
    assert "It stopped showing even with nothing flipped" in move.note


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("goal", ["fix", "causes"])
def test_a_verdict_is_the_same_on_a_resume_and_with_other_replicas(goal, seed):
    problem = plan(8, goal=goal, seed=seed)
    campaign = played(problem, FAULT)

    assert campaign.verdict.causes == ONE
    assert campaign.in_a_row < 0.7 * campaign.restarts
    for names in (NAMES, ("b",), (*NAMES, "e")):
        verdict = Search(replace(problem, replicas=names)).next(campaign.history, replica="b")
        assert verdict.causes == ONE


def test_a_verdict_does_not_wait_for_boots_that_it_does_not_need():
    problem = plan(4, goal="fix", replicas=NAMES)
    history = list(played(problem, FAULT).history)
    for status in ("live", "done", "interrupted"):
        late = replace(lot("t0", 1, (), status), id=len(history), replica="b")
        assert Search(problem).next([*history, late], replica="a").causes == ONE


@pytest.mark.slow
def test_a_campaign_that_began_without_replicas_goes_on_with_them():
    problem = plan(8, replicas=NAMES)
    simulator = ReplicaSimulator(problem, dict.fromkeys(NAMES, FAULT))
    simulator.history += [replace(b, status="done") for b in simulate(plan(8), FAULT, 5).history]
    verdict = simulator.play().verdict

    assert verdict.causes == ONE
    assert "" not in verdict.replicas


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.3, 0.9])
def test_a_bad_replica_is_named_and_hides_no_part_of_the_cause(rate):
    pair = World((("t1", "t5"),), rate=0.3)
    verdicts = [played(plan(8, seed=s), pair, c=World(rate=rate)).verdict for s in range(4)]
    named = [verdict for verdict in verdicts if verdict.replicas["c"] == "always_fails"]

    assert all(verdict.causes == pair.causes for verdict in verdicts)
    assert all({*verdict.findings.values()} == {"cause", "cleared"} for verdict in verdicts)
    assert len(named) >= 3
    assert "On `c` it follows the replica, not a setting" in named[0].note


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_two_bad_replicas_do_not_make_it_say_no_cure(seed):
    bad = World(rate=0.3)

    assert played(plan(2, seed=seed), FAULT, a=bad, c=bad).verdict.causes == ONE


@pytest.mark.slow
def test_no_flip_is_tried_on_replicas_that_never_fail():
    campaign = played(plan(8), FAULT, a=World(rate=0), d=World(rate=0))

    assert campaign.verdict.causes == ONE
    assert {boot.replica for boot in campaign.history if boot.flips} == {"b", "c"}
    assert campaign.verdict.replicas["a"] == campaign.verdict.replicas["d"] == "never_fails"


def test_a_failure_of_one_replica_that_no_flip_ends_follows_the_replica():
    verdict = played(plan(6), World(rate=0), b=World(rate=0.4)).verdict

    assert verdict.outcome == "no_cure"
    assert verdict.replicas == dict.fromkeys(NAMES, "never_fails") | {"b": "always_fails"}
    assert "On `b` it follows the replica, not a setting" in verdict.note


@pytest.mark.slow
def test_a_failure_of_all_replicas_that_no_flip_ends_is_blamed_on_none():
    campaign = played(plan(24), World(rate=0.3))

    assert (campaign.verdict.outcome, campaign.verdict.note) == ("no_cure", "")
    assert campaign.restarts <= 24


@pytest.mark.slow
def test_a_slower_machine_does_not_hide_a_slowdown():
    problem = plan(6, metric=Metric("figure", True, 0.2))
    verdict = played(problem, Slow(ONE), b=Slow(ONE, unit=3)).verdict
    assert (verdict.causes, {*verdict.replicas.values()}) == (ONE, {"ordinary"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "world"),
    [
        (plan(4, may_be_fatal=True, run_seconds=240), Hanging(ONE, shape=6)),
        (plan(1, {"t0": {"steps": 200}}), World(ONE, rate=0.4, cuts={"t0": 77})),
        (plan(6), Unequal((("t0",), ("t3",)), 0.3, 100, shares=(0.88, 0.12))),
        (plan(8), World(ONE, rate=0.3, stoppers=(("t2",),))),
    ],
    ids=["a hang", "an ordered toggle", "a remainder", "a flip that does not start"],
)
def test_other_kinds_of_fault_are_found_side_by_side(problem, world):
    verdict = played(problem, world).verdict
    assert verdict.causes == world.causes
    assert {name: ends.passes for name, ends in verdict.boundaries.items()} == world.cuts


@pytest.mark.slow
def test_an_innocent_is_convicted_within_the_allowance_though_failures_come_first():
    # The claim is put forward whatever the boots say, and the bets are looked at after each end.
    problem, rng, convicted = plan(0, confidence=0.8), np.random.default_rng(1), 0
    for _ in range(100):
        drawn = [(int(rng.integers(2)), rng.random() < 0.5) for _ in range(12)]
        history = [lot("t0", side, (), "live") for side, _ in drawn]
        for i in sorted(range(12), key=lambda i: not drawn[i][1]):
            history[i] = lot("t0", drawn[i][0], SHOWN if drawn[i][1] else CLEAN)
            if not any(ErrorBudget(problem, history).owed([contrast("t0")]).values()):
                convicted += 1
                break
    assert convicted <= 20


@pytest.mark.long
def test_the_forecast_gives_the_boots_in_all_and_in_a_row():
    def one_cause(replicas, max_down=None):
        return forecast(plan(6, goal="fix", replicas=replicas), 20, max_down).scenarios[0]

    alone, four, in_turn = one_cause(()), one_cause(NAMES), one_cause(NAMES, max_down=1)
    assert alone.mean_in_a_row == alone.mean_restarts < four.mean_restarts
    assert four.mean_in_a_row < in_turn.mean_in_a_row < alone.mean_in_a_row
    assert four.mean_in_a_row < alone.mean_in_a_row / 2


def test_a_quiet_night_is_watched_through():
    search = Search(plan(4, is_watched=True))
    night = [Boot(0, {}, "live", (QUIET,) * 2000, found=True)]

    assert search.wants_more(night)
    assert not isinstance(search.next([replace(night[0], status="done")] * 3), Verdict)


def test_many_requests_in_a_calm_minute_do_not_end_the_baseline():
    calm = [Boot(0, {}, "live", (Run(0, 100_000, seconds=60),) * 3, found=True)]
    assert Search(plan(4, is_watched=True)).wants_more(calm)


def test_traffic_with_no_errors_ends_with_advice_that_fits_it():
    history = [Boot(i, {}, "done", (Run(0, 600, seconds=60),) * 50) for i in range(5)]
    verdict = Search(plan(4, is_watched=True)).next(history)

    assert verdict.outcome == "not_reproduced"
    assert "`soak`" in verdict.note
    assert "attempts" not in verdict.note


def test_a_replica_that_gets_no_traffic_keeps_no_other_waiting():
    search = Search(plan(4, is_watched=True, replicas=("a", "b")))

    def wants_more(other):
        first, second = boots(("a", (), other), ("b", (), (QUIET,) * 8))
        return search.wants_more([first, replace(second, status="live")], replica="b")

    assert wants_more((QUIET,) * 8)
    assert not wants_more(SHOWN)


def test_under_live_traffic_only_lots_count_towards_a_cure():
    # A bad morning as found, and then a flip that halves the rate of a calm afternoon.
    before = [Boot(0, {}, "done", (Run(400, 1000),), found=True)]
    lots = [lot("t0", 0, (Run(20, 1000),)), lot("t0", 1, (Run(10, 1000),))] * 4
    history = [replace(boot, id=i, replica="") for i, boot in enumerate(before + lots)]

    def doubt(is_watched):
        return Analysis(plan(2, is_watched=is_watched), history).doubt(contrast("t0"))

    assert doubt(False) < 0.01
    assert doubt(True) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("names", [(), NAMES])
@pytest.mark.parametrize("causes", [ONE, ()])
def test_the_time_of_day_is_not_taken_for_a_flip(names, causes):
    problem = plan(6, is_watched=True, run_seconds=300, replicas=names)
    # It begins at the peak, so whatever is flipped next is followed by fewer errors.
    worlds = dict.fromkeys(names or [""], Daily(causes, start=6 * 3600, night=0.15))
    verdict = ReplicaSimulator(problem, worlds).play(most_boots=150).verdict

    assert verdict.causes == causes
    assert "reduces" not in verdict.findings.values()
    assert "attempts" not in verdict.note
