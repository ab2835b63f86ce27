"""Runs the DAG's nodes that are not yet finished."""

from collections.abc import Callable, Mapping

from bisector.campaign import recovery
from bisector.campaign.campaign import Campaign
from bisector.campaign.gates import Pause
from bisector.campaign.session import Session
from bisector.campaign.stages import (
    audits,
    baseline,
    change,
    checkpoint,
    guards,
    search,
    step,
    triggers,
)
from bisector.journal import events as e
from bisector.model.errors import LinkLost, Stop
from bisector.model.level import Level
from bisector.plan.schedule import Node, schedule

# `audits` and `report` only join their branches. Reports are written at every ending.
_STAGES: Mapping[str, Callable[[Campaign], None]] = {
    "checkpoint": checkpoint.run,
    "baseline": baseline.run,
    "triggers": triggers.run,
    "search": search.run,
    "guards": guards.run,
    "change": change.run,
}
_MISHAPS = 3  # each costs a restore, so a link that keeps failing is not fought all night


def run_schedule(campaign: Campaign) -> None:
    nodes = schedule(campaign.plan)
    finished = campaign.state.finished

    def advance() -> None:
        while due := [node for node in nodes if node.name not in finished]:
            campaign.session.pulse()
            free = [node for node in due if finished.issuperset(node.needs)]
            gentle = [n for n in free if n.kind == "audit" and n.level == Level.read_only]
            if gentle:
                audits.read_only(campaign, gentle)
            else:
                _run(campaign, due[0])

    persist(campaign.session, advance)


def _run(campaign: Campaign, node: Node) -> None:
    """Each node asks for its own permission, when it knows just what it is about to do."""
    campaign.journal.add(e.NodeStarted(node.name))
    if node.kind == "audit":
        audits.disruptive(campaign, node)
    elif node.kind == "step":
        step.run(campaign, campaign.plan.steps[node.name])
    elif node.name in _STAGES:
        _STAGES[node.name](campaign)
    campaign.journal.add(e.NodeFinished(node.name))
    campaign.journal.commit(node.name)


def persist(session: Session, work: Callable[[], None]) -> None:
    """After a pause, an expired lease or a lost link: restores, and takes the work up again."""
    mishaps = 0
    while True:
        try:
            return work()
        except Stop as stop:
            mishap = isinstance(stop, LinkLost) or stop.reason == "expired"
            mishaps += mishap
            if not (isinstance(stop, Pause) or (mishap and session.rig and mishaps <= _MISHAPS)):
                raise
            recovery.close_live_boot(session.journal, stop)
            session.journal.add(e.Noted(str(stop), warning=mishap))
            session.put_back()
