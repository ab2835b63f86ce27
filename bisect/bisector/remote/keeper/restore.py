"""Puts a host back as found. A normal ending and an expired lease both come here."""

from __future__ import annotations

from contextlib import suppress

from . import copies, disk, jobs, own_log
from .actions import USUAL_TRIES, Await, Undo
from .custody import ACCEPTED, ARMED, HELD, OPEN, UNDONE, Custody
from .examine import explain
from .layout import RECORD
from .messages import Receipt, Refused, Restore, Restored
from .perform import Performer


def restore(custody: Custody, request: Restore, is_last: bool = False) -> Restored:
    """One pass over the files and the owed undos.

    `is_last` is for a keeper that is alone, and has waited for the other hosts all that it can.
    """
    with suppress(OSError):
        disk.unmark(custody.path(OPEN))  # before waiting our turn: it tells a change to give way
    with custody.alone():
        if not custody.has(ARMED):
            return Restored(held=True)
        restored = _Pass(custody, request, is_last).run()
        for problem in restored.problems:
            own_log.write(custody.folder, f"not restored: {problem}")
        return restored


class _Pass:
    """One pass of a restore: the files, and then each undo that is owed."""

    def __init__(self, custody: Custody, request: Restore, is_last: bool) -> None:
        self._custody = custody
        self._request = request
        self._is_last = is_last
        self._performer = Performer(custody, custody.context())
        self._blocked: dict[str, str] = {}  # each file that is not as found, with the reason
        self._problems: list[str] = []
        self._done: list[str] = []
        self._failed: list[str] = []
        self._waiting: list[str] = []
        self._restarted = self._edited = self._edited_file = self._is_stuck = False

    def run(self) -> Restored:
        custody, request = self._custody, self._request
        custody.accepting = request.accept_edits
        try:
            jobs.end_commands(custody.jobs)
        except Refused as refusal:
            self._problems.append(str(refusal))
        for undo in (custody.undos[name] for name in request.again):
            with suppress(OSError):  # it is run all the same
                _owe_again(custody, undo)
        # Once before the undos, which may read the files, and again after each, since a revert
        # or a checkout may itself change one.
        self._restore_files()
        for undo in custody.owed(also=request.again):
            if request.only in (None, undo.order):
                self._take(undo)
        return Restored(
            held=True,
            done=tuple(self._done),
            problems=(*self._blocked.values(), *self._problems),
            failed=tuple(self._failed),
            undone=self._is_undone(),
            waiting=tuple(self._waiting),
            restarted=self._restarted,
            reloaded=any(custody.undos[name].serving for name in self._done),
            edited=self._edited or self._edited_file,
            # More are for starts that fail by chance, and not for a copy that will not stop.
            tries=USUAL_TRIES if self._is_stuck else custody.tries,
        )

    def _is_undone(self) -> bool:
        return not self._blocked and all(undo.order >= 0 for undo in self._custody.owed())

    def _restore_files(self) -> None:
        custody = self._custody
        self._blocked, self._edited_file = {}, False
        for file in custody.files.values():
            try:
                try:
                    if not custody.kept and file.restore(custody.accepting):
                        custody.mark(ACCEPTED)
                finally:
                    file.tidy()
            except (Refused, OSError) as error:
                self._blocked[file.path] = explain(error)
                self._edited_file |= isinstance(error, Refused) and error.kind == "edited"
        if self._is_undone():
            custody.mark(UNDONE)

    def _take(self, undo: Undo) -> None:
        custody = self._custody
        owed = [name for name in undo.after if custody.owes_any((name,))]
        # A replica must not stay out of traffic all night for want of word from another host.
        owed = [name for name in owed if not (self._is_last and name in self._done)]
        if custody.kept and not (undo.even_if_kept or undo.name in self._request.again):
            custody.forgive(undo.name)
        elif owed and all(self._awaits_hosts(custody.undos[name]) for name in owed):
            self._waiting.append(undo.name)
        elif owed or set(self._blocked).intersection(undo.files):
            self._problems.append(f"`{undo.name}` was held back.")
        else:
            try:
                self._settle(undo)
            except (Refused, OSError) as error:
                kind = error.kind if isinstance(error, Refused) else "failed"
                self._edited |= kind == "edited"
                self._is_stuck |= kind == "not_stopped"
                self._failed += [] if kind in ("edited", "invalid") else [undo.name]
                self._problems.append(f"`{undo.name}` failed: {explain(error)}")
            self._restore_files()

    def _awaits_hosts(self, undo: Undo) -> bool:
        known = self._request.undone
        return not all(host in known or self._custody.sees_undone(host) for host in undo.hosts)

    def _settle(self, undo: Undo) -> None:
        custody = self._custody
        for step in undo.first:
            self._performer.perform(step)
        is_done = self._restart(undo, undo.service) if undo.service else self._run(undo)
        if not is_done:
            self._waiting.append(undo.name)
            return
        self._done.append(undo.name)
        if not custody.owes_any(undo.again_after):
            custody.forgive(undo.name)

    def _run(self, undo: Undo) -> bool:
        """Runs an undo that restarts nothing. False if it must run again later."""
        self._restarted |= undo.name.startswith("restart ")  # as format 1 named them
        is_early = self._awaits_hosts(undo)
        if is_early and self._request.can_wait:
            return False
        try:
            self._performer.run_steps(undo)
        except Refused:
            if not (undo.serving and undo.revived_by and self._fails(undo.serving)):
                raise
            revival = self._custody.undos[undo.revived_by]
            _owe_again(self._custody, revival)
            self._settle(revival)
            self._performer.run_steps(undo)
        self._done += [undo.name] if is_early else []
        return not is_early

    def _fails(self, wait: Await) -> bool:
        try:
            self._performer.perform(wait)
        except Refused:
            return True
        return False

    def _restart(self, undo: Undo, name: str) -> bool:
        """Restarts a service unless it runs as found. False if it must be restarted again later."""
        its_copies = self._performer.copies(name)
        if its_copies.runs_as_found():
            own_log.write(self._custody.folder, f"{name} runs as found")
            its_copies.save()
            return True
        is_early = self._awaits_hosts(undo)  # asked first: the copy must start after their undos
        if is_early and self._request.can_wait and its_copies.is_serving():
            return False
        if undo.validate:
            try:
                self._performer.perform(undo.validate)
            except Refused as refusal:
                if its_copies.is_serving() or not its_copies.service.ready:
                    raise Refused(
                        "invalid",
                        f"{name} was left running as it is, perhaps flipped, because it "
                        f"might not start again: even with the files as found, {refusal}",
                    ) from refusal
        self._restarted = True
        its_copies.history.restores += 1
        self._performer.run_steps(undo)
        if is_early:
            self._done.append(undo.name)
        return not is_early


