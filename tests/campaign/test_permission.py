"""Nothing above `allow` runs; dry runs and approvals."""

import os
import pty
import shlex
from contextlib import suppress

import pytest

from tests.support.toy import CONF
from tests.support.waiting import eventually


@pytest.fixture
def traced(toy):
    """Each of the plan's commands leaves its name in the file `ran`."""
    del toy.plan["allow"]
    toy.plan["checks"]["audit"] = {"run": "echo audit >> ran"}
    toy.plan["audits"] = ["audit"]
    toy.plan["steps"] = {"fill": {"run": "echo step >> ran", "before": ["baseline"]}}
    toy.plan["repro"]["run"] = f"echo repro >> ran; {toy.plan['repro']['run']}"
    return lambda: list(dict.fromkeys((toy.folder / "ran").read_text().split()))


def test_each_level_runs_all_that_it_allows_and_no_more(toy, traced):
    assert toy.run().exits(3).result["stopped_because"] == "permission"
    assert traced() == ["audit"]

    assert "--allow restart" in toy.run("--allow", "load").exits(3).said
    assert (traced(), toy.starts()) == (["audit", "step", "repro"], 1)

    toy.assert_finds_the_cause("--allow", "restart")
    ran = (toy.folder / "ran").read_text().split()
    assert (ran.count("audit"), ran.count("step")) == (1, 1)


def test_a_dry_run_runs_nothing_and_writes_nothing(toy, traced, keeper_state):
    toy.save_plan()
    before = {path: path.read_bytes() for path in toy.folder.rglob("*")}
    ran = toy.bisect("run", "plan.yaml", "--dry-run", "--allow", "restart").exits(0)

    assert "-cache on +cache off" in ran.said
    assert "echo step >> ran" in ran.said
    assert {path: path.read_bytes() for path in toy.folder.rglob("*")} == before
    assert not list(keeper_state.iterdir())
    assert "flowchart" in toy.bisect("run", "plan.yaml", "--mermaid").exits(0).out


def test_an_approval_holds_only_for_what_was_read(toy):
    del toy.plan["allow"]
    shown = toy.run("--dry-run", "--allow", "load").exits(0).result
    digest = shown["digest"]

    toy.conf.write_bytes(CONF + b"# edited\n")
    toy.run("--approve", digest).exits(2)
    toy.conf.write_bytes(CONF)
    toy.run("--approve", digest, "--allow", "restart").exits(2)
    toy.plan["gates"]["budget"] = {"restarts": 500}
    toy.run("--approve", digest).exits(2)
    del toy.plan["gates"]["budget"]
    assert not toy.campaign.exists()

    toy.bisect(*shlex.split(shown["approve"])[1:]).exits(3)
    assert toy.events("Sampled")
    assert toy.starts() == 1


def test_at_a_terminal_it_asks_before_each_level(toy, traced, stack):
    screen, terminal = pty.openpty()
    stack.callback(os.close, screen)
    os.set_blocking(screen, False)
    command = toy.launch("run", "plan.yaml", "--json", stdin=terminal, stderr=terminal)
    os.close(terminal)
    shown = bytearray()

    def asked(question):
        with suppress(OSError):  # nothing yet, or the command has ended
            shown.extend(os.read(screen, 65536))
        return question in shown

    eventually(lambda: asked(b"Allow `load`"))
    assert traced() == ["audit"]
    os.write(screen, b"y\n")
    eventually(lambda: asked(b"Allow `restart`"))
    os.write(screen, b"\n")
    eventually(lambda: asked(b"never shown") or command.process.poll() is not None)

    assert command.wait().exits(3).result["stopped_because"] == "permission"
    assert (traced(), toy.starts()) == (["audit", "step", "repro"], 1)
