"""A service that the user's own commands start and stop."""

from dataclasses import dataclass

from bisector.hosts.reader import Reader
from bisector.keeper.actions import Action, Exec, Halt, Launch, LogFile, Probe
from bisector.model.command import Command
from bisector.model.place import Place
from bisector.services.service import Environment, Instance, Service, command_lock

_LONGEST_EXIT = 120.0


@dataclass(frozen=True)
class Commands:
    start_command: Command  # `start`, or `restart` when there is no `stop`
    stop_command: Command | None = None
    log_file: str | None = None
    owned = False

    def describe(self) -> tuple[str, ...]:
        return tuple(str(command) for command in (self.stop_command, self.start_command) if command)

    def lock(self, reader: Reader, place: Place) -> str:
        return command_lock(self.start_command, reader, place)

    def proof(self) -> tuple[Exec, ...]:
        return ()

    def env_file(self) -> None:
        return None

    def env_text(self, env: Environment) -> str:
        return ""

    def stop(self, service: Service, ready: tuple[Probe, ...]) -> tuple[Action, ...]:
        if self.stop_command is None:
            return ()
        patience = 0.0 if service.stopped else min(service.ready_within, _LONGEST_EXIT)
        return (Halt(service.name, self.stop_command.at(service.place), ready, patience),)

    def start(
        self, service: Service, ready: tuple[Probe, ...], env: Environment
    ) -> tuple[Action, ...]:
        return (Launch(service.name, self.start_command.at(service.place, env), ready),)

    def followers(self, reader: Reader) -> tuple[Exec, ...]:
        return ()

    def alive(self) -> tuple[Probe, ...]:
        return ()

    def instance(self, reader: Reader, custody: str | None) -> Instance:
        return Instance()

    def log(self, place: Place, custody: str | None) -> LogFile | None:
        return LogFile(place.path(self.log_file)) if self.log_file else None
