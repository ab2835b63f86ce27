"""Commits uncommitted work to a ref of its own, leaving HEAD, the index and the files alone."""

from __future__ import annotations

import shutil

from .repository import Refusal, Repository

_OUR_OWN_FILES = ":(exclude,glob)**/.*.bisect-*"


def checkpoint(
    repository: Repository, name: str, message: str, untracked: bool = True
) -> dict[str, object]:
    """Commits the work tree to refs/bisect-checkpoints/NAME, unless that has it already."""
    ref = f"refs/bisect-checkpoints/{name}"
    if repository.ask("check-ref-format", ref) is None:
        raise Refusal(f"{name!r} cannot be part of a git ref. Use letters, digits, - and _.")
    tree, last = _write_tree(repository, untracked), repository.resolve(ref)
    if last and repository.git("rev-parse", f"{last}^{{tree}}") == tree:
        return {"commit": last, "changed": False}
    parents = [
        word for parent in (repository.resolve("HEAD"), last) if parent for word in ("-p", parent)
    ]
    commit = repository.git("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree)
    # Only bisect writes this ref, so a lock on it is a killed run's.
    lock = repository.git("rev-parse", "--git-path", f"{ref}.lock")
    (repository.top / lock).unlink(missing_ok=True)
    repository.run("update-ref", ref, commit)
    return {"commit": commit, "changed": True}


def _write_tree(repository: Repository, untracked: bool) -> str:
    scratch = repository.git_dir / "bisect-checkpoint"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        index = scratch / "index"
        if repository.index.exists():
            shutil.copy2(repository.index, index)
        which = "--all" if untracked else "--update"
        repository.run("add", which, "--", ".", _OUR_OWN_FILES, index=index)
        return repository.git("write-tree", index=index)
    finally:
        shutil.rmtree(scratch)
