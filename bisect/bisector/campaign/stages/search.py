"""Carries out the search's moves until it has a verdict."""

from bisector.campaign import costs
from bisector.campaign.campaign import Campaign
from bisector.campaign.problem import problem
from bisector.journal.events import Judged
from bisector.model.errors import Stop
from bisector.search.engine import Search
from bisector.search.moves import Sample, Start, Verdict


def run(campaign: Campaign) -> None:
    state, boots = campaign.state, campaign.boots
    search = Search(problem(campaign.plan, campaign.survey, state))
    while not state.verdict_is_final:
        move = search.next(state.history())
        if isinstance(move, Sample):
            campaign.measures.sample()
            continue
        final = isinstance(move, Verdict)
        verdict = move if isinstance(move, Verdict) else search.standing(state.history())
        boots.end()
        campaign.journal.add(Judged(verdict, final))
        if isinstance(move, Start):
            measured = costs.restart_seconds(campaign.plan, state) is not None
            _start(campaign, move)
            if not measured:  # that boot may have shown what a restart costs
                search = Search(problem(campaign.plan, campaign.survey, state))


def _start(campaign: Campaign, move: Start) -> None:
    boots, setup = campaign.boots, campaign.survey.setup

    def left_down() -> bool:
        boot, rig = campaign.state.last_boot, campaign.session.rig
        # A boot that is `done` though it never started has shown the symptom under study.
        return bool(rig and rig.down and boot and boot.status in ("no_start", "rejected"))

    boots.start("search", move.flips, setup(move.flips), move.wager, move.scope)
    # At once, with no thinking: first what is known to start, then as found.
    for flips in (move.fallback, {}):
        if left_down():
            boots.start("search", flips, setup(flips))
    if left_down():
        raise Stop("no_start", "The service no longer starts, even with nothing flipped.")
