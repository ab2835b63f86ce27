"""Campaigns on several real servers at once."""

import json
import signal
from functools import partial

import pytest

from tests.support.relay import Relay
from tests.support.toy import CONF
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def slow_starts():
    return {"loads": 0.3}


def test_the_cause_is_found_applied_and_rolled_back_with_one_down_at_a_time(farm):
    three = farm(3, quirks=slow_starts)
    with three.outages() as outages:
        result = three.assert_finds_the_cause()
        three.bisect("apply").exits(0)
        assert three.flipped() == ["a", "b", "c"]
        three.bisect("rollback").exits(0)

    three.assert_as_found()
    assert (outages.most, outages.ever) == (1, {"a", "b", "c"})
    assert result["replicas"] == dict.fromkeys("abc", "ordinary")
    starts = sum(each.starts() - 1 for each in three.replicas.values())
    assert three.bisect("status", "--json").result["restarts"] == starts


def test_a_drained_replica_counts_as_down_until_it_is_back(farm):
    four = farm(4)
    four.drains()
    four.plan["search"]["goal"] = "fix"
    with four.outages() as outages:
        four.assert_finds_the_cause()
        four.bisect("apply").exits(0)

    assert outages.most == 2
    assert four.flipped() == ["a", "b", "c", "d"]
    assert not any((each.folder / "drained").exists() for each in four.replicas.values())


def test_a_canary_and_apply_heed_a_replica_that_is_down_or_does_not_start_on_the_fix(farm):
    three = farm(3)
    three.plan["canary"], three.service["ready_within"] = "b", "4s"
    stop, start = (partial(three["c"].sh, f"sh {name}.sh") for name in ("stop", "start"))
    stop()
    assert "`max_down` is 1 and others are out already (c: " in three.run().exits(3).said
    start()
    three.assert_finds_the_cause()
    assert three.booted() == {"b"}

    stop()
    assert "Replica c: web is not ready as found" in three.bisect("apply").exits(3).said
    assert three["a"].starts() == 1
    start()
    eventually(three["c"].running)
    script = three["c"].folder / "start.sh"
    script.write_text(f"grep -q 'cache on' server.conf || exit 1\n{script.read_text()}")

    ran = three.bisect("apply").exits(3)

    assert "Replica c: web did not start" in ran.said
    assert [each["replica"] for each in three.events("BootStarted")[-3:]] == ["b", "a", "c"]
    three.assert_as_found()


def test_a_replica_that_always_fails_or_never_does_is_named_and_left_out(farm):
    four = farm(4)
    four.plan["gates"]["max_down"] = 4
    four.plan["search"]["confidence"] = 0.95
    four.fails_if("replica == 'b' or (replica != 'c' and cache == 'on')")

    result = four.assert_finds_the_cause()

    # Which replica draws the cure is up to the lots, and to which of them is free first.
    had_the_cure = {
        boot["replica"] for boot in four.events("BootStarted") if "cache" in boot["flips"]
    }
    assert result["replicas"] == {
        **dict.fromkeys("ad", "ordinary"),
        "b": "always_fails" if "b" in had_the_cure else "ordinary",
        "c": "never_fails",
    }
    assert [rate["failed"] for rate in result["rates"] if "cache" in rate["flips"]] != []
    assert not any(rate["failed"] for rate in result["rates"] if "cache" in rate["flips"])


def test_a_drained_replica_on_which_no_flip_helps_makes_way_for_the_others(farm):
    three = farm(3)
    three.drains()
    three.plan["search"]["goal"] = "fix"
    three.fails_if("replica != 'c' or cache == 'on'")

    with three.outages() as outages:
        three.assert_finds_the_cause()

    assert outages.most == 1


def test_a_reload_that_ends_the_server_reaches_one_replica_at_a_time(farm):
    three = farm(3)
    three.service |= {
        "reload": "grep -q 'cache on' server.conf || sh stop.sh",
        "ready_within": "2s",
    }
    three.plan["toggles"] = {
        n: {**t, "takes_effect": "reload"} for n, t in three.plan["toggles"].items()
    }
    three.plan["gates"]["budget"] = {"restarts": 5}

    with three.outages() as outages:
        assert three.run().result["restored"]

    assert outages.most == 1
    three.assert_as_found()


def test_the_others_go_on_without_a_replica_that_no_longer_starts_if_max_down_has_room(farm):
    three = farm(3)
    three.service["ready_within"], three.plan["gates"]["max_down"] = "3s", 2
    script = three["b"].folder / "start.sh"
    script.write_text(f"[ ! -e never-start ] || exit 1\n{script.read_text()}")
    (three["b"].folder / "never-start").touch()

    with three.outages() as outages:
        result = three.run().exits(4).result

    assert (result["causes"], result["replicas"]["b"], outages.most) == ([["cache"]], "lost", 2)
    assert [each["replica"] for each in three.events("Restored") if not each["verified"]] == ["b"]
    (three["b"].folder / "never-start").unlink()
    three.bisect("restore").exits(0)
    three.assert_as_found()


