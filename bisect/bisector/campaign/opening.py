"""Opens a new campaign, takes over an earlier one, or is turned away."""

import secrets
from contextlib import ExitStack

from bisector.boot.survey import Survey
from bisector.campaign import as_found, ending, keeping, recovery
from bisector.campaign.controller import Controller
from bisector.campaign.leftovers import restore_leftovers
from bisector.campaign.outline import outline
from bisector.campaign.request import Request
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.journal.redaction import Redactor
from bisector.journal.state import State
from bisector.model.errors import NotAsFound, Stop, UsageError
from bisector.plan.plan import Plan

START_AGAIN = "Undo that, or start a new campaign: bisect run PLAN --fresh"


def take_over(request: Request, controller: Controller, fleet: Fleet) -> Journal | None:
    """The campaign to resume, if there is one. Whatever it left flipped is first put back."""
    folder, plan = request.folder, request.plan
    try:
        journal = controller.journal(folder)
    except UsageError:
        restore_leftovers(folder, None, None, controller)
        if request.fresh:
            return None
        raise
    same = journal.is_open and journal.state.opened.fingerprint == plan.origin.fingerprint
    if journal.is_open and (folder.ledger.exists() or not journal.state.as_found):
        journal.add_if_possible(e.Began("restore"))
    try:
        restore_leftovers(folder, journal, plan if same else None, controller)
    except NotAsFound as error:
        if not same:
            raise
        if journal.state.trouble != journal.redact(str(error)):
            journal.add_if_possible(e.Restored(False, message=str(error)))
        return journal
    if request.fresh or not journal.is_open:
        return None
    if not same:
        raise UsageError(
            f"The plan, its site or its variables have changed since the campaign in {folder.path} "
            f"began. {START_AGAIN}"
        )
    if request.seed not in (None, journal.state.opened.seed):
        raise UsageError(f"This campaign has the seed {journal.state.opened.seed}. {START_AGAIN}")
    recovery.settle_keeping(journal, fleet)
    return journal


def open_campaign(
    request: Request, survey: Survey, controller: Controller, stack: ExitStack
) -> Journal:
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


def turned_away(
    plan: Plan, journal: Journal | None, error: Stop | NotAsFound, controller: Controller
) -> State:
    """Stopped before any work. There is still a result, though there may be no folder for it."""
    if journal:
        ending.end(journal, plan, ending.ended_by(error), e.Began("run"))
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
