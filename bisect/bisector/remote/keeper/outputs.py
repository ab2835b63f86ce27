"""Files for the output of commands that may leave a daemon running.

The daemon inherits them, and may write to them for months. So they have names, unless nothing holds
them open once the command has ended.
"""

from __future__ import annotations

import fcntl
import glob
import os
from contextlib import suppress
from typing import NamedTuple

from . import disk, layout

_LEAST_ROOM = 1 << 24


class OutputFile(NamedTuple):
    """An open file that a command writes to, from `offset` on."""

    descriptor: int
    offset: int = 0
    ours: str = ""  # its path, if we made it

    def finish(self, keep: int) -> bytes:
        """Closes it, and returns the last `keep` bytes that the command wrote."""
        size = os.fstat(self.descriptor).st_size
        data = os.pread(self.descriptor, keep, max(self.offset, size - keep))
        os.close(self.descriptor)
        if self.ours:
            _remove_if_unused(self.ours)
        return data


def open_for(records: str | None, wanted: str) -> list[OutputFile]:
    """Opens a job's standard output and error. Both go to `wanted`, if that is a file."""
    with suppress(OSError):
        if wanted:
            descriptor = os.open(wanted, os.O_RDWR | os.O_APPEND | os.O_NOFOLLOW)
            return [OutputFile(descriptor, os.fstat(descriptor).st_size)] * 2
    epoch = os.path.basename(os.path.dirname(records or ""))
    stem = os.path.join(layout.outputs(), f"{epoch}.{os.urandom(3).hex()}")
    return [_new(f"{stem}.out"), _new(f"{stem}.err")]


def _new(path: str) -> OutputFile:
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        room = os.statvfs(os.path.dirname(path))
        if room.f_bavail * room.f_frsize > _LEAST_ROOM:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
            fcntl.flock(descriptor, fcntl.LOCK_SH)  # lasts while any process has inherited it
            return OutputFile(descriptor, ours=path)
    return OutputFile(disk.in_memory("output"))  # a restore may meet a full disk


def _remove_if_unused(path: str) -> None:
    with suppress(OSError), open(path, "rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        disk.remove(path)


def tidy(custody: str) -> None:
    """Removes the files of those of a custody's daemons that have since been stopped."""
    stem = os.path.join(layout.outputs(), os.path.basename(custody))
    for path in glob.glob(f"{glob.escape(stem)}.*"):
        _remove_if_unused(path)
