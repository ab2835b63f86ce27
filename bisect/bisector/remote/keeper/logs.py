"""Reads one boot's part of a log file that the service manages, and that may have been rotated."""

from __future__ import annotations

import dataclasses
import glob
import importlib
import io
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import IO, cast

from . import clock, disk, processes
from .actions import LogFile, LogMark

_TAIL = 4096
_READERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_PACKED = r"\.(?:gz|bz2|xz|zst|lz4|zip|Z)"
_STAMP = r"[-._](?:\d[-\d._:T]*|old|bak)"  # .1, -20261225, .2026-12-25_10


def newest(path: str) -> str:
    """The file that is being written. A glob means its newest match."""
    path = disk.expand(path)
    if os.path.exists(path):
        return path
    return max(glob.glob(path), key=os.path.getmtime, default=path)


def _files(path: str) -> dict[str, os.stat_result]:
    """The log and the files that rotation made of it, oldest first."""
    current = newest(path)
    found = set(glob.glob(disk.expand(path)))
    for each in {current, os.path.realpath(current)}:
        folder, name = os.path.split(each)
        stem, ending = map(re.escape, os.path.splitext(name))
        # As app.log.1, or as app-2026-12-25.log. But app-2.log is more likely another replica's.
        rotated = re.compile(
            rf"{stem}(?:{ending}{_STAMP}|[-._]\d{{4}}-?\d\d-?\d[-\d._:T]*{ending})(?:{_PACKED})?"
        )
        with suppress(OSError):
            found.update(
                os.path.join(folder, n) for n in os.listdir(folder or ".") if rotated.fullmatch(n)
            )
    files = {}
    for each in found - {current}:
        with suppress(OSError):  # rotated once more just now
            files[each] = os.stat(each)
    files = dict(sorted(files.items(), key=lambda item: item[1].st_mtime_ns))
    with suppress(FileNotFoundError):  # moved away, and not yet made anew
        files[current] = os.stat(current)
    distinct = {(status.st_dev, status.st_ino): each for each, status in files.items()}
    return {each: status for each, status in files.items() if each in distinct.values()}


def mark(path: str) -> LogMark | None:
    """Where the log ends now. None if it cannot be read."""
    try:
        written = max((status.st_mtime_ns for status in _files(path).values()), default=0)
        if not os.path.exists(newest(path)):
            return LogMark(0, 0, "", clock.ticks(), written)
        with open(newest(path), "rb") as file:
            status = os.fstat(file.fileno())
            tail = _tail(file, status.st_size)
            return LogMark(status.st_ino, status.st_size, tail, clock.ticks(), written)
    except OSError:
        return None


def from_its_start(found: LogMark) -> LogMark:
    """A mark for a boot that was found running: all of the present file may be its own."""
    return dataclasses.replace(found, size=0, written=found.written - 1)


def was_emptied(before: LogMark, after: LogMark) -> bool:
    """Whether the file was written from its start again between two marks."""
    is_rewritten = after.size == before.size and after.written > before.written
    return after.inode == before.inode and (after.size < before.size or is_rewritten)


def read(source: LogFile, feed: Callable[[bytes], None], only_last: int | None) -> str:
    """Gives the boot's lines to `feed`, oldest first. Returns why a part is missing, if one is."""
    since, current, files = source.since, newest(source.path), _files(source.path)
    parts = [
        path
        for path, status in files.items()
        if path == current or (since and status.st_mtime_ns > since.written)
    ]
    unfound = set(source.through)
    # A mark is still in a rotated file that the boot added nothing to.
    for path in files if unfound else ():
        if path in parts or (since and files[path].st_mtime_ns == since.written):
            with suppress(*_unreadable()), _open(path) as file:
                unfound -= {each for each in unfound if _holds(file, files, path, each)}
    missing = "it was rotated or emptied, and what it held is not beside it" if unfound else ""
    for path in parts or [current]:
        try:
            with _open(path) as file:
                _feed(file, _start_of_boot(file, path == current, since), feed, only_last)
        except _unreadable() as error:
            if path == current:
                raise
            missing = f"its rotated part {path} cannot be read ({error})"
    if not missing and _inodes(_files(source.path)) != _inodes(files):
        return "it was rotated while it was being read"
    return missing or _errors_elsewhere(current)


def _inodes(files: dict[str, os.stat_result]) -> list[int]:
    return [status.st_ino for status in files.values()]


def _errors_elsewhere(path: str) -> str:
    """A process that prints to the log may send its errors to another file."""
    real = os.path.realpath(path)
    for process in processes.table():
        if processes.link(process.pid, "fd/1") == real:
            errors = processes.link(process.pid, "fd/2")
            with suppress(OSError):
                if errors != real and os.path.isfile(errors) and os.path.getsize(errors):
                    return f"the server's errors go to {errors}. Send both to one file"
    return ""


def _unreadable() -> tuple[type[Exception], ...]:
    errors: list[type[Exception]] = [OSError, EOFError, zlib.error]
    with suppress(ImportError):  # Python may be built without it
        errors.append(importlib.import_module("lzma").LZMAError)
    return tuple(errors)


def _open(path: str) -> IO[bytes]:
    ending = os.path.splitext(path)[1]
    if not re.search(rf"{_PACKED}$", path):
        return open(path, "rb")
    try:
        return cast("IO[bytes]", importlib.import_module(_READERS[ending]).open(path, "rb"))
    except (KeyError, ImportError):
        raise OSError(f"{ending} is not supported") from None


def _feed(
    file: IO[bytes], start: int, feed: Callable[[bytes], None], only_last: int | None
) -> None:
    # Not to its very end, which a busy server keeps moving.
    end = os.fstat(file.fileno()).st_size if isinstance(file, io.BufferedReader) else None
    if only_last is not None and end is not None:
        start = max(start, end - only_last - 1)  # one more, so that it shows as cut
    file.seek(start)
    while end is None or file.tell() < end:
        data = file.read(1 << 20)
        if not data:
            break
        feed(data)


def _tail(file: IO[bytes], size: int) -> str:
    file.seek(max(0, size - _TAIL))
    return disk.digest(file.read(min(size, _TAIL))) or ""


def _holds(file: IO[bytes], files: dict[str, os.stat_result], path: str, wanted: LogMark) -> bool:
    """True if this is the file that was marked, or a copy of it."""
    if wanted.size:
        return _tail(file, wanted.size) == wanted.tail
    return wanted.inode in (0, files[path].st_ino) or path != list(files)[-1]


def _start_of_boot(file: IO[bytes], is_current: bool, since: LogMark | None) -> int:
    if since is None or not since.size or _tail(file, since.size) != since.tail:
        return 0
    if not is_current:
        return since.size
    # Either it was appended to, or it was made anew and begins just as the last boot's did.
    status = os.fstat(file.fileno())
    now = LogMark(status.st_ino, status.st_size, "", 0, status.st_mtime_ns)
    is_anew = now.inode != since.inode or was_emptied(since, now)
    is_anew = is_anew or _written_from_the_start(status, since.ticks)
    return 0 if is_anew else since.size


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
