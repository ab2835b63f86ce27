"""A custody: the folder in which a host keeps a campaign's originals, undos and lease.

What a restore depends on is a file that is there or not, so it cannot tear.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from . import clock, disk, locks, mirrors, own_log, processes, wire
from .actions import USUAL_TRIES, Action, Exec, Undo, Watched
from .files import GuardedFile, missing_folders
from .jobs import Context
from .layout import CUSTODY_FORMAT, RECORD, backup_of, jobs_of, mirror_of
from .messages import Arm, Refused

# Marks, which are empty files. Some have a dash and a value after the name.
ARMED = "armed"  # the locks are taken and the originals saved
OPEN = "open"  # changes are accepted; the first step of any restore removes it
HELD = "held"  # a restore failed, and a person must look
UNDONE = "undone"  # the files are back and the reverts have run
ACCEPTED = "accepted"  # something was left not as found, at a person's word
_SEES = "sees"  # another host's custody is in view: the two are one machine
_TRIES = "tries"
# Files with contents.
LEASE = "lease"  # the id of this boot of the host, and the uptime at which it is over
_TURN = "turn"


def ended() -> Refused:
    """The error for a request that comes after the lease has run out."""
    return Refused("expired", "the lease ran out, so the host restored itself.")


def turn_of(folder: str) -> float:
    """How long this custody's keeper lets other replicas restart first, once it is alone."""
    return float(disk.read(os.path.join(folder, _TURN)) or 0)


