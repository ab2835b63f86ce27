"""Worlds in which a verdict could easily say more than was seen."""

from dataclasses import replace
from itertools import pairwise

import pytest

from benchmarks.search_awkward import Awkward, Bursty, Either, Hanging, Ramp, Unequal, plan
from bisector.model.run import Metric, Run
from bisector.search.analysis import Analysis
from bisector.search.engine import Search
from bisector.search.history import Boot
from bisector.search.moves import Start, Verdict
from bisector.search.rule import Rule
from bisector.search.symptoms.lifetime import ENDURANCE
from bisector.search.world import Simulator, World, simulate

ONE = (("t0",),)
HANGS = plan(4, may_be_fatal=True, run_seconds=240)


def test_a_fix_confirms_one_part_and_a_higher_goal_goes_on_from_its_boots():
    problem, world = plan(12, goal="fix"), World((("t1", "t5", "t9"),), rate=0.5)
    simulator, verdicts = Simulator(world, 0), []
    for search in (Search(problem), Search(replace(problem, goal="causes"))):
        while not isinstance(move := search.next(simulator.history), Verdict):
            simulator.play(move)
        verdicts.append(move)
    first, whole = verdicts

    assert (len(first.causes[0]), first.complete) == (1, False)
    assert not {first.findings[name] for name in world.causes[0]} & {"cleared"}
    assert (whole.causes, whole.complete) == (world.causes, True)


@pytest.mark.parametrize(("rejected", "named"), [("t1", ("t2",)), ("t2", ("t1",))])
def test_a_fix_is_never_the_cure_that_a_guard_has_rejected(rejected, named):
    problem = plan(4, goal="fix", rejected=frozenset({frozenset({rejected})}))
    assert simulate(problem, World((("t1", "t2"),), rate=0.5)).verdict.causes == (named,)


def test_a_suspect_is_flipped_alone_and_put_back_with_no_bet():
    campaign = simulate(plan(8, goal="suspect"), World(ONE, rate=1, attempts=1))

    assert (campaign.verdict.suspect, campaign.verdict.causes) == (("t0",), ())
    assert [boot.flips for boot in campaign.history[-2:]] == [{"t0": 1}, {}]
    assert not any(boot.wager for boot in campaign.history)


def with_a_tenfold_delay(shape, seed):
    return simulate(replace(HANGS, seed=seed), Hanging(shape=shape, scales={"t0": 0.1})).verdict


@pytest.mark.parametrize("seed", range(2))
def test_a_tenfold_delay_of_a_regular_hang_is_no_fix(seed):
    verdict = with_a_tenfold_delay(shape=6, seed=seed)
    assert (verdict.causes, verdict.findings["t0"]) == ((), "delays")


@pytest.mark.slow
def test_a_tenfold_delay_of_a_random_hang_is_seldom_taken_for_a_fix():
    # A delayed boot can outlast the watch by luck, so no single seed can be relied on.
    verdicts = [with_a_tenfold_delay(shape=1, seed=seed) for seed in range(20)]
    assert sum(bool(verdict.causes) for verdict in verdicts) <= 2
    assert sum(verdict.findings["t0"] == "delays" for verdict in verdicts) >= 13


def test_finishing_the_attempts_sooner_is_no_fix():
    verdict = simulate(replace(HANGS, min_attempts=140), Hanging(shape=20, faster="t0")).verdict
    assert (verdict.outcome, verdict.findings["t0"]) == ("no_cure", "cleared")


@pytest.mark.slow
def test_one_boot_of_a_cure_outlasts_the_hang_twenty_times_and_no_hang_is_sampled_twice():
    campaign = simulate(HANGS, Hanging(ONE, shape=20, faster="t0"))
    longest = max(boot.seconds for boot in campaign.history if boot.flips == {"t0": 1})

    assert campaign.verdict.causes == ONE
    assert longest >= ENDURANCE * 18 * 60
    assert max(boot.crashes for boot in campaign.history) == 1


def test_a_budget_with_no_room_for_that_is_said():
    search, simulator = Search(HANGS), Simulator(Hanging(ONE, shape=20), 0)
    while not isinstance(move := search.next(simulator.history, seconds_left=60), Verdict):
        simulator.play(move)

    assert move.causes == ONE
    assert "may only be a delay" in move.note


def test_crashes_that_count_as_errors_are_priced_as_restarts():
    class Crashing(World):
        def run(self, boot, rate, rng):
            return Run(0, 20, 20, fatal=True) if len(boot.runs) % 2 else Run(0, 20)

    campaign = simulate(plan(4), Crashing())
    assert campaign.restarts <= 6
    assert "`on_crash: failed`" in campaign.verdict.note


def test_no_boot_is_clean_before_its_soak_however_fast_it_is():
    class Fast(World):
        def run(self, boot, rate, rng):
            run = super().run(boot, rate * (boot.seconds >= 300), rng)
            return replace(run, seconds=10 if "t1" in boot.flips else 40)

    campaign = simulate(plan(3, soak=400), Fast(ONE, rate=0.5))
    assert campaign.verdict.causes == ONE
    assert min(boot.seconds for boot in campaign.history if not boot.failed) >= 400


def test_a_rule_with_a_soak_waits_for_both_time_and_attempts():
    rule, quick = Rule(20, 1, None, 0.9, 0.1, seconds=60), Run(0, 20, seconds=25)
    assert not rule.read([quick] * 2, None)[1]
    assert rule.read([quick] * 3, None) == (0, True)
    assert rule.read([quick, quick, Run(1, 20, seconds=25)], None) == (1, True)
    assert not rule.read([Run(0, 5, seconds=90)], None)[1]


