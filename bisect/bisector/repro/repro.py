"""The repro, and what every kind of it offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, Self

from bisector.model.level import Level
from bisector.model.place import Place
from bisector.model.run import Metric
from bisector.parsing.field import Field
from bisector.registry import Kind, Registry
from bisector.remote.keeper.actions import Exec

Counts = Literal["error", "failed"]
COUNTS: tuple[Counts, ...] = ("error", "failed")


@dataclass(frozen=True)
class ReproContext:
    """What the reader of a load is told, besides its own keys."""

    folder: Path  # the plan's, on this machine


class Load(Kind, ABC):
    """What a run of the repro does. Each kind of repro is a subclass.

    It compiles to a program that reports as `outcome.py` reads it.
    """

    least_level: ClassVar[Level] = Level.load

    @classmethod
    @abstractmethod
    def read(cls, entry: Field, context: ReproContext) -> Self:
        """Reads its keys from the plan's `repro`. Mistakes go to `entry`."""

    @classmethod
    def changeable(cls, entry: Field) -> list[Field]:
        """The values in `repro` that `program` fills in anew when a variable is changed."""
        return [value for key in cls.keys for value in entry[key].scalars()]

    @classmethod
    def read_variable(cls, name: str, value: Field, users: Sequence[Field]) -> str:
        """Reads a trigger's or a check's value for a variable. `users` are where it is used."""
        return value.text() or ""

    @abstractmethod
    def describe(self) -> str:
        """What a run does, for the dry run."""

    def attempts(self) -> int | None:
        """How many attempts one run makes, if that is known before it has run."""
        return None

    def hint(self) -> str:
        """What to try in its settings if the failure does not show, in whole sentences."""
        return ""

    def takes(self) -> float | None:
        """How many seconds one run takes, if that is known before it has run."""
        return None

    @abstractmethod
    def program(
        self, place: Place, variables: Mapping[str, str], seed: int, timeout: float
    ) -> Exec:
        """The program of one run. `variables` are those that a trigger or a check changes."""


REPROS = Registry[Load](
    "repro",
    "bisector.repros",
    Load,
    {
        "run": "bisector.repro.command:CommandLoad",
        "chat": "bisector.repro.chat:ChatLoad",
        "watch": "bisector.repro.watch:Watch",
    },
)


@dataclass(frozen=True)
class Repro:
    """The load that shows the failure, and how its runs are counted."""

    load: Load
    place: Place
    takes: float | None = None
    timeout: float = 600.0
    on_timeout: Counts = "error"
    on_crash: Counts = "error"
    on_no_start: Counts = "error"
    min_attempts: int = 0
    metric: Metric | None = None
    level: Level = Level.load
    soak: float = 0.0
