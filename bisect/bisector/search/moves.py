"""What the search answers: sample again, start a boot, or stop with a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from bisector.search.history import Flips, Wager

Causes = tuple[tuple[str, ...], ...]
"""Independent causes, each the toggles that are needed together, in the plan's order."""

Outcome = Literal[
    "cause_found", "suspect_found", "partial_cure", "no_cure", "not_reproduced", "inconclusive"
]
SymptomKind = Literal["rate", "bursts", "starts", "lifetime", "metric"]
Habit = Literal["ordinary", "never_fails", "always_fails"]
"""What a replica does whatever is flipped."""

Finding = Literal[
    "cause",
    "reduces",
    "delays",
    "worsens",
    "masks",
    "cleared",
    "not_applied",
    "did_not_start",
    "inconclusive",
    "untested",
]


@dataclass(frozen=True)
class Sample:
    """The move that runs the repro once more on the live boot."""


@dataclass(frozen=True)
class Start:
    """The move that starts a fresh boot."""

    flips: Flips
    # Known to start. It is booted at once if `flips` does not, so the service never waits on us.
    fallback: Flips = field(default_factory=dict)
    wager: Wager | None = None
    # The toggles of every arm. Their services all restart, so that each lot gets one procedure.
    scope: frozenset[str] = frozenset()
    # The part of `flips` that is held while the search looks for the cause of what a cure leaves.
    # The arms of `wager` are given without it.
    base: Flips = field(default_factory=dict)


@dataclass(frozen=True)
class Wait:
    """The move that leaves a replica idle, until a boot on another one has ended."""


@dataclass(frozen=True)
class Boundary:
    """The positions of an ordered toggle between which the failure ends. They may be far apart."""

    fails: int
    passes: int


@dataclass(frozen=True)
class Ratio:
    """A rate, or a metric, with some flips over the same without them, and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class PartialCure:
    """Flips whose effect is confirmed, but which leave too much of the failure."""

    toggles: tuple[str, ...]
    leaves: Ratio


@dataclass(frozen=True)
class Verdict:
    """Where the search stands: final when it is a move, partial when a campaign stops early."""

    outcome: Outcome
    findings: Mapping[str, Finding]  # every candidate
    causes: Causes = ()  # confirmed only
    boundaries: Mapping[str, Boundary] = field(default_factory=dict)
    suspects: Mapping[str, float] = field(default_factory=dict)  # belief, highest first
    boots_left: int = 0  # about how many more a final verdict needs
    note: str = ""  # a plain sentence or two, when the outcome needs explaining
    complete: bool = True  # False if the cause may have more parts
    suspect: tuple[str, ...] = ()  # the flips of `suspect_found`
    partial: PartialCure | None = None
    ratios: Mapping[str, Ratio] = field(default_factory=dict)  # of the toggles that are no cause
    # For a cause that does not start when flipped alone, the flips that let it start.
    start_with: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    symptom: SymptomKind = "rate"
    min_attempts: int = 0  # that a boot was found to need before it may count as clean
    replicas: Mapping[str, Habit] = field(default_factory=dict)  # of each that was measured


Move = Sample | Start | Wait | Verdict
