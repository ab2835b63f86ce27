"""Carries out the search's moves until it has a verdict."""

from bisector.campaign import costs
from bisector.campaign.campaign import Campaign
from bisector.campaign.problem import problem
from bisector.campaign.stages import guards
from bisector.journal.events import Judged
from bisector.model.errors import Stop
from bisector.search.engine import Search
from bisector.search.moves import Sample, Start, Verdict


def run(campaign: Campaign) -> None:
    """Samples and restarts as the search asks, and tries the guards on the way."""
    plan, state, boots = campaign.plan, campaign.state, campaign.boots
    search = Search(problem(plan, campaign.survey, state))
    while not state.verdict_is_final:
        history, seconds_left = state.history(), plan.gates.budget.time - state.elapsed
        move = search.next(history, seconds_left)
        if isinstance(move, Sample):
            campaign.measures.sample()
            continue
        verdict = (
            move if isinstance(move, Verdict) else search.interim_verdict(history, seconds_left)
        )
        campaign.journal.add(Judged(verdict, final=False))
        # The boot's outcome is on record, so what the guards do to it cannot touch its bet.
        tried = len(state.cures)
        if guards.are_due(campaign) and search.is_on_trial(history):
            guards.try_on_live_boot(campaign)
        boots.end()
        if isinstance(move, Verdict) and state.goal == "fix":
            guards.try_cures(campaign)
        guards.announce_fix(campaign)
        is_stale = costs.restart_seconds(plan, state) is None  # until a boot shows that cost
        if len(state.cures) > tried:
            is_stale = True  # a rejected cure may change the move
        elif isinstance(move, Start):
            _start(campaign, move)
        else:
            campaign.journal.add(Judged(move, final=True))
        if is_stale:
            search = Search(problem(plan, campaign.survey, state))


def _start(campaign: Campaign, move: Start) -> None:
    boots, setup = campaign.boots, campaign.survey.setup

    def left_down() -> bool:
        boot, rig = campaign.state.last_boot, campaign.session.rig
        # A boot that is `done` though it never started has shown the symptom under study.
        return bool(rig and rig.down and boot and boot.status in ("no_start", "rejected"))

    boots.start("search", move.flips, setup(move.flips), move.wager, move.scope, move.base)
    # At once, with no thinking: first what is known to start, then as found.
    for flips in (move.fallback, {}):
        if left_down():
            boots.start("search", flips, setup(flips), base=move.base if flips else None)
    if left_down():
        raise Stop("no_start", "The service no longer starts, even with nothing flipped.")
