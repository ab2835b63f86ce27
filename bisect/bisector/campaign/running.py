"""Opens or resumes a campaign, and sees it to an ending."""

import secrets
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

from bisector.boot.survey import Survey
from bisector.campaign import as_found, ending, keeping, recovery
from bisector.campaign.boots import Boots
from bisector.campaign.campaign import Campaign
from bisector.campaign.controller import Controller
from bisector.campaign.invocation import Invocation
from bisector.campaign.leftovers import restore_leftovers
from bisector.campaign.measures import Measures
from bisector.campaign.outline import outline
from bisector.campaign.permission import Permission
from bisector.campaign.scheduler import persist, run_schedule
from bisector.campaign.session import Session
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.journal.redaction import Redactor
from bisector.journal.state import State
from bisector.model.errors import NotAsFound, Stop, UsageError
from bisector.model.level import Level
from bisector.plan.plan import Plan

_START_AGAIN = "Undo that, or start a new campaign: bisect run PLAN --fresh"


@dataclass(frozen=True)
class Request:
    plan: Plan
    invocation: Invocation
    folder: Folder
    seed: int | None = None
    fresh: bool = False
    approved: Callable[[Survey], Level] | None = None  # raises unless the digest still holds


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
                journal = _take_over(request, controller, fleet)
            if journal and _has_ended(request, journal.state):
                return _ended(request, journal, fleet)
            survey = Survey(plan, fleet, controller.redact)
            if journal is None:
                level = _level(request, survey)
                journal = _open(request, survey, controller, stack)
            elif changes := as_found.changes(survey, journal):
                raise UsageError(f"{changes}\n{_START_AGAIN}")
            else:
                level = _level(request, survey)
        except (Stop, NotAsFound) as error:
            return _turned_away(plan, journal, error, controller)
        ask = None if request.approved else controller.ask
        permission = Permission(level, ask)
        session = Session(plan, survey.estate, journal, fleet, controller.pulse, permission)
        campaign = Campaign(plan, survey, journal, session, Boots(session), Measures(session))
        ending.see_through(session, lambda: _work(campaign, request))
        return journal.state


def _take_over(request: Request, controller: Controller, fleet: Fleet) -> Journal | None:
    """The campaign to resume, if there is one. Whatever it left flipped is first put back."""
    folder, plan = request.folder, request.plan
    try:
        journal = controller.journal(folder)
    except UsageError:
        restore_leftovers(folder, None, None, controller.pulse)
        if request.fresh:
            return None
        raise
    same = journal.is_open and journal.state.opened.fingerprint == plan.origin.fingerprint
    if journal.is_open and (folder.ledger.exists() or not journal.state.as_found):
        journal.add_if_possible(e.Began("restore"))
    try:
        restore_leftovers(folder, journal, plan if same else None, controller.pulse)
    except NotAsFound:
        if same:
            return journal  # which now says what is wrong
        raise
    if request.fresh or not journal.is_open:
        return None
    if not same:
        raise UsageError(
            f"The plan, its site or its variables have changed since the campaign in {folder.path} "
            f"began. {_START_AGAIN}"
        )
    if request.seed not in (None, journal.state.opened.seed):
        raise UsageError(f"This campaign has the seed {journal.state.opened.seed}. {_START_AGAIN}")
    recovery.settle_keeping(journal, fleet)
    return journal


def _has_ended(request: Request, state: State) -> bool:
    return not state.as_found or (state.complete and not _must_keep(request, state))


def _ended(request: Request, journal: Journal, fleet: Fleet) -> State:
    state = journal.state
    if request.approved and state.as_found:
        request.approved(Survey(request.plan, fleet, journal.redact))
    # It may have been killed on its way out, or a later `apply` may have been turned away.
    is_closed = state.ended == e.Ended() or (state.ended and not state.as_found)
    if not (is_closed and (journal.folder.path / "report.html").exists()):
        journal.add_if_possible(e.Began("run"))
        ending.end(request.plan, journal, None)
    return state


def _must_keep(request: Request, state: State) -> bool:
    untouched = not (state.kept or state.rolled_back)
    return request.invocation.keep and untouched and bool(keeping.answer(state))


def _level(request: Request, survey: Survey) -> Level:
    if request.invocation.keep and request.plan.change:
        keeping.lasting_setup(survey, survey.full(request.plan.change.toggles))  # refuses early
    return request.approved(survey) if request.approved else request.invocation.level(request.plan)


def _open(request: Request, survey: Survey, controller: Controller, stack: ExitStack) -> Journal:
    folder, plan = request.folder, request.plan
    is_locked, aside = folder.is_campaign, None
    if request.fresh and folder.journal.exists():
        aside = Folder(folder.set_aside())
        is_locked = False
    folder.create()
    if not is_locked:
        stack.enter_context(folder.locked())
    journal = controller.journal(folder)
    seed = secrets.randbelow(10**9) if request.seed is None else request.seed
    files = as_found.hashes(survey)
    journal.add(e.Opened(e.FORMAT, outline(plan, survey), seed, plan.origin.fingerprint, files))
    as_found.remember(survey, journal)
    if aside and keeping.holds_a_change(aside):
        said = f"The earlier campaign's change stays. To undo it: bisect rollback {aside.path}"
        journal.add(e.Noted(said, warning=True))
    return journal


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
    for warning in warnings(plan, campaign.survey):
        journal.add(e.Noted(warning, warning=True))
    journal.commit("begin")
    run_schedule(campaign)
    if _must_keep(request, journal.state):
        flips = campaign.survey.full(keeping.answer(journal.state))
        persist(session, lambda: keeping.keep(session, flips, campaign.survey.setup(flips)))


def warnings(plan: Plan, survey: Survey) -> list[str]:
    idle = [each.toggle for each in survey.toggles.values() if each.changes_nothing]
    return [
        *map(str, plan.warnings),
        *(f"{t.position}: {t.name} would change nothing." for t in idle),
    ]


def _turned_away(
    plan: Plan, journal: Journal | None, error: Stop | NotAsFound, controller: Controller
) -> State:
    """Stopped before any work. There is still a result, though there may be no folder for it."""
    if journal:
        journal.add_if_possible(e.Began("run"))
        ending.end(plan, journal, ending.as_stop(error))
        return journal.state
    now = controller.pulse.clock.now()
    state = unopened(plan, error, controller.redact, now)
    for trouble in ending.notify(plan, state):
        controller.listener(now, e.Noted(controller.redact(trouble), warning=True), state)
    return state


def unopened(plan: Plan, error: Stop | NotAsFound, redact: Redactor, now: float) -> State:
    """The state of a campaign that was stopped before it had a journal."""
    state, stop = State(e.Opened(e.FORMAT, outline(plan, None), 0, "", {})), ending.as_stop(error)
    if isinstance(error, NotAsFound):
        state.take(now, e.Restored(False, message=redact(str(error))))
    state.take(now, e.Ended(stop.reason, redact(str(stop))))
    return state
