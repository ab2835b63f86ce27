"""File operations that a kill leaves either done or not done.

git writes work-tree files in place, and one that was cut short looks like somebody's edit. So
git only ever writes to a scratch folder, and these functions move the result into the tree.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import Collection, Iterator

ABSENT = "absent"


def parents(path: str) -> Iterator[str]:
    """The folders on the way to a path, outermost first."""
    parts = path.split("/")
    return ("/".join(parts[:depth]) for depth in range(1, len(parts)))


def is_folder(place: Path) -> bool:
    """Whether it is a folder, and not a link to one."""
    return place.is_dir() and not place.is_symlink()


def is_file(root: Path, path: str) -> bool:
    """Whether a file or link is there, not counting one reached through a link."""
    return (
        all(is_folder(root / parent) for parent in parents(path))
        and os.path.lexists(root / path)
        and not is_folder(root / path)
    )


def fingerprint(root: Path, path: str) -> str:
    """Text that identifies what is at a path: a file's content, a link's target, or nothing."""
    if not is_file(root, path):
        return ABSENT
    place = root / path
    if place.is_symlink():
        return f"link {os.readlink(place)}"
    digest = hashlib.sha256()
    with place.open("rb") as stream:
        for block in iter(lambda: stream.read(1 << 20), b""):
            digest.update(block)
    return f"{'program' if place.stat().st_mode & stat.S_IXUSR else 'file'} {digest.hexdigest()}"


def obstacle(root: Path, path: str, leaving: Collection[str]) -> str | None:
    """A file, other than those about to go, that is in the way of a file at `path`."""
    for parent in parents(path):
        if is_file(root, parent):
            return None if parent in leaving else parent
    if is_folder(root / path):
        inside = (str(place.relative_to(root)) for place in (root / path).rglob("*"))
        return next((name for name in inside if is_file(root, name) and name not in leaving), None)
    return None


def sibling(place: Path) -> Path:
    """Where the next version of a file is written before it takes the file's name."""
    return place.with_name(f".{place.name[:60]}.bisect-new")


def copy(source: Path, target: Path, keep_times: bool = False) -> None:
    """Puts a copy of the file or link at `target`, with its mode and owner, durably."""
    target.parent.mkdir(parents=True, exist_ok=True)
    new = sibling(target)
    new.unlink(missing_ok=True)
    if source.is_symlink():
        new.symlink_to(os.readlink(source))
    else:
        with source.open("rb") as reading, open(new, "wb", opener=_private) as writing:
            shutil.copyfileobj(reading, writing)
            writing.flush()
            os.fsync(writing.fileno())
    adopt_permissions(new, source.lstat())
    if keep_times:
        shutil.copystat(source, new)
    if is_folder(target):
        shutil.rmtree(target)  # only empty folders: see `obstacle`
    _publish(new, target)


def write(target: Path, data: bytes) -> None:
    """Makes a file hold `data`, in one step and durably."""
    new = sibling(target)
    with new.open("wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
    _publish(new, target)


def adopt_permissions(place: Path, model: os.stat_result) -> None:
    """Gives a file the mode of `model`, and its owner if that is allowed."""
    with suppress(PermissionError):  # only root may give a file away
        os.lchown(place, model.st_uid, model.st_gid)
    if not place.is_symlink():
        place.chmod(stat.S_IMODE(model.st_mode))


def remove(root: Path, path: str) -> None:
    """Removes the file, and the folders that this leaves empty."""
    if is_file(root, path):
        (root / path).unlink()
    if all(not (root / parent).is_symlink() for parent in parents(path)):
        for parent in reversed(list(parents(path))):
            with suppress(OSError):
                (root / parent).rmdir()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _publish(new: Path, target: Path) -> None:
    os.replace(new, target)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
