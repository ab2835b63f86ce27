"""Tells one copy of a service from the next, by its processes and its sockets.

A copy is all that one start of a service left running. The keeper knows a copy's processes in three
ways: it started them, the service's manager names them, or they hold the port that `ready` asks.
"""

from __future__ import annotations

import dataclasses
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

from . import clock, disk, jobs, processes, readback, sockets
from .actions import Exec, Probe, Watched
from .custody import OPEN, Custody
from .examine import examine, failing, passes
from .messages import Refused
from .processes import Entry, Job
from .readback import Portrait
from .sockets import Listener

_SPARED = "as-found"  # the copy that runs was started on the settings as found
UNTOUCHED = "untouched"  # and no file has been written since
_BLIP = 3.0
_BACKLOG = 30.0  # for a copy that is known to run, to work off what a load left it


@dataclass
class History:
    """What the keeper has seen of one service. It is stored in the custody between requests."""

    boot: str = ""  # the kernel's boot id, without which process ids and ticks mean nothing
    contacts: list[tuple[str, int]] | None = None  # the local endpoints that `ready` talks to
    possible: list[tuple[str, int]] = field(default_factory=list)  # and those that it may
    found: Portrait | None = None  # the server as the campaign found it
    found_is_sure: bool = False  # its manager named it, or it went with the first stop: no proxy
    first_stop: int = 0  # in ticks, as are the next three
    stop: int = 0  # when the latest restart began
    start: int = 0  # and when its start did
    vouched_at: int = 0
    vouched: list[Entry] = field(default_factory=list)  # the copy that runs as found
    old: list[Entry] = field(default_factory=list)  # processes that this restart must end
    old_sockets: list[int] = field(default_factory=list)  # the host's listeners as it began
    old_is_gone: bool = False  # the old copy was seen to end, or to stop answering
    adopted: list[Entry] = field(default_factory=list)  # a server that a supervisor started for us
    ready_falls: bool | None = None  # whether `ready` fails after a stop. None until one is made
    answerer_stays: bool = False  # what answers `ready` outlives a restart, as a proxy does
    restores: int = 0  # restarts made to put it back
    notes: list[str] = field(default_factory=list)  # what the latest restart could not observe


def spawned_label(name: str) -> str:
    return f"spawned-{name}"


