"""An intermittent bug in a history with a commit that does not build, and uncommitted work."""

import json
import signal
import sys

import pytest

from tests.support.cli import Running, bisect
from tests.support.machine import git
from tests.support.waiting import eventually

FIRST_BAD, UNBUILDABLE = 13, (10, 11, 15)  # a halving search meets them first
REPRO = """\
import json, os, random, sys
sys.path.insert(0, "tree/build")
import app
rng = random.Random(os.environ["BISECT_SEED"])
print(json.dumps({"failed": sum(rng.random() < app.RATE for _ in range(60)), "total": 60}))
"""
BUILD = f"cd tree && {sys.executable} -B app.py && mkdir -p build && cp app.py build/"


def snapshot(tree):
    files = {path: path.read_bytes() for path in tree.glob("*") if path.is_file()}
    staged = git(tree, "diff", "--cached")
    return (
        git(tree, "status", "--porcelain", "--branch"),
        staged,
        files,
        (tree / "build/app.py").read_text(),
    )


@pytest.fixture
def commits(tmp_path):
    tree, made = tmp_path / "tree", []
    (tree / "build").mkdir(parents=True)
    git(tree, "init", "--initial-branch", "work")
    (tree / ".gitignore").write_text("build\n")
    for number in range(21):
        broken = "this does not compile\n" if number in UNBUILDABLE else ""
        (tree / "app.py").write_text(f"RATE = {0.25 * (number >= FIRST_BAD)}  # {number}\n{broken}")
        git(tree, "add", ".")
        git(tree, "commit", "-m", f"change {number}")
        made.append(git(tree, "rev-parse", "HEAD"))
    (tree / "staged.txt").write_text("staged\n")
    git(tree, "add", "staged.txt")
    (tree / "app.py").write_text("RATE = 0.25  # not yet committed\n")
    (tree / "untracked.txt").write_text("untracked\n")
    (tree / "build/app.py").write_text((tree / "app.py").read_text())
    (tmp_path / "repro.py").write_text(REPRO)
    return made


def write_plan(folder, to, before=""):
    plan = {
        "version": 1,
        "allow": "restart",
        "repro": {"run": f"{before}{sys.executable} -B repro.py"},
        "toggles": {"version": {"git": "tree", "to": to, "build": BUILD}},
    }
    (folder / "plan.yaml").write_text(json.dumps(plan))


def test_the_first_bad_commit_is_found_and_the_work_survives(tmp_path, commits):
    before = snapshot(tmp_path / "tree")
    write_plan(tmp_path, commits[0])
    result = bisect("run", "plan.yaml", "--json", "--seed", 1, cwd=tmp_path).exits(0).result

    boundary = {"fails": commits[FIRST_BAD], "passes": commits[FIRST_BAD - 1]}
    assert result["boundaries"] == {"version": boundary}
    assert snapshot(tmp_path / "tree") == before
    report = (tmp_path / ".bisect/plan/report.md").read_text()
    subject = git(tmp_path / "tree", "log", "-1", "--format=%s", boundary["fails"]).strip()
    assert f'It broke in `{boundary["fails"]}` "{subject}"' in report
    assert "bisect apply" not in report
    assert "cannot be kept" in bisect("apply", cwd=tmp_path).exits(2).said


def test_the_keeper_alone_brings_back_the_work_and_rebuilds(tmp_path, commits, keeper_state):
    before = snapshot(tmp_path / "tree")
    write_plan(tmp_path, commits[0], "test -e tree/staged.txt || { touch moved; sleep 600; }; ")
    command = Running("run", "plan.yaml", cwd=tmp_path)
    eventually((tmp_path / "moved").exists)
    command.end(signal.SIGKILL)
    eventually(lambda: not list(keeper_state.glob("custody/*")))

    assert snapshot(tmp_path / "tree") == before