def test_a_metric_is_read_only_after_the_soak():
    runs = [Run(0, 0, metrics={"ms": value}, seconds=25) for value in (5, 5, 20)]
    assert Rule(1, 1, 10.0, 0.9, 0.1, 60).read(runs, Metric("ms", True, 0.2)) == (1, True)


def test_a_strong_effect_that_leaves_too_much_is_a_partial_cure():
    class Steady(World):
        def run(self, boot, rate, rng):
            return Run(round(100 * rate), 100)

    verdict = simulate(plan(2), Steady(rate=0.4, scales={"t0": 0.3})).verdict
    assert (verdict.outcome, verdict.causes) == ("partial_cure", ())
    assert verdict.partial.toggles == ("t0",)
    assert verdict.partial.leaves.low < 0.3 < verdict.partial.leaves.high


def test_a_flip_that_halves_the_rate_reduces_and_the_others_have_their_ratios():
    verdict = simulate(plan(6), World(scales={"t0": 0.5})).verdict

    assert verdict.findings["t0"] == "reduces"
    assert verdict.ratios["t0"].low < 0.5 < verdict.ratios["t0"].high < 1
    others = [ratio for name, ratio in verdict.ratios.items() if name != "t0"]
    assert others
    assert all(ratio.low < 1 < ratio.high for ratio in others)


def test_a_flip_that_makes_it_worse_is_named():
    assert simulate(plan(6), World(scales={"t1": 4})).verdict.findings["t1"] == "worsens"


def test_the_smaller_of_two_causes_is_looked_for_with_the_larger_one_ended():
    campaign = simulate(plan(6), Unequal((("t0",), ("t3",)), 0.3, 100, shares=(0.88, 0.12)))

    assert campaign.verdict.causes == (("t0",), ("t3",))
    assert any(boot.base == {"t0": 1} and boot.wager for boot in campaign.history)
    assert Search(plan(6)).next(campaign.history) == campaign.verdict


def test_a_second_flip_that_only_lets_the_cure_start_is_no_cause():
    verdict = simulate(plan(8), World(ONE, rate=0.5, start_with={"t0": "t5"})).verdict
    assert (verdict.causes, verdict.start_with) == (ONE, {"t0": ("t5",)})


def test_flips_that_cure_again_and_again_are_never_no_cure():
    class AllFive(World):
        def severity(self, flips):
            return self.rate * (len(flips) < 5)

    verdict = simulate(plan(5), AllFive(rate=0.5)).verdict
    assert verdict.outcome == "inconclusive"
    assert "`t0`, `t1`, `t2`, `t3`, `t4`" in verdict.note


def test_two_flips_that_cure_only_together_are_found():
    assert simulate(plan(4), Either((("t0",), ("t2",)), 0.5)).verdict.causes == (("t0",), ("t2",))


def test_no_cure_waits_for_the_last_pair_to_be_flipped_together():
    names, failing = [f"t{i}" for i in range(8)], (Run(50, 100),) * 2
    tried = [(), names[1:], names[:-1], (), names[1:], names[:-1]]
    history = [Boot(i, dict.fromkeys(each, 1), "done", failing) for i, each in enumerate(tried)]
    move = Search(plan(8, max_flips=7)).next(history)

    assert isinstance(move, Start)
    assert {"t0", "t7"} <= move.flips.keys()


def test_no_cure_says_when_there_were_too_many_pairs_to_try():
    verdict = simulate(plan(10, max_flips=2), World(rate=1, attempts=1)).verdict
    assert verdict.outcome == "no_cure"
    assert "never measured together" in verdict.note
    assert not simulate(plan(10), World(rate=1, attempts=1)).verdict.note


def test_a_cure_is_found_though_the_last_boot_carries_over():
    campaign = simulate(plan(6), World(ONE, rate=0.4, carry_over=0.3))
    assert campaign.verdict.causes == ONE
    assert any(a.flips == b.flips == {"t0": 1} for a, b in pairwise(campaign.history))


def test_a_clean_boot_with_further_flips_is_no_sign_of_carry_over():
    def carries_over(second):
        seen = [((), 30), (["t0"], 12), (second, 0)]
        boots = [
            Boot(i, dict.fromkeys(f, 1), "done", (Run(n, 100),)) for i, (f, n) in enumerate(seen)
        ]
        at = Analysis(plan(3), boots)
        return at.carries_over(at.alone("t0"))

    assert carries_over(["t0"])
    assert not carries_over(["t0", "t1"])


def test_bursts_are_learned_and_reported():
    verdict = simulate(plan(4), Bursty(ONE, 0.75)).verdict
    assert (verdict.causes, verdict.symptom) == (ONE, "bursts")


def test_a_rate_that_climbs_slowly_is_found_with_min_attempts():
    assert simulate(plan(4, min_attempts=400), Ramp(ONE)).verdict.causes == ONE


def test_the_hint_is_not_to_set_what_is_set():
    note = simulate(plan(4, min_attempts=40), Awkward(ONE, warm_up=5000)).verdict.note
    assert "raise `min_attempts`" in note


def test_a_learned_warm_up_is_passed_on_for_the_guards():
    assert simulate(plan(4), Awkward(ONE, 0.18, 60, warm_up=60)).verdict.min_attempts == 120


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_wild_boots_end_soon(seed):
    campaign = simulate(plan(12, seed=seed), World(spread=1))
    assert not campaign.verdict.causes
    assert campaign.restarts <= 45


def test_lowering_the_goal_keeps_what_is_confirmed():
    campaign = simulate(plan(4), World((("t1", "t2"),), rate=0.5))
    assert Search(plan(4, goal="fix")).next(campaign.history).causes == (("t1", "t2"),)
