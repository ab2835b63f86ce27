"""The Python interface, on real services."""

import json
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import bisector
from tests.support.machine import ThisMachine
from tests.support.toy import Toy
from tests.support.waiting import eventually


def start(pool, toy, **options):
    toy.save_plan()
    return pool.submit(bisector.run, toy.home / "plan.yaml", dir=toy.campaign, seed=1, **options)


@pytest.fixture
def pool(stack, toy):
    pool = stack.enter_context(ThreadPoolExecutor(2))
    stack.callback((toy.folder / "hold").unlink, missing_ok=True)
    return pool


@pytest.mark.quick
def test_two_campaigns_run_from_threads_and_one_is_cancelled(
    toy, pool, tmp_path, port, stack, capfd
):
    other = stack.enter_context(Toy(tmp_path / "other", port(), ThisMachine()))
    handlers = [signal.getsignal(each) for each in signal.valid_signals()]
    cancel, heard = threading.Event(), []
    (toy.folder / "hold").touch()
    held = start(pool, toy, cancel=cancel)
    eventually(toy.holding)

    def on_event(event):
        heard.append(event)
        if event.kind == "Restarted" and not cancel.is_set():
            assert toy.running()["cache"] == "off"
            cancel.set()

    finished = start(pool, other, on_event=on_event).result()

    assert (held.result().stopped_because, held.result().restored) == ("cancelled", True)
    assert (finished.outcome, finished.causes, finished.fix) == (
        "cause_found",
        [["cache"]],
        ["cache"],
    )
    assert finished.to_dict() == json.loads((other.campaign / "result.json").read_text())
    assert [event.kind for event in heard] == [event["event"] for event in other.events()]
    assert any("fix: confirmed" in event.text for event in heard)
    toy.assert_as_found()
    other.assert_as_found()
    assert capfd.readouterr() == ("", "")
    assert handlers == [signal.getsignal(each) for each in signal.valid_signals()]


def test_a_plan_given_as_a_mapping_is_applied_and_rolled_back(toy, monkeypatch):
    monkeypatch.chdir(toy.folder)
    assert bisector.run(toy.plan, allow="load").stopped_because == "permission"
    monkeypatch.chdir("/")
    campaign = bisector.Campaign.open(toy.campaign)

    assert campaign.resume(allow="restart").fix == ["cache"]
    assert (campaign.apply().kept, toy.running()["cache"]) == (True, "off")
    assert campaign.rollback().restored
    toy.assert_as_found()


def test_the_program_may_change_its_current_folder_meanwhile(toy, monkeypatch):
    monkeypatch.chdir(toy.folder)
    tried = bisector.try_flips(toy.plan, ["cache"], on_event=lambda _: monkeypatch.chdir("/"))

    assert (tried.exit_code, tried.dir) == (0, toy.campaign)
    assert toy.events()[-1]["event"] == "Ended"
    assert not (toy.campaign / "custody.json").exists()


@pytest.mark.parametrize("stopper", ["command", "thread"])
def test_stop_ends_a_campaign_and_not_the_program_that_runs_it(toy, pool, stopper):
    (toy.folder / "hold").touch()
    held = start(pool, toy)
    eventually(toy.holding)
    campaign = bisector.Campaign.open(toy.campaign)
    assert campaign.is_running
    toy.bisect("stop").exits(0) if stopper == "command" else campaign.stop()

    toy.assert_as_found()
    assert held.result().stopped_because == "cancelled"
    toy.let_go()
    assert campaign.resume().causes == [["cache"]]


def test_an_error_in_on_event_is_raised_after_the_restore(toy):
    def on_event(event):
        if event.kind == "Restarted":
            raise KeyError("the caller's own")

    toy.save_plan()
    with pytest.raises(KeyError, match="the caller's own"):
        bisector.run(toy.home / "plan.yaml", dir=toy.campaign, on_event=on_event)

    toy.assert_as_found()
    assert bisector.Campaign.open(toy.campaign).result().stopped_because == "cancelled"


def test_ctrl_c_in_the_calling_program_restores_first(toy):
    (toy.folder / "hold").touch()
    program = (
        "import bisector, signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try: bisector.run('plan.yaml', seed=1)\n"
        "except KeyboardInterrupt: print(bisector.Campaign.open().result().restored)"
    )
    command = toy.launch("-c", program, command=(sys.executable,))
    eventually(toy.holding)

    assert command.end(signal.SIGINT).exits(0).out == "True\n"
    toy.assert_as_found()


GOOD = {"version": 1, "repro": {"run": "true"}, "toggles": {"a": {"env": "A", "to": 1}}}


@pytest.mark.parametrize(
    ("plan", "options", "error", "says"),
    [
        ({**GOOD, "togles": {}}, {}, bisector.PlanError, "togles"),
        ({**GOOD, "name": object()}, {}, bisector.PlanError, "holds only text"),
        ("missing.yaml", {}, bisector.PlanError, "missing.yaml"),
        (GOOD, {"allow": "all"}, bisector.UsageError, "one of read_only"),
        (GOOD, {"seed": "1"}, bisector.UsageError, "whole number"),
        (GOOD, {"amend": True, "fresh": True}, bisector.UsageError, "Give one"),
    ],
)
def test_bad_input_raises_and_writes_nothing(tmp_path, monkeypatch, plan, options, error, says):
    monkeypatch.chdir(tmp_path)

    with pytest.raises(error, match=says):
        bisector.run(plan, **options)
    assert not list(tmp_path.iterdir())
