"""`apply` and `rollback`, on a finished campaign."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bisector.boot.setup import Estate, Setup
from bisector.boot.survey import Survey
from bisector.campaign import as_found, ending, keeping, recovery
from bisector.campaign.controller import Controller
from bisector.campaign.diffs import diff_of
from bisector.campaign.invocation import plan_as_it_was, stored_invocation
from bisector.campaign.leftovers import restore_leftovers
from bisector.campaign.permission import Permission
from bisector.campaign.scheduler import persist
from bisector.campaign.session import Session
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal import findings
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.journal.state import State
from bisector.model.errors import NotAsFound, PlanError, Stop, UsageError
from bisector.plan.plan import Plan
from bisector.search.history import Flips


@dataclass(frozen=True)
class Switch:
    rollback: bool
    settings: Mapping[str, str]
    allow: str | None
    dry_run: bool
    show: Callable[[str], None]  # gets the diff, before anything is changed
    nearest: bool = False  # an ordered toggle goes only as far as its boundary

    def is_done(self, state: State) -> bool:
        return state.rolled_back if self.rollback else state.kept is not None


def switch(folder: Folder, controller: Controller, wish: Switch) -> State:
    """Doing either twice is doing it once."""
    with folder.locked():
        journal = controller.journal(folder)
        if not journal.is_open:
            raise UsageError(f"The campaign in {folder.path} never began. Run its plan first.")
        state = journal.state
        invocation = stored_invocation(folder, wish.settings, wish.allow)
        plan = plan_as_it_was(invocation, folder, state.opened.fingerprint)
        controller.redact.add(plan.secrets)
        permission = Permission(invocation.level(plan), controller.ask)
        began = e.Began("rollback" if wish.rollback else "apply", str(permission.allow))
        with controller.fleet(plan) as fleet:
            try:
                if not wish.dry_run:
                    restore_leftovers(folder, journal, plan, controller)
                    recovery.settle_keeping(journal, fleet)
                if wish.is_done(state):
                    if state.ended != e.Ended() and not wish.dry_run:
                        ending.end(journal, plan, e.Ended(), began)
                    return state
                estate, setup, flips = (
                    _undoing(plan, fleet, journal)
                    if wish.rollback
                    else _fixing(plan, fleet, journal, wish.nearest)
                )
            except (Stop, NotAsFound) as error:
                if not wish.dry_run:
                    edited = state.as_found and isinstance(error, NotAsFound)
                    stop = Stop("edited", str(error)) if edited else error
                    ending.end(journal, plan, ending.ended_by(stop), began)
                raise
            commands = [
                f"$ {step.label}\n" for each in setup.commands.values() for step in each.apply
            ]
            wish.show(controller.redact(diff_of(estate, setup) + "".join(commands)))
            session = Session(plan, estate, journal, fleet, controller, permission)

            def work() -> None:
                journal.add(began)
                persist(session, lambda: keeping.keep(session, flips, setup, wish.rollback))

            if not wish.dry_run:
                ending.run_then_restore(session, work)
        return state


def _fixing(
    plan: Plan, fleet: Fleet, journal: Journal, nearest: bool
) -> tuple[Estate, Setup, Flips]:
    names = keeping.answer(journal.state)
    if not (names and journal.state.complete):
        here, verdict = journal.folder.path, journal.state.verdict
        finish = f"Run this first: bisect resume {here} --goal fix"
        if names:
            raise UsageError(f"{here} has a fix, but its campaign has not finished. {finish}")
        if verdict and verdict.suspect:
            raise UsageError(f"{here} has only a suspect, which is not confirmed. {finish}")
        raise UsageError(f"{here} has no fix to apply. See `bisect status`.")
    ends = findings.narrowed(journal.state) if nearest else {}
    if nearest and not ends.keys() & names:
        raise UsageError("No toggle of this fix has a boundary. Leave out --nearest.")
    try:
        survey = Survey(plan, fleet, journal.redact, names)
        changes = as_found.changes(survey, journal)
    except PlanError as error:  # it fitted when the campaign ran
        changes = str(error)
    if changes:
        raise NotAsFound(
            f"{changes}\nNothing was touched. Undo that edit and run this again, "
            "or make the change in the report by hand."
        )
    flips = {n: ends[n].passes if n in ends else at for n, at in survey.full(names).items()}
    return survey.estate, keeping.lasting_setup(survey, flips), flips


def _undoing(plan: Plan, fleet: Fleet, journal: Journal) -> tuple[Estate, Setup, Flips]:
    if not journal.state.kept:
        here = journal.folder.path
        others = [p for p in sorted(here.parent.glob("*")) if keeping.holds_a_change(Folder(p))]
        hint = f" These campaigns did keep one: {', '.join(map(str, others))}." if others else ""
        raise UsageError(f"No change was kept by {here}, so there is no rollback.{hint}")
    return *keeping.undoing(plan, fleet, journal), dict.fromkeys(keeping.answer(journal.state), 1)
