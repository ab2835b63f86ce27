"""What one run of the repro saw."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

TICKS_A_SECOND = 10  # where live traffic has no count of requests, each stands for an attempt


@dataclass(frozen=True)
class Run:
    """The result of one run of the repro.

    `total` includes `errors`, which are neither passes nor failures.
    """

    failed: int
    total: int
    errors: int = 0
    metrics: Mapping[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    kinds: Mapping[str, int] = field(default_factory=dict)  # failures and errors, by kind
    fatal: bool = False  # the service crashed or hung under it, so another run needs a restart
    left_out: int = 0  # attempts that the repro could not compare, and kept out of `total`

    @property
    def judged(self) -> int:
        """The attempts that either passed or failed."""
        return self.total - self.errors


@dataclass(frozen=True)
class Metric:
    """The figure that shows a slowdown, and the relative change in it that matters."""

    name: str
    higher_is_worse: bool
    matters: float

    def reading(self, run: Run) -> float | None:
        """The run's figure. One that failed without any, as a hang does, is as bad as can be."""
        value = run.metrics.get(self.name, math.nan)
        if not math.isnan(value):
            return value
        if run.failed:
            return math.inf if self.higher_is_worse else -math.inf
        return None
