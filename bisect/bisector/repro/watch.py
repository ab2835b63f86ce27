"""A repro that is live traffic: it sends nothing, and reads two counters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.model.durations import show_duration
from bisector.model.level import Level
from bisector.model.place import Place
from bisector.model.run import TICKS_A_SECOND, Run
from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.schema import Keys
from bisector.remote.keeper.actions import Exec
from bisector.repro.repro import Load, ReproContext

_LONGEST_PAUSE = 10.0


@dataclass(frozen=True)
class Watch(Load):
    """The repro `watch: {failed: CHECK, total: CHECK, for: DURATION}`."""

    keys: ClassVar[Keys] = {
        "watch": schema.mapping(
            "Live traffic as the repro: a run is how much two counters grow.",
            {
                "failed": schema.text("The check that reads the number of errors so far."),
                "total": schema.text(
                    "The check that reads the number of requests so far. Default: count time."
                ),
                "for": schema.duration("How long one run watches. Default: 5m."),
            },
            required=("failed",),
        ),
    }
    least_level = Level.read_only

    failed: str
    total: str | None
    seconds: float = 300.0

    @classmethod
    def read(cls, entry: Field, context: ReproContext) -> Self:
        entry.refuse(["metric", "timeout", "on_timeout"], "has no use with `watch`")
        watch = entry["watch"]
        failed, total = watch["failed"].text() or "", watch["total"].text()
        if failed and failed == total:
            watch["total"].error("`failed` and `total` are one check. Give each its own.")
        return cls(failed, total, watch["for"].duration() or cls.seconds)

    @property
    def counters(self) -> tuple[str, ...]:
        """The checks that it reads."""
        return (self.failed, self.total) if self.total else (self.failed,)

    def describe(self) -> str:
        among = f" among {self.total}" if self.total else ""
        return f"watch live traffic for {show_duration(self.seconds)}: {self.failed}{among}"

    def takes(self) -> float:
        return self.seconds

    @property
    def pauses(self) -> int:
        """How often `program` is run in one window. In between, the services are looked at."""
        return math.ceil(self.seconds / _LONGEST_PAUSE)

    def program(
        self, place: Place, variables: Mapping[str, str], seed: int, timeout: float
    ) -> Exec:
        wait = f"{self.seconds / self.pauses:.3f}"
        return Exec(("sleep", wait), "/", timeout=_LONGEST_PAUSE + 60, label=f"sleep {wait}")

    def run(self, growth: Mapping[str, float], seconds: float) -> Run:
        """The run in which the counters grew so much. One in which any fell is no evidence."""
        if min(growth.values()) < 0:
            return Run(0, 0)
        failed = math.ceil(growth[self.failed] - 1e-6)
        total = round(growth[self.total] if self.total else seconds * TICKS_A_SECOND)
        return Run(failed, max(total, failed))  # the two are not read in the same instant
