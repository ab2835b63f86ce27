"""Ends a campaign from outside it: `bisect stop` and `bisect restore`."""

import os
import signal
from dataclasses import dataclass

from bisector.campaign import as_found, ending
from bisector.campaign.controller import Controller
from bisector.campaign.invocation import plan_as_it_was, stored_invocation
from bisector.campaign.leftovers import restore_leftovers
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.journal.outline import Outline
from bisector.journal.state import State
from bisector.model.errors import NotAsFound, Stop, UsageError
from bisector.plan.plan import Plan


@dataclass(frozen=True)
class Stopped:
    """What a stop or a restore came to."""

    state: State  # with only the restore in it, if the journal could not be read
    was_running: bool
    was_due: bool  # there was something to restore


def stop_and_restore(folder: Folder, controller: Controller, accept_edits: bool) -> Stopped:
    """Stops the folder's controller and restores. Raises NotAsFound if that is not verified."""
    was_running = _stop(folder, controller)
    with folder.locked():
        journal, plan = _open(folder, controller)
        state = journal.state if journal else State(e.Opened(e.FORMAT, Outline(""), 0, "", {}))
        # A controller that has just failed to restore has also just had all its tries.
        if was_running and state.trouble and not accept_edits:
            raise NotAsFound(state.trouble)
        is_due = folder.ledger.exists() or not state.as_found
        if is_due and journal:
            _restore_on_record(journal, plan, controller, accept_edits)
        elif is_due:
            restored = restore_leftovers(
                folder, None, None, controller, accept_edits, minds_drift=True
            )
            state.take(controller.pulse.clock.now(), restored or e.Restored(verified=True))
        elif plan and not was_running:
            _refuse_if_another_holds(state, plan, controller)
    return Stopped(state, was_running, is_due)


def _open(folder: Folder, controller: Controller) -> tuple[Journal | None, Plan | None]:
    """As much as can be had. A restore needs neither."""
    journal = plan = None
    try:
        opened = controller.journal(folder)
        if opened.is_open:
            journal, invocation = opened, stored_invocation(folder, {}, None)
            plan = plan_as_it_was(invocation, folder, opened.state.opened.fingerprint)
            controller.redact.add(plan.secrets)
    except UsageError as error:
        controller.log.warning("going on without the journal or the plan: %s", error)
    return journal, plan


def _restore_on_record(
    journal: Journal, plan: Plan | None, controller: Controller, accept_edits: bool
) -> None:
    state = journal.state
    killed = None if state.complete else Stop("killed", "The controller was lost.")
    ended = state.ended or ending.ended_by(killed)
    journal.add_if_possible(e.Began("restore"))
    try:
        restore_leftovers(journal.folder, journal, plan, controller, accept_edits, minds_drift=True)
    finally:
        ending.end(journal, None if state.as_found else plan, ended)


def _refuse_if_another_holds(state: State, plan: Plan, controller: Controller) -> None:
    """Whoever reaches for the brake must not be reassured while another campaign runs flipped."""
    try:
        with Fleet(plan.hosts, log=controller.log) as fleet:
            locked = as_found.locks_on(state, plan, fleet)
    except Stop as trouble:  # this campaign has nothing there, and its ending says no more
        controller.log.warning("other campaigns' locks were not read: %s", trouble)
        return
    if locked:
        raise NotAsFound(f"This campaign left nothing flipped, but another may have. {locked[0]}")


def _stop(folder: Folder, controller: Controller) -> bool:
    told = False
    while (pid := folder.controller()) is not None:
        if pid and not told:
            told = True
            try:
                os.kill(pid, signal.SIGTERM)
                os.kill(pid, signal.SIGCONT)  # it may be suspended
            except PermissionError as error:
                raise Stop(
                    "locked", f"Process {pid} is another user's. Stop it as them."
                ) from error
            except ProcessLookupError:
                told = False
        controller.pulse.sleep(0.1)
    return told
