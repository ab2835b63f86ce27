import itertools
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from tests.editing.trees import (
    ask,
    commit,
    contents,
    do,
    git,
    history,
    make_dirty,
    picture,
    put,
)

# Kills the program just before its Nth lasting change to the tree or the git folder.
KILLED_AT = """
import os, sys
left = {}
def count(event, arguments):
    global left
    moves_head = event == "subprocess.Popen" and {{"-m", "HEAD"}} <= set(arguments[1])
    removes = event == "os.remove" and os.path.lexists(arguments[0])
    if moves_head or removes or event == "os.rename":
        left -= 1
        if left < 0:
            if moves_head:
                open(os.path.join(arguments[2], ".git/HEAD.lock"), "w")
            os.kill(os.getpid(), 9)
sys.addaudithook(count)
"""
# As if Python were installed under root's home, where the tree's owner cannot read it.
ONLY_ROOT_IMPORTS = """
import os, sys
def refuse(event, arguments):
    if event == "import" and os.geteuid() != 0:
        print("The owner imported", arguments[0], file=sys.stderr, flush=True)
        os._exit(9)
sys.addaudithook(refuse)
"""


@pytest.fixture
def top(tmp_path):
    return tmp_path / "the tree"


@pytest.fixture
def commits(top):
    made = history(top)
    make_dirty(top)
    return made


def test_survey_lists_older_commits_and_writes_nothing(top, commits):
    before = contents(top, skip=None)
    assert do(top / "lib", "survey", to="HEAD~2") == {
        "top": str(top.resolve()),
        "head": commits[2],
        "dirty": True,
        "commits": [commits[1], commits[0]],
        "onward": 0,
        "subjects": {each: git(top, "log", "-1", "--format=%s", each).strip() for each in commits},
    }
    assert do(top, "survey", to="main")["commits"] == []
    assert contents(top, skip=None) == before


def test_survey_follows_first_parents_forward_and_round_a_fork(top):
    first, second, third = history(top)
    git(top, "checkout", "-qb", "side", second)
    side = commit(top, {"side": "side\n"})
    forked = do(top, "survey", to="main")
    assert (forked["commits"], forked["onward"]) == ([second, third], 1)
    git(top, "checkout", "-q", "main")
    git(top, "merge", "-qm", "Merge", "side")
    merge = git(top, "rev-parse", "HEAD")
    git(top, "checkout", "-q", first)
    answer = do(top, "survey", to="main")
    assert answer["commits"] == [second, third, merge]
    assert side not in answer["commits"] and not answer["dirty"]


def test_survey_refusals_are_one_line(top, commits, tmp_path):
    def refusal(folder, to):
        done = ask(folder, "survey", to=to)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        return done.stderr

    assert "no commit 'v9'" in refusal(top, "v9")
    assert "no commit '--all'" in refusal(top, "--all")
    assert "not a folder" in refusal(tmp_path / "missing", "HEAD")
    (top / ".git/MERGE_HEAD").write_text(commits[0])
    assert "middle of a merge" in refusal(top, "HEAD")
    (top / ".git/MERGE_HEAD").unlink()
    do(top, "checkout", commit=commits[0])
    assert "never restored" in refusal(top, "HEAD")


@pytest.mark.parametrize("detached", [False, True])
def test_uncommitted_work_survives_many_checkouts(top, commits, detached):
    if detached:
        git(top, "checkout", "-q", "--detach")
    found = picture(top)
    for index in (0, 2, 1, 1, 0):
        do(top, "checkout", commit=commits[index])
        assert (top / "app").read_text() == f"{index + 1}\n"
        assert git(top, "rev-parse", "HEAD", "--abbrev-ref", "HEAD").split() == [
            commits[index],
            "HEAD",
        ]
        assert git(top, "status", "--porcelain") == "?? notes"
    git(top, "gc", "-q", "--prune=now")
    built = (top / "app").stat().st_mtime_ns
    for _ in range(2):
        do(top, "restore")
        assert picture(top) == found
    assert git(top, "show", ":staged") == "staged"
    assert (top / "app").stat().st_mtime_ns > built


def test_a_linked_work_tree_with_converted_line_ends(top, tmp_path):
    history(top)
    older = commit(top, {".gitattributes": "app text eol=crlf\n"})
    commit(top, {"app": "4\n"})
    linked = tmp_path / "linked"
    git(top, "worktree", "add", "-q", str(linked))
    git(linked, "update-index", "--assume-unchanged", "app")
    put(linked, {"app": "hidden from git status\n"})
    found = picture(linked)
    do(linked, "checkout", commit=older)
    assert (linked / "app").read_bytes() == b"3\r\n"
    do(linked, "restore")
    assert picture(linked) == found


@pytest.mark.parametrize("path", ["old/x", "old", "lib/kept.o"])
def test_untracked_and_ignored_files_are_never_overwritten(top, commits, path):
    put(top, {path: "mine\n"})
    found = picture(top)
    done = ask(top, "checkout", commit=commits[0])
    assert done.returncode == 1 and path in done.stderr
    do(top, "checkout", commit=commits[1])
    assert (top / path).read_text() == "mine\n"
    do(top, "restore")
    assert picture(top) == found