def _owe_again(custody: Custody, undo: Undo) -> None:
    """Makes an undo run, even if its service had been seen to run as found."""
    copies.doubt(custody, undo.service or "")
    custody.owe(undo.name)


def hold(custody: Custody, owe: tuple[str, ...] = (), past_reboot: bool = False) -> None:
    """Leaves the custody, with its locks and originals, for a person."""
    with suppress(OSError):  # the watchdog would then try once more, which does no harm
        for name in owe:
            _owe_again(custody, custody.undos[name])
        custody.unmark_all(HELD)
        disk.mark(custody.path(HELD if past_reboot else custody.held_this_boot))


def finish(custody: Custody) -> None:
    """Ends a custody in one step, and leaves its receipt. Raises Refused if an undo is owed."""
    with custody.alone():
        owed = custody.owed()
        if owed:
            raise Refused("failed", f"`{owed[0].name}` is still owed.")
        histories = [copies.history_of(custody, service.name) for service in custody.arm.services]
        receipt = Receipt(
            finished=True,
            restarts=max((history.restores for history in histories), default=0),
            notes=tuple(note for history in histories for note in history.notes),
            accepted=custody.has(ACCEPTED),
        )
        own_log.leave_receipt(custody.folder, receipt)
        own_log.write(custody.folder, "finished")
        disk.unmark(custody.path(RECORD))
