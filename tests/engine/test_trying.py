"""One boot by hand, and what it adds to a campaign."""

import pytest

import bisector
from bisector.journal import events as e
from bisector.remote.keeper import messages as m
from tests.support.memory import key


def test_it_boots_once_measures_holds_and_restores(world):
    world.plan["checks"] |= {"fast": {"run": "fast"}, "seen": {"run": "seen"}}
    world.commands |= {"fast": 1, "seen": 0}
    world.plan |= {"guards": ["fast"], "record": ["seen"]}
    held = []
    world.on_event = lambda event, _: (
        isinstance(event, e.Waiting | e.Restoring)
        and held.append((world.clock.now(), world.running["s1"]))
    )
    tried = world.try_flips(["s1"], runs=3, hold="20h")

    assert (tried.flips, tried.total, tried.exit_code) == ({"s1": "off"}, 180, 0)
    assert tried.failed > 0
    assert {name: each["status"] for name, each in tried.checks.items()} == {
        "seen": "pass",
        "fast": "fail",
    }
    assert (held[1][0] - held[0][0], held[1][1]) == (pytest.approx(20 * 3600), "off")
    assert (world.restarts, world.is_as_found, tried.restored) == (2, True, True)


def test_it_obeys_the_permission_and_gives_none_to_a_resume(world):
    del world.plan["allow"]
    refused = world.try_flips(["s0"])
    assert (refused.stopped_because, refused.exit_code, world.restarts) == ("permission", 3, 0)

    assert world.try_flips(["s0"], allow="restart").exit_code == 0
    assert world.campaign.resume().stopped_because == "permission"


def test_a_hold_ends_with_the_window(world):
    world.plan["gates"]["window"] = {"from": "21:00", "to": "22:00", "zone": "UTC"}
    closes = world.clock.now() + 3600

    assert world.try_flips(["s0"], hold="5h").exit_code == 0
    assert closes - 100 < world.clock.now() <= closes + 1
    assert (world.restarts, world.is_as_found) == (2, True)


def test_its_boots_are_evidence_and_never_confirm(world):
    for _ in range(8):
        world.try_flips(["s0"], runs=2)
    assert world.campaign.result().causes == []
    result = world.run(seed=None)

    assert result.causes == [["s0"]]
    assert sum(boot.wager is not None for boot in world.seen("BootStarted")) >= 3
    (cured,) = (each for each in result.to_dict()["rates"] if each["flips"] == {"s0": "off"})
    assert cured["boots"] >= 8


def test_a_value_that_the_plan_lacks_is_not_credited_to_its_toggle(world):
    world.rate = lambda running: 0.0 if running["s1"] == "auto" else 0.5
    tried = world.try_flips({"s1": "auto"}, runs=3)
    assert (tried.flips, tried.failed, world.starts[1]["s1"]) == ({"s1": "auto"}, 0, "auto")

    result = world.run(seed=None)
    assert (result.outcome, result.toggles["s1"]) == ("no_cure", "cleared")
    assert "s1 (by hand 1)=auto" in (world.folder / "report.md").read_text()


def test_the_first_run_after_it_may_still_choose_the_seed(world):
    world.try_flips(["s1"])

    assert world.run(seed=7).to_dict()["seed"] == world.campaign.result().to_dict()["seed"] == 7


def test_a_value_on_the_way_is_that_position(world):
    world.plan["toggles"]["s1"]["through"] = ["half"]

    assert world.try_flips({"s1": "half", "s2": "off"}).flips == {"s1": "half", "s2": "off"}
    assert world.seen("BootStarted")[0].flips == {"s1": 1, "s2": 1}


def test_a_finished_campaign_stays_finished_until_it_is_amended(world):
    first = world.run()
    world.try_flips(["s1"])

    assert world.campaign.result().fix == first.fix
    assert "does not weigh the boots made by hand" in world.run().notice
    assert "by hand" in world.run(amend=True).to_dict()["amendments"][0]
    assert world.run(amend=True).notice


def test_a_boot_that_does_not_start_is_exit_1_and_is_not_held(world):
    world.can_start, world.service["ready_within"] = lambda running: running["s1"] == "on", "1m"
    began = world.clock.now()
    tried = world.try_flips(["s1"], hold="1h")

    assert (tried.status, tried.total, tried.exit_code) == ("no_start", 0, 1)
    assert world.clock.now() - began < 600
    assert world.is_as_found


def test_a_comparison_gets_its_baseline_first_and_the_search_is_none_the_worse(world):
    world.plan["checks"]["speed"] = {"run": "speed", "expect": {"at_least": "95% of baseline"}}
    world.commands["speed"] = lambda: m.Output(0, "100" if world.running["s0"] == "on" else "99")
    world.plan["guards"] = ["speed"]
    answer = world.try_flips(["s0"]).checks["speed"]

    assert (answer["status"], set(answer["baseline"])) == ("pass", {100})
    assert world.run(seed=None).fix == ["s0"]


@pytest.mark.parametrize(
    ("flips", "says"),
    [
        (["s11"], "Did you mean s1"),
        ({"s1": "on"}, "would change nothing"),
        (["s1", "again"], "cannot be flipped together"),
    ],
)
def test_flips_that_cannot_be_made_are_refused_with_nothing_touched(world, flips, says):
    world.plan["toggles"]["again"] = key("s1", "auto")

    with pytest.raises(bisector.UsageError, match=says):
        world.try_flips(flips)
    assert (world.restarts, list(world.folder.iterdir())) == (0, [])


def test_a_secret_value_is_not_stored(world):
    world.plan["toggles"]["api_token"] = {"apply": "set ${{ value }}", "revert": "true", "to": "x"}
    world.commands |= {"set hunter2hunter2": 0, "true": 0}

    assert world.try_flips({"api_token": "hunter2hunter2"}).flips == {"api_token": "[redacted]"}
    files = [path for path in world.folder.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"hunter2" in path.read_bytes()] == []
