"""A repro that is the user's own command."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.model.command import Command
from bisector.model.place import Place
from bisector.model.template import Template
from bisector.parsing import schema
from bisector.parsing.field import MISSING, Field
from bisector.parsing.schema import Keys
from bisector.remote.keeper.actions import Exec
from bisector.repro.repro import Load, ReproContext


@dataclass(frozen=True)
class CommandLoad(Load):
    """The repro `run: COMMAND`."""

    keys: ClassVar[Keys] = {
        "run": schema.command("A command that tries to make the failure happen."),
    }

    run: Template

    @classmethod
    def read(cls, entry: Field, context: ReproContext) -> Self:
        return cls((entry["run"].command() or MISSING).template)

    def describe(self) -> str:
        return self.run.shown().strip()

    def program(
        self, place: Place, variables: Mapping[str, str], seed: int, timeout: float
    ) -> Exec:
        return Command(self.run.bind(variables), timeout).at(place, {"BISECT_SEED": str(seed)})
