"""What a restore sees of a service that bisect did not start, and what it says that it cannot."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.support.awkward import AS_FOUND, Commands, CommandsWithRunCheck, RestartCommand, Systemd
from tests.support.machine import processes_in, program
from tests.support.toy import key
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def test_a_copy_that_drains_is_waited_for_though_ready_is_only_a_command(awkward):
    toy = awkward(CommandsWithRunCheck, drains=4)  # longer than a stop is usually given
    command = toy.run_until_flipped()
    assert toy.copies() == [{**AS_FOUND, "cache": "off"}]
    toy.set_quirks()

    assert command.end(signal.SIGTERM).exits(3).result["restored"] is True
    toy.assert_as_found()


def test_a_ready_check_that_reads_a_pid_file_is_believed_too(awkward):
    toy = awkward(Commands, drains=5, detaches=True)
    alive = "grep -qs '^State:.[^Z]' /proc/$(cat server.pid)/status && sleep 0.5"
    toy.plan["checks"]["answers"] = {"run": alive}
    toy.run_until_flipped()

    assert toy.copies() == [{**AS_FOUND, "cache": "off"}]


def test_a_stopped_check_that_fails_in_the_restore_is_not_passed_over(awkward):
    toy = awkward(Commands)
    toy.plan["checks"]["freed"] = {"run": "test ! -e memory-held && sleep 0.3"}
    toy.service |= {"stopped": ["freed"], "ready_within": "4s"}
    command = toy.run_until_flipped()
    (toy.folder / "memory-held").touch()

    assert "freed did not pass" in command.end(signal.SIGTERM).exits(4).said
    toy.assert_as_found()  # it is started all the same, so as not to be left down
    (toy.folder / "memory-held").unlink()
    toy.bisect("restore").exits(0)


def test_a_supervisors_copy_that_will_not_stop_is_reported_and_not_killed(awkward):
    toy = awkward(Commands, deaf=True)
    loop = "while read -r _; do sh start.sh </dev/null; done <>orders"  # so it meets no end of file
    toy.sh(f"mkfifo orders; ({loop} >/dev/null 2>&1 &)")
    toy.service["commands"]["start"] = "echo start > orders"
    toy.service["ready_within"] = "4s"
    toy.plan["checks"]["no_word"] = {"run": "sleep 0.3"}
    toy.service["stopped"] = ["no_word"]
    command = toy.run_until_flipped()
    flipped = toy.running()
    ran = command.end(signal.SIGTERM).exits(4)

    assert f"process {flipped['pid']} " in ran.said
    assert (ran.result["restored"], toy.running()) == (False, flipped)
    os.kill(flipped["pid"], signal.SIGKILL)
    toy.bisect("restore").exits(0)
    toy.assert_as_found()


def test_a_service_comes_back_with_the_variable_that_it_was_found_with(awkward):
    toy = awkward(Commands)
    toy.sh("sh stop.sh")
    eventually(lambda: not toy.copies())
    toy.sh("TOY_MODE=by:hand TOY_OTHER=1 sh start.sh")
    eventually(toy.running)
    toy.plan["toggles"] |= {name: {"env": f"TOY_{name}", "to": 0} for name in ("MODE", "SUSPECT")}
    result = toy.run(env={**os.environ, "TOY_SUSPECT": "1"}).exits(0).result

    assert toy.copies() == [{**AS_FOUND, "TOY_MODE": "by:hand"}]
    assert [note for note in result["unobserved"] if note.endswith("no toggle sets: TOY_OTHER.")]


def test_a_flag_that_does_not_read_back_as_found_is_exit_4(awkward):
    toy = awkward(Commands)
    (toy.folder / "serve.sh").write_text(f"exec {toy.command} --size 2\n")  # edited since its start
    (toy.folder / "start.sh").write_text("sh serve.sh >>server.log 2>&1 &\n")
    toy.service["launch"] = "serve.sh"
    toy.plan["toggles"]["size"] = {"flag": "--size", "to": 3}
    ran = toy.run_until_flipped().end(signal.SIGTERM).exits(4)

    assert 'has --size="2", and was found with no --size' in ran.said
    assert "was accepted" in toy.bisect("restore", "--accept-edits").exits(0).said
    assert toy.bisect("status", "--json").result["restored"] is False


def test_what_cannot_be_observed_is_said_before_and_after(awkward):
    toy = awkward(Commands)
    toy.service |= {"commands": {"restart": "cp server.conf loaded.conf"}, "ready": ["loaded"]}
    toy.plan["checks"] = {"loaded": {"run": "true"}}
    toy.plan["repro"]["run"] = "grep -qs off loaded.conf"
    toy.plan["gates"]["budget"] = {"restarts": 2}
    assert "is seen to end only if" in toy.run("--dry-run").exits(0).said
    ran = toy.run().exits(3)

    assert "No process of web was seen to end or start" in ran.result["unobserved"][0]
    assert "verified but for this: - No process of web" in ran.said
    assert "No process of" in (toy.campaign / "report.md").read_text()


@pytest.mark.parametrize("found_log", ["found.log", os.devnull])
def test_a_restored_service_does_not_write_to_a_deleted_file(awkward, found_log):
    toy = awkward(Commands)
    toy.sh("sh stop.sh")
    eventually(lambda: not toy.copies())
    toy.sh(f"{toy.command} >>{found_log} 2>&1 &")
    eventually(toy.running)
    toy.service["commands"]["start"] = f"{toy.command} &"
    result = toy.run_until_flipped().end(signal.SIGTERM).exits(3).result
    output = Path(os.readlink(f"/proc/{toy.running()['pid']}/fd/1"))

    assert '"cache": "on"' in output.read_text().splitlines()[-1]
    if found_log == os.devnull:
        assert str(output) in " ".join(result["unobserved"])
        assert len(list(output.parent.glob("*.out"))) == 1
    else:
        assert output == toy.folder / found_log


def test_a_service_that_restarted_itself_on_a_flipped_file_is_not_spared(awkward):
    toy = awkward(Commands)
    toy.service["validate"] = "test -e validating || { touch validating; sleep 600; }"
    command = toy.launch("run", "plan.yaml", "--json")
    eventually((toy.folder / "validating").exists)
    toy.sh("sh stop.sh")
    eventually(lambda: not toy.copies())
    toy.start()
    assert toy.running()["cache"] == "off"
    command.end(signal.SIGTERM).exits(3)
    toy.assert_as_found()


def test_the_keeper_alone_spares_a_boot_that_runs_as_found(awkward):
    toy = awkward(Commands)
    toy.plan["search"]["confidence"] = 0.99
    wait = (
        "test $(ls copies | wc -l) = 1 || grep -q off server.conf || { touch as-found; sleep 600; }"
    )
    toy.plan["repro"]["run"] = f"{wait}; {toy.plan['repro']['run']}"
    command = toy.launch("run", "plan.yaml", "--json", "--seed", 1)
    eventually((toy.folder / "as-found").exists)
    before = toy.running()
    command.end(signal.SIGKILL)
    toy.wait_for_the_keeper()

    assert toy.running() == before
    toy.assert_as_found()


def test_a_flip_that_a_full_disk_refused_costs_no_restart(awkward):
    toy = awkward(Systemd)
    toy.sh("mkdir /srv/etc && mount -t tmpfs -o size=64k tmpfs /srv/etc")
    toy.sh("mv server.conf /srv/etc/ && ln -s /srv/etc/server.conf .")
    toy.sh("cat /dev/zero > /srv/etc/filler", check=False)
    ran = toy.run().exits(3)

    assert "No space" in ran.said
    assert (ran.result["restarts"], toy.starts(), toy.running()["cache"]) == (0, 1, "on")


def test_traffic_to_a_socket_does_not_start_a_unit_on_a_removed_drop_in(awkward):
    toy = awkward(Systemd)
    toy.machine.write("/etc/systemd/system/toy.socket", "[Socket]\nListenStream=127.0.0.1:8000\n")
    toy.sh("systemctl stop toy; systemctl daemon-reload; systemctl start toy.socket toy")
    toy.plan["toggles"]["mode"] = {"env": "TOY_MODE", "to": 1}
    command = toy.run_until_flipped()
    assert toy.running()["TOY_MODE"] == "1"
    toy.sh("systemd-run timeout 120 sh -c 'while sleep 0.01; do curl -sm 9 127.0.0.1:8000; done'")

    assert command.end(signal.SIGTERM).exits(3).result["restored"] is True
    toy.assert_as_found()


def test_a_restore_that_a_shutdown_defeated_is_finished_after_the_reboot(awkward):
    toy = awkward(Systemd)
    toy.service |= {"drain": "touch drained", "undrain": "rm -f drained"}
    command = toy.run_until_flipped()
    # Until it reboots, systemd refuses to start it, as it does once it is shutting down.
    refusing = "/run/systemd/system/toy.service.d"
    toy.sh(f"mkdir -p {refusing}; printf '[Service]\\nExecStartPre=false' > {refusing}/no.conf")
    command.end(signal.SIGTERM).exits(4)
    assert "drained" in toy.faults()
    toy.machine.power_off()
    toy.machine.power_on()
    toy.wait_for_the_keeper()

    toy.assert_as_found()


@pytest.mark.parametrize("role", ["process", "repro"])
def test_a_redis_that_detaches_and_rewrites_its_title_is_ended(awkward, port, role):
    toy, number = awkward(Commands), port()
    redis = f"{program('redis-server')} --port {number} --save '' --pidfile '' --daemonize yes"
    if role == "process":
        toy.plan["checks"]["pong"] = {"run": f"redis-cli -p {number} ping"}
        toy.plan["services"]["store"] = {"process": redis, "ready": ["pong"]}
        toy.plan["toggles"] = {"cache": key("cache", "off", service=["web", "store"])}
    else:
        wait = f"until redis-cli -p {number} ping; do sleep 0.05; done"
        toy.plan["repro"]["run"] = f"{redis}; {wait}; {toy.plan['repro']['run']}"
    toy.assert_finds_the_cause()

    assert processes_in(toy.folder) == [toy.running()["pid"]]


def test_a_custody_that_vanished_is_not_taken_for_a_restore(awkward):
    toy = awkward(Commands)
    toy.plan["toggles"] = {"mode": {"env": "TOY_MODE", "to": 1}}
    toy.plan["repro"]["run"] = (
        "test $(ls copies | wc -l) = 1 || { touch flipped; sleep 600; }; false"
    )
    command = toy.launch("run", "plan.yaml")
    eventually((toy.folder / "flipped").exists)
    shutil.rmtree(toy.custodies()[0])
    command.end(signal.SIGKILL)

    assert toy.running()["TOY_MODE"] == "1"
    assert "no keeper left word of a restore" in toy.bisect("restore").exits(4).said


def test_a_copy_that_had_to_be_ended_is_told_of_once(awkward):
    toy = awkward(Commands, leaves_a_worker=True)
    toy.plan["search"]["confidence"] = 0.8
    toy.assert_finds_the_cause()

    assert ["The stop of web left" in note["message"] for note in toy.events("Noted")] == [True]


@pytest.mark.parametrize("how", ["restart", "stopped"])
def test_a_draining_copy_is_not_taken_for_a_proxy(awkward, how):
    toy = awkward(RestartCommand if how == "restart" else Commands, drains=4)
    toy.set_quirks(loads=5 if how == "restart" else 0)
    if how == "stopped":  # which passes while the old copy still holds its port
        toy.service["commands"]["stop"] = "sh stop.sh; rm server.pid"
        toy.plan["checks"]["no_pid"] = {"run": "test ! -e server.pid"}
        toy.service["stopped"] = ["no_pid"]
    command = toy.run_until_flipped()
    toy.set_quirks()

    assert command.end(signal.SIGTERM).exits(3).result["restored"] is True
    assert {run["boot"] for run in toy.events("Sampled")} == {"boot-00"}
    toy.assert_as_found()


def test_behind_a_proxy_every_restart_by_a_supervisor_is_waited_for(awkward, port):
    toy, front = awkward(Commands, drains=2), port()
    (toy.folder / "haproxy.cfg").write_text(
        "defaults\n timeout connect 1s\n timeout client 9s\n timeout server 9s\n retries 0\n"
        f"listen front\n bind 127.0.0.1:{front}\n server app 127.0.0.1:{toy.port}\n"
    )
    toy.sh(f"{program('haproxy')} -D -f haproxy.cfg")
    toy.sh("sh stop.sh")
    eventually(lambda: not toy.copies())
    toy.sh(f"(while sleep 1; do {toy.command}; done >/dev/null 2>&1 &)")
    eventually(toy.running)
    toy.service["commands"] = {"restart": "sh stop.sh"}
    toy.plan["checks"]["answers"] = {"http": f"http://127.0.0.1:{front}/"}
    toy.assert_finds_the_cause()

    toy.assert_each_run_met_its_own_boot()


def test_a_colleagues_session_in_the_tmux_that_start_launched_is_left_alone(awkward):
    toy = awkward(Commands)
    tmux = f"{program('tmux')} -S tmux.socket"
    toy.service["commands"]["start"] = f"{tmux} new-session -d 'exec {toy.command}'"
    command = toy.run_until_flipped()
    toy.sh(f"{tmux} new-session -d -s training 'sleep 600'")

    assert command.end(signal.SIGTERM).exits(3).result["restored"] is True
    assert "training" in toy.sh(f"{tmux} list-sessions")
    toy.assert_as_found()


def test_a_graceful_restart_keeps_its_old_copy_until_the_restore(awkward):
    toy = awkward(RestartCommand, retires=True)
    toy.service |= {
        "commands": {"restart": "sh stop.sh; sleep 0.5; sh start.sh"},
        "ready_within": "6s",
    }
    wait = "test $(ls copies | wc -l) -lt 3 || { touch third; sleep 600; }"
    toy.plan["repro"]["run"] = f"{wait}; {toy.plan['repro']['run']}"
    command = toy.launch("run", "plan.yaml", "--json", "--seed", 1)
    eventually((toy.folder / "third").exists)
    assert len(toy.copies()) == 2

    assert command.end(signal.SIGTERM).exits(3).result["restored"] is True
    toy.assert_as_found()


def test_a_server_that_is_unready_a_moment_before_it_ends_is_still_compared(awkward):
    toy = awkward(Commands, drains=0.5, drains_unready=True, loads=1.5)
    result = toy.run_until_flipped().end(signal.SIGTERM).exits(3).result

    assert result["restored"] is True
    assert not any("not compared" in note for note in result["unobserved"])


def test_a_value_that_is_worked_out_at_each_start_is_no_fault_and_a_secret_stays_hidden(awkward):
    toy = awkward(Commands)
    toy.sh("sh stop.sh")
    eventually(lambda: not toy.copies())
    (toy.folder / "serve.sh").write_text(f"exec {toy.command} --api-key hunter2-$$\n")
    (toy.folder / "start.sh").write_text("sh serve.sh >/dev/null 2>&1 &\n")
    toy.start()
    toy.service["launch"] = "serve.sh"
    toy.plan["toggles"]["fixed"] = {"flag": "--api-key", "to": 0}
    result = toy.run_until_flipped().end(signal.SIGTERM).exits(3).result

    assert result["restored"] is True
    assert 'web has --api-key="[redacted]", and was found with' in result["unobserved"][0]
    assert "hunter2" not in " ".join(result["unobserved"])
