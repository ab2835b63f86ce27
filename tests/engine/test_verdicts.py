"""Whole campaigns whose endings could easily say more than their boots showed."""

import json
import math
from collections import Counter

import pytest

from bisector.remote.keeper.messages import Output
from tests.support.memory import RUN, key

VERSIONS = [f"1.{n}.0" for n in range(9, 0, -1)]


def repro(world, each_run):
    """`each_run(flipped, age)` gives a run's JSON or its rate; or else `crash` or `hang`."""
    boot, age = None, 0

    def execute(program):
        nonlocal boot, age
        world.program = program
        world.clock.sleep(RUN)
        boot, age = world.restarts, RUN + age * (boot == world.restarts)
        said = each_run({name for name, value in world.running.items() if value != "on"}, age)
        if said == "crash":
            world.running = None
            return Output(1)
        if said == "hang":
            return Output(timed_out=True)
        if not isinstance(said, dict):
            said = {"failed": sum(world.random.random() < said for _ in range(60)), "total": 60}
        return Output(0, json.dumps(said))

    world._execute = execute


def latency(world, each_run):
    world.plan["repro"]["metric"] = {"name": "p95", "worse": "higher"}

    def with_noise(flipped, age):
        said = each_run(flipped, age)
        if said == "hang":
            return said
        value, counts = said if isinstance(said, tuple) else (said, {})
        return {"metrics": {"p95": value * world.random.gauss(1, 0.02)}, **counts}

    repro(world, with_noise)


def ladder(world, name, values, rates):
    world.edit(b"s0 on", f"{name} {values[0]}".encode())
    del world.plan["toggles"]["s0"]
    world.plan["toggles"][name] = key(name, values[-1], through=values[1:-1])
    world.rate = lambda running: rates.get(running[name], 0)


def ended(world, **options):
    """The result, and the report up to its first table."""
    return world.run(**options), report(world).partition("\n|")[0]


def report(world):
    return (world.folder / "report.md").read_text()


def test_a_metric_that_improves_because_requests_fail_has_no_fix(world):
    def each_run(flipped, _):
        failed = 30 * ("s0" in flipped)
        return 500 - 10 * failed, {"failed": failed, "total": 60}

    latency(world, each_run)
    result = world.run()
    assert (result.toggles["s0"], result.causes, result.fix) == ("masks", [], None)


def test_a_metric_counts_hangs_by_the_run_where_it_counts_no_attempts(world):
    def each_run(flipped, age):
        return 500 if "s0" not in flipped else "hang" if age == 3 * RUN else 100

    world.plan["repro"] |= {"on_timeout": "failed", "min_attempts": 3}
    latency(world, each_run)
    assert " runs failed" in ended(world)[1]


def test_a_slowdown_is_never_said_to_end_and_the_faster_cure_is_the_fix(world):
    latency(world, lambda flipped, _: 400 if "s1" in flipped else 520 if "s0" in flipped else 1000)
    result, text = ended(world)

    assert (result.causes, result.fix) == ([["s0", "s1"]], ["s1"])
    assert "changing any one of them lowers it" in text
    assert "only while" not in text


def test_a_leak_that_stops_has_its_percentage(world):
    latency(world, lambda flipped, _: 0 if "s0" in flipped else 50)
    assert "the median is 100% lower than as found" in ended(world)[1]


