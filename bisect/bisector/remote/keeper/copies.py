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
from .actions import BACKLOG, BLIP, Confirm, Exec, Probe, Watched
from .custody import ACCEPTED, OPEN, Custody
from .examine import examine, failing, passes
from .messages import Refused
from .processes import Entry, Job
from .readback import Portrait
from .sockets import Listener

VOUCHED = "vouched"  # the copy that runs was started on the settings as found
UNTOUCHED = "untouched"  # and no file has been written since
_MAY_BE_A_LIST = ("PATH", "FLAGS", "OPTS", "OPTIONS", "ARGS", "PRELOAD")


@dataclass
class History:
    """What the keeper has seen of one service. It is stored in the custody between requests."""

    boot: str = ""  # the kernel's boot id, without which process ids and ticks mean nothing
    contacts: list[tuple[str, int]] | None = None  # the local endpoints that `ready` talks to
    possible: list[tuple[str, int]] = field(default_factory=list)  # and those that it may
    found: Portrait | None = None  # the server as the campaign found it
    found_is_sure: bool = False  # its manager named it, or it went with the first stop: no proxy
    found_is_going: bool = False  # this restart is the first, and met that process in its place
    first_stop: int = 0  # in ticks, as are the next three
    stop: int = 0  # when the latest restart began
    start: int = 0  # and when its start did
    vouched_at: int = 0
    vouched: list[Entry] = field(default_factory=list)  # the copy that runs as found
    vouched_copy: str = ""  # the same, where it is a container
    old: list[Entry] = field(default_factory=list)  # processes that this restart must end
    old_sockets: list[int] = field(default_factory=list)  # the host's listeners as it began
    old_ended: bool = False  # in this restart, the old copy's processes or socket were seen to go
    ready_fell: bool = False  # in this restart, `ready` was seen to fail
    retiring: list[Entry] = field(default_factory=list)  # old copies that no longer listen
    adopted: list[Entry] = field(default_factory=list)  # a server that a supervisor started for us
    ready_falls: bool | None = None  # whether `ready` fails after a stop. None until one is made
    is_proxied: bool = False  # the socket that `ready` asks outlives a restart
    replaces: bool = False  # its `restart` has been seen to end a process behind that socket
    carried_otherwise: list[str] = field(default_factory=list)  # see Copies.carried
    restores: int = 0  # restarts made to put it back
    notes: list[str] = field(default_factory=list)  # what the latest restart could not observe


