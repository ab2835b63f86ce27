"""A repro that is the user's own command."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.model.command import Command
from bisector.model.container import Inside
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
        "inside": schema.text("With `run`, the service in whose container the command runs."),
    }

    run: Template
    inside: Inside | None = None  # set once the services have been read

    @classmethod
    def read(cls, entry: Field, context: ReproContext) -> Self:
        return cls((entry["run"].command() or MISSING).template)

    def describe(self) -> str:
        where = f" (inside {self.inside.service})" if self.inside else ""
        return self.run.shown().strip() + where

    def program(
        self, place: Place, variables: Mapping[str, str], seed: int, timeout: float
    ) -> Exec:
        program = Command(self.run.bind(variables), timeout).at(place, {"BISECT_SEED": str(seed)})
        return self.inside.enter(program) if self.inside else program
