"""What every stage works with."""

from dataclasses import dataclass

from bisector.boot.survey import Survey
from bisector.campaign.boots import Boots
from bisector.campaign.measures import Measures
from bisector.campaign.session import Session
from bisector.journal.journal import Journal
from bisector.journal.state import State
from bisector.plan.plan import Plan


@dataclass(frozen=True)
class Campaign:
    plan: Plan
    survey: Survey
    journal: Journal
    session: Session
    boots: Boots
    measures: Measures

    @property
    def state(self) -> State:
        return self.journal.state