class Copies:
    """The copies of one service, on this host, under one custody."""

    def __init__(self, custody: Custody, service: Watched, context: jobs.Context) -> None:
        self.service = service
        self.history = history_of(custody, service.name)
        self._custody = custody
        self._context = context

    def save(self) -> None:
        """Stores the history. A full disk stops a boot here, but never a restore."""
        path = _history_file(self._custody, self.service.name)
        try:
            disk.create(f"{path}.new", json.dumps(dataclasses.asdict(self.history)).encode())
            os.replace(f"{path}.new", path)
        except OSError:
            if self._custody.has(OPEN):
                raise

    # Which processes

    def launches(self) -> dict[str, Job]:
        """The starts that are on record, each under the path of its record."""
        return jobs.recorded(self._custody.path("jobs"), spawned_label(self.service.name))

    def launched(self) -> list[Entry]:
        """What still runs of all that the keeper's own starts left."""
        return [member for job in self.launches().values() for member in processes.members(job)]

    def managed(self) -> list[Entry]:
        """The main process that the manager names, and then the others of its session."""
        if self.service.main_pid is None:
            return []
        said = examine(self.service.main_pid, self._context).text.strip()
        main = processes.entry(int(said)) if said.isdigit() and int(said) > 1 else None
        if main is None or main.dead:
            return []
        mates = processes.table() if main.session > 1 else []
        return [main, *(e for e in mates if e.session == main.session and e.pid != main.pid)]

    def answering(self) -> list[Listener]:
        """The listeners that `ready` talks to."""
        return sockets.reached_at(self.history.contacts or ())

    def suspects(self) -> list[Entry]:
        """Processes that could be the copy that was found, when nothing names it."""
        ports = sockets.reached_at([*(self.history.contacts or ()), *self.history.possible])
        return [*sockets.holders(ports), *processes.belonging_to(self.service.dir)]

    def server(self, family: list[Entry]) -> Entry | None:
        """The one process that stands for a copy: the one that answers, or else the first."""
        answering = self.answering()
        if not family:
            return next(iter(sockets.holders(answering)), None)
        programs = (each for each in processes.by_age(family) if not processes.is_wrapper(each.pid))
        return next(iter(sockets.held_by(family, answering)), None) or next(programs, None)

    def _portrait(self, server: Entry) -> Portrait | None:
        return readback.portrait(server, bool(sockets.held_by([server], self.answering())))

    def failing(self, probes: tuple[Probe, ...] | None = None) -> Probe | None:
        """The first of the probes, by default those of `ready`, that does not pass."""
        return failing(self.service.ready if probes is None else probes, self._context)

    def is_serving(self) -> bool:
        """True if `ready` passes. A service with nothing to ask is not known to serve."""
        return bool(self.service.ready) and not self.failing()

    def _learn_contacts(self) -> None:
        """Finds out which local ports `ready` talks to. A command shows that when it passes."""
        service = self.service
        commands = tuple(probe for probe in service.ready if isinstance(probe.source, Exec))
        if self.history.contacts is None and not self.failing(commands):
            known = (
                (self.managed() or self.launched() or processes.belonging_to(service.dir))
                if commands
                else []
            )
            found = sockets.contacts(service.ready, lambda p: passes(p, self._context), known)
            self.history.contacts, self.history.possible = found

    # A copy that needs no restart

    def vouch(self) -> None:
        """Records that the copy which runs now was started on the settings as found."""
        history = self.history
        self._learn_contacts()
        family = self.managed() or self.launched()
        server = self.server(family)
        if server and not history.first_stop:
            history.found, history.found_is_sure = self._portrait(server), bool(family)
        history.vouched = family[:1] if self.service.main_pid else [server] if server else []
        history.vouched_at = clock.ticks()
        self.save()
        for mark in (_SPARED, UNTOUCHED):
            disk.mark(self._custody.path(f"{mark}-{self.service.name}"))

    def runs_as_found(self) -> bool:
        """True if the copy that was vouched for still serves, and cannot have met a flip."""
        history, name = self.history, self.service.name
        if not self._custody.has(f"{_SPARED}-{name}"):
            return False
        is_same = bool(history.vouched) and processes.alive(history.vouched) == history.vouched
        if not self._custody.has(f"{UNTOUCHED}-{name}"):
            # A supervisor may have started it, or it a worker, while a flipped file was in place.
            family = processes.with_descendants(history.vouched, processes.table())
            if not is_same or any(each.ticks > history.vouched_at for each in family):
                return False
        if self.service.main_pid and not self.managed():
            return False
        patience = min(self.service.within, _BACKLOG if is_same else _BLIP)
        if not clock.poll(lambda: not self.failing(), patience):
            return False
        return not (history.first_stop and self._read_back(self.managed() or self.launched()))

    # A restart

    def begin_restart(self) -> None:
        """Notes the copy that is about to be stopped."""
        history = self.history
        doubt(self._custody, self.service.name)
        self._learn_contacts()
        history.stop, history.start, history.old_is_gone = clock.ticks(), 0, False
        history.first_stop = history.first_stop or history.stop
        listeners = sockets.listeners()
        history.old_sockets = [each.inode for each in listeners]
        managed = self.managed()
        listening = sockets.held_by(managed, listeners)
        # What the copy as found leaves behind is not flipped, so it matters only if it may answer.
        binding = [e for e in managed[1:] if self.is_ours(e) or e in listening]
        old = [*history.old, *history.adopted, *managed[:1], *binding, *self.launched()]
        history.old = processes.alive(old)
        self.save()

    def is_ours(self, process: Entry) -> bool:
        """True if it was started after this custody first stopped the service."""
        return process.ticks >= self.history.first_stop

    def found_runs(self) -> bool:
        """True if the process that was taken for the server as found is still in its place."""
        found = self.history.found
        return bool(found and processes.runs(found.pid, found.ticks) and self.stale_listeners())

    def stale_listeners(self) -> list[Listener]:
        """Those that `ready` talks to, and that have been there since before the stop."""
        return [each for each in self.answering() if each.inode in self.history.old_sockets]

    def confirm(self, as_found: bool) -> list[str]:
        """After `ready`: raises if the copy that answers may be an old one.

        With `as_found` it is also read back. Returns how it differs from the copy that was found.
        """
        history, name = self.history, self.service.name
        managed = self.managed()
        family = managed or self.launched()
        survivors = [*processes.alive(history.old), *managed[:1], *([] if managed else family)]
        for each in survivors:
            if each.ticks < history.stop or each in history.old:
                raise not_stopped(f"{processes.named(each)} of {name} outlived the restart.")
        if not self.service.has_stopped_checks:
            self._refuse_shared_port(family)
        self._learn_contacts()
        answering = self.answering()
        if history.start and not sockets.held_by(family, answering):
            oldest = sockets.holders(answering)[:1]
            history.adopted = [each for each in oldest if each.ticks >= history.start]
        history.notes = self._unobserved(family, answering)
        differences = self._read_back(family) if as_found else []
        self.save()
        return differences

    def _refuse_shared_port(self, family: list[Entry]) -> None:
        """With SO_REUSEPORT, an old copy can go on taking a share of the new one's requests."""

        def shared() -> list[Listener]:
            now = sockets.listeners()
            mine = {each for held in sockets.held_by(family, now).values() for each in held}
            places = {(each.address, each.port) for each in mine}
            stale = (each for each in now if each.inode in self.history.old_sockets)
            return [each for each in stale if each not in mine and each[:2] in places]

        if not clock.poll(lambda: not shared(), self.service.patience):
            for listener in shared():
                raise not_stopped(
                    f"an older process still shares port {listener.port} with {self.service.name}."
                )

    def _unobserved(self, family: list[Entry], answering: list[Listener]) -> list[str]:
        history, name = self.history, self.service.name
        new_socket = any(each.inode not in history.old_sockets for each in answering)
        is_new = bool(family or history.adopted or new_socket)
        if (history.old_is_gone and is_new) or (family and self.service.main_pid):
            return []
        if history.old_is_gone:
            return [f"{name} was seen to stop and come back, but not the process that came back."]
        if is_new and (new_socket or history.adopted or not answering):
            untracked = [f"No process of {name}'s old copy was known, so its end was not seen."]
            return [] if answering else untracked
        if answering:
            return [
                f"What answers for {name} on port {answering[0].port} was there before its "
                "restart, so nothing shows that it took up the settings as found."
            ]
        return [f"No process of {name} was seen to end or start. Its commands succeeded."]

    def _read_back(self, family: list[Entry]) -> list[str]:
        """Compares the server with the one that was found. Adds what it notices to the notes."""
        history, server = self.history, self.server(family)
        now = self._portrait(server) if server else None
        if now and history.found and (now.pid, now.ticks) == history.found[:2]:
            return []
        found = history.found if history.found_is_sure else None
        differences, notes = readback.compare(self.service, found, now)
        history.notes = list(dict.fromkeys([*history.notes, *notes]))
        return differences


