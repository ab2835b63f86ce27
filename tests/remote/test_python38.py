"""Campaigns over SSH on a host whose `python3` is a real Python 3.8."""

import os
import signal

import pytest

from tests.load.streams import good_call, serving, words
from tests.support.machine import git, processes_in, python38
from tests.support.sshd import Sshd


def interpreters(folder):
    """What each process that works in `folder` or names it is running."""
    return {os.path.realpath(f"/proc/{pid}/exe") for pid in processes_in(folder)}


@pytest.fixture
def old(toy, tmp_path, port, stack, keeper_state):
    """The toy, reached through an sshd whose logins find Python 3.8 first."""
    path = tmp_path / "bin"
    path.mkdir()
    (path / "python3").symlink_to(python38())
    login = f"SetEnv PATH={path}:/usr/bin:/bin HOME={path} BISECT_STATE_DIR={keeper_state}"
    toy.over_ssh(**stack.enter_context(Sshd(tmp_path / "sshd", port(), login)).host())
    return toy


def test_the_keeper_restores_alone_and_the_campaign_resumes_applies_and_rolls_back(old):
    old.plan["gates"]["lease"] = "8s"
    command = old.run_until_flipped()
    assert interpreters(old.machine.custodies) == {python38()}
    command.end(signal.SIGKILL)
    old.wait_for_the_keeper()
    old.assert_as_found()

    old.let_go()
    old.plan["gates"]["lease"] = "60s"
    old.assert_finds_the_cause()

    old.bisect("apply").exits(0)
    assert old.running()["cache"] == "off"
    old.bisect("rollback").exits(0)
    old.assert_as_found()


def test_the_chat_load_finds_a_cause(old):
    running = set()

    def leaks_markup_with_the_cache(handler):
        running.update(interpreters(old.folder))
        leaks = b"cache on" in old.conf.read_bytes()
        handler.reply(words("<tool_call>") if leaks else good_call(handler.body))

    with serving(leaks_markup_with_the_cache) as (url, _):
        chat = {"url": url, "model": "m", "conversations": 4, "rounds": 2}
        old.plan["repro"] = {"host": "far", "chat": chat}
        old.assert_finds_the_cause()

    assert python38() in running  # in the service's folder, where the keeper itself is not


def test_the_work_tree_program_narrows_a_history(old, tmp_path):
    tree, callers = old.folder / "tree", tmp_path / "callers"
    tree.mkdir()
    git(tree, "init")
    conf = old.conf.read_text()
    for number in range(4):
        (tree / "server.conf").write_text(conf if number > 1 else conf.replace(" on", " off"))
        git(tree, "add", ".")
        git(tree, "commit", "--allow-empty", "-m", f"change {number}")
    (tree / "notes").write_text("not yet committed\n")
    git(tree, "add", "notes")
    commits, status = git(tree, "rev-list", "--reverse", "HEAD").split(), git(tree, "status")
    spy = tmp_path / "bin/git"
    spy.write_text(f'#!/bin/sh\nreadlink /proc/$PPID/exe >>{callers}\nexec /usr/bin/git "$@"\n')
    spy.chmod(0o755)
    build = "cp tree/server.conf server.conf"
    old.plan["toggles"] = {"version": {"git": "tree", "to": commits[0], "build": build}}
    result = old.run().exits(0).result

    assert result["boundaries"] == {"version": {"fails": commits[2], "passes": commits[1]}}
    assert set(callers.read_text().splitlines()) == {python38()}
    assert git(tree, "status") == status
    old.assert_as_found()
