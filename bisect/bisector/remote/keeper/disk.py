"""Writes that survive a power cut."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress


def expand(path: str) -> str:
    """Expands a leading `~`. Under sudo, it is still the home of the user who logged in."""
    login = os.environ.get("SUDO_USER", "") if os.geteuid() == 0 else ""
    return os.path.expanduser(f"~{login}{path[1:]}" if path.partition("/")[0] == "~" else path)


def digest(data: bytes | None) -> str | None:
    """The SHA-256 of a file's bytes. None stands for no file."""
    return None if data is None else hashlib.sha256(data).hexdigest()


def read(path: str) -> bytes | None:
    """A file's bytes. None if there is no such file."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def in_memory(label: str) -> int:
    """Opens a file that has no name and, where the host allows it, takes no room on a disk."""
    # A Python built against an old C library, as conda's is, lacks memfd_create.
    with suppress(AttributeError, OSError):
        return os.memfd_create(label)
    with suppress(OSError):
        return os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR, 0o600)
    return os.open("/tmp", os.O_TMPFILE | os.O_RDWR, 0o600)


def sync_folder_of(path: str) -> None:
    """Flushes the folder that holds `path`, so that a new or removed name is on disk."""
    descriptor = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def create(path: str, data: bytes, mode: int = 0o600, like: str | None = None) -> None:
    """Writes a new file. With `like`, it takes that file's owner, mode and extended attributes."""
    remove(path)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if like:
                status = os.stat(like)
                os.fchown(descriptor, status.st_uid, status.st_gid)
                mode = status.st_mode & 0o7777
                _copy_attributes(like, descriptor)
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
    except OSError:
        remove(path)
        raise


def _copy_attributes(source: str, descriptor: int) -> None:
    with suppress(OSError):  # not every file system has them
        for name in os.listxattr(source):
            with suppress(OSError):
                os.setxattr(descriptor, name, os.getxattr(source, name))


def beside(path: str, ending: str) -> str:
    """A hidden path next to a file, which `include conf.d/*` and the like pass over."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name[:100]}.bisect-{ending}")


def replace(path: str, data: bytes, mode: int = 0o600, like: str | None = None) -> None:
    """Makes a file hold `data`, in one step."""
    create(beside(path, "new"), data, mode, like)
    move(beside(path, "new"), path)


def move(source: str, target: str) -> None:
    """Renames a file, and flushes its new folder."""
    os.replace(source, target)
    sync_folder_of(target)


def mark(path: str) -> None:
    """Creates an empty file. It needs no data block, so a nearly full disk still takes it."""
    if not os.path.exists(path):
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
        sync_folder_of(path)


def unmark(path: str) -> None:
    """Removes a file if it is there, and flushes its folder."""
    if remove(path):
        sync_folder_of(path)


def remove(path: str) -> bool:
    """Removes a file. False if it was not there."""
    if not os.path.lexists(path):  # unlink fails on a read-only disk even for a missing file
        return False
    with suppress(FileNotFoundError):
        os.unlink(path)
    return True
