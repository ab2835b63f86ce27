"""Clears up after a controller that did not, before anything else is done in its folder."""

from collections.abc import Callable

from bisector.boot.observer import Observer
from bisector.campaign import as_found, recovery
from bisector.custody.ledger import read_ledger
from bisector.custody.pulse import Pulse
from bisector.custody.restoring import Unhealthy, restore
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.keeper.disk import digest
from bisector.model.errors import NotAsFound
from bisector.plan.plan import Plan

_PATIENCE = 30.0


def restore_leftovers(
    folder: Folder,
    journal: Journal | None,
    plan: Plan | None,
    pulse: Pulse,
    accept_edits: bool = False,
    mind_drift: bool = False,
) -> None:
    """Raises NotAsFound if a person is needed.

    It needs neither the journal nor the plan. With the plan, readiness is checked in full.
    """
    journal = journal if journal and journal.is_open else None
    ledger = read_ledger(folder.ledger)
    record: Callable[[e.Event], None] = journal.add_if_possible if journal else lambda _: None
    was_changed = journal is not None and not journal.state.as_found
    if journal:
        recovery.close_live_boot(journal)
    if ledger is None:
        if journal and was_changed:
            _vouch(journal, plan, mind_drift)
        return
    specs = {**(plan.hosts if plan else {}), **{h: x.spec for h, x in ledger.holdings.items()}}
    with pulse.deaf(), Fleet(specs, _PATIENCE) as fleet:
        record(e.Restoring())
        unhealthy: Unhealthy = dict
        if plan and was_changed:
            unhealthy = recovery.unhealthy(plan, Observer(plan, fleet, pulse))
        began = pulse.clock.now()
        done = restore(fleet, ledger, folder.ledger, unhealthy, accept_edits=accept_edits)
        if journal:
            recovery.settle_keeping(journal, fleet)
    # A resume looks at the files for itself, and has a better message for them.
    minded = done.problems or (mind_drift and not accept_edits)
    message = recovery.advice(done, ledger, folder) if minded else ""
    restarts = done.restarts(was_changed)
    seconds = pulse.clock.now() - began if done.restarted else 0.0
    record(e.Restored(not message, restarts, seconds, message, accept_edits))
    if message:
        raise NotAsFound(message)


def _vouch(journal: Journal, plan: Plan | None, insist: bool) -> None:
    """The ledger goes after a verified restore, but a copy of the folder lacks it too."""
    state, doubts = journal.state, []
    if plan and not (state.kept or state.keeping):
        with Fleet(plan.hosts) as fleet:
            for name, found in state.opened.files.items():
                host, _, path = name.partition(":")
                reader, compare = fleet.reader(host), insist and as_found.REVISIONS not in name
                if held := reader.holder([path]):
                    doubts.append(f"On {host}, {held}")
                elif compare and digest(reader.file(path).data) != found:
                    doubts.append(f"On {host}, {path} is not as found. Check it by hand.")
    elif not plan and insist:
        doubts.append("Without it or the plan, nothing can be verified.")
    if doubts:
        raise NotAsFound("\n".join([f"{journal.folder.ledger} is missing.", *doubts]))
    if plan:
        journal.add_if_possible(e.Restored(verified=True))
