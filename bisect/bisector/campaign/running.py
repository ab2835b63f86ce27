"""Sees a campaign to an ending."""

from contextlib import ExitStack
from dataclasses import replace

from bisector.boot.survey import Survey
from bisector.campaign import as_found, ending, keeping
from bisector.campaign.boots import Boots
from bisector.campaign.campaign import Campaign
from bisector.campaign.controller import Controller
from bisector.campaign.measures import Measures
from bisector.campaign.opening import START_AGAIN, open_campaign, take_over, turned_away
from bisector.campaign.outline import warnings
from bisector.campaign.permission import Permission
from bisector.campaign.request import Request
from bisector.campaign.scheduler import persist, run_schedule
from bisector.campaign.session import Session
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.journal import Journal
from bisector.journal.state import State
from bisector.model.errors import NotAsFound, Stop, UsageError
from bisector.model.level import Level


def run(request: Request, controller: Controller) -> State:
    """Raises UsageError if nothing was touched. Any other ending is in the state."""
    plan, folder = request.plan, request.folder
    if request.invocation.keep and not plan.change:
        raise UsageError("--keep is for a `change` plan. After a search, use `bisect apply`.")
    with ExitStack() as stack:
        fleet = stack.enter_context(controller.fleet(plan))
        journal = None
        try:
            if folder.is_campaign:
                stack.enter_context(folder.locked())
                journal = take_over(request, controller, fleet)
            if journal and _has_ended(request, journal.state):
                return _ended(request, journal, fleet)
            survey = Survey(plan, fleet, controller.redact)
            if journal is None:
                level = _level(request, survey)
                journal = open_campaign(request, survey, controller, stack)
            elif changes := as_found.changes(survey, journal):
                raise UsageError(f"{changes}\n{START_AGAIN}")
            else:
                level = _level(request, survey)
        except (Stop, NotAsFound) as error:
            return turned_away(plan, journal, error, controller)
        ask = None if request.approved else controller.ask
        permission = Permission(level, ask)
        session = Session(plan, survey.estate, journal, fleet, controller, permission)
        campaign = Campaign(plan, survey, journal, session, Boots(session), Measures(session))
        ending.run_then_restore(session, lambda: _work(campaign, request))
        return journal.state


def _has_ended(request: Request, state: State) -> bool:
    goes_on = _must_keep(request, state) or state.is_reopened_by(request.goal)
    return not state.as_found or (state.complete and not goes_on)


def _ended(request: Request, journal: Journal, fleet: Fleet) -> State:
    state = journal.state
    if request.approved and state.as_found:
        request.approved(Survey(request.plan, fleet, journal.redact))
    # It may have been killed on its way out, or a later `apply` may have been turned away.
    if state.ended == e.Ended() or (state.ended and not state.as_found):
        ending.write_reports(journal)
    else:
        ending.end(journal, request.plan, e.Ended(), e.Began("run"))
    return state


def _must_keep(request: Request, state: State) -> bool:
    untouched = not (state.kept or state.rolled_back)
    return request.invocation.keep and untouched and bool(keeping.answer(state))


def _level(request: Request, survey: Survey) -> Level:
    if request.invocation.keep and request.plan.change:
        keeping.lasting_setup(survey, survey.full(request.plan.change.toggles))  # refuses early
    return request.approved(survey) if request.approved else request.invocation.level(request.plan)


def _work(campaign: Campaign, request: Request) -> None:
    plan, journal, session = campaign.plan, campaign.journal, campaign.session
    allow, budget = session.permission.allow, plan.gates.budget
    invocation = (
        replace(request.invocation, allow=str(allow)) if request.approved else request.invocation
    )
    try:
        invocation.store(journal.folder, plan, journal.redact)
    except OSError as error:
        raise Stop(
            "disk", f"{journal.folder.path} cannot be written ({error.strerror})."
        ) from error
    journal.add(e.Began("run", str(allow), budget.restarts, budget.time))
    if journal.state.is_reopened_by(request.goal) or (
        request.goal != journal.state.goal and not journal.state.verdict_is_final
    ):
        journal.add(e.GoalSet(request.goal))
    for warning in warnings(plan, campaign.survey):
        journal.add(e.Noted(warning, warning=True))
    journal.commit("begin")
    run_schedule(campaign)
    if _must_keep(request, journal.state):
        flips = campaign.survey.full(keeping.answer(journal.state))
        persist(session, lambda: keeping.keep(session, flips, campaign.survey.setup(flips)))
