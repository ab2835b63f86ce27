"""Finds and ends processes. Ids are reused, so the start time and the boot id must match too."""

from __future__ import annotations

import glob
import hashlib
import os
import resource
import signal
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from . import clock, disk
from .messages import ProcessSeen

MARKER = "BISECT_JOB"  # inherited, so it gives away a child that left the session
# So is a limit on file locks, which Linux has not enforced since 2.4. A daemon can write its title
# over its environment, but not over this.
_RLIMIT_LOCKS = 10
_MOST_LOOKS = 20
_SUPERVISORS = ("tmux", "screen", "zellij", "supervisord", "pm2", "runsv", "s6-", "circusd")

_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
# They stand between a manager and the server, and may hold values that the server never gets.
WRAPPERS = frozenset((*_SHELLS, "sudo", "su", "runuser", "timeout", "flock", "tee", "sleep"))


@dataclass(frozen=True)
class Entry:
    """One process. Its id and its start time, in ticks, are what make it the same one."""

    pid: int
    parent: int = field(compare=False)
    session: int = field(compare=False)
    ticks: int
    dead: bool = field(compare=False)


class Job(NamedTuple):
    """A session leader that we started."""

    pid: int
    ticks: int
    boot: str
    token: str


def boot_id() -> str:
    """The kernel's id for this boot of the machine."""
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()


