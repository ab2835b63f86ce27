"""Host-wide locks. One lasts as long as the custody that it names, over reboots too."""

from __future__ import annotations

import fcntl
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from . import disk
from .layout import FORMAT, RECORD, lock_roots
from .messages import Refused


@contextmanager
def exclusive(folder: str) -> Iterator[None]:
    """Holds a folder's flock, so that only one process at a time acts on it."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _path(root: str, name: str) -> str:
    return os.path.join(root, f"{disk.digest(os.fsencode(name))}.json")


def _read(path: str) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return dict(json.loads(disk.read(path) or b"{}"))
    return {}


def holder(names: Iterable[str]) -> str | None:
    """A sentence on who holds any of these locks. None if nobody does."""
    for name, root in itertools.product(names, lock_roots()):
        lock = _read(_path(root, name))
        if "custody" in lock and _stands(lock["custody"]):
            return (
                f"{name} is locked by {lock['holder']}. Wait for that campaign, or end it with "
                "`bisect stop` or `bisect restore`. If its folder is gone, run "
                f"`python3 {lock['custody']}/keeper.py restore` on this host."
            )
    return None


def _stands(custody: str) -> bool:
    try:
        os.stat(os.path.join(custody, RECORD))
    except OSError as error:
        return isinstance(error, PermissionError)  # another user's, which we cannot see into
    return True


def take(names: tuple[str, ...], custody: str, who: str) -> None:
    """Takes these locks for a custody. Raises Refused if another holds one."""
    usable = (root for root in lock_roots() if os.access(os.path.dirname(root), os.W_OK))
    root = next(usable, None)
    if root is None:
        raise Refused("denied", "there is nowhere for locks. Make /var/tmp or /tmp writable.")
    with suppress(FileExistsError):
        os.mkdir(root)
        os.chmod(root, 0o1777)
    with exclusive(root):
        held = holder(names)
        if held:
            raise Refused("locked", held)
        for name in names:
            lock = {"format": FORMAT, "name": name, "custody": custody, "holder": who}
            disk.create(_path(root, name), json.dumps(lock).encode(), 0o644)
            disk.sync_folder_of(_path(root, name))


def drop(custody: str) -> None:
    """Releases every lock of a custody."""
    for root in filter(os.path.isdir, lock_roots()):
        with exclusive(root):
            for path in (os.path.join(root, file) for file in os.listdir(root)):
                if _read(path).get("custody") == custody:
                    disk.remove(path)
