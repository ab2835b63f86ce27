"""Campaigns that release 0.1.0 wrote still open, restore, resume, apply and roll back."""

import pytest

from tests.stored.samples import Sample
from tests.support.machine import git, processes_in
from tests.support.sshd import Sshd


@pytest.fixture
def sample(tmp_path, stack):
    return lambda name: stack.enter_context(Sample(f"0.1.0/{name}.tar.gz", tmp_path / "example"))


def resumed(stored):
    """The result of a resume, which must keep all that was recorded and leave things as found."""
    before = stored.events()
    result = stored.bisect("resume", "--json").exits(0).result
    assert stored.events()[: len(before)] == before
    assert result["restored"] is True
    stored.assert_serves(cache="on")
    return result


@pytest.mark.parametrize(
    ("name", "outcome", "causes", "restored"),
    [
        ("finished", "cause_found", [["cache"]], True),
        ("kept", "cause_found", [["cache"]], False),
        ("confirming", "stopped", [], True),
        ("ssh", "stopped", [], False),
        ("git", "stopped", [], False),
    ],
)
def test_a_campaign_opens(sample, name, outcome, causes, restored):
    stored = sample(name)
    before = stored.events()
    result = stored.bisect("status", "--json").result

    assert (result["outcome"], result["causes"], result["restored"]) == (outcome, causes, restored)
    assert "30 of 60" in stored.bisect("report").out
    assert "30 of 60" in (stored.campaign / "report.html").read_text()
    assert stored.events() == before


def test_a_finished_campaign_is_not_run_again(sample):
    stored = sample("finished")
    running = stored.start()

    assert resumed(stored)["causes"] == [["cache"]]
    assert stored.running() == running


def test_a_finished_campaigns_fix_is_applied(sample):
    stored = sample("finished")
    stored.start()
    stored.bisect("apply").exits(0)

    stored.assert_serves(cache="off")


def test_a_finished_campaign_is_amended_with_its_boots_as_evidence(sample):
    stored = sample("finished")
    stored.start()
    plan, boots = stored.folder / "plan.yaml", len(stored.events())
    plan.write_text(plan.read_text().replace("\ntoggles:", "\nrecord: [answers]\ntoggles:"))

    assert "`record` (added)" in stored.bisect("resume").exits(2).said
    assert stored.bisect("resume", "--amend", "--json").exits(0).result["causes"] == [["cache"]]
    assert "Restarted" not in {event["event"] for event in stored.events()[boots:]}


def test_a_kept_change_outlasts_a_restore_and_is_rolled_back(sample):
    stored = sample("kept")
    running = stored.start()
    stored.bisect("restore").exits(0)
    stored.assert_serves(cache="off")
    assert stored.running() == running

    stored.bisect("rollback").exits(0)
    stored.assert_serves(cache="on")


def test_a_confirmation_is_taken_up_where_it_was_stopped(sample):
    stored = sample("confirming")
    stored.start()
    before = stored.events()
    assert [event for event in before if event["event"] == "BootStarted"][-1]["wager"]

    assert resumed(stored)["causes"] == [["cache"]]
    later = [event for event in stored.events()[len(before) :] if event["event"] == "BootStarted"]
    assert not [boot for boot in later if "workers" in boot["flips"]], "it was already cleared"


@pytest.fixture
def over_ssh(sample, tmp_path, port, stack):
    """Killed while drained, with a file, a command and a variable flipped."""
    stored = sample("ssh")
    login = " ".join(f"{name}={value}" for name, value in stored.environment.items())
    sshd = stack.enter_context(Sshd(tmp_path / "sshd", port(), f"SetEnv {login}"))
    (stored.folder / "ssh_config").write_text(sshd.entry("app1.example"))
    assert (stored.app / "drained").exists()
    return stored


@pytest.mark.slow
@pytest.mark.parametrize("server", ["runs flipped", "is down"])
def test_a_host_is_restored_over_ssh(over_ssh, server):
    if server == "runs flipped":
        assert over_ssh.start(APP_MODE="plain")["traced"]
    (over_ssh.app / "warm").unlink()
    over_ssh.bisect("restore").exits(0)

    over_ssh.assert_serves(cache="on")
    assert (over_ssh.app / "warm").exists()
    assert not (over_ssh.app / "drained").exists()


@pytest.mark.slow
def test_a_campaign_is_resumed_over_ssh(over_ssh):
    assert over_ssh.start(APP_MODE="plain")["cache"] == "off"

    assert resumed(over_ssh)["causes"] == [["cache"]]
    assert not (over_ssh.app / "drained").exists()
    assert processes_in(over_ssh.app) == [over_ssh.running()["pid"]]  # not the `process` service


@pytest.fixture
def checked_out(sample):
    """Killed with v0 checked out, built and serving, and the uncommitted work put aside."""
    stored = sample("git")
    assert (stored.app / "tree/VERSION").read_text() == "0\n"
    assert stored.start()["cache"] == "off"
    return stored


def assert_the_work_is_back(tree):
    status = ["## work", " M VERSION", "A  staged.txt", "?? untracked.txt"]
    assert git(tree, "status", "--porcelain", "--branch").splitlines() == status
    assert git(tree, "rev-parse", "HEAD") == git(tree, "rev-parse", "v4")
    assert (tree / "VERSION").read_text() == "4, with uncommitted work\n"
    assert (tree / "staged.txt").read_text() == "staged\n"


def test_a_work_tree_is_restored_and_rebuilt(checked_out):
    checked_out.bisect("restore").exits(0)

    assert_the_work_is_back(checked_out.app / "tree")
    checked_out.assert_serves(cache="on")


@pytest.mark.slow
def test_a_search_of_revisions_is_resumed(checked_out):
    tree = checked_out.app / "tree"
    boundary = {"fails": git(tree, "rev-parse", "v2"), "passes": git(tree, "rev-parse", "v1")}

    assert resumed(checked_out)["boundaries"] == {"version": boundary}
    assert_the_work_is_back(tree)
