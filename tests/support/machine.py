"""This machine, as a test sees it. A Box offers the same."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bisector.keeper import processes


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if not found:
        pytest.skip(f"{name} is not installed")
    return found


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@host.example"]
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, capture_output=True, text=True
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
