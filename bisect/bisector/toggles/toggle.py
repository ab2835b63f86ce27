"""A toggle, and what every kind of change offers. Changes only compile to data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from bisector.editing.config.tree import Key
from bisector.editing.document import Document, Splice
from bisector.editing.unit.files import Unit
from bisector.model.errors import Position
from bisector.model.level import Activation, Level
from bisector.model.place import Place
from bisector.model.template import Template
from bisector.remote.keeper.actions import Exec


@dataclass(frozen=True)
class Launch:
    """The script or unit file that starts a service, and text that picks its command there."""

    file: str
    command: str | None = None


@dataclass(frozen=True)
class Target:
    """What a change acts on: a service or, in a plan that has none, the repro."""

    service: str | None
    place: Place
    launch: Launch | None = None


@dataclass(frozen=True, order=True)
class FileId:
    host: str
    path: str  # the real path, so that two names for one file are one file


class Originals(Protocol):
    """The targets as found. Each method raises EditError if it cannot answer."""

    def file(self, place: Place, name: str) -> tuple[FileId, Document]: ...

    def environment(self, target: Target, name: str) -> str | None: ...

    def command(self, target: Target) -> Template | None:
        """The shell command of a service that bisect starts itself."""

    def unit(self, target: Target, file: FileId | None = None) -> Unit | None:
        """The service's unit as systemd has it. With another manager, the one in `file`."""

    def script(self, target: Target, program: str) -> Document | None:
        """The shell script that the service's command runs, if that is what `program` names."""

    def output(self, host: str, program: Exec) -> str:
        """Runs one of our own read-only programs."""


@dataclass(frozen=True)
class Setting:
    """What a change acts on, in the words of the thing itself."""

    label: str  # such as `maxmemory` or `--cuda-graph-max-bs`
    found: str  # its value as found, for people
    flipped: str
    values: tuple[str, ...] = ()  # an order of its own, from the as-found side, as git has
    tree: str | None = None  # the real path of a folder that it rewrites
    is_name: bool = True  # `label` names the setting, so two changes of it conflict
    warning: str | None = None  # a doubt about the edit, for the dry run and the campaign's start
    identity: str | None = None  # what two changes must not share, if `label` does not say it
    is_exclusive: bool = False  # two changes of one toggle may not share `identity` either


@dataclass(frozen=True)
class Reversible:
    """Commands whose undo is recorded before they run."""

    host: str
    apply: tuple[Exec, ...]  # after the files are written
    revert: tuple[Exec, ...]
    prepare: tuple[Exec, ...] = ()  # before the files are written
    always: tuple[Exec, ...] = ()  # after `apply`, even if it failed
    repeatable: bool = False  # one flip can follow another with no revert between


@dataclass(frozen=True)
class Delivery:
    """What the running process should have been given. None means not given at all."""

    name: str
    value: str | None
    is_flag: bool = False
    command: str | None = None  # text that picks the process
    program: str | None = None  # the program, script or module that the process runs
    key: Key | None = None  # within the flag's JSON value


@dataclass(frozen=True)
class Effect:
    """What one change comes to, at one value."""

    file: FileId | None = None
    splices: tuple[Splice, ...] = ()
    env: Mapping[str, str | None] = field(default_factory=dict)  # for the target's start
    commands: Reversible | None = None
    variables: Mapping[str, str] = field(default_factory=dict)  # for the repro
    delivery: Delivery | None = None
    by_manager: bool = False  # `file` stays as it is: a drop-in or the next start has the edit

    @property
    def changes_nothing(self) -> bool:
        return not (self.splices or self.env or self.commands or self.variables)


class Change(Protocol):
    @property
    def target(self) -> Target: ...

    @property
    def to(self) -> str | None:
        """The value of the full flip. None takes the setting away."""

    def setting(self, originals: Originals) -> Setting: ...

    def effect(self, originals: Originals, value: str | None) -> Effect: ...


@dataclass(frozen=True)
class Toggle:
    name: str
    changes: tuple[Change, ...]  # one for each part and service
    position: Position
    level: Level = Level.restart
    applied_if: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()  # as written; edits of one setting are found by survey
    by: str | None = None
    through: tuple[str, ...] = ()
    start: str | None = None  # `from`: the value as found, where it cannot be read
    takes_effect: Activation = Activation.restart

    @property
    def services(self) -> frozenset[str]:
        return frozenset(c.target.service for c in self.changes if c.target.service)


def shown(value: str | None, absent: str = "unset") -> str:
    """Keeps unset, empty and a value apart."""
    return absent if value is None else value or '""'
