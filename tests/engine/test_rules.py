"""Permissions, budgets, gates and endings, on a host in memory and a fake clock."""

from datetime import UTC, datetime

import pytest

import bisector
from bisector.journal import events as e
from bisector.model.errors import Stop
from bisector.remote.keeper import messages as m
from tests.support.memory import CONF, RESTART, key


def check(world, name, answer=0, **more):
    world.plan["checks"][name], world.commands[name] = {"run": name, **more}, answer
    return [name]


def test_a_campaign_finds_the_cause_and_counts_what_really_happened(world):
    began = world.clock.now()
    result = world.run()

    assert (result.causes, result.restored, result.exit_code) == ([["s0"]], True, 0)
    assert result.restarts == world.restarts
    assert result.to_dict()["downtime_seconds"] == pytest.approx(world.restarts * RESTART)
    assert result.to_dict()["seconds"] == pytest.approx(world.clock.now() - began)
    assert world.is_as_found


@pytest.mark.parametrize(("allow", "ran"), [("read_only", {"audit"}), ("load", {"audit", "repro"})])
def test_nothing_above_the_allowed_level_runs(world, allow, ran):
    world.plan["audits"] = check(world, "audit")

    assert world.run(allow=allow).stopped_because == "permission"
    assert (set(world.ran), world.restarts) == (ran, 0)


def test_a_gate_check_is_held_to_its_own_level(world):
    world.plan["gates"]["before_restart"] = check(world, "risky", disruption="outage")

    assert "--allow outage" in world.run().message
    assert "risky" not in world.ran


def test_an_outage_is_not_risked_on_permission_for_a_restart(world):
    world.plan["toggles"]["s0"]["disruption"] = "outage"

    assert "--allow outage" in world.run().message
    assert {each["s0"] for each in world.starts} == {"on"}
    assert world.is_as_found
    assert world.run(allow="outage").causes == [["s0"]]


def test_a_question_is_never_asked_with_the_service_flipped(world):
    world.plan["toggles"]["s0"]["disruption"] = "outage"
    world.answers, waited = [True], []
    world.on_event = lambda event, _: isinstance(event, e.Waiting) and waited.append(world.running)

    assert world.run().causes == [["s0"]]
    assert waited == [world.starts[0]]


@pytest.mark.parametrize("most", [1, 2, 3, 5])
def test_a_restart_budget_includes_the_restore_and_spans_resumes(world, most):
    world.plan["gates"]["budget"] = {"restarts": most}
    world.plan["search"]["confidence"] = 0.99

    for _ in range(2):
        stopped = world.run()
        assert (stopped.stopped_because, stopped.restarts) == ("budget", world.restarts)
        assert most - 1 <= world.restarts <= most
        assert world.is_as_found
    world.plan["gates"]["budget"] = {"restarts": 50}
    assert world.run().causes == [["s0"]]


@pytest.mark.parametrize("seconds", [150, 500, 700])
@pytest.mark.parametrize(("key", "spent"), [("downtime", "downtime_seconds"), ("time", "seconds")])
def test_no_boot_starts_unless_it_and_a_restore_fit_the_budget(world, key, spent, seconds):
    world.plan["gates"]["budget"] = {key: f"{seconds}s"}
    world.plan["search"]["confidence"] = 0.999
    stopped = world.run()

    assert stopped.stopped_because == "budget"
    assert stopped.to_dict()[spent] <= seconds
    assert (world.restarts > 0) == (seconds > 150)
    assert world.is_as_found


def test_a_closed_window_allows_audits_only(world):
    world.plan["gates"] = {"window": {"from": "01:00", "to": "02:00", "zone": "UTC"}, "wait": "1h"}
    world.plan["audits"] = check(world, "audit")

    assert world.run().stopped_because == "window"
    assert world.ran == ["audit"]


def test_the_day_between_two_windows_is_spent_as_found(world):
    window = {"from": "22:00", "to": "22:12", "zone": "UTC"}
    world.plan["gates"], changed = {"window": window, "wait": "24h"}, []
    world.on_event = lambda event, _: world.is_as_found or changed.append(world.clock.now())
    result = world.run()

    times = [datetime.fromtimestamp(at, UTC) for at in changed]
    assert result.causes == [["s0"]]
    assert all("22:00:00" <= f"{at:%H:%M:%S}" <= "22:12:00" for at in times)
    assert (nights := len({at.date() for at in times})) > 1
    assert result.to_dict()["seconds"] <= nights * 12 * 60


