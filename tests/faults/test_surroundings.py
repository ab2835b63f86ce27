"""The machine round the controller: its clock, its streams, its home, and other campaigns."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from bisector.journal.folder import Folder
from bisector.model.errors import StopReason
from bisector.remote.keeper import layout
from tests.support.cli import BISECT
from tests.support.machine import ThisMachine
from tests.support.toy import Toy
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]


def patched(tmp_path, code):
    """An environment in which the controller, and no other program, first runs `code`."""
    (tmp_path / "shim").mkdir()
    (tmp_path / "shim/sitecustomize.py").write_text(code)
    return {**os.environ, "PYTHONPATH": str(tmp_path / "shim")}


@pytest.mark.parametrize("step", [-3600, 24 * 3600])
def test_a_step_of_the_wall_clock_changes_no_wait_and_no_budget(toy, tmp_path, step):
    stepped = f"({step} if os.path.exists({str(toy.folder / 'stepped')!r}) else 0)"
    shim = f"import os, time\nreal = time.time\ntime.time = lambda: real() + {stepped}\n"
    late = "(sleep 0.5; touch stepped; sleep 0.3; sh start.sh) &"
    toy.service["commands"]["start"] = f"if test -e stepped; then sh start.sh; else {late} fi"
    result = toy.run(env=patched(tmp_path, shim)).exits(0).result

    assert (result["causes"], (toy.folder / "stepped").exists()) == ([["cache"]], True)
    assert result["seconds"] < 3000
    toy.assert_as_found()


@pytest.mark.parametrize("closing", [">&-", "<&- >&- 2>&-"])
def test_closed_standard_streams_are_no_fault(toy, closing):
    toy.run(command=("sh", "-c", f'exec "$@" {closing}', "sh", BISECT)).exits(0)

    assert toy.bisect("status", "--json").result["causes"] == [["cache"]]
    toy.assert_as_found()


@pytest.mark.parametrize("home", ["~", "/nonexistent"])
def test_a_user_with_no_home_gets_a_state_folder_of_their_own(monkeypatch, home):
    monkeypatch.delenv("BISECT_STATE_DIR")
    monkeypatch.setattr(os, "geteuid", lambda: 22123)
    monkeypatch.setattr(os.path, "expanduser", lambda _: home)

    assert layout.state_root() in ("/var/tmp/bisect-22123", "/tmp/bisect-22123")


def test_a_fault_of_our_own_restores_and_leaves_its_traceback_in_the_debug_log(toy, tmp_path):
    shim = (
        "import zlib\nreal = zlib.crc32\n"
        "zlib.crc32 = lambda b, *r: 1 / 0 if b'Sampled' in b and b'boot-01' in b else real(b, *r)\n"
    )
    toy.save_plan()
    done = subprocess.run(
        [BISECT, "run", "plan.yaml", "--json"],
        cwd=toy.home,
        env=patched(tmp_path, shim),
        capture_output=True,
        text=True,
    )
    log = (toy.campaign / "debug.log").read_text()

    assert (done.returncode, json.loads(done.stdout)["stopped_because"]) == (3, "error")
    assert "Traceback" not in done.stderr
    assert "ZeroDivisionError: division by zero" in log
    assert "sh stop.sh" in log
    toy.assert_as_found()


def test_every_stop_reason_is_in_the_schema_and_the_docs():
    schema = json.loads((ROOT / "schemas/result.schema.json").read_text())
    docs = (ROOT / "docs/results.md").read_text()

    assert set(schema["properties"]["stopped_because"]["enum"]) == {*get_args(StopReason), None}
    assert [word for word in get_args(StopReason) if f"| `{word}` |" not in docs] == []


@pytest.fixture
def second(toy, tmp_path, port, stack):
    """Another service, whose campaign is run from the same folder."""
    other = stack.enter_context(Toy(tmp_path / "second", port(), ThisMachine(), home=toy.home))
    other.plan |= {"name": "second", "hosts": {"local": {"dir": other.dir}}}
    other.campaign = toy.home / ".bisect/second"
    return other


@pytest.mark.parametrize("folder", [".bisect/toy", "elsewhere"])
def test_stop_picks_the_campaign_that_runs_and_not_the_latest(toy, second, folder):
    command = toy.run_until_flipped("--dir", folder)
    second.run().exits(0)

    assert folder in second.bisect("stop").exits(0).said
    toy.assert_as_found()
    command.wait().exits(3)


def test_stop_does_not_guess_between_two_that_run(toy, second):
    commands = [toy.run_until_flipped(), second.run_until_flipped()]

    assert ".bisect/second, .bisect/toy" in toy.bisect("stop").exits(2).said
    assert (toy.running()["cache"], second.running()["cache"]) == ("off", "off")
    for command in commands:
        command.end(signal.SIGTERM).exits(3)


def test_an_earlier_holder_of_a_folder_is_not_taken_for_its_controller(tmp_path, stack):
    folder = Folder(tmp_path / "campaign")
    folder.create()
    (folder.path / "controller.lock").write_text(str(os.getppid()))
    hold = "import fcntl, time; f = open('controller.lock'); fcntl.flock(f, 2); time.sleep(600)"
    holder = stack.enter_context(subprocess.Popen([sys.executable, "-c", hold], cwd=folder.path))
    stack.callback(holder.kill)
    eventually(lambda: folder.controller() is not None)

    assert folder.controller() == 0