def test_what_the_build_changed_is_undone(top, commits):
    found = picture(top)
    for revision in commits[:2]:
        do(top, "checkout", commit=revision)
        assert (top / "version.h").read_text() == "same\n"
        put(top, {"version.h": revision, "new": "generated"})
        (top / "tool").unlink()
        do(top, "settle")
    do(top, "restore")
    assert picture(top) == found
    assert git(top, "show", "refs/bisect-checkpoints/during-builds:version.h") == commits[1]


@pytest.mark.parametrize("path", ["app", "version.h"])
@pytest.mark.parametrize("verb", ["restore", "checkout"])
@pytest.mark.slow
def test_a_colleagues_edit_stops_everything_until_it_is_set_aside(top, commits, verb, path):
    found = picture(top)
    do(top, "checkout", commit=commits[1])
    do(top, "settle")
    put(top, {path: "hotfix\n"})
    edited = picture(top)
    done = ask(top, verb, commit=commits[0])
    assert done.returncode == 4 and path in done.stderr and "git stash" in done.stderr
    do(top, "settle")
    assert ask(top, "restore").returncode == 4
    assert picture(top) == edited
    git(top, "stash")
    do(top, "restore")
    assert picture(top) == found


def test_a_colleagues_staged_edit_is_noticed(top, commits):
    do(top, "checkout", commit=commits[1])
    put(top, {"app": "hotfix\n"})
    git(top, "add", "app")
    put(top, {"app": "2\n"})
    assert ask(top, "restore").returncode == 4
    assert git(top, "show", ":app") == "hotfix"


@pytest.mark.parametrize("on_branch", [False, True])
def test_a_colleagues_commit_is_kept_and_the_advice_works(top, commits, on_branch):
    found = picture(top)
    do(top, "checkout", commit=commits[1])
    if on_branch:
        git(top, "checkout", "-q", "main")
    put(top, {"app": "hotfix\n"})
    git(top, "commit", "-qam", "Hotfix")
    done = ask(top, "restore")
    assert done.returncode == 4
    for advice in done.stderr.split("(git ")[1:]:
        for command in advice.partition(")")[0].split(" && git "):
            git(top, *command.split())
    do(top, "restore")
    assert picture(top) == found
    assert git(top, "show", "rescued:app") == "hotfix"


@pytest.mark.slow
def test_somebodys_index_lock_stops_a_checkout_but_not_a_restore(top, commits):
    found = picture(top)
    do(top, "checkout", commit=commits[0])
    (top / ".git/index.lock").touch()
    assert "index.lock" in ask(top, "checkout", commit=commits[1]).stderr
    do(top, "restore")
    (top / ".git/index.lock").unlink()
    assert picture(top) == found


@pytest.mark.parametrize("verb", ["checkout", "settle", "restore"])
@pytest.mark.slow
def test_a_kill_at_any_point_is_restored(top, commits, verb, tmp_path):
    found = picture(top)
    if verb != "checkout":
        do(top, "checkout", commit=commits[0])
    if verb == "settle":
        put(top, {"version.h": "built\n"})
    for point in itertools.count():
        copy = shutil.copytree(top, tmp_path / str(point), symlinks=True)
        done = ask(copy, verb, KILLED_AT.format(point), commit=commits[0])
        if verb == "settle":
            do(copy, "settle")
        do(copy, "restore")
        assert picture(copy) == found, point
        if done.returncode != -signal.SIGKILL:
            break
    assert done.returncode == 0 and point > 1


def test_checkpoint_touches_nothing_and_runs_no_hook(top, commits):
    put(top, {".git/hooks/reference-transaction": "#!/bin/sh\nexit 1\n", "lib/.conf.bisect-1": ""})
    (top / ".git/hooks/reference-transaction").chmod(0o755)
    git(top, "config", "user.useConfigOnly", "true")
    git(top, "config", "commit.gpgSign", "true")
    found = picture(top)
    first = do(top / "lib", "checkpoint", name="night", message="After the audits")
    assert first["changed"] and picture(top) == found
    kept = git(top, "ls-tree", "-r", "--name-only", "refs/bisect-checkpoints/night")
    assert "notes" in kept and not any(name in kept for name in ("a.o", "deleted", "bisect-1"))
    assert git(top, "show", f"{first['commit']}:app") == "3, edited"
    assert do(top, "checkpoint", name="night", message="Again") == {**first, "changed": False}
    put(top, {"notes": "more\n"})
    second = do(top, "checkpoint", name="night", message="Later")
    assert first["commit"] in git(top, "rev-list", second["commit"])
    assert "git ref" in ask(top, "checkpoint", name="a b", message="Bad").stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
@pytest.mark.slow
def test_root_works_as_the_owner():
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        commits = history(top)
        make_dirty(top)
        for place in (top, *top.rglob("*")):
            os.lchown(place, 54321, 54321)
        found = picture(top)
        details = {"name": "night", "message": "Before", "to": commits[0], "commit": commits[0]}
        for verb in ("survey", "checkpoint", "checkout", "settle", "restore"):
            do(top, verb, prelude=ONLY_ROOT_IMPORTS, **details)
            assert {place.lstat().st_uid for place in top.rglob("*")} == {54321}
        assert picture(top) == found
