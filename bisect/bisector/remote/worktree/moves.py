"""Moves the work tree to a commit, and back to as found.

Both first record every version that they are about to write, then change files, index and HEAD,
each atomically. Wherever a run is killed, the next one finds only versions that it knows.
"""

from __future__ import annotations

import os
import shutil
import stat
import time
from pathlib import Path
from typing import Collection, Mapping

from . import files, others
from .checkpoint import checkpoint
from .repository import Refusal, Repository
from .saved import Saved, discard

_LOCK_PATIENCE = 3.0  # seconds; an editor's `git status` holds index.lock for less


def checkout(repository: Repository, revision: str) -> None:
    """Checks out a revision. The first checkout saves the tree as found."""
    saved = Saved.load(repository)
    if saved:
        saved.state.building = False
        saved.store()
    commit = repository.commit(revision)
    if _index_is_busy(repository):
        raise Refusal(f"{repository.index}.lock exists. If no git is running there, remove it.")
    if saved is None:
        repository.check_finished()
        saved = Saved.create(repository)
    _take_over(saved)

    now, wanted = repository.files("HEAD"), repository.files(commit)
    paths = {path for path, _ in now.items() ^ wanted.items()} | saved.state.versions.keys()
    scratch = saved.scratch()
    source = _export(repository, commit, paths & wanted.keys(), scratch)
    versions = {path: files.fingerprint(source, path) for path in sorted(paths)}
    untracked = (path for path in versions if path not in now and path not in saved.state.versions)
    blocker = next((path for path in untracked if files.is_file(repository.top, path)), None)
    blocker = blocker or _obstacle(repository.top, versions)
    if blocker:
        raise Refusal(
            f"commit {commit[:12]} would overwrite {blocker!r}, which git does not track in "
            f"{repository.top}. Move it away to have this commit tested."
        )

    index = scratch / "next-index"
    shutil.copy2(repository.index, index)  # its cached file times save reading the whole tree
    repository.run("read-tree", "--reset", "-i", commit, index=index)
    saved.keep(versions, repository.top)
    for path, version in versions.items():
        saved.expect(path, version)
        _carry_permissions(saved, source, path)
    saved.expect_index(index)
    saved.state.commits.append(commit)
    saved.store()

    _put_files(repository.top, source, versions)
    repository.run("update-index", "-q", "--ignore-submodules", "--refresh", index=index)
    files.copy(index, repository.index, keep_times=True)
    saved.state.building = True
    _move_head(saved, commit, None)


def settle(repository: Repository) -> None:
    """Records the present changes to tracked files as the build's, so that they may be undone."""
    saved = Saved.load(repository)
    if saved is None or not saved.state.building:
        return
    others.check_history(saved)
    changed = others.unexplained_files(saved)
    if changed:  # an edit that a person made during the build looks the same, and must not be lost
        checkpoint(repository, "during-builds", "Changes seen after a build", untracked=False)
    # What is not saved yet was unchanged as found, so the as-found commit has it.
    unsaved = set(changed) - saved.state.versions.keys()
    committed = unsaved & repository.files(saved.state.head).keys()
    saved.keep(committed, _export(repository, saved.state.head, committed, saved.scratch()))
    saved.keep(unsaved, repository.top)
    for path in changed:
        saved.expect(path, files.fingerprint(repository.top, path))
    saved.expect_index(repository.index)
    saved.state.building = False
    saved.store()


def restore(repository: Repository) -> None:
    """Puts the tree back as it was found, and deletes what was saved of it."""
    saved = Saved.load(repository)
    if saved:
        _index_is_busy(repository)  # a lock that outlasts the wait must not hold up a restore
        _take_over(saved)
        _put_back(saved)
    discard(repository)


def _put_back(saved: Saved) -> None:
    repository, state = saved.repository, saved.state
    versions = {path: known[0] for path, known in state.versions.items()}
    blocker = _obstacle(repository.top, versions)
    if blocker:
        raise others.needs_person(saved, f"the new file {blocker!r} is in the way", "Move it away")
    _put_files(repository.top, saved.files, versions)
    for path, mode in state.folders.items():
        folder = repository.top / path
        if mode is not None and not files.is_file(repository.top, path):
            folder.mkdir(parents=True, exist_ok=True)
            if stat.S_IMODE(folder.stat().st_mode) != mode:
                folder.chmod(mode)
    repository.run("unpack-objects", "-q", feed=saved.staged_objects.read_bytes())
    files.copy(saved.index, repository.index, keep_times=True)
    _move_head(saved, state.head, state.branch)


def _take_over(saved: Saved) -> None:
    """Clears what a killed run left, and makes sure that nobody else has worked here."""
    repository = saved.repository
    if saved.state.moving_head:
        (repository.git_dir / "HEAD.lock").unlink(missing_ok=True)
    for path in saved.state.versions:
        leftover = str(files.sibling(Path(path)))
        if files.is_file(repository.top, leftover):
            (repository.top / leftover).unlink()
    others.check_history(saved)
    others.check_files(saved)


def _index_is_busy(repository: Repository) -> bool:
    """Waits a little for somebody's index.lock. bisect never takes it, so leaves none behind."""
    deadline = time.monotonic() + _LOCK_PATIENCE
    while (repository.git_dir / "index.lock").exists():
        if time.monotonic() > deadline:
            return True
        time.sleep(0.1)
    return False


def _export(repository: Repository, commit: str, paths: Collection[str], scratch: Path) -> Path:
    """A folder with the commit's version of the paths, as git's filters would write them."""
    index, folder = scratch / "export-index", scratch / "export"
    listing = b"".join(os.fsencode(path) + b"\0" for path in paths)
    repository.run("read-tree", commit, index=index)
    repository.run(
        "checkout-index", f"--prefix={folder}/", "-z", "--stdin", index=index, feed=listing
    )
    return folder


def _carry_permissions(saved: Saved, source: Path, path: str) -> None:
    """A file that was private as found stays private at other commits."""
    kinds = {saved.state.versions[path][0].split()[0], files.fingerprint(source, path).split()[0]}
    if kinds in ({"file"}, {"program"}):
        files.adopt_permissions(source / path, (saved.files / path).stat())


def _obstacle(top: Path, versions: Mapping[str, str]) -> str | None:
    leaving = {path for path, version in versions.items() if version == files.ABSENT}
    found = (files.obstacle(top, path, leaving) for path in versions if path not in leaving)
    return next(filter(None, found), None)


def _put_files(top: Path, source: Path, versions: Mapping[str, str]) -> None:
    """Files that differ are written anew, so their times are fresh; the rest keep theirs."""
    for path, version in versions.items():
        if version == files.ABSENT:
            files.remove(top, path)
    for path, version in versions.items():
        if version != files.ABSENT and (
            files.fingerprint(top, path) != version
            or (top / path).lstat().st_mode != (source / path).lstat().st_mode
        ):
            files.copy(source / path, top / path)


def _move_head(saved: Saved, commit: str, branch: str | None) -> None:
    saved.state.moving_head = True
    saved.store()
    if branch:
        saved.repository.run("symbolic-ref", "-m", "bisect: restore", "HEAD", branch)
    else:
        saved.repository.run("update-ref", "-m", "bisect: checkout", "--no-deref", "HEAD", commit)
    saved.state.moving_head = False
    saved.store()
