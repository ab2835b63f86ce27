"""Runs git in one work tree, with no hooks and none of git's own index refreshes."""

from __future__ import annotations

import fcntl
import os
import pwd
import subprocess
from pathlib import Path
from typing import Mapping

_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=", "core.splitIndex=false")
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "bisect"), ("EMAIL", "bisect@localhost"))
}
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
SUBMODULE = "160000"


class Refusal(Exception):
    """A request cannot be carried out. The message says why."""

    exit_code = 1


class NeedsPerson(Refusal):
    """Going on would destroy something that somebody else made."""

    exit_code = 4


def become_owner(folder: Path) -> None:
    """Makes root act as the tree's owner, so that it leaves no file the owner cannot change.

    The owner may be unable to read Python's own library, so nothing may be imported afterwards.
    Opening a file as text can import a module: open it as bytes.
    """
    top = next((place for place in (folder, *folder.parents) if (place / ".git").exists()), folder)
    owner = (top / ".git" if (top / ".git").exists() else top).stat()
    if os.geteuid() != 0 or owner.st_uid == 0:
        return
    os.environ.pop("XDG_CONFIG_HOME", None)
    try:
        account = pwd.getpwuid(owner.st_uid)
    except KeyError:
        os.environ["HOME"] = os.devnull
        os.setgroups([])
    else:
        os.environ["HOME"] = account.pw_dir
        os.initgroups(account.pw_name, account.pw_gid)
    os.setgid(owner.st_gid)
    os.setuid(owner.st_uid)


class Repository:
    """A git work tree, and the commands that are run in it."""

    def __init__(self, folder: Path) -> None:
        self._lock: tuple[int, ...] = ()
        self.top = folder
        self.top = Path(self.git("rev-parse", "--show-toplevel")).resolve()
        self.git_dir = Path(self.git("rev-parse", "--absolute-git-dir"))
        self.index = self.git_dir / "index"

    def lock(self) -> None:
        """Takes the lock on the tree. Children share it, so it outlasts a killed run's git."""
        descriptor = os.open(self.git_dir, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        self._lock = (descriptor,)

    def run(self, *arguments: str, index: Path | None = None, feed: bytes = b"") -> bytes:
        """Runs git, and returns its output. Raises Refusal if it fails."""
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        try:
            done = subprocess.run(
                ["git", *settings, *arguments],
                cwd=self.top,
                env=_environment(index),
                input=feed,
                capture_output=True,
                pass_fds=self._lock,
            )
        except FileNotFoundError:
            raise Refusal("git is not installed on this host. Install it.") from None
        if done.returncode:
            lines = os.fsdecode(done.stderr).splitlines() or [f"exit {done.returncode}"]
            reason = next((line for line in lines if line.startswith(("fatal", "error"))), lines[0])
            raise Refusal(f"git {arguments[0]} failed in {self.top}: {reason}")
        return done.stdout

    def git(self, *arguments: str, index: Path | None = None) -> str:
        """Runs git, and returns its output as text."""
        return os.fsdecode(self.run(*arguments, index=index)).rstrip("\n")

    def ask(self, *arguments: str) -> str | None:
        """Runs git, and returns its output as text. None if it fails."""
        try:
            return self.git(*arguments)
        except Refusal:
            return None

    def records(self, *arguments: str) -> list[str]:
        """The output of a command that was given -z."""
        return [os.fsdecode(record) for record in self.run(*arguments).split(b"\0") if record]

    def resolve(self, revision: str) -> str | None:
        """The commit that a revision names. None if there is none."""
        if revision.startswith("-"):
            return None
        return self.ask("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")

    def commit(self, revision: str) -> str:
        """The commit that a revision names. Raises Refusal if there is none."""
        commit = self.resolve(revision)
        if commit is None:
            raise Refusal(f"{self.top} has no commit {revision!r}. Check the name, or fetch it.")
        return commit

    def branch(self) -> str | None:
        """The ref of the branch that is checked out. None if HEAD is detached."""
        return self.ask("symbolic-ref", "--quiet", "HEAD")

    def files(self, commit: str) -> dict[str, str]:
        """Each path's mode and blob. Submodules are left alone, as git's checkout leaves them."""
        entries = (record.split("\t", 1) for record in self.records("ls-tree", "-rz", commit))
        return {path: entry for entry, path in entries if not entry.startswith(SUBMODULE)}

    def changes(self) -> dict[str, str]:
        """The two status letters, staged and unstaged, of each tracked path that is not HEAD's."""
        options = ("--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules=all")
        return {record[3:]: record[:2] for record in self.records("status", *options)}

    def unfinished(self) -> str | None:
        """The operation that somebody is in the middle of."""
        for marker, operation in _UNFINISHED.items():
            if (self.git_dir / marker).exists():
                return operation
        return "merge" if self.run("ls-files", "--unmerged") else None

    def check_finished(self) -> None:
        """Raises Refusal if a merge, a rebase or the like is under way."""
        operation = self.unfinished()
        if operation:
            raise Refusal(
                f"{self.top} is in the middle of a {operation}. Finish or abort it first."
            )


def _environment(index: Path | None) -> Mapping[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    environment.update(_IDENTITY, GIT_OPTIONAL_LOCKS="0", LC_ALL="C")
    if index:
        environment["GIT_INDEX_FILE"] = str(index)
    return environment
