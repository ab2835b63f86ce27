"""The controller is stopped, killed, suspended or hung, and the keeper is killed."""

import fcntl
import os
import shutil
import signal
import time

import pytest

from tests.support.machine import git, is_alive, processes_in
from tests.support.toy import CONF
from tests.support.waiting import eventually


def watchdogs(toy):
    return processes_in(toy.machine.custodies)


def resume_without_repeats(toy):
    finished = toy.events("BootEnded")
    toy.let_go()
    toy.assert_finds_the_cause()
    names = [event["boot"] for event in toy.events("BootStarted")]
    assert len(names) == len(set(names))
    assert toy.events("BootEnded")[: len(finished)] == finished
    assert [event["node"] for event in toy.events("NodeStarted")].count("baseline") == 1


def test_each_signal_restores_and_the_same_command_resumes(toy):
    for sent in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        result = toy.run_until_flipped().end(sent).exits(3).result
        assert (result["outcome"], result["stopped_because"]) == ("stopped", "signal"), sent
        assert result["restored"] is True
        toy.assert_as_found()
        assert not is_alive(toy.holding())
        assert not watchdogs(toy)
    resume_without_repeats(toy)


def test_a_signal_is_heard_when_no_request_takes_long(toy):
    del toy.plan["services"]
    toy.plan["repro"]["run"] = (
        "grep -q off server.conf || exit 1; test -e told || kill $(cat pid); touch told"
    )
    command = toy.launch("run", "plan.yaml", "--json")
    (toy.folder / "pid").write_text(str(command.process.pid))

    assert command.wait().exits(3).result["restarts"] == 1
    assert toy.conf.read_bytes() == CONF


def test_a_restore_is_deaf_to_further_signals(toy):
    toy.service["commands"]["start"] = "sleep 0.5; sh start.sh"
    command = toy.run_until_flipped()
    while not toy.events("Ended"):
        os.killpg(command.process.pid, signal.SIGINT)
        time.sleep(0.05)

    command.wait().exits(3)
    toy.assert_as_found()


@pytest.mark.parametrize("takes", [2, 600])
def test_a_signal_while_the_server_is_starting_leaves_no_flipped_copy(toy, takes):
    toy.plan["toggles"] = {
        "slow": {
            "file": "server.conf",
            "find": "cache on",
            "replace": f"cache off\nstart_takes {takes}",
        }
    }
    # This stop command can only reach a server that already listens.
    toy.service["commands"]["stop"] = f"{toy.machine.python} client.py {toy.port} && sh stop.sh"
    command = toy.launch("run", "plan.yaml")
    eventually(lambda: toy.starts() == 2)

    command.end(signal.SIGINT).exits(3)
    toy.assert_as_found()
    assert len(processes_in(toy.folder)) == 1


@pytest.mark.quick
@pytest.mark.one_python
def test_bisect_stop_returns_once_the_service_is_back(toy):
    command = toy.run_until_flipped()

    toy.bisect("stop").exits(0)
    toy.assert_as_found()
    command.wait().exits(3)


@pytest.mark.quick
@pytest.mark.one_python
def test_after_kill_9_the_keeper_restores_alone(toy):
    toy.run_until_flipped().end(signal.SIGKILL)
    toy.wait_for_the_keeper()

    toy.assert_as_found()
    assert not is_alive(toy.holding())
    eventually(lambda: not toy.custodies() and not watchdogs(toy))
    resume_without_repeats(toy)


def test_a_controller_suspended_past_its_lease_counts_nothing_from_that_boot(toy):
    toy.plan["gates"]["lease"] = "4s"
    command = toy.run_until_flipped()
    boot = toy.events("BootStarted")[-1]["boot"]
    command.process.send_signal(signal.SIGSTOP)
    toy.wait_for_the_keeper()
    toy.assert_as_found()

    toy.let_go()
    assert command.end(signal.SIGCONT).exits(0).result["causes"] == [["cache"]]
    assert boot not in [event["boot"] for event in toy.events("Sampled")]
    toy.assert_as_found()