def _proc(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def entry(pid: int) -> Entry | None:
    """The process with this id. None if there is none."""
    fields = _proc(pid, "stat").rpartition(b")")[2].split()
    if not fields:
        return None
    # A zombie with threads left still holds its ports and its memory.
    dead = fields[0] in b"ZX" and int(fields[17]) <= 1
    return Entry(pid, int(fields[1]), int(fields[3]), int(fields[19]), dead)


def _pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def table() -> list[Entry]:
    """Every process that runs."""
    return [found for found in map(entry, sorted(_pids())) if found and not found.dead]


def runs(pid: int, ticks: int) -> bool:
    """Whether the process with this id and start time still runs."""
    found = entry(pid)
    return found is not None and found.ticks == ticks and not found.dead


def alive(family: Iterable[Entry]) -> list[Entry]:
    """Those of these processes that still run, each once."""
    return [each for each in dict.fromkeys(family) if runs(each.pid, each.ticks)]


def by_age(family: Iterable[Entry]) -> list[Entry]:
    """The processes, oldest first."""
    return sorted(family, key=lambda each: (each.ticks, each.pid))


def link(pid: int, name: str) -> str:
    """Where /proc/PID/NAME points. Empty if it cannot be read."""
    try:
        return os.readlink(f"/proc/{pid}/{name}")
    except OSError:
        return ""


def open_files(pid: int) -> list[str]:
    """Where each of a process's descriptors points. Empty if they cannot be read."""
    try:
        return [link(pid, f"fd/{number}") for number in os.listdir(f"/proc/{pid}/fd")]
    except OSError:
        return []


def name_of(pid: int) -> str:
    """A process's short name, as the kernel has it."""
    return os.fsdecode(_proc(pid, "comm")).strip()


def named(process: Entry) -> str:
    """A process, for a message."""
    return f"process {process.pid} ({name_of(process.pid)})"


def argv_of(pid: int) -> tuple[str, ...]:
    """A process's command line."""
    return tuple(os.fsdecode(_proc(pid, "cmdline")).split("\0")[:-1])


def environment_of(pid: int) -> dict[str, str] | None:
    """A process's environment. None if it is another user's, or has been overwritten."""
    pairs = [item.partition("=") for item in os.fsdecode(_proc(pid, "environ")).split("\0")[:-1]]
    if not pairs or not all(equals for _, equals, _ in pairs):
        return None
    return {name: value for name, _, value in pairs}


def is_wrapper(pid: int) -> bool:
    """Whether a process is a shell, or another program that only starts the real one."""
    return os.path.basename((argv_of(pid) or ("sh",))[0]).lstrip("-") in WRAPPERS


def is_supervisor(pid: int) -> bool:
    """True for a program that runs jobs for whoever asks it to."""
    return name_of(pid).lower().startswith(_SUPERVISORS)


def is_keeper(pid: int) -> bool:
    """Whether a process is one of bisect's own programs."""
    return any(word.endswith(("/keeper.py", "exec(BUNDLE)")) for word in argv_of(pid))


def with_descendants(roots: Iterable[Entry], everyone: list[Entry]) -> list[Entry]:
    """These processes, and all of their descendants among `everyone`."""
    family = list(roots)
    known = {member.pid for member in family}
    for member in family:  # grows as it goes
        children = [e for e in everyone if e.parent == member.pid and e.pid not in known]
        known.update(child.pid for child in children)
        family.extend(children)
    return family


def family_of(pid: int) -> list[Entry]:
    """A process, its session and their descendants, oldest first."""
    everyone = table()
    return by_age(with_descendants((e for e in everyone if pid in (e.pid, e.session)), everyone))


def _limit_for(token: str) -> int:
    return 1 << 62 | int.from_bytes(hashlib.sha256(token.encode()).digest()[:7], "big")


def mark_self(token: str) -> None:
    """Makes this process, and all that it will start, known as members of a job."""
    with suppress(OSError, ValueError):  # a hard limit is in the way; the variable remains
        hard = resource.getrlimit(_RLIMIT_LOCKS)[1]
        resource.setrlimit(_RLIMIT_LOCKS, (_limit_for(token), hard))


def _is_marked(pid: int, token: str) -> bool:
    if b" %d " % _limit_for(token) in _proc(pid, "limits"):
        return True
    return f"{MARKER}={token}".encode() in _proc(pid, "environ").split(b"\0")


def members(job: Job) -> list[Entry]:
    """All that still runs of a job: its session, what carries its marks, and their children."""
    if job.boot != boot_id():
        return []
    everyone: list[Entry] = []
    roots: list[Entry] = []
    seen: set[int] = set()
    # A daemon may fork and exit between our listing of it and our look at it. So look again, at
    # whatever is new, until nothing is.
    for _ in range(_MOST_LOOKS):
        new = _pids() - seen
        seen |= new
        for found in filter(None, map(entry, new)):
            if found.ticks >= job.ticks and not found.dead:
                everyone.append(found)
                if found.session == job.pid or (job.token and _is_marked(found.pid, job.token)):
                    roots.append(found)
        if not new or alive(roots):
            break
    if any(found.pid == job.pid and found.ticks != job.ticks for found in everyone):  # id reused
        roots = [found for found in roots if found.session != job.pid]
    return with_descendants(by_age(roots), everyone)


def end(find: Callable[[], list[Entry]], grace: float) -> bool:
    """Sends SIGTERM to all that `find` gives, and SIGKILL after `grace`. False if one survives."""
    began = clock.uptime()
    told: list[Entry] = []
    while True:
        # A child that lost its parent in the meantime is no longer found by descent.
        left = alive([*find(), *told])
        waited = clock.uptime() - began
        if not left or waited > grace + 30:
            return not left
        for each in left:
            with suppress(OSError):
                if waited >= grace:
                    os.kill(each.pid, signal.SIGKILL)
                elif each not in told:
                    os.kill(each.pid, signal.SIGTERM)
                    os.kill(each.pid, signal.SIGCONT)
        told = left
        time.sleep(min(0.2, 0.005 + waited / 5))


def describe_tree(pid: int | None, variables: tuple[str, ...]) -> tuple[ProcessSeen, ...]:
    """The command line and these variables of each process under `pid`, or of the keeper."""
    if pid is None:
        return (ProcessSeen((), {n: os.environ[n] for n in variables if n in os.environ}),)
    return tuple(_describe(member.pid, variables) for member in family_of(pid))


def _describe(pid: int, variables: tuple[str, ...]) -> ProcessSeen:
    env = environment_of(pid)
    return ProcessSeen(argv_of(pid), env and {n: env[n] for n in variables if n in env})


def belonging_to(folder: str, files: Collection[str]) -> list[Entry]:
    """Programs that run in `folder`, name a file in it or one of `files`, or have a pid file there.

    Shells are left out, and so are bisect's own processes and whatever started them.
    """
    real, by_pid = os.path.realpath(disk.expand(folder)), {each.pid: each for each in table()}
    pid = os.getpid()
    while pid in by_pid:
        pid = by_pid.pop(pid).parent
    listed = set()
    for path in filter(os.path.isfile, glob.glob(f"{glob.escape(real)}/*pid")):
        with suppress(OSError, ValueError), open(path, "rb") as file:
            listed.add(int(file.readline(20)))

    def belongs(pid: int) -> bool:
        words = " ".join(argv_of(pid)).split()  # a title is one argument
        names_it = any(word.startswith(f"{real}/") or word in files for word in words)
        return (names_it or link(pid, "cwd") == real) and not (
            is_wrapper(pid) or is_keeper(pid) or is_supervisor(pid)
        )

    return [each for pid, each in by_pid.items() if pid in listed or belongs(pid)]