def not_stopped(message: str) -> Refused:
    return Refused("not_stopped", message)


def doubt(custody: Custody, name: str) -> None:
    """Withdraws the word that a service runs as found, so that the restore will restart it."""
    disk.unmark(custody.path(f"{_SPARED}-{name}"))


def _history_file(custody: Custody, name: str) -> str:
    return custody.path(f"history-{name}.json")


def history_of(custody: Custody, name: str) -> History:
    """One object for all of a request, so that a restore goes on even if it cannot be stored."""
    if name not in custody.histories:
        history = History(processes.boot_id())
        with suppress(ValueError, TypeError):  # there is none yet, or a power cut tore it
            history = _revived(History(**json.loads(disk.read(_history_file(custody, name)) or "")))
        custody.histories[name] = history
    return cast(History, custody.histories[name])


def _revived(stored: History) -> History:
    stored.found = stored.found and Portrait(*stored.found)
    if stored.boot != processes.boot_id():
        return History(
            processes.boot_id(),
            stored.contacts,
            stored.possible,
            stored.found and stored.found._replace(pid=0),
            stored.found_is_sure,
            first_stop=1,
        )
    for name in ("vouched", "old", "adopted"):
        setattr(stored, name, [Entry(**each) for each in getattr(stored, name)])
    return stored
