"""A service that the user's own commands start and stop."""

from dataclasses import dataclass

from bisector.hosts.reader import Reader
from bisector.model.command import Command
from bisector.model.place import Place
from bisector.remote.keeper.actions import LONGEST_EXIT, Action, Exec, Halt, Launch, Probe
from bisector.services.service import Environment, Instance, Service, command_lock


@dataclass(frozen=True)
class Commands:
    start_command: Command  # `start`, or `restart` when there is no `stop`
    stop_command: Command | None = None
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
        patience = 0.0 if service.stopped else min(service.ready_within, LONGEST_EXIT)
        return (Halt(service.name, self.stop_command.at(service.place), ready, patience),)

    def start(
        self, service: Service, ready: tuple[Probe, ...], env: Environment
    ) -> tuple[Action, ...]:
        start = self.start_command.at(service.place, env)
        return (Launch(service.name, start, ready, restarts=self.stop_command is None),)

    def load(self) -> tuple[Exec, ...]:
        return ()

    def reload(self) -> None:
        return None

    def main_pid(self) -> None:
        return None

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

    def followers(self, reader: Reader) -> tuple[Exec, ...]:
        return ()

    def alive(self) -> tuple[Probe, ...]:
        return ()

    def instance(self, reader: Reader, custody: str | None) -> Instance:
        return Instance()

    def log(self, custody: str | None) -> None:
        return None

    def log_gap(self) -> None:
        return None
