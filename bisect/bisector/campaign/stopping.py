"""Ends a campaign from outside it."""

import os
import signal
from contextlib import suppress

from bisector.campaign import ending
from bisector.campaign.controller import Controller
from bisector.campaign.invocation import plan_as_it_was, stored_invocation
from bisector.campaign.leftovers import restore_leftovers
from bisector.journal import events as e
from bisector.journal.folder import Folder
from bisector.model.errors import NotAsFound, Stop, UsageError


def stop_and_restore(folder: Folder, controller: Controller, accept_edits: bool) -> str:
    """Returns what to tell the user. Raises NotAsFound if the restore is not verified."""
    was_running = _stop(folder, controller)
    with folder.locked():
        journal = plan = None
        with suppress(UsageError):  # neither is needed
            opened = controller.journal(folder)
            if opened.is_open:
                journal, invocation = opened, stored_invocation(folder, {}, None)
                plan = plan_as_it_was(invocation, folder, opened.state.opened.fingerprint)
                controller.redact.add(plan.secrets)
        # A controller that has just failed to restore has also just tried twice.
        if was_running and journal and journal.state.trouble and not accept_edits:
            raise NotAsFound(journal.state.trouble)
        due = folder.ledger.exists() or (journal is not None and not journal.state.as_found)
        earlier = journal.state.ended if journal else None
        try:
            if due:
                if journal:
                    journal.add_if_possible(e.Began("restore"))
                restore_leftovers(folder, journal, plan, controller.pulse, accept_edits, True)
        finally:
            if due and journal:
                lost = (
                    e.Ended()
                    if journal.state.complete
                    else e.Ended("killed", "The controller was lost.")
                )
                journal.add_if_possible(earlier or lost)
                ending.write_reports(journal)
                if plan and not journal.state.as_found:
                    ending.notify(plan, journal.state)
                journal.commit("restore")
    if journal and journal.state.kept:
        return "The kept change is in place. `bisect rollback` undoes it."
    if accept_edits and due:
        return "The service runs with the edit, and the locks are released."
    return f"{folder.path}: {'Stopped. ' if was_running else ''}The service is as found."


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
