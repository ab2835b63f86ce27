"""Campaigns on real systemd, over SSH."""

import shutil
import signal

import pytest

from tests.support.toy import CONF, Toy, key
from tests.support.waiting import eventually


class Unit(Toy):
    """The toy server as a unit that systemd restarts by itself, as production's would."""

    def start(self):
        script = f"export TOY_FIXED=1\nexec python3 -S server.py {self.port}\n"
        (self.folder / "serve.sh").write_text(script)
        service = f"WorkingDirectory={self.dir}\nExecStart=sh serve.sh\nRestart=always"
        self.machine.add_unit("toy", service)
        eventually(self.running)
        del self.service["commands"], self.service["log"]
        self.service["systemd"] = "toy"
        self.over_ssh(**self.machine.host())

    def stop(self):
        """The box takes it along."""

    def invocation(self):
        return self.sh("systemctl show --value -p InvocationID toy")

    def assert_as_found(self):
        running = eventually(self.running)
        del running["pid"]
        assert self.conf.read_bytes() == CONF
        assert running == {
            "cache": "on",
            "workers": "4",
            "starts": "yes",
            "TOY_FIXED": "1",
            "argv": [],
        }
        units = self.machine.root / "etc/systemd/system"
        assert not list(units.glob("toy.service.d/*"))
        eventually(lambda: not list(units.rglob("bisect-keeper*")))


@pytest.fixture
def unit(box, tmp_path, stack):
    return stack.enter_context(Unit(box.root / "srv/toy", 8000, box, home=tmp_path / "home"))


def test_a_user_with_sudo_finds_the_cause_through_a_jump_host(unit, box, sshd):
    unit.over_ssh(**box.host("ops", before=sshd.entry("jump"), ProxyJump="jump"), sudo=True)
    unit.plan["toggles"] |= {
        "mode": {"env": "TOY_MODE", "to": '100% "safe" \\ $HOME'},
        "beaten": {"env": "TOY_FIXED", "to": 0},  # the script's export beats a drop-in
        "broken": key("starts", "no"),
    }
    unit.fails_if("get('TOY_MODE') != '100% \"safe\" \\\\ $HOME'")
    unit.plan["checks"]["one_boot"] = {
        "log": "web",
        "count": "starting with",
        "expect": {"equals": 1},
    }
    unit.plan["guards"] = ["one_boot"]
    result = unit.run().exits(0).result

    assert (result["causes"], result["fix"]) == ([["mode"]], ["mode"])
    assert (result["toggles"]["beaten"], result["toggles"]["broken"]) == (
        "not_applied",
        "did_not_start",
    )
    assert result["restarts"] > 6  # more than the start limit would allow
    unit.assert_as_found()
    assert not (box.root / "etc/systemd/system/toy.service.d").exists()

    unit.bisect("apply").exits(0)
    unit.sh("systemctl restart toy")
    assert eventually(unit.running)["TOY_MODE"] == '100% "safe" \\ $HOME'
    unit.bisect("rollback").exits(0)
    unit.assert_as_found()


def test_a_missing_permission_is_told_before_anything_changes(unit, box):
    before = unit.invocation()
    for sudo, owner, complaint in [
        (True, "root", "with sudo and no password"),
        (False, "root", "cannot be replaced"),
        (False, "guest", "may not restart"),
    ]:
        unit.sh(f"chown -R {owner}: .")
        unit.over_ssh(**box.host("guest"), sudo=sudo)

        assert complaint in unit.run().exits(3).said
        assert (unit.invocation(), unit.events("Sampled")) == (before, [])
        unit.assert_as_found()
        shutil.rmtree(unit.campaign, ignore_errors=True)  # a failed login makes none


def test_units_that_stop_along_with_it_are_started_again(unit, box):
    box.add_unit("router", "ExecStart=sleep 600\n[Unit]\nRequires=toy.service")
    box.add_unit("worker", "ExecStart=sleep 600\n[Unit]\nPartOf=router.service")
    box.add_unit("retired", "ExecStart=sleep 600\n[Unit]\nPartOf=toy.service")
    box.sh("systemctl stop retired")
    unit.plan["gates"]["lease"] = "6s"
    states = "systemctl is-active router worker retired"
    command = unit.run_until_flipped()
    assert box.sh(states, check=False).split() == ["active", "active", "inactive"]

    command.end(signal.SIGKILL)
    unit.wait_for_the_keeper()
    assert box.sh(states, check=False).split() == ["active", "active", "inactive"]


