"""What the search is told before the first boot."""

from dataclasses import dataclass

from bisector.model.run import Metric


@dataclass(frozen=True)
class Candidate:
    """A toggle. Position 0 is as found and position `steps` is the full flip."""

    name: str
    weight: float = 1.0  # relative prior
    steps: int = 1  # above 1 for an ordered toggle
    conflicts: frozenset[str] = frozenset()  # symmetric
    last_resort: bool = False  # tried only when the others explain nothing


@dataclass(frozen=True)
class Problem:
    candidates: tuple[Candidate, ...]
    seed: int = 0
    confidence: float = 0.99
    max_flips: int | None = None
    min_attempts: int = 0  # a boot with fewer is too young to call clean
    metric: Metric | None = None
    restart_seconds: float = 80.0
    run_seconds: float = 40.0
