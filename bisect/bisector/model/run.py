"""What one run of the repro saw."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Run:
    """`total` includes `errors`, which are neither passes nor failures."""

    failed: int
    total: int
    errors: int = 0
    metrics: Mapping[str, float] = field(default_factory=dict)
    seconds: float = 0.0
    kinds: Mapping[str, int] = field(default_factory=dict)  # failures and errors, by kind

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
