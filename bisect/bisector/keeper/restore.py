"""Putting everything back. A normal ending and an expired lease both come here."""

from __future__ import annotations

from contextlib import suppress

from . import disk, jobs
from .custody import ARMED, HELD, OPEN, Custody
from .examine import explain
from .layout import RECORD
from .messages import Refused, Restored
from .perform import settle


def restore(
    custody: Custody,
    only: int | None = None,
    again: tuple[str, ...] = (),
    accept_edits: bool = False,
) -> Restored:
    with suppress(OSError):
        disk.unmark(custody.path(OPEN))  # before waiting our turn: it tells a change to give way
    with custody.alone():
        if not custody.has(ARMED):
            return Restored(held=True)
        problems: list[str] = []
        try:
            jobs.end_recorded(custody.path("jobs"), "job", grace=2.0)
        except Refused as refusal:
            problems.append(str(refusal))
        # Once before the undos, which may read the files, and again after each, since a revert
        # or a checkout may itself change one.
        blocked = _restore_files(custody, accept_edits)
        done: list[str] = []
        failed: list[str] = []
        for undo in custody.owed(also=again):
            if only not in (None, undo.order):
                continue
            if custody.kept and not (undo.even_if_kept or undo.name in again):
                custody.forgive(undo.name)
            elif set(blocked).intersection(undo.files) or custody.owes_any(undo.after):
                problems.append(f"`{undo.name}` was held back.")
            else:
                try:
                    settle(undo, custody, custody.context())
                    done.append(undo.name)
                except (Refused, OSError) as error:
                    failed.append(undo.name)
                    problems.append(f"`{undo.name}` failed: {explain(error)}")
                blocked = _restore_files(custody, accept_edits)
        return Restored(True, tuple(done), (*blocked.values(), *problems), tuple(failed))


def _restore_files(custody: Custody, accept_edits: bool) -> dict[str, str]:
    """Returns each file that is not as found, with the reason."""
    blocked = {}
    for file in custody.files.values():
        try:
            try:
                if not custody.kept and (file.is_ours() or not accept_edits):
                    file.restore()
            finally:
                file.tidy()
        except (Refused, OSError) as error:
            blocked[file.path] = explain(error)
    return blocked


def hold(custody: Custody, owe: tuple[str, ...] = ()) -> None:
    with suppress(OSError):
        for name in owe:
            custody.owe(name)
        disk.mark(custody.path(HELD))


def finish(custody: Custody) -> None:
    """The one step that ends a custody. What is left after it is only litter."""
    with custody.alone():
        owed = custody.owed()
        if owed:
            raise Refused("failed", f"`{owed[0].name}` is still owed.")
        disk.unmark(custody.path(RECORD))
