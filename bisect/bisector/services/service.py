"""A service, and what every kind of manager offers. Managers only compile actions."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.hosts.reader import Reader
from bisector.model.command import Command
from bisector.model.place import HostSpec, Place
from bisector.model.template import Template
from bisector.parsing.field import Field
from bisector.registry import Kind, Registry
from bisector.remote.keeper.actions import Action, Exec, LogFile, Probe

Environment = Mapping[str, str | None]


@dataclass(frozen=True)
class Pending:
    """Why nothing can be said of a copy yet. That is no fault of its own, so it is waited for."""

    why: str
    room_after: float | None = None  # it lacks room: it gives way then, if other replicas have some
    gives_up_after: float | None = None  # it is unlikely to end by itself


@dataclass(frozen=True)
class Instance:
    """The running copy of a service. `id` changes at every start, where that can be seen."""

    alive: bool | None = None  # None: this manager cannot tell
    id: str = ""
    pid: int | None = None
    unready: str = ""  # why its manager does not call it ready
    container: str = ""  # the id of its container, which a crash does not change
    pending: Pending | None = None
    trouble: str = ""  # what ended it, if that was not its own doing
    link: str = ""  # changes whenever the way to it breaks, where bisect provides that


@dataclass(frozen=True)
class ServiceContext:
    """What the reader of a manager is told, besides its own keys."""

    name: str  # the service's
    host: HostSpec
    timeout: float | None  # the plan's limit on its commands
    dir: str = "."  # the service's folder


class Manager(Kind, ABC):
    """What starts and stops a service. It changes nothing itself: it compiles actions for a keeper.

    A kind of manager writes the abstract methods, and overrides what else it knows.
    """

    owned: ClassVar[bool] = False  # bisect starts the service itself, and stops it at the end
    is_copy: ClassVar[bool] = False  # it runs a copy, and never changes what users reach
    is_mirrored: ClassVar[bool] = False  # each replica runs in a private mirror of its folder
    collects_log: ClassVar[bool] = False  # `log` answers, so the plan need not name a file
    knows_command: ClassVar[bool] = False  # it has `command_line` or `unit_files`, for flags

    @classmethod
    @abstractmethod
    def read(cls, entry: Field, context: ServiceContext) -> Self:
        """Reads its keys from a service's entry. Mistakes go to `entry`."""

    @classmethod
    def log_field(cls, entry: Field) -> Field:
        """Where a service's entry names its log file."""
        return entry["log"]

    @abstractmethod
    def describe(self) -> tuple[str, ...]:
        """The commands of a restart, for the dry run. The last is the start."""

    @abstractmethod
    def observes(self, service: "Service") -> str:
        """How a restart is seen to have happened, and what cannot be seen, for the dry run."""

    @abstractmethod
    def lock(self, reader: Reader, place: Place) -> str:
        """The name to lock: the same text for every plan that manages this service."""

    @abstractmethod
    def stop(self, service: "Service", ready: tuple[Probe, ...]) -> tuple[Action, ...]:
        """The actions that stop the service. `ready` are its checks, as a keeper tries them."""

    @abstractmethod
    def start(
        self, service: "Service", ready: tuple[Probe, ...], env: Environment
    ) -> tuple[Action, ...]:
        """The actions that start the service, with `env` on top of its environment."""

    def proof(self) -> tuple[Exec, ...]:
        """Harmless commands that succeed only if a restart would be permitted."""
        return ()

    def env_file(self) -> str | None:
        """The file that carries environment flips. None if `start` carries them."""
        return None

    def env_text(self, env: Environment) -> str:
        """What to add to `env_file` to set these variables."""
        return ""

    def command_line(self) -> Template | None:
        """The shell command of a service that bisect starts itself."""
        return None

    def with_command_line(self, command: Template) -> "Manager":
        """This manager with an edited `command_line`. Itself, if it has none."""
        return self

    def unit_files(self, reader: Reader) -> tuple[str, list[str]] | None:
        """The whole name of its systemd unit, and the files that it is loaded from, in order."""
        return None

    def load(self) -> tuple[Exec, ...]:
        """Commands that make the manager read its own edited files. They come before the stop."""
        return ()

    def reload(self) -> Exec | None:
        """The manager's own way to make the service read its settings again, if it has one."""
        return None

    def main_pid(self) -> Exec | None:
        """A command that prints the id of the service's main process, if the manager knows it."""
        return None

    def followers(self, reader: Reader) -> tuple[Exec, ...]:
        """Commands that start whatever runs now, and would be stopped along with the service."""
        return ()

    def alive(self) -> tuple[Probe, ...]:
        """What the keeper waits for after a start, besides `ready`."""
        return ()

    def instance(self, reader: Reader, custody: str | None) -> Instance:
        """The copy that runs now. `custody` is the keeper's folder, while there is one."""
        return Instance()

    def log(self, custody: str | None) -> Exec | LogFile | None:
        """What this boot has printed, if the manager collects it."""
        return None

    def log_gap(self) -> Exec | None:
        """A command that prints why that log lacks some lines, if it does."""
        return None

    def facts(self, reader: Reader) -> Mapping[str, str]:
        """What the report should say of the service as found, such as its `image`. Be quick."""
        return {}

    def last_words(self, reader: Reader, custody: str) -> str:
        """What the manager has to add to the end of a log, such as why it ended the service."""
        return ""

    def drift(self, reader: Reader) -> str:
        """A sentence, if the original of which it runs copies has changed."""
        return ""

    def caveats(self, service: "Service") -> tuple[str, ...]:
        """What a restore cannot bring back, in sentences for the dry run."""
        return ()

    def warnings(self, service: "Service", host: HostSpec) -> tuple[str, ...]:
        """Doubts about managing the service on this host, in sentences."""
        return ()


MANAGERS = Registry[Manager](
    "manager",
    "bisector.managers",
    Manager,
    {
        "systemd": "bisector.services.systemd:Systemd",
        "commands": "bisector.services.commands:Commands",
        "process": "bisector.services.process:Process",
        "compose": "bisector.services.compose:Compose",
        "kubernetes": "bisector.services.kubernetes.manager:Kubernetes",
    },
)


@dataclass(frozen=True)
class Service:
    """One entry of a plan's `services`: its manager, and what all managers share."""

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
    settle: float = 0.0  # seconds from a boot's flips until the repro may run

    @property
    def reload_step(self) -> Exec | None:
        """What makes the running service read its settings again. None if nothing does."""
        return self.reload.at(self.place) if self.reload else self.manager.reload()


def command_lock(command: Command, reader: Reader, place: Place) -> str:
    """The lock's name for a service that this command starts in this folder.

    Every user of the host can read a lock, so the command is only hashed.
    """
    short = hashlib.sha256(str(command).encode()).hexdigest()[:8]
    return f"the service {short} in {reader.real_folder(place.dir)}"
