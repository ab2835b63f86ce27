"""What `bisect run` was asked to do."""

from collections.abc import Callable
from dataclasses import dataclass

from bisector.boot.survey import Survey
from bisector.campaign.invocation import Invocation
from bisector.journal.folder import Folder
from bisector.model.goal import Goal
from bisector.model.level import Level
from bisector.plan.plan import Plan


@dataclass(frozen=True)
class Request:
    """A plan, the options that it was given, and the folder of its campaign."""

    plan: Plan
    invocation: Invocation
    folder: Folder
    seed: int | None = None
    fresh: bool = False
    approved: Callable[[Survey], Level] | None = None  # raises unless the digest still holds

    @property
    def goal(self) -> Goal:
        """How far to search: as `--goal` says, or else the plan."""
        return self.invocation.goal or self.plan.goal
