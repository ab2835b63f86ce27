"""Everything that a plugin needs in order to add a kind. docs/kinds.md explains how.

A kind is a subclass of `Change` (a toggle), `Manager`, `Load` (a repro), `CheckSource` or `Host`.
Plugins import from this module alone: the modules behind it may move.
"""

from bisector.checks.spec import READINGS, TEXT_EXPECTATIONS, CheckContext, CheckSource
from bisector.editing.document import Document, EditError, Splice
from bisector.hosts.host import Host, HostContext, Stream, python_command
from bisector.hosts.local import Pipes, PrefixHost
from bisector.hosts.reader import Reader
from bisector.model.command import DEFAULT_TIMEOUT, Command
from bisector.model.errors import HostError, LinkLost
from bisector.model.place import HostSpec, Place
from bisector.model.template import Template
from bisector.parsing import schema
from bisector.parsing.field import MISSING, Field
from bisector.parsing.schema import Keys
from bisector.remote.keeper.actions import (
    Action,
    Exec,
    Fetch,
    Halt,
    Kill,
    Launch,
    LogFile,
    Probe,
    Spawn,
)
from bisector.repro.repro import Load, ReproContext
from bisector.services.service import Environment, Instance, Manager, Service, ServiceContext
from bisector.toggles.toggle import (
    FILE,
    PLACE,
    REMOVE,
    TO,
    Change,
    Effect,
    FileId,
    Originals,
    Reversible,
    Setting,
    Target,
    ToggleContext,
)

__all__ = [
    "DEFAULT_TIMEOUT",
    "FILE",
    "MISSING",
    "PLACE",
    "READINGS",
    "REMOVE",
    "TEXT_EXPECTATIONS",
    "TO",
    "Action",
    "Change",
    "CheckContext",
    "CheckSource",
    "Command",
    "Document",
    "EditError",
    "Effect",
    "Environment",
    "Exec",
    "Fetch",
    "Field",
    "FileId",
    "Halt",
    "Host",
    "HostContext",
    "HostError",
    "HostSpec",
    "Instance",
    "Keys",
    "Kill",
    "Launch",
    "LinkLost",
    "Load",
    "LogFile",
    "Manager",
    "Originals",
    "Pipes",
    "Place",
    "PrefixHost",
    "Probe",
    "Reader",
    "ReproContext",
    "Reversible",
    "Service",
    "ServiceContext",
    "Setting",
    "Spawn",
    "Splice",
    "Stream",
    "Target",
    "Template",
    "ToggleContext",
    "python_command",
    "schema",
]