def test_clean_attempts_put_no_bound_on_a_rate_that_comes_in_bursts(world):
    repro(world, lambda flipped, age: 0.7 * ("s0" not in flipped and age // RUN % 5 == 2))
    text = ended(world, goal="fix")[1]

    assert "It came in bursts" in text
    assert "With `s0` flipped, 0 of" in text
    assert "the rate is under" not in text


def test_a_wrong_answer_is_not_called_a_hang(world):
    world.plan["repro"]["on_crash"] = "failed"
    repro(world, lambda flipped, age: 0.02 if "s0" in flipped else "crash" if age > 150 else 0)
    world.run()

    assert "crash" in report(world)
    assert " hang" not in report(world)


def test_a_start_that_came_up_is_told_from_one_that_did_not(world):
    world.plan["repro"]["on_no_start"] = "failed"
    world.rate = lambda running: 0.1 * (running["s0"] != "on")
    world.can_start = lambda settings: settings["s0"] != "on" or world.restarts % 2 == 0
    world.run()

    assert "of them came up, and failed under load" in report(world)


def test_two_crashes_with_a_cure_each_leave_the_pair_open(new_world):
    def each_run(flipped, age):
        life = min(math.inf if "s0" in flipped else 200, math.inf if "s1" in flipped else 1500)
        return "crash" if age > life else 0

    world = new_world(settings=5, toggles=5)
    world.plan["repro"]["on_crash"] = "failed"
    repro(world, each_run)
    result, text = ended(world)

    assert not result.complete
    assert "Not ruled out: `s0` and `s1` flipped together had no failure" in text
    assert "of the failure is left" not in text


def test_no_cure_is_not_complete_while_a_flip_could_not_be_judged(world):
    world.rate, world.can_start = lambda _: 0.5, lambda settings: settings["s1"] == "on"
    result = world.run()
    assert (result.outcome, result.complete) == ("no_cure", False)


def test_no_cure_says_that_it_did_not_try_the_values_between(world):
    ladder(world, "version", VERSIONS, {"1.9.0": 0.5, "1.1.0": 0.5})
    assert "the values of `version` that were not tried" in ended(world)[1]


def test_failures_at_the_value_that_the_fix_sets_are_not_hidden_by_clean_ones_before_it(world):
    ladder(world, "version", VERSIONS, dict.fromkeys(VERSIONS[:3], 0.4) | {"1.1.0": 0.08})
    text = ended(world)[1]

    assert "At `1.1.0`, the full flip of `version`, " in text
    assert "the full flip of `version`, 0 of" not in text
    assert "`bisect apply --nearest` stops at `1.6.0`" in text


@pytest.mark.parametrize(
    ("name", "values", "said"),
    [
        ("image", ["edge", "latest", "2.1", "2.0"], "It broke in `latest`; `2.1` is the last good"),
        ("version", ["2.1.0", "2.0.0", "2.0.0rc1", "1.9.0"], "It broke in `2.0.0`; `2.0.0rc1` is"),
        ("commit_delay", ["90", "50", "10", "0"], "from `90` to `50`, and not at `10`"),
    ],
)
def test_a_boundary_reads_the_right_way_round(world, name, values, said):
    ladder(world, name, values, dict.fromkeys(values[:2], 0.5))
    assert said in ended(world)[1]


def test_a_flip_that_only_lets_the_suspect_start_is_no_suspect(world):
    world.can_start = lambda settings: settings["s0"] == "on" or settings["s1"] != "on"
    result, text = ended(world, goal="suspect")

    assert result.to_dict()["suspect"] == ["s0"]
    assert "the service starts only if you also change `s1`" in text


def test_a_lighter_load_that_still_fails_is_not_said_to_end_it(world):
    world.plan["vars"] = {"load": 8}
    world.plan["repro"]["run"] = "repro ${{ load }}"
    world.plan["toggles"]["light"] = {"var": "load", "to": 1}
    repro(world, lambda *_: 0.08 if "1" in world.program.env.values() else 0.5)

    assert "it mostly ends if you change `load` from `8` to `1`, though" in ended(world)[1]


def test_several_small_effects_are_not_put_down_to_something_unlisted(new_world):
    world = new_world(settings=5, toggles=5, seed=2)
    world.plan["search"] = {}
    repro(world, lambda flipped, _: 0.5 * 0.5 ** len(flipped & {"s0", "s1", "s2"}))
    result, text = ended(world, seed=2)

    assert result.outcome == "inconclusive"
    assert "Either several flips each move it" in text


def test_no_cure_says_which_toggles_were_only_flipped_in_company(world):
    repro(world, lambda flipped, _: 0 if flipped == {"s0"} else 0.4)
    result, text = ended(world)

    assert result.outcome == "no_cure"
    assert "another flip cancels. Never flipped alone: s0" in text.replace("`", "")


@pytest.mark.parametrize(("settings", "hinted"), [({}, True), ({"revisit": "30%"}, False)])
def test_a_chat_load_that_shows_nothing_is_told_of_revisit(world, settings, hinted):
    world.plan["repro"] = {"chat": {"url": "http://llm.example/v1", "model": "m", **settings}}
    repro(world, lambda flipped, age: 0)
    result, said = ended(world)

    assert result.outcome == "not_reproduced"
    assert ("revisit" in said) == hinted


def test_a_flip_that_turns_failures_into_errors_is_no_cause(world):
    errors = {"failed": 0, "total": 60, "errors": 40}
    repro(world, lambda flipped, _: errors if "s1" in flipped else 0.5 * ("s0" not in flipped))
    result = world.run()
    assert (result.causes, result.toggles["s1"]) == ([["s0"]], "masks")


def test_there_is_no_fix_when_a_guard_cannot_be_read(world):
    world.plan["checks"]["bench"], world.plan["guards"] = {"run": "bench"}, ["bench"]
    world.commands["bench"] = Output(127, errors="bench: not found")
    result = world.run()
    assert (result.causes, result.fix, result.exit_code) == ([["s0"]], None, 0)


@pytest.mark.parametrize("cleaner", ["s0", "s1"])
def test_the_cleaner_of_two_cures_is_the_fix(world, cleaner):
    def each_run(flipped, _):
        failed = 0 if cleaner in flipped else 1 if flipped & {"s0", "s1"} else 60
        return {"failed": failed, "total": 120}

    repro(world, each_run)
    result = world.run()
    assert (result.causes, result.fix) == ([["s0", "s1"]], [cleaner])


def test_a_guard_runs_the_repro_for_as_long_as_the_learned_warm_up(world):
    guard_runs = Counter()

    def each_run(flipped, age):
        guard_runs[world.restarts] += "guard" in world.program.env.values()
        return 0.5 * (age > RUN and not flipped & {"s0", "s1"})

    world.plan["vars"], world.plan["repro"]["run"] = {"who": "search"}, "repro ${{ who }}"
    world.plan["checks"]["clean"], world.plan["guards"] = {"repro": {"who": "guard"}}, ["clean"]
    repro(world, each_run)

    assert "as if `min_attempts` were 120" in world.run().message
    # The first cure's guard may come before the warm-up is known, and the second's comes after.
    assert max(guard_runs.values()) == 2


def test_apply_nearest_keeps_the_passing_value_next_to_the_boundary(world):
    ladder(world, "workers", ["4", "3", "2", "1"], {"4": 0.5, "3": 0.5})
    assert "from `4` to `3`, and not at `2`" in ended(world, goal="fix")[1]

    assert (world.campaign.apply(nearest=True).kept, world.running["workers"]) == (True, "2")
    assert (world.campaign.rollback().restored, world.is_as_found) == (True, True)
