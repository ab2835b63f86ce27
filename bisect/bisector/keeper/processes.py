"""Finds and ends processes. Ids are reused, so the start time and the boot id must match too."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from . import clock
from .messages import ProcessSeen

MARKER = "BISECT_JOB"  # inherited, so it gives away a child that left the session


class Entry(NamedTuple):
    pid: int
    parent: int
    session: int
    ticks: int
    dead: bool


class Job(NamedTuple):
    """A session leader that we started."""

    pid: int
    ticks: int
    boot: str
    token: str


def boot_id() -> str:
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()


def _proc(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def entry(pid: int) -> Entry | None:
    fields = _proc(pid, "stat").rpartition(b")")[2].split()
    if not fields:
        return None
    # A zombie with threads left still holds its ports and its memory.
    dead = fields[0] in b"ZX" and int(fields[17]) <= 1
    return Entry(pid, int(fields[1]), int(fields[3]), int(fields[19]), dead)


def table() -> list[Entry]:
    entries = (entry(int(name)) for name in os.listdir("/proc") if name.isdigit())
    return [found for found in entries if found and not found.dead]


def runs(pid: int, ticks: int) -> bool:
    found = entry(pid)
    return found is not None and found.ticks == ticks and not found.dead


def _with_descendants(roots: Iterable[Entry], everyone: list[Entry]) -> list[Entry]:
    family = list(roots)
    known = {member.pid for member in family}
    for member in family:  # grows as it goes
        children = [e for e in everyone if e.parent == member.pid and e.pid not in known]
        known.update(child.pid for child in children)
        family.extend(children)
    return family


def members(job: Job) -> list[Entry]:
    if job.boot != boot_id():
        return []
    later = [found for found in table() if found.ticks >= job.ticks]
    reused = any(found.pid == job.pid and found.ticks != job.ticks for found in later)
    marker = f"{MARKER}={job.token}".encode()
    roots = [
        found
        for found in later
        if (found.session == job.pid and not reused)
        or (job.token and marker in _proc(found.pid, "environ").split(b"\0"))
    ]
    return _with_descendants(roots, later)


def end(job: Job, grace: float) -> bool:
    """SIGTERM, then SIGKILL after `grace`. False if something outlives even that."""
    began = clock.uptime()
    told: dict[int, int] = {}
    while True:
        # A child that lost its parent in the meantime is no longer found by descent.
        left = {found.pid: found.ticks for found in members(job)}
        left.update((pid, ticks) for pid, ticks in told.items() if runs(pid, ticks))
        waited = clock.uptime() - began
        if not left or waited > grace + 30:
            return not left
        for pid in left:
            with suppress(OSError):
                if waited >= grace:
                    os.kill(pid, signal.SIGKILL)
                elif pid not in told:
                    os.kill(pid, signal.SIGTERM)
                    os.kill(pid, signal.SIGCONT)
        told.update(left)
        time.sleep(min(0.2, 0.005 + waited / 5))


def describe_tree(pid: int | None, variables: tuple[str, ...]) -> tuple[ProcessSeen, ...]:
    if pid is None:
        return (ProcessSeen((), {n: os.environ[n] for n in variables if n in os.environ}),)
    everyone = table()
    roots = [found for found in everyone if pid in (found.pid, found.session)]
    family = sorted(_with_descendants(roots, everyone), key=lambda found: (found.ticks, found.pid))
    return tuple(_describe(member.pid, variables) for member in family)


def _describe(pid: int, variables: tuple[str, ...]) -> ProcessSeen:
    argv = tuple(os.fsdecode(_proc(pid, "cmdline")).split("\0")[:-1])
    pairs = [item.partition("=") for item in os.fsdecode(_proc(pid, "environ")).split("\0")[:-1]]
    if not pairs or not all(equals for _, equals, _ in pairs):  # setproctitle wrote over it
        return ProcessSeen(argv, None)
    return ProcessSeen(argv, {name: value for name, _, value in pairs if name in variables})
