"""What a check found."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["pass", "fail", "unknown"]


@dataclass(frozen=True)
class CheckResult:
    """The answer of a check: pass, fail or unknown.

    Only `pass` lets anything go ahead, so `unknown` is as safe as `fail`.
    """

    status: Status
    detail: str  # one line: what was seen, and what was expected
    samples: tuple[float, ...] = ()  # each repeat of a numeric reading
    baseline: tuple[float, ...] = ()  # the same as found, if it was compared

    @property
    def passed(self) -> bool:
        """Whether the status is `pass`."""
        return self.status == "pass"
