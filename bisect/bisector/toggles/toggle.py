"""A toggle, and what every kind of change offers. Changes only compile to data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Protocol, Self

from bisector.editing.config.tree import Key
from bisector.editing.document import Document, Splice
from bisector.editing.unit.files import Unit
from bisector.model.container import Container
from bisector.model.errors import Position
from bisector.model.level import Activation, Level
from bisector.model.place import Place
from bisector.model.template import Template
from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.node import Spot
from bisector.parsing.schema import Keys
from bisector.registry import Kind, Registry
from bisector.remote.keeper.actions import Exec


@dataclass(frozen=True)
class LaunchFile:
    """The script or unit file that starts a service, and text that picks its command there."""

    file: str
    command: str | None = None


@dataclass(frozen=True)
class Target:
    """What a change acts on: a service or, in a plan that has none, the repro."""

    service: str | None
    place: Place
    launch: LaunchFile | None = None


@dataclass(frozen=True, order=True)
class FileId:
    """A file on a host."""

    host: str
    path: str  # the real path, so that two names for one file are one file


class Originals(Protocol):
    """The targets as found. Each method raises EditError if it cannot answer."""

    def file(self, place: Place, name: str) -> tuple[FileId, Document]:
        """A file that may be edited, and its text. It must exist."""

    def locate(self, place: Place, name: str) -> FileId:
        """A file that may be edited, or created if it does not exist."""

    def document(self, file: FileId) -> Document:
        """The text of a located file. It is empty if there is no such file."""

    def environment(self, target: Target, name: str) -> str | None:
        """A variable's value in the running service. None if it is unset."""

    def command(self, target: Target) -> Template | None:
        """The shell command of a service that bisect starts itself."""

    def unit(self, target: Target, file: FileId | None = None) -> Unit | None:
        """The service's unit as systemd has it. With another manager, the one in `file`."""

    def container(self, target: Target) -> Container | None:
        """The service's container, if its manager runs one."""

    def image_id(self, target: Target, image: str) -> str:
        """The id of an image on the container's host. Empty if it has yet to be fetched."""

    def script(self, target: Target, program: str) -> Document | None:
        """The shell script that the service's command runs, if that is what `program` names."""

    def output(self, host: str, program: Exec) -> str:
        """What a program prints. It must change nothing, since a dry run runs it too."""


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
    newer: int = 0  # how many commits at the end of `values` are each newer than the one before
    subjects: tuple[tuple[str, str], ...] = ()  # commits, each with its subject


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
    is_document: bool = False  # it is one of a container's, and `value` is its whole text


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
    image: str | None = None  # for the target's container
    document: str | None = None  # the one of that container's which `splices` are for

    @property
    def changes_nothing(self) -> bool:
        """Whether the target already has this value."""
        return not (self.splices or self.env or self.commands or self.variables or self.image)


@dataclass(frozen=True)
class ToggleContext:
    """What the reader of a change is told, besides its own keys."""

    name: str  # the toggle's
    target: Target
    timeout: float | None  # the plan's limit on its commands
    knows_command: bool  # the service's manager has its command line
    repro_value: Callable[[str, Spot, Field], str]  # reads a new value for a variable of the repro
    is_container: bool = False  # the service's manager runs it in one
    is_copy: bool = False  # which is a copy of a pod


# Keys that several kinds take. With those of PLACE, the plan may move the change's `target.place`.
TO = schema.text("The flipped value, exactly as typed.")
REMOVE = schema.boolean("Take the setting away, in place of `to`.")
FILE = schema.text("The file that is edited.")
PLACE: Keys = {
    "host": schema.text("The host of its file, commands or work tree. Default: the service's."),
    "dir": schema.text("The folder of its file, commands or work tree. Default: the service's."),
}


class Change(Kind, ABC):
    """One edit that a toggle makes to one target. Each kind of toggle is a subclass.

    It changes nothing itself: `effect` returns what a keeper is to do, and how to undo it.
    """

    required: ClassVar[tuple[str, ...]] = ()  # keys that an entry must have, besides the marker
    value_key: ClassVar[str] = "to"  # the key that holds the flipped value
    needs_restart: ClassVar[bool] = False  # a process takes it up only when it starts
    is_trigger: ClassVar[bool] = False  # it changes the repro, and no service
    hides_found: ClassVar[bool] = False  # it cannot read the value as found, so `by` needs `from`
    ordered_by: ClassVar[str | None] = None  # what its `Setting.values` are, such as "commits"

    target: Target
    to: str | None  # the value of the full flip. None takes the setting away

    @classmethod
    @abstractmethod
    def read(cls, entry: Field, context: ToggleContext) -> Self:
        """Reads a toggle, or one part of its `all`, for one target. Mistakes go to `entry`."""

    @classmethod
    def needs_value(cls, entry: Field) -> bool:
        """Whether the entry must have either its value or `remove`."""
        return "remove" in cls.keys

    def subject(self) -> Hashable | None:
        """What it edits, as far as the plan alone shows. Two changes of one subject conflict."""
        return None

    @abstractmethod
    def setting(self, originals: Originals) -> Setting:
        """What it changes, and the value as found. Raises EditError if it cannot be made."""

    @abstractmethod
    def effect(self, originals: Originals, value: str | None) -> Effect:
        """What to do to give the setting this value: `to`, or one on the way to it."""


class Group(Change):
    """The keys of `all`. It is never made: each of its parts is read as a change of its own."""

    keys: ClassVar[Keys] = {
        "all": {
            "description": "Several changes that are only ever made together.",
            "type": "array",
            "items": {"$ref": "#/$defs/part"},
        },
        **PLACE,
    }


TOGGLES = Registry[Change](
    "toggle",
    "bisector.toggles",
    Change,
    {
        "env": "bisector.toggles.env:EnvChange",
        "flag": "bisector.toggles.flag:FlagChange",
        "key": "bisector.toggles.key:KeyChange",
        "find": "bisector.toggles.text:TextChange",
        "image": "bisector.toggles.image:ImageChange",
        "configmap": "bisector.toggles.pod:ConfigMapChange",
        "field": "bisector.toggles.pod:FieldChange",
        "apply": "bisector.toggles.commands:CommandChange",
        "git": "bisector.toggles.git:GitChange",
        "var": "bisector.toggles.variable:VariableChange",
        "all": "bisector.toggles.toggle:Group",
    },
)


@dataclass(frozen=True)
class Toggle:
    """One entry of a plan's `toggles`: the changes that are flipped together."""

    name: str
    changes: tuple[Change, ...]  # one for each part and service
    position: Position
    level: Level = Level.restart
    applied_if: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()  # as written; edits of one setting are found later
    by: str | None = None
    through: tuple[str, ...] = ()
    start: str | None = None  # `from`: the value as found, where it cannot be read
    takes_effect: Activation = Activation.restart

    @property
    def services(self) -> frozenset[str]:
        """The names of the services that it changes."""
        return frozenset(c.target.service for c in self.changes if c.target.service)


def shown(value: str | None, absent: str = "unset") -> str:
    """A value for people, in which unset and empty can be told apart."""
    return absent if value is None else value or '""'
