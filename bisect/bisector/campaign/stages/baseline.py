"""Measures the services as found: how often they fail, and what later checks compare with."""

from bisector.campaign.campaign import Campaign
from bisector.campaign.problem import problem
from bisector.journal.events import Judged
from bisector.search.engine import Search
from bisector.search.moves import Sample


def run(campaign: Campaign) -> None:
    """Samples the services as they are running, and takes the baselines of the checks."""
    plan, boots = campaign.plan, campaign.boots
    boots.adopt()
    if plan.change:
        compared = [name for stage in plan.change.stages.values() for name in stage]
        campaign.measures.inspect()
    else:
        compared = list(plan.guards)
        search = Search(problem(plan, campaign.survey, campaign.state))
        while boots.live and isinstance(search.next(campaign.state.history()), Sample):
            campaign.measures.sample()
        campaign.journal.add(Judged(search.interim_verdict(campaign.state.history()), final=False))
    proofs = [name for toggle in plan.toggles.values() for name in toggle.applied_if]
    for name in dict.fromkeys([*compared, *plan.record, *proofs]):
        if plan.checks[name].needs_baseline and name not in campaign.state.baselines:
            campaign.measures.check(name, "baseline")
    boots.end()
