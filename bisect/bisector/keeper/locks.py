"""Host-wide locks. One lasts as long as the custody that it names, over reboots too."""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from . import disk
from .layout import FORMAT, RECORD, lock_root
from .messages import Refused


@contextmanager
def exclusive(folder: str) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _path(name: str) -> str:
    return os.path.join(lock_root(), f"{disk.digest(os.fsencode(name))}.json")


def _read(path: str) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return dict(json.loads(disk.read(path) or b"{}"))
    return {}


def holder(names: Iterable[str]) -> str | None:
    for name in names:
        lock = _read(_path(name))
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


def take(names: Iterable[str], custody: str, who: str) -> None:
    with suppress(FileExistsError):
        os.mkdir(lock_root())
        os.chmod(lock_root(), 0o1777)
    with exclusive(lock_root()):
        held = holder(names)
        if held:
            raise Refused("locked", held)
        for name in names:
            lock = {"format": FORMAT, "name": name, "custody": custody, "holder": who}
            disk.create(_path(name), json.dumps(lock).encode(), 0o644)
            disk.sync_folder_of(_path(name))


def drop(custody: str) -> None:
    if os.path.isdir(lock_root()):
        with exclusive(lock_root()):
            for file in os.listdir(lock_root()):
                path = os.path.join(lock_root(), file)
                if _read(path).get("custody") == custody:
                    disk.remove(path)
