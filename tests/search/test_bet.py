"""The bet's error bound, which must hold whatever the world and whatever the search believes."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.search_awkward import plan
from bisector.model.run import Metric, Run
from bisector.search.bet import Bet, Contrast, Rule
from bisector.search.bet_design import choose_chances
from bisector.search.error_budget import ErrorBudget
from bisector.search.history import Boot, renamed
from bisector.search.maths import failure_counts
from bisector.search.world import World, simulate

RULE = Rule(attempts=20, failures=1, limit=None, shown_if_fails=0.8, shown_if_passes=0.2)
SHOWN, CLEAN = (Run(3, 20),), (Run(0, 20),)


def contrast(name):
    return Contrast(name, (), ((name, 1),))


def bet_on(names, lot, rule=RULE):
    contrasts = tuple(map(contrast, names))
    arms = ((), *(each.passes for each in contrasts))
    chances = choose_chances(arms, dict.fromkeys(contrasts, 1.0), rule)
    return Bet((tuple(names),), contrasts, arms, chances, lot, rule)


def journalled(bet, runs, status="done"):
    wager = json.loads(json.dumps(bet.as_wager()))
    return Boot(0, dict(bet.arms[bet.lot]), status, runs, wager=wager)


def wins(name, count):
    return [journalled(bet_on([name], 0), SHOWN)] * count


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    suspects=st.integers(1, 4),
    rule=st.builds(
        Rule,
        st.integers(5, 60),
        st.integers(1, 5),
        st.none(),
        *[st.floats(0.01, 0.99)] * 2,
        st.sampled_from([0, 50]),
    ),
    runs=st.lists(
        st.builds(Run, st.integers(0, 7), st.integers(7, 40), seconds=st.just(20)), max_size=4
    ),
    status=st.sampled_from(["done", "interrupted", "no_start"]),
)
def test_no_outcome_pays_on_average_when_it_says_nothing_of_the_lot(suspects, rule, runs, status):
    names = "abcd"[:suspects]
    bet = bet_on(names, 0, rule)
    boot = Boot(0, {}, status, tuple(runs))
    payoffs = [
        bet_on(names, lot, rule).payoff(contrast("a"), boot, None) for lot in range(suspects + 1)
    ]
    mean = np.dot(bet.chances, payoffs)
    assert mean <= 1 + 1e-9
    assert status != "done" or mean == pytest.approx(1)


def convictions(names, rate_of, cut_short=None, campaigns=200):
    """The share of campaigns in which the last name wins an allowance of 0.2."""
    problem, rng, won = plan(0, confidence=0.8), np.random.default_rng(1), 0
    bets = [bet_on(names, lot) for lot in range(len(names) + 1)]
    for _ in range(campaigns):
        history = []
        for index, lot in enumerate(rng.choice(len(bets), 30, p=bets[0].chances)):
            flips = dict(bets[lot].arms[lot])
            runs = (Run(int(rng.binomial(20, rate_of(index, flips, rng))), 20),)
            if cut_short and cut_short(flips, runs):
                history.append(journalled(bets[lot], (), "interrupted"))
            else:
                history.append(journalled(bets[lot], runs))
        won += not ErrorBudget(problem, history).owed(bets[0].contrasts)[contrast(names[-1])]
    return won / campaigns


def test_a_real_cure_wins():
    assert convictions("a", lambda index, flips, rng: 0 if flips else 0.15, campaigns=30) > 0.9


@pytest.mark.parametrize(
    "rate_of",
    [
        lambda index, flips, rng: 0.3 * (index < 8),
        lambda index, flips, rng: 0.3 * (index % 2),
        lambda index, flips, rng: 0.3 * (rng.random() < 0.5),
    ],
    ids=["ends by itself", "comes and goes", "lucky boots"],
)
def test_an_innocent_rarely_wins_under_drift(rate_of):
    assert convictions("a", rate_of) <= 0.2


def test_an_innocent_gains_nothing_from_guilty_company():
    def rate_of(index, flips, rng):
        return 0 if flips.keys() & {"a", "b"} else 0.1

    assert convictions("abc", rate_of) <= 0.2


def test_interrupting_every_losing_boot_does_not_help_an_innocent():
    def losing(flips, runs):
        return bool(flips) == bool(runs[0].failed)

    assert convictions("a", lambda index, flips, rng: 0.035, cut_short=losing) <= 0.2


def test_an_interruption_after_the_outcome_changes_nothing():
    bet = bet_on("a", 0)
    payoffs = {
        bet.payoff(contrast("a"), journalled(bet, SHOWN, status), None)
        for status in ("done", "interrupted")
    }
    assert len(payoffs) == 1
    assert payoffs.pop() > 1


@pytest.mark.parametrize("size", [20, 21, 60, 500])
def test_the_size_of_a_run_does_not_give_the_lot_away(size):
    rule, rate = replace(RULE, failures=2), np.array([0.03])
    chances = failure_counts(rate, size, most=size)[0]
    shown = sum(p * rule.read([Run(k, size)], None)[0] for k, p in enumerate(chances))
    assert shown == pytest.approx(failure_counts(rate, 20)[0, 2:].sum())


@pytest.mark.parametrize(("higher_is_worse", "shown"), [(True, 1), (False, 0)])
def test_a_metric_is_read_against_the_limit_fixed_beforehand(higher_is_worse, shown):
    runs = [Run(0, 0, metrics={"ms": value}) for value in (12, math.nan, 9, 11)]
    rule = Rule(3, 2, 10.0, 0.9, 0.1)
    assert rule.read(runs, Metric("ms", higher_is_worse, 0.2)) == (shown, True)


def test_a_wager_keeps_the_keys_that_journals_hold():
    stored = {
        "causes": [["a"]],
        "trials": [{"toggle": "a", "fails": [], "passes": [["a", 1]]}],
        "arms": [[], [["a", 1]]],
        "chances": [0.5, 0.5],
        "lot": 1,
        "rule": {
            "attempts": 20,
            "failures": 1,
            "limit": None,
            "shown_if_fails": 0.8,
            "shown_if_passes": 0.2,
            "seconds": 0.0,
        },
    }
    assert journalled(bet_on("a", 1), CLEAN).wager == stored
    assert Bet.from_wager(stored) == bet_on("a", 1)
    assert Bet.from_wager(renamed(stored, {"a": "b"})) == bet_on("b", 1)


def share_for(name, history):
    return math.exp(-ErrorBudget(plan(0), history).owed([contrast(name)])[contrast(name)])


def test_claims_share_one_allowance():
    assert share_for("a", []) == pytest.approx(0.008)
    assert share_for("b", wins("a", 1)) == pytest.approx(0.001)
    assert share_for("c", wins("a", 1) + wins("b", 1)) == pytest.approx(0.0005)


def test_a_confirmed_claim_gives_its_share_back():
    assert share_for("b", wins("a", 12)) == pytest.approx(0.008)


def test_a_retried_claim_keeps_its_wealth():
    assert share_for("a", wins("a", 3) + wins("b", 2)) == share_for("a", wins("a", 3)) > 0.008


def test_wealth_won_in_company_is_not_carried_into_a_smaller_claim():
    history = [journalled(bet_on("ab", 1), CLEAN)] * 3
    assert share_for("a", history) == pytest.approx(0.001)


def test_a_cause_is_named_only_after_its_bet_is_won():
    problem = plan(4)
    campaign = simulate(problem, World((("t1", "t2"),)))
    assert campaign.verdict.causes == (("t1", "t2"),)
    assert not any(
        ErrorBudget(problem, campaign.history).owed([contrast("t1"), contrast("t2")]).values()
    )
