"""Examines each trigger alone, by the same search. A "boot" is only a group of runs here."""

from dataclasses import replace

from bisector.campaign.campaign import Campaign
from bisector.campaign.problem import problem, weights
from bisector.journal.events import Judged
from bisector.search.engine import Search
from bisector.search.history import Boot
from bisector.search.moves import Sample, Verdict
from bisector.search.problem import Candidate, for_trigger


def run(campaign: Campaign) -> None:
    plan, state = campaign.plan, campaign.state
    shown = any(run.failed for boot in state.history() for run in boot.runs)
    if shown or (plan.repro and plan.repro.metric):
        for index, name in enumerate(weights(plan, state, plan.triggers), 1):
            done = name in state.triggers and state.triggers[name].final
            if not (done or campaign.survey.toggles[name].changes_nothing):
                _examine(campaign, name, index)


def _examine(campaign: Campaign, name: str, index: int) -> None:
    state, boots, survey = campaign.state, campaign.boots, campaign.survey
    whole = problem(campaign.plan, survey, state)
    candidate = Candidate(name, steps=survey.toggles[name].steps)
    search = Search(for_trigger(whole, candidate, whole.seed + index))

    def history() -> list[Boot]:
        both = [*state.history(), *state.history(name)]
        return [replace(boot, id=number) for number, boot in enumerate(both)]

    while not isinstance(move := search.next(history()), Verdict):
        if isinstance(move, Sample):
            assert boots.live is not None
            campaign.measures.sample(survey.setup(boots.live.start.flips).variables)
        else:
            boots.end()
            boots.vary(name, move.flips, move.wager)
    boots.end()
    campaign.journal.add(Judged(move, final=True, trigger=name))
    campaign.journal.commit(f"trigger {name}")
