"""A service on one host, and an undo or a lost link on another."""

import signal

import pytest

from tests.support.awkward import AS_FOUND, Commands, Systemd
from tests.support.relay import Relay
from tests.support.toy import key
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def add_a_slow_revert(toy, host):
    """A setting that the service reads as it starts, and that another host takes 3 s to undo."""
    toy.plan.setdefault("hosts", {})[host] = {"dir": str(toy.folder)}
    toy.service |= {"drain": "touch drained", "undrain": "rm -f drained"}
    knob = {"host": host, "apply": "touch knobs/flag", "revert": "sleep 3; rm -f knobs/flag"}
    toy.plan["toggles"]["flag"] = knob


def test_keepers_on_one_machine_wait_for_each_other(awkward):
    toy = awkward(Commands)
    add_a_slow_revert(toy, "db")
    command = toy.run_until_flipped()
    assert toy.running()["flag"] == "set"
    command.end(signal.SIGKILL)
    toy.wait_for_the_keeper()

    toy.assert_as_found()
    assert toy.starts() == 3
    toy.bisect("restore").exits(0)
    assert "waiting for db" in "".join(f.read_text() for f in toy.campaign.glob("keeper-logs/*"))


def test_a_keeper_that_cannot_see_the_other_host_does_not_vouch(awkward):
    toy = awkward(Systemd)
    add_a_slow_revert(toy, "db")
    toy.plan["toggles"]["flag"]["timeout"] = "4s"
    assert "must restart after the undos on db" in toy.run("--dry-run").said
    toy.run_until_flipped().end(signal.SIGKILL)
    eventually(lambda: list(toy.machine.custodies.glob("*/held*")))
    toy.assert_as_found()  # back in traffic, though it cannot know that
    assert "is locked by" in toy.run("--dir", "other").exits(3).said
    starts = toy.starts()

    toy.bisect("restore").exits(0)
    assert (toy.starts(), toy.custodies()) == (starts + 1, [])
    toy.assert_as_found()


def test_a_lost_host_does_not_keep_a_healthy_one_stopped(awkward, sshd, stack):
    near, far = awkward(Commands), awkward(Commands, "far")
    relay = stack.enter_context(Relay(sshd.port))
    stack.callback(relay.come_back)
    near.plan["hosts"] = {"far": {**sshd.host(port=relay.port, ConnectTimeout=3), "dir": far.dir}}
    near.plan["checks"]["far_answers"] = far.plan["checks"]["answers"]
    far.service["commands"]["start"] = "touch starting; sleep 1; sh start.sh"
    back = {**far.service, "host": "far", "ready": ["far_answers"]}
    near.plan["services"] = {"back": back, "web": near.service}
    near.plan["toggles"] = {"cache": key("cache", "off", service=["back", "web"])}
    near.plan["gates"]["lease"] = "1h"  # so only the controller can have brought it back
    command = near.launch("run", "plan.yaml", "--json")
    eventually((far.folder / "starting").exists)
    relay.go_silent()
    assert near.copies() == []

    eventually(lambda: near.copies() == [AS_FOUND])
    relay.come_back()
    assert command.end(signal.SIGTERM).exits(3).result["restored"] is True
    assert (near.faults(), far.faults()) == ({}, {})


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_an_ordered_revert_is_given_the_value_that_was_applied(awkward, ending):
    toy = awkward(Commands)
    level = {"apply": "touch knobs/${{ value }}", "revert": "rm -f knobs/${{ value }}"}
    toy.plan["toggles"] = {"level": {**level, "from": 0, "to": 8, "by": 1}}
    toy.fails_if("not any(get(str(n)) for n in range(3, 9))")
    second = "test $(cat copies/* | grep -c '\"[1-7]\": ') -lt 2 || { touch second; sleep 600; }"
    toy.plan["repro"]["run"] = f"{second}; {toy.plan['repro']['run']}"
    command = toy.launch("run", "plan.yaml", "--json", "--seed", 1)
    eventually((toy.folder / "second").exists)
    assert [knob.name in "1234567" for knob in (toy.folder / "knobs").iterdir()] == [True]
    command.end(ending)
    toy.wait_for_the_keeper()

    toy.assert_as_found()