def test_a_gate_that_stays_closed_is_waited_out_as_found(world):
    opens, seen = world.clock.now() + 3600, []
    busy = check(world, "idle", lambda: world.restarts > 0 and world.clock.now() < opens)
    world.plan["gates"]["before_restart"] = busy
    world.on_event = lambda event, _: isinstance(event, e.Waiting) and seen.append(world.running)

    assert world.run().causes == [["s0"]]
    assert [running == world.starts[0] for running in seen] == [False, True]


@pytest.mark.parametrize("answer", [1, m.Output(127, errors="idle: not found")])
def test_neither_fail_nor_unknown_opens_a_gate(world, answer):
    world.plan["gates"] = {"before_restart": check(world, "idle", answer), "wait": "5m"}

    assert (world.run().stopped_because, world.restarts) == ("gate", 0)


def test_abort_unless_ends_the_campaign_and_does_not_hold_up_the_restore(world):
    well = check(world, "well", lambda: world.restarts >= 2)
    world.plan["gates"] = {"abort_unless": well, "before_restart": well}

    assert world.run().stopped_because == "abort"
    assert world.restarts <= 3
    assert world.is_as_found


def test_a_stop_at_any_event_restores_notifies_once_and_can_be_resumed(new_world):
    whole = new_world()
    whole.run()
    for at in range(2, len(whole.events) - 6, 11):
        world = new_world()
        world.plan["gates"]["notify"], world.commands["tell"] = "tell", 0
        world.on_event = lambda *_, world=world, at=at: (
            len(world.events) == at and world.token.cancel(Stop("signal", "Stopped."))
        )
        stopped = world.run()

        assert (stopped.stopped_because, stopped.exit_code, stopped.restored) == ("signal", 3, True)
        assert (world.is_as_found, world.ran.count("tell")) == (True, 1)
        assert world.run().causes == [["s0"]]


def test_a_restore_that_fails_is_exit_4_until_it_is_mended(world):
    world.can_start = lambda settings: world.restarts < 2
    failed = world.run()

    assert (failed.exit_code, failed.restored, world.running) == (4, False, None)
    with pytest.raises(bisector.NotAsFound):
        world.campaign.restore()
    world.can_start = lambda settings: True
    assert world.campaign.restore().restored
    assert world.is_as_found


def test_a_fault_of_our_own_still_restores(world):
    def fault(request):
        if isinstance(request, m.Verify) and world.files[CONF] != world.found:
            raise ZeroDivisionError

    world.fault = fault

    assert world.run().stopped_because == "error"
    assert "ZeroDivisionError" in (world.folder / "debug.log").read_text()
    assert world.is_as_found


def test_apply_raises_unless_the_fix_is_in_place(world):
    world.run()
    with pytest.raises(bisector.Unfinished) as stopped:
        world.campaign.apply(allow="load")
    assert (stopped.value.result.stopped_because, world.is_as_found) == ("permission", True)

    assert (world.campaign.apply().kept, world.running["s0"]) == (True, "off")
    assert world.campaign.rollback().restored
    assert world.is_as_found


def play_with_faults(world, seed):
    world.misbehave(seed, chance=0.03)
    for _ in range(20):
        result = world.run()
        assert result.restored == world.is_as_found
        if result.outcome != "stopped":
            break
    return result, world.events


@pytest.mark.parametrize("seed", range(3))
def test_one_seed_replays_a_whole_campaign_with_its_faults(new_world, seed):
    first, again, other = new_world(seed=seed), new_world(seed=seed), new_world(seed=seed)
    result, events = play_with_faults(first, seed)

    assert any(each.startswith("fault") for each in first.ran)
    assert (result.causes, result.restored) == ([["s0"]], True)
    assert play_with_faults(again, seed)[1] == events
    assert play_with_faults(other, seed + 100)[1] != events


def test_a_secret_that_a_toggle_sets_is_nowhere_in_the_folder(world):
    world.edit(b"s3 on", b"requirepass old-one-4711")
    world.plan["toggles"]["login"] = key("requirepass", "new-one-0815")
    world.run()

    stored = "".join(path.read_text() for path in world.folder.rglob("*") if path.is_file())
    assert "requirepass" in stored
    assert not ("old-one" in stored or "new-one" in stored)
