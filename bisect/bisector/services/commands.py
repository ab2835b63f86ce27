"""A service that the user's own commands start and stop."""

from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.hosts.reader import Reader
from bisector.model.command import Command
from bisector.model.place import HostSpec, Place
from bisector.parsing import schema
from bisector.parsing.field import MISSING, Field
from bisector.parsing.schema import Keys
from bisector.remote.keeper.actions import LONGEST_EXIT, Action, Halt, Launch, Probe
from bisector.services.service import Environment, Manager, Service, ServiceContext, command_lock


@dataclass(frozen=True)
class Commands(Manager):
    """The manager `commands`: the user's own `start` and `stop`, or `restart`."""

    keys: ClassVar[Keys] = {
        "commands": schema.mapping(
            "Your own commands: `start` and `stop`, or `restart`.",
            {
                "start": schema.command("Starts the service and returns."),
                "stop": schema.command("Stops the service."),
                "restart": schema.command("Stops and starts it, in place of `start` and `stop`."),
                "log": schema.text("The file that a `commands` service logs to."),
            },
        )
    }

    start_command: Command  # `start`, or `restart` when there is no `stop`
    stop_command: Command | None = None

    @classmethod
    def read(cls, entry: Field, context: ServiceContext) -> Self:
        commands = entry["commands"]
        start, stop, restart = (
            commands[key].command(context.timeout) for key in ("start", "stop", "restart")
        )
        if entry["log"]:
            commands.refuse(["log"], "is already given beside `commands`")
        if commands["start"] and commands["stop"]:
            if restart:
                commands["restart"].warn("`start` and `stop` are used, and this is not. Remove it.")
            return cls(start or MISSING, stop)
        if commands["restart"]:
            commands.refuse(["start", "stop"], "has no use beside `restart`")
            if entry["stopped"].each():
                entry["stopped"].error(
                    "`stopped` is checked between stop and start, and `restart` has no such "
                    "moment. Give `start` and `stop` instead."
                )
        else:
            commands.lacks(
                "`commands` needs both `start` and `stop`, or `restart`. Add what is missing."
            )
        return cls(restart or MISSING)

    @classmethod
    def log_field(cls, entry: Field) -> Field:
        return entry["log"] or entry["commands"]["log"]

    def describe(self) -> tuple[str, ...]:
        return tuple(str(command) for command in (self.stop_command, self.start_command) if command)

    def lock(self, reader: Reader, place: Place) -> str:
        return command_lock(self.start_command, reader, place)

    def stop(self, service: Service, ready: tuple[Probe, ...]) -> tuple[Action, ...]:
        if self.stop_command is None:
            return ()
        patience = 0.0 if service.stopped else min(service.ready_within, LONGEST_EXIT)
        return (Halt(service.name, self.stop_command.at(service.place), ready, patience),)

    def start(
        self, service: Service, ready: tuple[Probe, ...], env: Environment
    ) -> tuple[Action, ...]:
        start = self.start_command.at(service.place, env)
        return (Launch(service.name, start, ready, restarts=self.stop_command is None),)

    def observes(self, service: Service) -> str:
        found = (
            "when its `stopped` checks pass"
            if service.stopped
            else "only if the port that `ready` asks changes hands"
            if self.stop_command is None
            else "only if `ready` then fails"
        )
        return (
            f"The copy of {service.name} that runs now is seen to end {found}. Later copies are "
            "followed by their processes, unless a supervisor or another host starts them. Its "
            "command line and environment are read back only if it holds the port that `ready` "
            "asks on its own host."
        )

    def caveats(self, service: Service) -> tuple[str, ...]:
        return (
            f"The environment that {service.name} was started in: `start` runs in that of bisect.",
        )

    def warnings(self, service: Service, host: HostSpec) -> tuple[str, ...]:
        if not host.sudo:
            return ()
        return (
            f"{service.name} will be started as root, because {host.name} has `sudo`. If it runs "
            "as another user now, start it with `runuser -u USER --`.",
        )
