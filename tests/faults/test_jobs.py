"""Repros that overrun or leave children, and commands that are cut short."""

import signal
import subprocess

import pytest

from bisector.remote.keeper import processes
from tests.support.waiting import eventually


def test_a_repros_whole_tree_is_ended_before_the_next_run(toy):
    escape = "(setsid sh -c 'trap \"\" TERM; echo $$ > child; exec sleep 600' &)"
    escape += "; until test -s child; do sleep 0.02; done"
    look = "{ grep -s '^State:.[^Z]' /proc/$(cat child)/status || echo gone; } >> seen"
    first = f"if test -e child; then {look}; else {escape}; fi"
    toy.plan["repro"]["run"] = f"{first}; {toy.plan['repro']['run']}"

    toy.run_until_flipped().end(signal.SIGTERM).exits(3)

    assert set((toy.folder / "seen").read_text().splitlines()) == {"gone"}


def test_a_process_is_not_mistaken_for_a_job_with_the_same_id(stack):
    sleeper = stack.enter_context(subprocess.Popen(["sleep", "600"], start_new_session=True))
    stack.callback(sleeper.kill)
    found = processes.entry(sleeper.pid)
    job = processes.Job(found.pid, found.ticks, processes.boot_id(), "token")

    assert processes.members(job) == [found]
    assert processes.members(job._replace(ticks=found.ticks - 1)) == []
    assert processes.members(job._replace(boot="an earlier boot")) == []


def test_revert_is_on_record_before_apply_runs(toy):
    toy.plan["toggles"] = {
        "half": {"apply": "touch applied; sleep 600", "revert": "rm -f applied", "timeout": "20m"}
    }
    command = toy.launch("run", "plan.yaml")
    eventually((toy.folder / "applied").exists)
    command.end(signal.SIGKILL)
    toy.wait_for_the_keeper()

    assert not (toy.folder / "applied").exists()
    toy.assert_as_found()


@pytest.mark.quick
def test_a_revert_that_fails_is_never_called_restored(toy):
    toy.plan["toggles"]["knob"] = {
        "apply": "touch applied",
        "revert": "test ! -e stuck && rm -f applied",
    }
    command = toy.run_until_flipped()
    (toy.folder / "stuck").touch()

    assert "`revert knob` failed" in command.end(signal.SIGINT).exits(4).said
    toy.assert_as_found()  # the rest is put back all the same
    (toy.folder / "stuck").unlink()
    starts = toy.starts()
    toy.bisect("restore").exits(0)
    assert not (toy.folder / "applied").exists()
    assert toy.starts() == starts + 1
