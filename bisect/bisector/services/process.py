"""A service that is bisect's own: it lives from the baseline to the restore."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

from bisector.hosts.reader import Reader
from bisector.model.command import Command
from bisector.model.place import Place
from bisector.model.template import Template
from bisector.parsing import schema
from bisector.parsing.field import MISSING, Field
from bisector.parsing.schema import Keys
from bisector.remote.keeper.actions import Action, Kill, LogFile, Probe, Spawn
from bisector.remote.keeper.layout import log_of
from bisector.services.service import (
    Environment,
    Instance,
    Manager,
    Service,
    ServiceContext,
    command_lock,
)


@dataclass(frozen=True)
class Process(Manager):
    """The manager `process: COMMAND`, with which bisect runs the server itself."""

    keys: ClassVar[Keys] = {
        "process": schema.command(
            "The server's own command, which bisect runs until the campaign ends."
        ),
    }
    owned = True
    is_mirrored = True
    collects_log = True
    knows_command = True

    name: str  # the service's
    command: Command

    @classmethod
    def read(cls, entry: Field, context: ServiceContext) -> Self:
        return cls(context.name, entry["process"].command(context.timeout) or MISSING)

    def describe(self) -> tuple[str, ...]:
        return ("SIGTERM to the copy that bisect started", str(self.command))

    def lock(self, reader: Reader, place: Place) -> str:
        return command_lock(self.command, reader, place)

    def stop(self, service: Service, ready: tuple[Probe, ...]) -> tuple[Action, ...]:
        return (Kill(self.name, min(Kill.grace, service.ready_within)),)

    def observes(self, service: Service) -> str:
        return (
            f"Every process that {service.name} starts is followed and ended, daemons too. What "
            "it asks another program to start, such as a container, is not."
        )

    def start(
        self, service: Service, ready: tuple[Probe, ...], env: Environment
    ) -> tuple[Action, ...]:
        return (Spawn(self.name, self.command.at(service.place, env)),)

    def instance(self, reader: Reader, custody: str | None) -> Instance:
        pid = reader.spawned(custody, self.name) if custody else None
        return Instance(pid is not None, str(pid), pid)

    def log(self, custody: str | None) -> LogFile | None:
        return LogFile(log_of(custody, self.name)) if custody else None

    def command_line(self) -> Template:
        return self.command.template

    def with_command_line(self, command: Template) -> "Process":
        return replace(self, command=replace(self.command, template=command))
