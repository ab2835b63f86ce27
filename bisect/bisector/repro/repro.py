"""The repro, and what every kind of it offers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from bisector.model.level import Level
from bisector.model.place import Place
from bisector.model.run import Metric
from bisector.remote.keeper.actions import Exec

Counts = Literal["error", "failed"]


class Load(Protocol):
    """Compiles to a program that reports as `outcome.py` reads it."""

    def describe(self) -> str: ...

    def attempts(self) -> int | None:
        """How many attempts one run makes, if that is known before it has run."""

    def program(
        self, place: Place, variables: Mapping[str, str], seed: int, timeout: float
    ) -> Exec:
        """`variables` are those that a trigger or a check changes."""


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
