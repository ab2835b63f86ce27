"""Gets a campaign ready for `run` or `try`: takes an earlier one over, or opens a new one."""

import secrets
from contextlib import ExitStack
from functools import cached_property

from bisector.engine.amending import Changes
from bisector.engine.applying import holds_a_change
from bisector.engine.controller import Controller, ended_by
from bisector.engine.drift import remember_lines, target_hashes
from bisector.engine.outline import outline
from bisector.engine.recovery import recover
from bisector.engine.request import Invocation, Request
from bisector.engine.restoring import settle_keeping
from bisector.journal import events as e
from bisector.journal import findings
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.journal.state import State
from bisector.model.errors import NotAsFound, Stop, UsageError
from bisector.plan.plan import Plan
from bisector.targets.replicas import resolve
from bisector.targets.resolved import ResolvedPlan


class Opener:
    """The steps before any work. `stack` holds the links and the folder's lock until the end."""

    def __init__(self, request: Request, controller: Controller, stack: ExitStack) -> None:
        self.fleet = stack.enter_context(controller.fleet(request.plan))
        self.journal: Journal | None = None  # None until there is a campaign to go on with
        self._request, self._controller, self._stack = request, controller, stack

    @cached_property
    def resolved(self) -> ResolvedPlan:
        """The plan with its targets as they are now."""
        return resolve(self._request.plan, self.fleet, self._controller.redact)

    @cached_property
    def changes(self) -> Changes:
        """How the plan differs from that of the campaign which was taken over."""
        assert self.journal is not None
        return Changes(self._request, self.journal.state, self._controller.redact)

    def take_over(self) -> Journal | None:
        """The campaign to go on with, if there is one. What it left flipped is first put back.

        Raises UsageError if its plan has changed, and the request does not say what to do about it.
        """
        request, folder = self._request, self._request.folder
        if not folder.is_campaign:
            return None
        self._stack.enter_context(self._controller.locking(folder))
        try:
            journal = self._controller.journal(folder)
        except UsageError:
            recover(folder, None, None, self._controller)
            if request.fresh:
                return None
            raise
        changes = Changes(request, journal.state, journal.redact) if journal.is_open else None
        is_restored = self._recover(journal, changes.earlier_plan() if changes else None)
        if is_restored and (request.fresh or not changes):
            return None
        if is_restored and changes:
            settle_keeping(journal, self.fleet)
            changes.check()
        self.journal = journal
        return journal

    def _recover(self, journal: Journal, plan: Plan | None) -> bool:
        """Restores what a lost controller left. False if that failed, and the journal says so."""
        folder = self._request.folder
        if journal.is_open and (folder.lease_index.exists() or not journal.state.as_found):
            journal.add_if_possible(e.Began("restore"))
        try:
            recover(folder, journal, plan, self._controller)
        except NotAsFound as error:
            if not journal.is_open:
                raise
            if journal.state.trouble != journal.redact(str(error)):
                journal.add_if_possible(e.Restored(False, message=str(error)))
            return False
        return True

    def amendment(self) -> e.Amended | None:
        """What must go on record for the campaign to go on under this plan, on these targets."""
        return self.changes.amendment(self.resolved, self.fleet) if self.journal else None

    def open(self) -> Journal:
        """The campaign that was taken over, or else a new one, with an earlier one set aside."""
        if self.journal:
            return self.journal
        request, folder, plan = self._request, self._request.folder, self._request.plan
        shown, files = outline(plan, self.resolved), target_hashes(self.resolved)
        aside = Folder(folder.set_aside()) if request.fresh and folder.journal.exists() else None
        is_locked = folder.is_campaign
        folder.create()
        if not is_locked:
            self._stack.enter_context(self._controller.locking(folder))
        journal, origin = self._controller.journal(folder), plan.origin
        seed = secrets.randbelow(10**9) if request.seed is None else request.seed
        journal.add(e.Opened(e.FORMAT, shown, seed, origin.fingerprint, files, origin.parts))
        remember_lines(self.resolved, journal)
        if aside and holds_a_change(aside):
            said = f"The earlier campaign's change stays. To undo it: bisect rollback {aside.path}"
            journal.add(e.Noted(said, warning=True))
        self.journal = journal
        return journal

    def record(self, amended: e.Amended | None, invocation: Invocation | None) -> None:
        """Puts the plan that the campaign now has in its journal and, with options, its folder."""
        assert self.journal is not None
        plan = self._request.plan
        # In this order: if it is cut short, the plan's own file still fits the journal.
        if amended:
            self.journal.add(amended)
        if amended and amended.reopens:
            remember_lines(self.resolved, self.journal)
        if invocation:
            invocation.store(self.journal.folder, plan, self.journal.redact)
        if plan.replica:
            prints = {name: its.origin.replica_fingerprint for name, its in plan.each.items()}
            self.journal.add(e.ReplicasSet(prints, target_hashes(self.resolved), plan.max_down))

    def turn_away(self, error: Stop | NotAsFound, began: e.Began) -> State:
        """Ends a command that was stopped before any work. It has a result, but maybe no folder.

        A finished campaign is left as it is, and its answer is not passed off as this command's.
        """
        plan, controller = self._request.plan, self._controller
        then = self.journal.state if self.journal else None
        if self.journal and then and not (then.complete and findings.is_restored(then)):
            controller.end(self.journal, plan, ended_by(controller.stop_for(error)), began)
            return self.journal.state
        state, now = unopened(plan, error, controller), controller.token.clock.now()
        for trouble in controller.notify(plan, state):
            controller.listener(now, e.Noted(controller.redact(trouble), warning=True), state)
        return state


def unopened(plan: Plan, error: Stop | NotAsFound, controller: Controller) -> State:
    """The state of a campaign that was stopped before it had a journal."""
    state = State(e.Opened(e.FORMAT, outline(plan, None), 0, "", {}))
    now, redact, stop = controller.token.clock.now(), controller.redact, controller.stop_for(error)
    if isinstance(error, NotAsFound):
        state.take(now, e.Restored(False, message=redact(str(error))))
    state.take(now, e.Ended(stop.reason, redact(str(stop))))
    return state