class Custody:
    """All that one host holds for one campaign, from arming until the restore is verified."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.jobs = jobs_of(folder)
        data = disk.read(self.path(RECORD))
        if data is None:
            raise ended()
        record = json.loads(data)
        if record["format"] > CUSTODY_FORMAT:
            raise Refused("broken", f"{folder} was made by a newer bisect. Use that one.")
        self.arm: Arm = wire.decode(record["arm"])
        self.env: dict[str, str] = record["env"]
        self.login: str = record["login"]  # where relative folders start
        self.watchdog: str = record["watchdog"]
        self._controller: list[int] | None = record["controller"]
        self.files = {
            path: GuardedFile(
                path,
                found,
                self.path("files", str(index)),
                record["new_folders"][path],
                [self._from_login(name) for name, real in self.arm.links.items() if real == path],
            )
            for index, (path, found) in enumerate(self.arm.files.items())
        }
        self.undos = {undo.name: undo for undo in self.arm.undos}
        self.histories: dict[str, object] = {}  # by service, as far as this request has read them
        self.remarks: list[str] = []  # what this request did that a person should hear of
        self.accepting = False  # this request takes what is not as found for the new state

    def remark(self, text: str) -> None:
        """Tells the controller's user something, and the keeper's log."""
        self.remarks.append(text)
        own_log.write(self.folder, text)

    def _from_login(self, name: str) -> str:
        return os.path.join(self.login, disk.expand(name))

    def service(self, name: str) -> Watched:
        """The watched service of this name, or a bare stand-in: format 1 lists none."""
        return next((each for each in self.arm.services if each.name == name), Watched(name))

    @classmethod
    def create(cls, arm: Arm, program: str, watchdog: str) -> Custody:
        """Makes the custody's folder, with the request and the keeper's own source in it."""
        folder = arm.custody
        root = os.path.dirname(os.path.dirname(folder))
        for path in (root, os.path.dirname(folder), folder):
            os.makedirs(path, 0o700, exist_ok=True)
            disk.sync_folder_of(path)
        for name in ("files", "owed", "jobs", "logs"):
            os.mkdir(os.path.join(folder, name))
        if arm.mirror:
            mirrors.make(arm.mirror, mirror_of(folder))
        controller = processes.entry(arm.controller) if arm.controller else None
        record = {
            "format": CUSTODY_FORMAT,
            "arm": wire.encode(arm).decode(),
            "env": dict(os.environ),  # a service that the watchdog restarts gets the same
            "login": os.getcwd(),
            "watchdog": watchdog,
            "controller": controller and [controller.pid, controller.ticks],
            "new_folders": {path: missing_folders(path) for path in arm.files},
        }
        disk.create(os.path.join(folder, "keeper.py"), program.encode())
        disk.create(os.path.join(folder, LEASE), _lease(arm.lease))
        disk.replace(os.path.join(folder, RECORD), json.dumps(record).encode())
        return cls(folder)

    def path(self, *names: str) -> str:
        """A path inside its folder."""
        return os.path.join(self.folder, *names)

    def has(self, mark: str) -> bool:
        """Whether this mark is set. A mark is an empty file in the folder."""
        return os.path.exists(self.path(mark))

    def mark(self, mark: str) -> None:
        """Sets a mark whose loss to a full disk only makes a restore more careful."""
        with suppress(OSError):
            disk.mark(self.path(mark))

    def _marks(self, kind: str) -> list[str]:
        return [name for name in os.listdir(self.folder) if name.partition("-")[0] == kind]

    def unmark_all(self, kind: str) -> None:
        """Removes every mark of this kind."""
        for name in self._marks(kind):
            disk.unmark(self.path(name))

    @property
    def held_this_boot(self) -> str:
        """The name of a mark that holds the custody only until the host reboots.

        A restore may have failed only because the host was shutting down.
        """
        return f"{HELD}-{processes.boot_id()}"

    @property
    def is_held(self) -> bool:
        """Whether it has been left for a person, after a restore that failed."""
        return self.has(HELD) or self.has(self.held_this_boot)

    @property
    def tries(self) -> int:
        """How often a restore tries an undo that fails."""
        counts = (int(name.partition("-")[2]) for name in self._marks(_TRIES))
        return max(counts, default=USUAL_TRIES)

    def set_tries(self, count: int) -> None:
        """Records how often a restore is to try an undo that fails."""
        earlier = [name for name in self._marks(_TRIES) if name != f"{_TRIES}-{count}"]
        disk.mark(self.path(f"{_TRIES}-{count}"))
        for name in earlier:
            disk.unmark(self.path(name))

    def look_for_peers(self) -> None:
        """Notes whose custodies can be seen from here, while all are known to exist."""
        for host, folder in self.arm.peers.items():
            if os.path.exists(os.path.join(folder, RECORD)):
                self.mark(f"{_SEES}-{host}")

    def sees_undone(self, host: str) -> bool:
        """True if it can be seen from here that `host` has put its files and commands back."""
        folder = self.arm.peers[host]
        is_over = not os.path.exists(os.path.join(folder, RECORD))
        return self.has(f"{_SEES}-{host}") and (
            is_over or os.path.exists(os.path.join(folder, UNDONE))
        )

    @property
    def kept(self) -> bool:
        """Whether its change has been made permanent."""
        return os.path.isdir(backup_of(self.folder))

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Takes the custody's lock, so that changes and restores never overlap."""
        if not self.has(RECORD):
            raise ended()
        with locks.exclusive(self.folder):
            if not self.has(RECORD):
                raise ended()
            yield

    def context(self, unwanted: Callable[[], bool] = lambda: False) -> Context:
        """The context in which this custody's jobs run."""
        return Context(self.jobs, self.env, unwanted)

    def _owed_mark(self, name: str) -> str:
        return self.path("owed", str(list(self.undos).index(name)))

    def owe(self, name: str, steps: tuple[Exec, ...] | None = None) -> None:
        """Records that an undo must run. `steps` replace its own, until it is forgiven."""
        if steps is None:
            disk.mark(self._owed_mark(name))
        else:
            disk.replace(self._owed_mark(name), wire.encode(steps))
        if self.undos[name].hosts:
            self.look_for_peers()

    def steps_of(self, undo: Undo) -> tuple[Action, ...]:
        """The steps that an undo is owed with."""
        given = disk.read(self._owed_mark(undo.name))
        return tuple(wire.decode(given)) if given else undo.steps

    def forgive(self, name: str) -> None:
        """Records that an undo no longer needs to run."""
        disk.unmark(self._owed_mark(name))

    def owes_any(self, names: tuple[str, ...]) -> bool:
        """Whether any of these undos must still run."""
        return any(os.path.exists(self._owed_mark(name)) for name in names)

    def owed(self, also: tuple[str, ...] = ()) -> list[Undo]:
        """The undos that must still run, and those in `also`, in the order of running."""
        owed = [u for u in self.arm.undos if u.name in also or self.owes_any((u.name,))]
        return sorted(owed, key=lambda undo: undo.order)

    def renew(self, seconds: float) -> None:
        """Extends the lease to `seconds` from now. Raises Refused if it has run out."""
        if self.lapsed():
            raise ended()
        try:  # in place and at a fixed size, which a full disk allows
            with open(self.path(LEASE), "r+b") as file:
                file.write(_lease(seconds))
        except FileNotFoundError:
            raise ended() from None

    def set_turn(self, seconds: float) -> None:
        """Records what `turn_of` gives."""
        if seconds != turn_of(self.folder):
            disk.replace(self.path(_TURN), repr(seconds).encode())

    def lapsed(self) -> bool:
        """Whether the lease has run out, the host has rebooted or a local controller has died."""
        try:
            boot, deadline = (disk.read(self.path(LEASE)) or b"").decode().split()
            if boot != processes.boot_id() or float(deadline) < clock.uptime():
                return True
        except ValueError:
            return True
        return self._controller is not None and not processes.runs(*self._controller)

    def is_open(self) -> bool:
        """Whether changes may still be made: no restore has begun, and the lease stands."""
        return self.has(OPEN) and not self.lapsed()

    def end_lease(self) -> None:
        """Ends the lease now."""
        disk.remove(self.path(LEASE))


def _lease(seconds: float) -> bytes:
    return f"{processes.boot_id()} {clock.uptime() + seconds:020.3f}\n".encode()
