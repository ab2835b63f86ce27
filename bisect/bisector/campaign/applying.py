"""`apply` and `rollback`, on a finished campaign."""

from collections.abc import Callable, Mapping

from bisector.boot.survey import Survey
from bisector.campaign import as_found, ending, keeping, recovery
from bisector.campaign.controller import Controller
from bisector.campaign.diffs import diff_of
from bisector.campaign.invocation import plan_as_it_was, stored_invocation
from bisector.campaign.leftovers import restore_leftovers
from bisector.campaign.permission import Permission
from bisector.campaign.scheduler import persist
from bisector.campaign.session import Session
from bisector.journal import events as e
from bisector.journal.folder import Folder
from bisector.journal.state import State
from bisector.model.errors import NotAsFound, PlanError, UsageError


def switch(
    folder: Folder,
    controller: Controller,
    show: Callable[[str], None],
    *,
    rollback: bool,
    settings: Mapping[str, str],
    allow: str | None,
    dry_run: bool,
) -> State:
    """`show` gets the diff before anything is changed. Doing either twice is doing it once."""
    with folder.locked():
        journal = controller.journal(folder)
        if not journal.is_open:
            raise UsageError(f"The campaign in {folder.path} never began. Run its plan first.")
        state = journal.state
        invocation = stored_invocation(folder, settings, allow)
        plan = plan_as_it_was(invocation, folder, state.opened.fingerprint)
        controller.redact.add(plan.secrets)
        with controller.fleet(plan) as fleet:
            if not dry_run:
                restore_leftovers(folder, journal, plan, controller.pulse)
                recovery.settle_keeping(journal, fleet)
            names = keeping.answer(state)
            if (state.rolled_back and not state.kept) if rollback else state.kept:
                if state.ended is None or state.ended.reason:
                    ending.end(plan, journal, None)
                return state
            if rollback:
                if not state.kept:
                    raise UsageError(f"Nothing was kept by {folder.path}, so there is no rollback.")
                estate, setup = keeping.undoing(plan, fleet, journal)
                flips = dict.fromkeys(names, 1)
            else:
                if not (names and state.complete):
                    raise UsageError(f"{folder.path} has no fix to apply. See `bisect status`.")
                try:
                    survey = Survey(plan, fleet, controller.redact, names)
                    changes = as_found.changes(survey, journal)
                except PlanError as error:  # it fitted when the campaign ran
                    changes = str(error)
                if changes:
                    raise NotAsFound(
                        f"{changes}\nNothing was touched. Undo that edit and run this again, "
                        "or make the change in the report by hand."
                    )
                flips = dict(survey.full(names))
                estate, setup = survey.estate, keeping.lasting_setup(survey, flips)
            commands = [
                f"$ {step.label}\n" for each in setup.commands.values() for step in each.apply
            ]
            show(controller.redact(diff_of(estate, setup) + "".join(commands)))
            if dry_run:
                return state
            permission = Permission(invocation.level(plan), controller.ask)
            session = Session(plan, estate, journal, fleet, controller.pulse, permission)

            def work() -> None:
                journal.add(e.Began("rollback" if rollback else "apply", str(permission.allow)))
                persist(session, lambda: keeping.keep(session, flips, setup, rollback))

            ending.see_through(session, work)
        return state
