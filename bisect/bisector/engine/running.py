"""`bisect run`: opens a campaign or takes an earlier one over, and sees it to an ending."""

import secrets
from contextlib import ExitStack
from dataclasses import replace

from bisector.engine import applying
from bisector.engine.controller import Controller, ended_by, write_reports
from bisector.engine.outline import (
    changed_targets,
    outline,
    remember_lines,
    target_hashes,
    warnings,
)
from bisector.engine.replica import Replica
from bisector.engine.request import Request
from bisector.engine.restoring import recover, settle_keeping
from bisector.engine.stages import Scheduler
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal import findings
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.journal.state import State
from bisector.model.errors import NotAsFound, Stop, UsageError
from bisector.model.level import Level
from bisector.plan.plan import Plan
from bisector.targets.resolved import ResolvedPlan

_START_AGAIN = "Undo that, or start a new campaign: bisect run PLAN --fresh"


def run(request: Request, controller: Controller) -> State:
    """Runs or resumes a campaign. Raises UsageError if nothing was touched."""
    plan, folder = request.plan, request.folder
    if request.invocation.keep and not plan.change:
        raise UsageError("--keep is for a `change` plan. After a search, use `bisect apply`.")
    with ExitStack() as stack:
        fleet, journal = stack.enter_context(controller.fleet(plan)), None
        try:
            if folder.is_campaign:
                stack.enter_context(folder.locked())
                journal = _take_over(request, controller, fleet)
            if journal and _has_ended(request, journal.state):
                return _print_again(request, journal, fleet, controller)
            resolved = ResolvedPlan(plan, fleet, controller.redact)
            if journal and (changes := changed_targets(resolved, journal)):
                raise UsageError(f"{changes}\n{_START_AGAIN}")
            if request.invocation.keep and plan.change:
                applying.lasting_patch(
                    resolved, resolved.full(plan.change.toggles)
                )  # refuses early
            allow, budget = request.allowed(resolved), plan.gates.budget
            journal = journal or _open(request, resolved, controller, stack)
        except (Stop, NotAsFound) as error:
            return _turn_away(plan, journal, error, controller)
        began = e.Began("run", str(allow), budget.restarts, budget.time)
        ask = None if request.approval else controller.ask
        replica = Replica(plan, resolved.snapshot, journal, fleet, controller, began, ask)
        with replica.command():
            _work(request, resolved, replica, allow)
        return journal.state


def _work(request: Request, resolved: ResolvedPlan, replica: Replica, allow: Level) -> None:
    journal, state, invocation = replica.journal, replica.journal.state, request.invocation
    invocation = replace(invocation, allow=str(allow)) if request.approval else invocation
    invocation.store(journal.folder, request.plan, journal.redact)
    is_new_goal = request.goal != state.goal and not state.verdict_is_final
    if is_new_goal or state.is_reopened_by(request.goal):
        journal.add(e.GoalSet(request.goal))
    for warning in warnings(resolved):
        journal.add(e.Noted(warning, warning=True))
    journal.commit("begin")
    replica.persist(Scheduler(resolved, replica).run)
    if _must_keep(request, state):
        flips = resolved.full(findings.fix(state) or ())
        replica.persist(lambda: applying.keep(replica, flips, resolved.patch(flips)))


def _must_keep(request: Request, state: State) -> bool:
    untouched = not (state.kept or state.rolled_back)
    return request.invocation.keep and untouched and bool(findings.fix(state))


def _has_ended(request: Request, state: State) -> bool:
    goes_on = _must_keep(request, state) or state.is_reopened_by(request.goal)
    return not state.as_found or (state.complete and not goes_on)


def _print_again(request: Request, journal: Journal, fleet: Fleet, controller: Controller) -> State:
    state = journal.state
    if request.approval and state.as_found:
        request.allowed(ResolvedPlan(request.plan, fleet, journal.redact))
    # It may have been killed on its way out, or a later `apply` may have been turned away.
    if state.ended == e.Ended() or (state.ended and not state.as_found):
        write_reports(journal)
    else:
        controller.end(journal, request.plan, e.Ended(), e.Began("run"))
    return state


def _take_over(request: Request, controller: Controller, fleet: Fleet) -> Journal | None:
    """The campaign to resume, if there is one. Whatever it left flipped is first put back."""
    folder, plan = request.folder, request.plan
    try:
        journal = controller.journal(folder)
    except UsageError:
        recover(folder, None, None, controller)
        if request.fresh:
            return None
        raise
    same = journal.is_open and journal.state.opened.fingerprint == plan.origin.fingerprint
    if journal.is_open and (folder.lease_index.exists() or not journal.state.as_found):
        journal.add_if_possible(e.Began("restore"))
    try:
        recover(folder, journal, plan if same else None, controller)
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
            f"began. {_START_AGAIN}"
        )
    if request.seed not in (None, journal.state.opened.seed):
        raise UsageError(f"This campaign has the seed {journal.state.opened.seed}. {_START_AGAIN}")
    settle_keeping(journal, fleet)
    return journal


def _open(
    request: Request, resolved: ResolvedPlan, controller: Controller, stack: ExitStack
) -> Journal:
    """Makes the folder of a new campaign, and sets an earlier one aside."""
    folder, plan = request.folder, request.plan
    aside = Folder(folder.set_aside()) if request.fresh and folder.journal.exists() else None
    is_locked = folder.is_campaign
    folder.create()
    if not is_locked:
        stack.enter_context(folder.locked())
    journal = controller.journal(folder)
    seed = secrets.randbelow(10**9) if request.seed is None else request.seed
    files = target_hashes(resolved)
    journal.add(e.Opened(e.FORMAT, outline(plan, resolved), seed, plan.origin.fingerprint, files))
    remember_lines(resolved, journal)
    if aside and applying.holds_a_change(aside):
        said = f"The earlier campaign's change stays. To undo it: bisect rollback {aside.path}"
        journal.add(e.Noted(said, warning=True))
    return journal


def _turn_away(
    plan: Plan, journal: Journal | None, error: Stop | NotAsFound, controller: Controller
) -> State:
    """Ends a run that was stopped before any work. It has a result, though maybe no folder."""
    if journal:
        controller.end(journal, plan, ended_by(controller.stop_for(error)), e.Began("run"))
        return journal.state
    state, now = unopened(plan, error, controller), controller.token.clock.now()
    for trouble in controller.notify(plan, state):
        controller.listener(now, e.Noted(controller.redact(trouble), warning=True), state)
    return state


def unopened(plan: Plan, error: Stop | NotAsFound, controller: Controller) -> State:
    """The state of a campaign that was stopped before it had a journal."""
    state, stop = (
        State(e.Opened(e.FORMAT, outline(plan, None), 0, "", {})),
        controller.stop_for(error),
    )
    now, redact = controller.token.clock.now(), controller.redact
    if isinstance(error, NotAsFound):
        state.take(now, e.Restored(False, message=redact(str(error))))
    state.take(now, e.Ended(stop.reason, redact(str(stop))))
    return state
