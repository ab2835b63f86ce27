"""A service that the user's own commands start and stop."""

from dataclasses import dataclass

from bisector.hosts.reader import Reader
from bisector.keeper.actions import Action, Exec, Halt, LogFile, Probe
from bisector.model.command import Command
from bisector.model.place import Place
from bisector.services.service import Environment, Instance, command_lock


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

    def stop(self, place: Place, ready: tuple[Probe, ...]) -> tuple[Action, ...]:
        return (Halt(self.stop_command.at(place), ready),) if self.stop_command else ()

    def start(self, place: Place, env: Environment) -> tuple[Action, ...]:
        return (self.start_command.at(place, env),)

    def alive(self) -> tuple[Probe, ...]:
        return ()

    def instance(self, reader: Reader, custody: str | None) -> Instance:
        return Instance()

    def log(self, place: Place, custody: str | None) -> LogFile | None:
        return LogFile(place.path(self.log_file)) if self.log_file else None