def spawned_label(name: str) -> str:
    """The name under which the jobs that start this service are recorded."""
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
        return jobs.recorded(self._custody.jobs, spawned_label(self.service.name))

    def launched(self) -> list[Entry]:
        """What still runs of all that the keeper's own starts left, but for retiring copies."""
        members = (member for job in self.launches().values() for member in processes.members(job))
        return [member for member in members if member not in self.history.retiring]

    def disown_supervised(self) -> None:
        """Forgets a start that launched tmux or the like, which may come to run others' jobs."""
        for record, job in self.launches().items():
            if any(processes.is_supervisor(each.pid) for each in processes.members(job)):
                disk.remove(record)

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
        holders = sockets.holders(sockets.reached_at(self.history.possible))
        return list(dict.fromkeys([*holders, *self._belonging()]))

    def _belonging(self) -> list[Entry]:
        return processes.belonging_to(self.service.dir, self._custody.files)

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
        """True if `ready` passes, given a moment. With nothing to ask, that is not known."""
        may_be_busy = self.answering() or self.managed() or self.launched()
        patience = min(self.service.within, BACKLOG if may_be_busy else BLIP)
        return bool(self.service.ready) and clock.poll(lambda: not self.failing(), patience)

    def _learn_contacts(self) -> None:
        """Finds out which local ports `ready` talks to. A command shows that when it passes."""
        service = self.service
        commands = tuple(probe for probe in service.ready if isinstance(probe.source, Exec))
        if self.history.contacts is None and not self.failing(commands):
            known = (self.managed() or self.launched() or self._belonging()) if commands else []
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
        if self.service.main_pid:
            history.vouched = family[:1]
        elif family:
            history.vouched = [server] if server else []
        else:  # what holds the port may be a proxy, and says nothing of the server behind it
            history.vouched = self._belonging() if server else []
        history.vouched_at = clock.ticks()
        self.save()
        for mark in (VOUCHED, UNTOUCHED):
            disk.mark(self._custody.path(f"{mark}-{self.service.name}"))

    def runs_as_found(self) -> bool:
        """True if the copy that was vouched for still serves, and cannot have met a flip."""
        history, name = self.history, self.service.name
        if not self._custody.has(f"{VOUCHED}-{name}"):
            return False
        is_same = bool(history.vouched) and processes.alive(history.vouched) == history.vouched
        if not self._custody.has(f"{UNTOUCHED}-{name}"):
            # A supervisor may have started it, or it a worker, while a flipped file was in place.
            family = processes.with_descendants(history.vouched, processes.table())
            if not is_same or any(each.ticks > history.vouched_at for each in family):
                return False
        if (self.service.main_pid and not self.managed()) or processes.alive(history.retiring):
            return False
        if self.service.ready and not self.is_serving():
            return False
        return not (history.first_stop and self._read_back(self.managed() or self.launched()))

    # A restart

    @property
    def found(self) -> Portrait | None:
        """The server as the campaign found it, if that process is known to have been the server."""
        return self.history.found if self.history.found_is_sure else None

    def carried(self, flipped: tuple[str, ...]) -> dict[str, str | None]:
        """The toggled variables as the server was found with them, for a start by another login.

        A script may add to a list such as PATH, and would do so twice, so those are left to it.
        Where that guess proves wrong, `confirm` turns it round.
        """
        env = self.found.env if self.found else None
        return {
            name: env.get(name)
            for name in self.service.variables
            if env is not None and name not in flipped
            if (name in env and name.endswith(_MAY_BE_A_LIST))
            == (name in self.history.carried_otherwise)
        }

    def begin_restart(self) -> None:
        """Notes the copy that is about to be stopped."""
        history = self.history
        doubt(self._custody, self.service.name)
        self._learn_contacts()
        self.disown_supervised()
        history.stop, history.start = clock.ticks(), 0
        history.old_ended = history.ready_fell = False
        if not self._custody.has(OPEN):  # the restore leaves no old copy behind
            history.retiring = []
        history.first_stop = history.first_stop or history.stop
        listeners = sockets.listeners()
        history.old_sockets = [each.inode for each in listeners]
        managed = self.managed()
        listening = sockets.held_by(managed, listeners)
        # What the copy as found leaves behind is not flipped, so it matters only if it may answer.
        binding = [e for e in managed[1:] if self.is_ours(e) or e in listening]
        old = [*history.old, *history.adopted, *managed[:1], *binding, *self.launched()]
        history.old = processes.alive(old)
        history.found_is_going = history.stop == history.first_stop and self.found_runs()
        self.save()

    def note_whether_found_went(self) -> None:
        """Takes the process as found for the server, if it has gone with the first stop."""
        history = self.history
        history.found_is_sure |= history.found_is_going and not self.found_runs()

    def is_ours(self, process: Entry) -> bool:
        """Whether a process was started after this custody first stopped the service."""
        return process.ticks >= self.history.first_stop

    def found_runs(self) -> bool:
        """True if the process that was taken for the server as found is still in its place."""
        found = self.history.found
        return bool(found and processes.runs(found.pid, found.ticks) and self.stale_listeners())

    def stale_listeners(self) -> list[Listener]:
        """The listeners that `ready` talks to, and that were there before the stop."""
        return [each for each in self.answering() if each.inode in self.history.old_sockets]

    def confirm(self, action: Confirm) -> None:
        """Checks that what answers is the new copy, and reads back its settings. Raises if not."""
        self.disown_supervised()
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
        self.note_whether_found_went()  # `ready` may have failed a moment before it ended
        try:
            if action.as_found:
                self._insist_on_as_found(family)
            else:
                self._remark_on(family, action.flipped)
        finally:
            self.save()

    def _insist_on_as_found(self, family: list[Entry]) -> None:
        differences, history = self._read_back(family), self.history
        if differences and self._custody.accepting:
            self._custody.mark(ACCEPTED)
        elif differences:
            untried = [name for name in differences if name not in history.carried_otherwise]
            untried = [name for name in untried if name in self.service.variables and history.start]
            history.carried_otherwise += untried
            raise Refused(
                "failed" if untried else "edited",  # which is tried again, or is for a person
                f"{self.service.name} does not run as it was found: it "
                f"{'; it '.join(differences.values())}.",
            )

    def _remark_on(self, family: list[Entry], flipped: tuple[str, ...]) -> None:
        for note in self.history.notes:
            self._custody.remark(note)
        differences, _ = readback.compare(self.service, self.found, self._now(family))
        for name in differences.keys() - {*flipped}:
            self._custody.remark(
                f"{self.service.name} {differences[name]}, which no flip explains."
            )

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
        """What is missing from the proof that an old copy went and a new one answers."""
        history, name = self.history, self.service.name
        new_socket = any(each.inode not in history.old_sockets for each in answering)
        answerer_is_new = new_socket or history.adopted or sockets.held_by(family, answering)
        if answerer_is_new or (family and self.service.main_pid):
            return []
        if family and (history.old_ended or history.ready_fell):
            return []
        if history.old_ended or history.ready_fell:
            return [f"{name} was seen to stop and come back, but not the process that came back."]
        if family:
            return [f"A new copy of {name} was seen to start, but not the old one to end."]
        if answering:
            return [
                f"What answers for {name} on port {answering[0].port} was there before its "
                "restart, and no new copy was seen, so nothing shows that it took up its settings."
            ]
        return [f"No process of {name} was seen to end or start. Its commands succeeded."]

    def _now(self, family: list[Entry]) -> Portrait | None:
        server = self.server(family)
        return self._portrait(server) if server else None

    def _read_back(self, family: list[Entry]) -> dict[str, str]:
        """Compares the server with the one that was found. Adds what it notices to the notes."""
        history, now = self.history, self._now(family)
        if now and history.found and (now.pid, now.ticks) == history.found[:2]:
            return {}  # it is the very process
        differences, notes = readback.compare(self.service, self.found, now)
        history.notes = list(dict.fromkeys([*history.notes, *notes, *self.service.unjudged]))
        return differences


def not_stopped(message: str) -> Refused:
    """The error for an old copy of a service that is still there."""
    return Refused("not_stopped", message)


def doubt(custody: Custody, name: str) -> None:
    """Withdraws the record that a service runs as found, so that the restore will restart it."""
    disk.unmark(custody.path(f"{VOUCHED}-{name}"))


def _history_file(custody: Custody, name: str) -> str:
    return custody.path(f"history-{name}.json")


def history_of(custody: Custody, name: str) -> History:
    """A service's history, read from the custody when it is first needed.

    One object for all of a request, so that a restore goes on even if it cannot be stored.
    """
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
    for name in ("vouched", "old", "adopted", "retiring"):
        setattr(stored, name, [Entry(**each) for each in getattr(stored, name)])
    return stored
