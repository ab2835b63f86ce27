"""This machine, as a test sees it. A Box offers the same."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from bisector.remote.keeper import processes


def program(name):
    """The path of an installed program. Without it, the test skips."""
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if not found:
        pytest.skip(f"{name} is not installed")
    return found


def python38():
    """The path of a real Python 3.8, the oldest that a host may have. Else the test skips."""
    return _find_python38() or pytest.skip(
        "Python 3.8 is not installed: put python3.8 on PATH, or run `make python38`"
    )


@cache
def _find_python38():
    installed = Path(__file__).parents[2] / ".cache/python38/bin"
    found = shutil.which("python3.8", path=f"{installed}:{os.environ['PATH']}")
    if not found:
        return None
    # A version manager's shim may stand for nothing, so the interpreter itself is asked.
    ask = "import sys; sys.version_info[:2] == (3, 8) and print(sys.executable)"
    said = subprocess.run([found, "-c", ask], capture_output=True, text=True, timeout=120).stdout
    return said.strip() and os.path.realpath(said.strip())


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@host.example"]
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def is_alive(pid):
    found = processes.entry(pid)
    return found is not None and not found.dead


def processes_in(folder):
    """The ids of the processes that work in `folder`, or name it in their arguments."""

    def belongs(pid):
        try:
            named = Path(f"/proc/{pid}/cmdline").read_text(errors="replace")
            return f"{folder}/" in f"{os.readlink(f'/proc/{pid}/cwd')}/ {named}"
        except OSError:
            return False

    return [found.pid for found in processes.table() if belongs(found.pid)]


class ThisMachine:
    python = sys.executable

    @property
    def custodies(self):
        return Path(os.environ["BISECT_STATE_DIR"], "custody")

    def inside(self, path):
        return str(path)

    def sh(self, script, check=True):
        done = subprocess.run(["sh", "-c", script], capture_output=True, text=True, timeout=120)
        assert not (check and done.returncode), done.stderr
        return done.stdout
