"""Finds where the current boot starts in a log file that the service itself manages."""

from __future__ import annotations

import glob
import os
from contextlib import suppress
from typing import IO

from . import clock, disk, processes
from .actions import LogMark


def newest(path: str) -> str:
    path = disk.expand(path)
    if os.path.exists(path):
        return path
    return max(glob.glob(path), key=os.path.getmtime, default=path)


def mark(path: str) -> LogMark | None:
    try:
        with open(newest(path), "rb") as file:
            status = os.fstat(file.fileno())
            tail = _tail(file, status.st_size)
            return LogMark(status.st_ino, status.st_size, tail, clock.ticks())
    except OSError:
        return None


def start_of_boot(file: IO[bytes], since: LogMark | None) -> int:
    status = os.fstat(file.fileno())
    if since is None or status.st_ino != since.inode or _tail(file, since.size) != since.tail:
        return 0
    # Either it was appended to, or it was emptied and begins just as the last boot's did.
    return 0 if since.size and _written_from_the_start(status, since.ticks) else since.size


def _tail(file: IO[bytes], size: int) -> str:
    return disk.digest(os.pread(file.fileno(), min(size, 4096), max(0, size - 4096))) or ""


def _written_from_the_start(log: os.stat_result, since: int) -> bool:
    """True if only new processes write to it, and they opened it as `>` does, not as `>>`."""
    writers = []
    for process in processes.table():
        with suppress(OSError):
            for descriptor in os.listdir(f"/proc/{process.pid}/fd"):
                with suppress(OSError):
                    if os.path.samestat(os.stat(f"/proc/{process.pid}/fd/{descriptor}"), log):
                        info = disk.read(f"/proc/{process.pid}/fdinfo/{descriptor}") or b""
                        flags = int(info.partition(b"flags:")[2].split()[0], 8) if info else 0
                        if flags & os.O_ACCMODE != os.O_RDONLY:
                            writers.append(process.ticks >= since and not flags & os.O_APPEND)
    return bool(writers) and all(writers)
