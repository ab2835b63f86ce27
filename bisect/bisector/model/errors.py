"""The ways in which a command ends badly. Each message names the place and the next step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, order=True)
class Position:
    """A line and column in a file, counting from 1."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    """A mistake or a warning, and where in a plan it is."""

    position: Position
    message: str
    source: str = ""  # the line that the position points into

    def __str__(self) -> str:
        return f"{self.position}: {self.message}"


StopReason = Literal[
    "signal",
    "cancelled",
    "killed",
    "permission",
    "budget",
    "window",
    "gate",
    "abort",
    "pause",
    "locked",
    "host",
    "expired",
    "denied",
    "disk",
    "edited",
    "not_ready",
    "shared",
    "cluster",
    "already_running",
    "invalid",
    "not_stopped",
    "no_start",
    "not_applied",
    "failed",
    "repro",
    "step",
    "checkpoint",
    "not_restored",
    "broken",
    "error",
]
"""Why a campaign ended early: `stopped_because` in its result. docs/results.md explains each."""


class BisectError(Exception):
    """The base of the errors that are shown as a message, with no traceback."""

    exit_code = 3


class UsageError(BisectError):
    """A bad plan or command line. Nothing was touched."""

    exit_code = 2


class PlanError(UsageError):
    """A plan has mistakes. `diagnostics` lists them."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__("\n".join(map(str, diagnostics)))
        self.diagnostics = tuple(diagnostics)


class Stop(BisectError):
    """The campaign must end early."""

    def __init__(self, reason: StopReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class HostError(Stop):
    """A host cannot be used, and trying again would not help."""

    def __init__(self, message: str) -> None:
        super().__init__("host", message)


class LinkLost(HostError):
    """A host cannot be reached just now. A request in flight has an unknown outcome."""


class NotNeeded(Stop):
    """Ends a replica's work because that of another has made it pointless, or has gone wrong."""

    def __init__(self, message: str) -> None:
        super().__init__("cancelled", message)


class Disrupted(Stop):
    """A copy met trouble that was not its own, such as an eviction. Another may fare better."""

    def __init__(self, message: str) -> None:
        super().__init__("cluster", message)


class Declined(Stop):
    """The keeper would not or could not do it. `reason` is the kind of its refusal."""


class NotAsFound(BisectError):
    """The target may differ from how it was found, and a person must look."""

    exit_code = 4


class OutOfReach(NotAsFound):
    """A restore could not be verified, because a host is lost. That one restores itself."""
