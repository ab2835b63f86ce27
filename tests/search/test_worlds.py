"""One to three seeds of every benchmark world. `benchmarks/worlds.py` plays hundreds."""

from statistics import fmean

import pytest

from benchmarks.search_awkward import CASES, Slow, plan
from benchmarks.search_worlds import ROWS
from bisector.model.run import Run
from bisector.search.engine import Search
from bisector.search.moves import Boundary, Start, Verdict
from bisector.search.world import Simulator, World, simulate

QUICK = ("`fix`: one cause", "`suspect`: always fails", "no toggle matters")


@pytest.mark.parametrize(
    "row",
    [pytest.param(r, id=r.name, marks=() if r.name in QUICK else pytest.mark.slow) for r in ROWS],
)
def test_the_measured_worlds_end_right_at_about_their_cost(row):
    restarts = []
    for problem, world in map(row.draw, range(3)):
        campaign = simulate(problem, world)
        assert row.is_right(campaign.verdict, world)
        restarts.append(campaign.restarts)
        if fmean(restarts) <= 1.1 * row.restarts:
            break

    # The target is for a mean over hundreds; three campaigns scatter round it.
    assert fmean(restarts) <= 1.4 * row.restarts


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_awkward_worlds_get_every_finding_right_within_the_plans_limits(name):
    case = CASES[name]
    problem = case.seeded(0)
    search, simulator = Search(problem), Simulator(case.world, 0, problem.run_seconds)
    toggles = {candidate.name: candidate for candidate in problem.candidates}
    while not isinstance(move := search.next(simulator.history), Verdict):
        if isinstance(move, Start):
            assert case.world.status(move.fallback) == "live"
            for flips in (move.flips, move.fallback):
                assert len(flips) <= (problem.max_flips or len(toggles))
                for toggle, position in flips.items():
                    assert 1 <= position <= toggles[toggle].steps
                    assert not toggles[toggle].conflicts & flips.keys()
        simulator.play(move)
    assert case.mistakes(move) == []
    assert move.findings.keys() == toggles.keys()


def test_a_deterministic_failure_takes_few_runs_a_boot():
    campaign = simulate(plan(12), World((("t5",),), rate=1, attempts=1))
    assert max(len(boot.runs) for boot in campaign.history) <= 6


def test_the_flagships_trigger_is_narrowed_in_few_runs():
    case = CASES["trigger"]
    assert fmean(simulate(case.seeded(seed), case.world).runs for seed in range(3)) <= 150


def test_no_boot_counts_as_clean_before_min_attempts():
    campaign = simulate(plan(6, min_attempts=200), World((("t1",),), rate=0.9))
    clean = [boot.judged for boot in campaign.history if not boot.failed]
    assert clean
    assert min(clean) >= 200


def test_last_resorts_wait_until_all_the_others_have_failed_to_help():
    problem = plan(8, {"t0": {"last_resort": True}})
    history = simulate(problem, World((("t0",),), rate=0.5)).history
    first = next(boot.id for boot in history if "t0" in boot.flips)
    failed_with = {name for boot in history[:first] if boot.failed for name in boot.flips}
    assert failed_with == {f"t{i}" for i in range(1, 8)}


def test_a_member_with_almost_no_prior_is_still_named():
    problem = plan(20, {"t7": {"weight": 1e-4}})
    assert simulate(problem, World((("t2", "t7"),), rate=0.5)).verdict.causes == (("t2", "t7"),)


def test_a_flip_that_never_applies_costs_next_to_nothing():
    case = CASES["flagship"]
    history = simulate(case.seeded(1), case.world).history
    assert sum("t8" in boot.not_applied for boot in history) >= 2
    assert sum(boot.flips.keys() == {"t8"} for boot in history) <= 1


def test_a_flip_that_silences_the_metric_is_a_mask():
    class Silent(Slow):
        def run(self, boot, rate, rng):
            return Run(0, 0) if "t1" in boot.flips else super().run(boot, rate, rng)

    verdict = simulate(CASES["slowdown"].problem, Silent((("t0",),))).verdict
    assert (verdict.causes, verdict.findings["t1"]) == ((("t0",),), "masks")


def test_untestable_commits_are_stepped_round():
    class Untestable(World):
        def run(self, boot, rate, rng):
            skipped = 28 <= boot.flips.get("t0", 0) <= 36
            return Run(0, 1, errors=1) if skipped else super().run(boot, rate, rng)

    world = Untestable((("t0",),), rate=1, attempts=1, cuts={"t0": 41})
    verdict = simulate(plan(1, {"t0": {"steps": 64}}), world).verdict
    assert verdict.boundaries == {"t0": Boundary(40, 41)}


@pytest.mark.slow
def test_one_cause_among_500():
    verdict = simulate(plan(500), World((("t321",),))).verdict
    assert verdict.causes == (("t321",),)
    assert set(verdict.findings.values()) == {"cause", "cleared"}