def test_a_hung_controller_stops_renewing(toy):
    # Nobody reads its progress, so once the pipe is full it blocks with its threads still running.
    reader, writer = os.pipe()
    toy.plan["gates"]["lease"] = "4s"
    command = toy.run_until_flipped(stderr=writer)
    os.read(reader, 1 << 20)
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    toy.let_go()
    toy.wait_for_the_keeper()

    assert command.process.poll() is None
    toy.assert_as_found()
    os.close(writer)
    os.close(reader)
    assert command.wait().exits(0).result["causes"] == [["cache"]]


def test_a_killed_watchdog_is_replaced_and_still_restores(toy):
    toy.plan["gates"]["lease"] = "8s"
    command = toy.run_until_flipped()
    (first,) = watchdogs(toy)
    os.kill(first, signal.SIGKILL)
    eventually(lambda: set(watchdogs(toy)) - {first})

    command.end(signal.SIGKILL)
    toy.wait_for_the_keeper()
    toy.assert_as_found()


@pytest.fixture
def abandoned(toy):
    """Controller and watchdog are both dead, and the service is still flipped."""
    command = toy.run_until_flipped()
    command.process.send_signal(signal.SIGSTOP)
    for pid in watchdogs(toy):
        os.kill(pid, signal.SIGKILL)
    command.end(signal.SIGKILL)
    assert toy.running()["cache"] == "off"
    toy.let_go()


@pytest.mark.quick
def test_restore_needs_neither_the_plan_nor_the_journal(toy, abandoned):
    toy.plan = {}
    (toy.campaign / "plan.yaml").unlink()
    (toy.campaign / "journal.jsonl").write_text("damaged\nthroughout\n")

    toy.bisect("restore").exits(0)
    toy.assert_as_found()
    assert not toy.custodies()


def test_a_person_on_the_host_can_restore_with_no_campaign_folder(toy, abandoned):
    (custody,) = toy.custodies()
    assert (custody / "files/0.original").read_bytes() == CONF
    assert custody.stat().st_mode & 0o777 == 0o700

    assert toy.sh(f"{toy.machine.python} {custody}/keeper.py restore") == "Restored.\n"
    toy.assert_as_found()


def test_fresh_never_drops_an_undo(toy, abandoned):
    toy.assert_finds_the_cause("--fresh")


def test_no_other_folder_takes_a_flipped_file_for_an_original_or_vouches_for_it(toy, abandoned):
    assert "is locked by" in toy.run("--dir", "other").exits(3).said
    assert "is locked by" in toy.run("--dry-run").exits(3).said

    git(toy.folder, "clone", toy.campaign, "copy")
    shutil.copy(toy.campaign / "journal.jsonl", toy.folder / "copy")
    assert "is locked by" in toy.bisect("restore", "copy").exits(4).said


def test_an_unhealthy_restore_is_tried_twice_and_then_left_to_a_person(toy):
    toy.service["commands"]["start"] = "echo >> tries; test ! -e never-start && sh start.sh"
    toy.plan["gates"]["notify"] = "cat > told"
    command = toy.run_until_flipped()
    (toy.folder / "never-start").touch()
    (toy.folder / "tries").unlink()
    ran = command.end(signal.SIGTERM).exits(4)

    assert ran.result["restored"] is False
    assert "bisect restore" in ran.said
    assert (toy.folder / "tries").read_text() == "\n\n"
    assert toy.conf.read_bytes() == CONF
    assert '"restored": false' in (toy.folder / "told").read_text()
    assert "is locked by" in toy.run("--dir", "other").exits(3).said

    (toy.folder / "never-start").unlink()
    toy.bisect("restore").exits(0)
    toy.assert_as_found()
    assert toy.bisect("status", "--json").result["restored"] is True
