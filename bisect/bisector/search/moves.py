"""What the search answers: sample again, start a boot, or stop with a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from bisector.search.history import Flips, Wager

Outcome = Literal["cause_found", "no_cure", "not_reproduced", "inconclusive"]
Finding = Literal[
    "cause",
    "reduces",
    "masks",
    "cleared",
    "not_applied",
    "did_not_start",
    "inconclusive",
    "untested",
]


@dataclass(frozen=True)
class Sample:
    """Run the repro once more on the live boot."""


@dataclass(frozen=True)
class Start:
    """Start a fresh boot."""

    flips: Flips
    # Known to start. It is booted at once if `flips` does not, so the service never waits on us.
    fallback: Flips = field(default_factory=dict)
    wager: Wager | None = None
    # The toggles of every arm. Their services all restart, so that each lot gets one procedure.
    scope: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Boundary:
    """Positions of an ordered toggle. They are neighbours unless only a bracket could be shown."""

    fails: int
    passes: int


@dataclass(frozen=True)
class Verdict:
    """Where the search stands: final when it is a move, partial when a campaign stops early."""

    outcome: Outcome
    findings: Mapping[str, Finding]  # every candidate
    causes: tuple[tuple[str, ...], ...] = ()  # confirmed only
    boundaries: Mapping[str, Boundary] = field(default_factory=dict)
    suspects: Mapping[str, float] = field(default_factory=dict)  # belief, highest first
    boots_left: int = 0  # about how many more a final verdict needs
    note: str = ""  # a plain sentence or two, when the outcome needs explaining


Move = Sample | Start | Verdict
