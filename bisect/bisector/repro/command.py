"""A repro that is the user's own command."""

from collections.abc import Mapping
from dataclasses import dataclass

from bisector.model.command import Command
from bisector.model.place import Place
from bisector.model.template import Template
from bisector.remote.keeper.actions import Exec


@dataclass(frozen=True)
class CommandLoad:
    run: Template

    def describe(self) -> str:
        return self.run.shown().strip()

    def attempts(self) -> None:
        return None

    def program(
        self, place: Place, variables: Mapping[str, str], seed: int, timeout: float
    ) -> Exec:
        return Command(self.run.bind(variables), timeout).at(place, {"BISECT_SEED": str(seed)})