def test_a_campaign_resumes_with_more_replicas_and_with_fewer(farm):
    four = farm(4)
    four.plan["search"]["confidence"] = 0.99
    four.plan["gates"] |= {"budget": {"restarts": 4}, "max_down": 4}
    assert four.run("--replicas", 2).exits(3).result["restarts"] <= 4
    assert four.booted() == {"a", "b"}

    four.plan["gates"]["budget"]["restarts"] = 12
    assert four.bisect("resume", "--replicas", 4, "--json").exits(3).result["restarts"] <= 12
    assert four.booted() == {"a", "b", "c", "d"}
    four.assert_as_found()

    del four.plan["replicas"]["a"], four.plan["gates"]["budget"]
    starts = four["a"].starts()
    result = four.assert_finds_the_cause()
    assert (four["a"].starts(), result["amendments"]) == (starts, [])

    four.plan["replicas"]["b"]["gpu"] = "another"
    assert "Give it a new name" in four.run().exits(2).said


def hold_when_flipped(farm):
    """Starts a campaign, and returns once the repro waits on several flipped replicas."""
    farm.plan["toggles"].pop("workers")
    farm.plan["search"]["confidence"] = 0.9999
    command = farm.first.launch("run", "plan.yaml", "--json", "--seed", 1)
    eventually(lambda: any(boot["wager"] for boot in farm.events("BootStarted")))
    for each in farm.replicas.values():
        (each.folder / "hold").touch()
    eventually(lambda: sum(bool(each.holding()) for each in farm.replicas.values()) > 1)
    return command


def test_a_restore_after_a_kill_keeps_to_max_down(farm):
    three = farm(3, quirks=slow_starts)
    with three.outages() as outages:
        command = hold_when_flipped(three)
        rows = three.bisect("status").out
        command.end(signal.SIGKILL)
        eventually(lambda: all(each.conf.read_bytes() == CONF for each in three.replicas.values()))
        three.bisect("restore").exits(0)

    three.assert_as_found()
    assert outages.most == 1
    assert all(f"\n    {name} " in rows for name in "abc"), rows


def test_the_search_goes_on_without_a_lost_replica_which_restores_itself(farm, sshd, stack):
    three, relay = farm(3), stack.enter_context(Relay(sshd.port))
    three.plan["hosts"] = {"far": {**sshd.host(Port=relay.port), "client": "openssh"}}
    for name, its in three.plan["replicas"].items():
        its["box"] = "far" if name == "a" else "local"
    three.service["host"] = three.plan["repro"]["host"] = "${{ replica.box }}"
    three.plan["gates"] |= {"lease": "4s", "max_down": 3}
    command = hold_when_flipped(three)
    eventually(three["a"].holding)

    relay.go_silent()
    eventually(lambda: three.events("ReplicaLost"))
    eventually(lambda: not three["a"].faults())
    relay.come_back()
    for each in three.replicas.values():
        each.let_go()

    result = command.wait().exits(0).result
    assert (result["causes"], result["replicas"]["a"]) == ([["cache"]], "lost")
    assert result["restored"]
    three.assert_as_found()


def test_abort_unless_on_one_replica_restores_them_all(farm):
    three = farm(3)
    three.plan["checks"]["well"] = {"run": "! test -e ${{ replica.dir }}/unwell"}
    three.plan["gates"]["abort_unless"] = ["well"]
    command = hold_when_flipped(three)
    (three[three.flipped()[0]].folder / "unwell").touch()

    result = command.wait().exits(3).result

    assert (result["stopped_because"], result["restored"]) == ("abort", True)
    assert result["message"].startswith("Replica ")
    three.assert_as_found()


def test_process_replicas_run_in_mirrors_of_one_folder_behind_a_shared_service(toy):
    toy.stop()
    python, router = toy.machine.python, toy.folder / "router"
    router.mkdir()
    (router / "server.conf").write_text("role router\n")
    toy.plan["replicas"] = 3
    toy.plan["checks"] = {
        "answers": {"http": "http://127.0.0.1:${{ replica.port }}/"},
        "routes": {"http": f"http://127.0.0.1:{toy.port}/"},
    }
    toy.plan["services"] = {
        "web": {"process": f"{python} -S server.py ${{{{ replica.port }}}}", "ready": ["answers"]},
        "router": {
            "process": f"{python} -S ../server.py {toy.port}",
            "dir": "router",
            "ready": ["routes"],
            "needs": ["web"],
        },
    }
    toy.plan["repro"]["run"] = (
        f"grep -q 'cache on' {toy.conf} && {python} -S client.py {toy.port} | grep -q router && "
        f"{python} -S client.py ${{{{ replica.port }}}} \"cache == 'on'\""
    )
    toy.save_plan()
    before = sorted(toy.folder.iterdir())

    result = toy.run().exits(0).result

    assert (result["causes"], list(result["replicas"])) == ([["cache"]], ["0", "1", "2"])
    assert sorted(toy.folder.iterdir()) == sorted([*before, toy.campaign.parent])
    assert (toy.conf.read_bytes(), toy.running(), toy.custodies()) == (CONF, None, [])
    backups = json.loads(toy.bisect("apply", "--json").exits(0).out)["backups"]
    assert (b"cache off" in toy.conf.read_bytes(), len(backups)) == (True, 1)
    toy.bisect("rollback").exits(0)
    assert toy.conf.read_bytes() == CONF
