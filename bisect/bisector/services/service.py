"""A service, and what every kind of manager offers. Managers only compile actions."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from bisector.hosts.reader import Reader
from bisector.model.command import Command
from bisector.model.place import Place
from bisector.remote.keeper.actions import Action, Exec, LogFile, Probe

Environment = Mapping[str, str | None]


@dataclass(frozen=True)
class Instance:
    """The running copy of a service. `id` changes at every start, where that can be seen."""

    alive: bool | None = None  # None: this manager cannot tell
    id: str = ""
    pid: int | None = None


class Manager(Protocol):
    @property
    def owned(self) -> bool:
        """True if bisect starts the service itself, and stops it at the end."""

    def describe(self) -> tuple[str, ...]:
        """The commands of a restart, for the dry run."""

    def lock(self, reader: Reader, place: Place) -> str:
        """The same text for every plan that manages this service."""

    def proof(self) -> tuple[Exec, ...]:
        """Harmless commands that succeed only if a restart would be permitted."""

    def env_file(self) -> str | None:
        """The file that carries environment flips. None if `start` carries them."""

    def env_text(self, env: Environment) -> str:
        """What to add to `env_file`."""

    def load(self) -> tuple[Exec, ...]:
        """Makes the manager read its own edited files. It comes before the stop."""

    def stop(self, service: "Service", ready: tuple[Probe, ...]) -> tuple[Action, ...]: ...

    def start(
        self, service: "Service", ready: tuple[Probe, ...], env: Environment
    ) -> tuple[Action, ...]: ...

    def reload(self) -> Exec | None:
        """The manager's own way to make the service read its settings again, if it has one."""

    def main_pid(self) -> Exec | None:
        """Prints the id of the service's main process, if the manager knows it."""

    def observes(self, service: "Service") -> str:
        """How a restart is seen to have happened, and what cannot be seen, for the dry run."""

    def followers(self, reader: Reader) -> tuple[Exec, ...]:
        """Starts whatever runs now, and would be stopped along with the service."""

    def alive(self) -> tuple[Probe, ...]:
        """What the keeper waits for after a start, besides `ready`."""

    def instance(self, reader: Reader, custody: str | None) -> Instance: ...

    def log(self, custody: str | None) -> Exec | LogFile | None:
        """What this boot has printed. `custody` is the keeper's folder, while there is one."""

    def log_gap(self) -> Exec | None:
        """Prints why that log lacks some lines, if it does."""


@dataclass(frozen=True)
class Service:
    name: str
    place: Place
    manager: Manager
    ready: tuple[str, ...] = ()
    ready_within: float = 300.0
    restart_takes: float | None = None
    validate: Command | None = None
    stopped: tuple[str, ...] = ()
    warm_up: Command | None = None
    drain: Command | None = None
    undrain: Command | None = None
    needs: tuple[str, ...] = ()
    log: str | None = None  # a file, which stands in for the manager's own log
    reload: Command | None = None  # the plan's own, in place of the manager's
    settle: float = 0.0  # seconds from a flip that needs no restart until the repro may run

    @property
    def reload_step(self) -> Exec | None:
        """What makes the running service read its settings again. None if nothing does."""
        return self.reload.at(self.place) if self.reload else self.manager.reload()


def command_lock(command: Command, reader: Reader, place: Place) -> str:
    """Every user of the host can read a lock, so the command is only hashed."""
    short = hashlib.sha256(str(command).encode()).hexdigest()[:8]
    return f"the service {short} in {reader.real_folder(place.dir)}"
