"""Real git work trees, and the program that moves them."""

import json
import os
import subprocess
import sys

from bisector.hosts.bundle import program


def git(top, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@host.example"]
    command = ["git", "--no-optional-locks", "-c", "safe.directory=*", *identity, *arguments]
    return subprocess.run(
        command, cwd=top, check=True, capture_output=True, text=True
    ).stdout.strip()


def put(top, files):
    for path, text in files.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_bytes(text.encode())


def commit(top, files):
    put(top, files)
    git(top, "add", "-A")
    git(top, "commit", "-qm", "Change")
    return git(top, "rev-parse", "HEAD")


def history(top):
    """Three commits, between which a file becomes a folder and others come and go."""
    top.mkdir(exist_ok=True)
    git(top, "init", "-qb", "main")
    same = dict.fromkeys(["staged", "deleted", "tool", "version.h"], "same\n")
    first = commit(
        top, {**same, "app": "1\n", "lib": "a file\n", "old/x": "x\n", ".gitignore": "*.o\n"}
    )
    git(top, "rm", "-qr", "lib", "old")
    second = commit(top, {"app": "2\n", "lib/é b": "inside\n"})
    return first, second, commit(top, {"app": "3\n", "new": "new\n"})


def make_dirty(top):
    put(top, {"staged": "staged\n", "added": "added\n", "intended": "soon\n"})
    git(top, "add", "staged", "added")
    git(top, "add", "-N", "intended")
    put(
        top, {"staged": "and more\r\n", "app": "3, edited", "notes": "untracked\n", "a.o": "object"}
    )
    (top / "deleted").unlink()
    (top / "tool").chmod(0o750)
    (top / "new").chmod(0o600)
    (top / "lib").chmod(0o700)
    (top / "link").symlink_to("nowhere")
    git(top, "add", "link")


def contents(root, skip=".git"):
    return {
        str(place.relative_to(root)): (
            place.lstat().st_mode,
            os.readlink(place) if place.is_symlink() else place.is_file() and place.read_bytes(),
        )
        for place in root.rglob("*")
        if skip not in place.relative_to(root).parts
    }


def picture(top):
    """All that a restore must bring back."""
    inside = top / git(top, "rev-parse", "--git-dir")
    ours = sorted(
        place.name for place in inside.iterdir() if "bisect" in place.name or ".lock" in place.name
    )
    return contents(top), (inside / "HEAD").read_text(), (inside / "index").read_bytes(), ours


def ask(top, do, prelude="", **details):
    """Runs the program as it is sent to a target, after the Python code in `prelude`."""
    sent = program("bisector.remote.worktree", {"do": do, "dir": str(top), **details}, ".", 60, do)
    command = [sys.executable, *sent.argv[1:-1], prelude + sent.argv[-1]]
    return subprocess.run(command, input=sent.stdin, capture_output=True, text=True)


def do(top, verb, **details):
    done = ask(top, verb, **details)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout or "null")