def test_a_transient_unit_is_refused(unit, box):
    box.sh("systemd-run --unit passing sleep 600")
    unit.service["systemd"] = "passing"

    assert "is a transient unit" in unit.run().exits(3).said
    assert box.sh("systemctl is-active passing") == "active\n"


def test_a_crash_that_systemd_hides_is_still_seen(unit):
    unit.fails_if("cache == 'on' and ask('/crash')")
    unit.plan["repro"]["on_crash"] = "failed"

    assert unit.run().exits(0).result["causes"] == [["cache"]]
    unit.assert_as_found()


def test_a_killed_keeper_comes_back_and_restores_with_no_controller(unit):
    unit.plan["gates"]["lease"] = "6s"
    assert "also after a reboot" in unit.bisect("run", "plan.yaml", "--dry-run").exits(0).said
    unit.run_until_flipped().end(signal.SIGKILL)
    unit.sh("systemctl kill --signal KILL 'bisect-keeper-*'; systemctl daemon-reload")
    unit.wait_for_the_keeper()

    unit.assert_as_found()


def test_a_new_boot_id_ends_the_lease_at_once(unit, box):
    unit.plan["gates"]["lease"] = "1h"
    unit.plan["toggles"]["mode"] = {"env": "TOY_MODE", "to": 1}
    unit.run_until_flipped().end(signal.SIGKILL)
    box.power_off()
    assert b"cache off" in unit.conf.read_bytes()
    box.power_on()
    unit.wait_for_the_keeper()

    unit.assert_as_found()
    unit.let_go()
    assert unit.run().exits(0).result["causes"] == [["cache"]]


def test_a_full_disk_does_not_block_the_restore(unit, box):
    small = "mount -t tmpfs -o size=2m tmpfs"
    box.sh(f"mkdir -p /var/lib/bisect /srv/etc && {small} /var/lib/bisect && {small} /srv/etc")
    unit.sh("mv server.conf /srv/etc/ && ln -s /srv/etc/server.conf .")
    (unit.folder / "hold").touch()
    command = unit.launch("run", "plan.yaml", "--json", "--seed", 1)
    eventually(unit.holding)
    for folder in ("/var/lib/bisect", "/srv/etc"):
        assert "No space" in box.sh(f"cat /dev/zero 2>&1 > {folder}/filler", check=False)

    assert command.end(signal.SIGTERM).exits(3).result["restored"] is True
    assert (unit.sh("cat server.conf"), unit.running()["cache"]) == (CONF.decode(), "on")

    box.sh("cat /dev/zero >> /srv/etc/filler; rm /var/lib/bisect/filler", check=False)
    unit.let_go()
    assert "No space" in unit.run().exits(3).said
    assert (unit.sh("cat server.conf"), unit.running()["cache"]) == (CONF.decode(), "on")


def test_a_user_unit_has_a_user_keeper(unit, box):
    box.sh(
        "systemctl disable --now toy; chown -R guest: /srv/toy; mkdir -p /var/lib/systemd/linger"
    )
    box.write(
        "/etc/systemd/system/user@.service.d/env.conf",
        "[Service]\nEnvironment=XDG_RUNTIME_DIR=/run/user/%i\n",
    )
    box.write(
        "/etc/systemd/user/toy.service",
        "[Service]\nWorkingDirectory=/srv/toy\nExecStart=sh serve.sh\n",
    )
    box.sh(
        "touch /var/lib/systemd/linger/guest; systemctl daemon-reload; systemctl start user@1501"
    )
    as_guest = "sudo -u guest XDG_RUNTIME_DIR=/run/user/1501 systemctl --user"
    box.sh(f"{as_guest} start toy")
    eventually(unit.running)
    unit.over_ssh(**box.host("guest"))
    unit.service["user_unit"] = True
    unit.plan["toggles"]["mode"] = {"env": "TOY_MODE", "to": 1}
    command = unit.run_until_flipped()

    assert unit.running()["TOY_MODE"] == "1"
    assert "bisect-keeper-" in box.sh(f"{as_guest} list-units --state active")
    assert command.end(signal.SIGTERM).exits(3).result["restored"] is True
    unit.assert_as_found()
    assert not list((box.root / "home/guest/.config").rglob("*bisect*"))


def test_init_reads_a_unit_over_ssh(unit, box):
    options = ("--ssh", "box", "--ssh-config", box.host()["ssh_config"], "--output", "drafted.yaml")
    unit.bisect("init", "toy.service", *options).exits(0)

    assert "TOY_FIXED" in (unit.home / "drafted.yaml").read_text()
    unit.bisect("validate", "drafted.yaml").exits(0)
