"""`bisect run`: sees a campaign to an ending, or only prints one that has finished."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace

from bisector.engine import applying
from bisector.engine.controller import Controller, write_reports
from bisector.engine.drift import changed_files, changed_targets, target_files
from bisector.engine.opening import Opener
from bisector.engine.outline import warnings
from bisector.engine.replicas import Replicas
from bisector.engine.request import Request
from bisector.engine.stages import Scheduler
from bisector.journal import events as e
from bisector.journal import findings
from bisector.journal.journal import Journal
from bisector.journal.state import State
from bisector.model.errors import NotAsFound, PlanError, Stop
from bisector.remote.keeper.disk import digest
from bisector.targets.resolved import ResolvedPlan
from bisector.toggles.toggle import FileId


@dataclass(frozen=True)
class Ran:
    """What `run` came to."""

    state: State
    notice: str = ""  # only for a campaign that had finished before, so that nothing ran


def run(request: Request, controller: Controller) -> Ran:
    """Runs or resumes a campaign. Raises UsageError if nothing was touched."""
    plan, invocation = request.plan, request.invocation
    with ExitStack() as stack:
        opener = Opener(request, controller, stack)
        try:
            journal = opener.take_over()
            if journal and (
                not journal.state.as_found or opener.changes.leaves_nothing_to_run(opener.amendment)
            ):
                return _print_again(request, opener, journal, controller)
            resolved, amended = opener.resolved, opener.amendment()
            snapshots = {name: each.snapshot for name, each in resolved.replicas.items()}
            if invocation.keep and plan.change:  # one that cannot be kept is refused early
                snapshots, _ = applying.lasting(resolved, resolved.full(plan.change.toggles))
            allow, budget = request.allowed(resolved), plan.gates.budget
            journal = opener.open()
        except (Stop, NotAsFound) as error:
            return Ran(opener.turn_away(error, e.Began("run")))
        began = e.Began("run", str(allow), budget.restarts, budget.time, request.seed)
        ask = None if request.approval else controller.ask
        replicas = Replicas(plan, snapshots, journal, opener.fleet, controller, began, ask)
        with replicas.command():
            approved = replace(invocation, allow=str(allow))
            opener.record(amended, approved if request.approval else invocation)
            _work(request, resolved, replicas)
        return Ran(journal.state)


def _work(request: Request, resolved: ResolvedPlan, replicas: Replicas) -> None:
    journal, state = replicas.journal, replicas.journal.state
    is_new_goal = request.goal != state.goal and not state.verdict_is_final
    if is_new_goal or state.is_reopened_by(request.goal):
        journal.add(e.GoalSet(request.goal))
    for warning in warnings(resolved):
        journal.add(e.Noted(warning, warning=True))
    journal.commit("begin")
    try:
        replicas.persist(Scheduler(resolved, replicas).run)
    finally:  # a fix is announced as soon as it is confirmed
        if any(service.manager.is_copy for service in replicas.plan.services.values()):
            applying.write_patches(resolved, resolved.full(findings.fix(state) or ()), journal)
    if request.must_keep(state):
        flips = resolved.full(findings.fix(state) or ())
        _, patches = applying.lasting(resolved, flips)
        replicas.persist(lambda: applying.keep(replicas, flips, patches))


def _print_again(request: Request, opener: Opener, journal: Journal, controller: Controller) -> Ran:
    state = journal.state
    if request.approval and state.as_found:
        request.allowed(opener.resolved)
    if state.as_found and not opener.changes.parts and (reworded := opener.changes.rewording()):
        journal.add(e.Began("run"))
        opener.record(reworded, request.invocation)
        controller.end(journal, None, e.Ended())
    # It may have been killed on its way out, or a later `apply` may have been turned away.
    elif state.ended == e.Ended() or (state.ended and not state.as_found):
        write_reports(journal)
    else:
        controller.end(journal, request.plan, e.Ended(), e.Began("run"))
    if not state.as_found or (at := findings.finished_at(state)) is None:
        return Ran(state)
    when = time.strftime("%Y-%m-%d at %H:%M %Z", time.localtime(at))
    since = journal.redact(_targets_since(request, opener, journal))
    if state.has_unweighed_boots:
        since += "\nIts verdict does not weigh the boots made by hand since. See --amend."
    return Ran(state, f"This campaign finished on {when}. Nothing ran now.\n{since}")


def _targets_since(request: Request, opener: Opener, journal: Journal) -> str:
    """Whether the targets are still as the campaign left them, as far as they can be read."""
    state, fleet = journal.state, opener.fleet
    try:
        with fleet.impatient():
            if state.kept:
                left = target_files(state)
                for holder, folder in state.kept.backups.items():
                    host = e.host_of(holder)
                    if (backup := fleet.reader(host).backup(folder)) is None:
                        return f"Its targets were not compared: {folder} is gone from {host}."
                    left |= {FileId(host, path): digest(to) for path, to in backup.after.items()}
                changes = "\n".join(changed_files(left, fleet))
            else:
                changes = changed_targets(opener.resolved, state, journal.folder, journal.redact)
    except PlanError as error:  # it fitted when the campaign ran
        changes = str(error)
    except Stop as trouble:
        return f"Whether its targets have changed since is not known. {trouble}"
    if changes:
        again = "--fresh" if state.kept else "--amend or --fresh"
        return (
            f"Its targets have changed since, so this may no longer hold. See {again}.\n{changes}"
        )
    toggles = request.plan.toggles
    unread = [name for name, t in toggles.items() if any(c.hides_found for c in t.changes)]
    said = ["Its target files are unchanged since."] if state.opened.files else []
    if not said and len(unread) < len(toggles):
        said.append("Its toggles edit no file. The settings that can be read are unchanged since.")
    if unread:
        said.append(f"bisect cannot read whether these have changed: {', '.join(unread)}.")
    return " ".join(said)
