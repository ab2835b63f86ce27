"""Reads from /proc what a server was started with, and where its output goes."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from . import layout, processes, sockets
from .actions import Watched
from .processes import Entry

# These tell logins and starts apart, and are no setting of the service.
_OF_A_SESSION = re.compile(
    r"(?:SSH|SUDO|XDG|TMUX|DBUS|TERM|LC|BISECT|WATCHDOG|LISTEN|TRIGGER|MONITOR)(?:_.*)?"
    r"|_|PWD|OLDPWD|SHLVL|STY|WINDOW|LINES|COLUMNS|LS_COLORS|MOTD_SHOWN|MAIL|DISPLAY"
    r"|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|MAINPID|NOTIFY_SOCKET"
)
_MOST_NAMED = 8


class Portrait(NamedTuple):
    """One process, as /proc shows it."""

    pid: int
    ticks: int
    program: str  # the path of its executable
    user: int
    argv: list[str]
    env: dict[str, str] | None  # None if it is hidden, or the process wrote its title over it
    output: str  # the file that its standard output goes to, if it is one
    answers: bool  # it holds the port that `ready` asks


def portrait(process: Entry, answers: bool) -> Portrait | None:
    """Reads one process from /proc. None if it has ended."""
    pid = process.pid
    try:
        user = os.stat(f"/proc/{pid}").st_uid
    except OSError:
        return None
    program = processes.link(pid, "exe").replace(" (deleted)", "")
    argv, env = list(processes.argv_of(pid)), processes.environment_of(pid)
    return Portrait(pid, process.ticks, program, user, argv, env, _file_behind(pid, 1), answers)


def _file_behind(pid: int, descriptor: int) -> str:
    path = processes.link(pid, f"fd/{descriptor}")
    with suppress(OSError):  # the name may be one in a container, or of a deleted file
        if os.path.isfile(path) and os.path.samefile(path, f"/proc/{pid}/fd/{descriptor}"):
            return path
    return ""


def flag_values(flag: str, argv: Sequence[str]) -> list[str]:
    """The value at each use of `flag`. It is empty where none follows."""
    values = []
    for word, after in zip(argv, [*argv[1:], ""]):
        if word == flag:
            values.append("" if after.startswith("--") else after)
        elif word.startswith(f"{flag}="):
            values.append(word[len(flag) + 1 :])
    return values


def compare(
    service: Watched, found: Portrait | None, now: Portrait | None
) -> tuple[dict[str, str], list[str]]:
    """How each toggled setting differs from as found, and what else a person should know."""
    name, notes = service.name, []
    if now and os.path.dirname(now.output) == layout.outputs():
        notes.append(f"What {name} prints now goes to {now.output}, which nothing rotates.")
    if not (found and now and (found.program, found.answers) == (now.program, now.answers)):
        why = "no process is known to be its server both as found and now"
        return {}, [*notes, f"The command line and environment of {name} were not compared: {why}."]
    if found.user != now.user:
        notes.append(f"{name} was found running as user {found.user}, and now runs as {now.user}.")
    if found.env is None or now.env is None:
        why = "it writes its title over them, or is another user's"
        return {}, [*notes, f"The command line and environment of {name} cannot be read: {why}."]
    pairs = {each: (found.env.get(each), now.env.get(each)) for each in service.variables}
    pairs.update((flag, (_last(flag, found.argv), _last(flag, now.argv))) for flag in service.flags)
    differences = {
        setting: f"has {_shown(setting, after)}, and was found with {_shown(setting, before)}"
        for setting, (before, after) in pairs.items()
        if before != after
    }
    for setting in differences.keys() & {*service.computed}:
        notes.append(f"{name} {differences.pop(setting)}. Its script works that out at each start.")
    others = sorted(
        variable
        for variable in {*found.env, *now.env}
        if found.env.get(variable) != now.env.get(variable)
        and variable not in service.variables
        and not _OF_A_SESSION.fullmatch(variable)
    )
    if others:
        more = f" and {len(others) - _MOST_NAMED} more" if others[_MOST_NAMED:] else ""
        listed = ", ".join(others[:_MOST_NAMED]) + more
        notes.append(
            f"{name} came back with other values of variables that no toggle sets: {listed}."
        )
    if found.argv[1:] != now.argv[1:] and not differences:
        notes.append(f"{name} came back with another command line than it was found with.")
    return differences, notes


def _last(flag: str, argv: list[str]) -> str | None:
    return next(reversed(flag_values(flag, argv)), None)


def _shown(setting: str, value: str | None) -> str:
    """In a form in which the redactor knows a secret by its name."""
    return f"no {setting}" if value is None else f"{setting}={json.dumps(value)}"


def output_elsewhere(pid: int, log: str) -> str:
    """Where the server under `pid` sends its output, if that is not the log that is being read.

    `log` is that log's path, or empty for the journal.
    """
    family = processes.family_of(pid)
    programs = [each for each in family if not processes.is_wrapper(each.pid)]
    servers = [each for each in programs if each.pid == pid]
    servers = servers or list(sockets.held_by(programs, sockets.listeners())) or programs
    for server in servers:
        ends = [_follow_pipes(server.pid, descriptor, family) for descriptor in (1, 2)]
        files = [end for end in ends if end.startswith("/") and not end.startswith("/dev/")]
        for file in files:
            if file != os.path.realpath(log or "/"):
                return file
        if ends == [os.devnull] * 2:
            return os.devnull
    return ""


def _follow_pipes(pid: int, descriptor: int, family: list[Entry]) -> str:
    end = processes.link(pid, f"fd/{descriptor}")
    for _ in family:  # a pipeline is no longer than that, though pipes may form a ring
        readers = (
            e.pid for e in family if end[:5] == "pipe:" and processes.link(e.pid, "fd/0") == end
        )
        reader = next(readers, None)
        if reader is None:
            break
        end = processes.link(reader, "fd/1")
    return end
