"""Campaigns over a real sshd, with links that fail."""

import os
import pwd
import signal

import pytest

from bisector.model.place import SSH_CLIENTS
from tests.support.machine import ThisMachine, is_alive, processes_in
from tests.support.relay import Relay
from tests.support.sshd import Sshd, make_key
from tests.support.toy import Toy, key
from tests.support.waiting import eventually


@pytest.fixture(params=SSH_CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def relay(toy, sshd, stack, client):
    relay = stack.enter_context(Relay(sshd.port))
    # Relative to the login folder, which a keeper that is left alone must remember.
    folder = os.path.relpath(toy.folder, pwd.getpwuid(os.getuid()).pw_dir)
    toy.over_ssh(**sshd.host(port=relay.port, ConnectTimeout=3), dir=f"./{folder}", client=client)
    yield relay
    relay.come_back()


def test_a_wrong_host_key_is_told_before_anything_changes(toy, sshd):
    toy.over_ssh(**sshd.host())
    (sshd.folder / "known_hosts").write_text(f"the-host {make_key(sshd.folder / 'other')}\n")
    ran = toy.run().exits(3)

    assert "is not the one in known_hosts" in ran.said
    assert (ran.result["restored"], toy.starts()) == (True, 1)


def test_a_host_without_python3_is_told_before_anything_changes(toy, tmp_path, port, stack, client):
    bare = 'ForceCommand PATH=/nowhere; eval "$SSH_ORIGINAL_COMMAND"'
    toy.over_ssh(**stack.enter_context(Sshd(tmp_path / "sshd", port(), bare)).host(), client=client)

    assert "needs python3" in toy.run().exits(3).said
    assert toy.starts() == 1


@pytest.mark.parametrize("silently", [False, True])
def test_a_short_drop_is_ridden_out(toy, relay, silently):
    toy.plan["gates"]["lease"] = "30s"
    command = toy.run_until_flipped()
    orphan = toy.holding()
    relay.go_silent() if silently else relay.cut()
    relay.come_back()
    eventually(lambda: toy.holding() not in (orphan, None))
    assert not is_alive(orphan)
    toy.let_go()

    assert command.wait().exits(0).result["causes"] == [["cache"]]
    assert {event["status"] for event in toy.events("BootEnded")} == {"done"}
    toy.assert_as_found()


def test_when_the_link_goes_silent_the_host_restores_itself(toy, relay):
    toy.plan["gates"]["lease"] = "5s"
    command = toy.run_until_flipped()
    relay.go_silent()
    toy.wait_for_the_keeper()
    toy.assert_as_found()
    assert not is_alive(toy.holding())

    ran = command.wait().exits(4)
    assert ran.result["restored"] is False
    assert "restores itself" in ran.said

    relay.come_back()
    toy.let_go()
    toy.plan["gates"]["lease"] = "60s"
    toy.assert_finds_the_cause()


def test_after_kill_9_the_host_restores_itself_and_restore_logs_in_to_verify(toy, relay, sshd):
    toy.plan["gates"]["lease"] = "5s"
    toy.run_until_flipped().end(signal.SIGKILL)
    toy.wait_for_the_keeper()
    toy.assert_as_found()
    assert not is_alive(toy.holding())
    eventually(lambda: processes_in(sshd.folder) == [sshd.pid])  # no ssh is left behind

    toy.bisect("restore").exits(0)
    assert not (toy.campaign / "custody.json").exists()


def test_one_hosts_expiry_voids_the_boot_and_restores_all(toy, sshd, tmp_path, port, stack):
    other = stack.enter_context(Toy(tmp_path / "other", port(), ThisMachine()))
    toy.plan["hosts"] = {"far": {**sshd.host(), "dir": other.dir}}
    toy.plan["checks"]["far_answers"] = other.plan["checks"]["answers"]
    toy.plan["services"]["store"] = {**other.service, "host": "far", "ready": ["far_answers"]}
    toy.service["needs"] = ["store"]
    for name, service in toy.plan["services"].items():
        service["commands"] = {
            "stop": "sh stop.sh",
            "start": f"echo {name} >> {tmp_path}/order; sh start.sh",
        }
    toy.plan["toggles"] = {"cache": key("cache", "off", service=["web", "store"])}
    toy.plan["gates"]["lease"] = "8s"
    command = toy.run_until_flipped()
    assert other.running()["cache"] == "off"
    boot = toy.events("BootStarted")[-1]["boot"]

    (toy.custodies()[0] / "lease").unlink()  # the first in sorted order is `far`
    eventually(lambda: toy.events("Restored"))
    command.end(signal.SIGTERM).exits(3)

    assert boot not in [event["boot"] for event in toy.events("Sampled")]
    assert (tmp_path / "order").read_text().split()[:4] == ["store", "web"] * 2
    toy.assert_as_found()
    other.assert_as_found()
