"""The work tree as it was found, kept in the git folder until it has been put back.

`state.json` is written before each change that it describes, and the saved state exists exactly
as long as that file does. `files/` holds plain copies, which a person can use without bisect.
"""

from __future__ import annotations

import hashlib
import json
import shutil
import stat
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Iterable

from . import files
from .repository import SUBMODULE, Repository


@dataclass
class State:
    """Where the tree was found, and every version that bisect has found or made in it."""

    head: str
    branch: str | None
    # Everything below is what bisect found or made, and so may replace without loss.
    commits: list[str] = field(default_factory=list)
    indexes: list[str] = field(default_factory=list)
    versions: dict[str, list[str]] = field(default_factory=dict)  # by path; as found comes first
    folders: dict[str, int | None] = field(default_factory=dict)  # as-found mode, if it was there
    building: bool = False  # between a checkout that worked and its `settle`
    moving_head: bool = False  # so a HEAD.lock is our own


class Saved:
    """The saved copy of a work tree as found: its state, its index and its changed files."""

    def __init__(self, repository: Repository, state: State) -> None:
        self.repository = repository
        self.state = state
        self.folder = saved_folder(repository)
        self.files = self.folder / "files"
        self.index = self.folder / "index"
        self.staged_objects = self.folder / "staged.pack"

    @classmethod
    def load(cls, repository: Repository) -> Saved | None:
        """Opens the saved copy. None if there is none."""
        record = saved_folder(repository) / "state.json"
        if not record.exists():
            return None
        return cls(repository, State(**json.loads(record.read_bytes())))

    @classmethod
    def create(cls, repository: Repository) -> Saved:
        """Saves the tree as it is now."""
        saved = cls(repository, State(repository.commit("HEAD"), repository.branch()))
        discard(repository)
        saved.folder.mkdir(mode=0o700)
        # Its time stamp tells git which entries to distrust.
        files.copy(repository.index, saved.index, keep_times=True)
        files.write(saved.staged_objects, _pack_staged(repository))
        saved.expect_index(repository.index)
        saved.keep(repository.changes(), repository.top)
        saved.store()
        return saved

    def store(self) -> None:
        """Writes the state to disk."""
        files.write(self.folder / "state.json", json.dumps(asdict(self.state)).encode())

    def keep(self, paths: Iterable[str], source: Path) -> None:
        """Takes the as-found version, from under `source`, of paths that are not saved yet."""
        top = self.repository.top
        for path in paths:
            if path in self.state.versions:
                continue
            if files.is_file(source, path):
                files.copy(source / path, self.files / path)
            self.state.versions[path] = [files.fingerprint(self.files, path)]
            for parent in files.parents(path):
                there = files.is_folder(top / parent)
                mode = stat.S_IMODE((top / parent).stat().st_mode) if there else None
                self.state.folders.setdefault(parent, mode)

    def expect(self, path: str, version: str) -> None:
        """Records a version of a file as one that bisect may replace."""
        if version not in self.state.versions[path]:
            self.state.versions[path].append(version)

    def expect_index(self, index: Path) -> None:
        """Records an index as one that bisect may replace."""
        digest = self.index_digest(index)
        if digest not in self.state.indexes:
            self.state.indexes.append(digest)

    def index_digest(self, index: Path) -> str:
        """A hash of the entries of an index. A mere `git status` rewrites the file itself."""
        return hashlib.sha256(self.repository.run("ls-files", "-sz", index=index)).hexdigest()

    def scratch(self) -> Path:
        """Makes an empty folder for temporary files."""
        folder = self.folder / "scratch"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        return folder


def saved_folder(repository: Repository) -> Path:
    """The folder that holds the saved copy."""
    return repository.git_dir / "bisect-saved"


def discard(repository: Repository) -> None:
    """Deletes the saved copy, its state first."""
    folder = saved_folder(repository)
    if folder.exists():
        (folder / "state.json").unlink(missing_ok=True)
        shutil.rmtree(folder)


def _pack_staged(repository: Repository) -> bytes:
    """Only the index refers to staged content, so a `git gc` meanwhile could drop it."""
    changes = repository.records("diff-index", "--cached", "--raw", "-z", "--no-renames", "HEAD")
    entries = (change.split() for change in changes[::2])
    blobs = [blob for _, mode, _, blob, _ in entries if mode != SUBMODULE and blob.strip("0")]
    listing = "".join(f"{blob}\n" for blob in blobs)
    return repository.run("pack-objects", "--stdout", "--quiet", feed=listing.encode())
