"""Clears up after a controller that did not, before anything else is done in its folder."""

from bisector.boot.observer import Observer
from bisector.campaign import as_found, recovery
from bisector.campaign.controller import Controller
from bisector.custody.ledger import read_ledger
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.model.errors import NotAsFound
from bisector.plan.plan import Plan
from bisector.remote.keeper.disk import digest

_PATIENCE = 30.0


def restore_leftovers(
    folder: Folder,
    journal: Journal | None,
    plan: Plan | None,
    controller: Controller,
    accept_edits: bool = False,
    minds_drift: bool = False,
) -> e.Restored | None:
    """Restores whatever the folder's ledger still holds. Raises NotAsFound if a person is needed.

    It needs neither the journal nor the plan. With the plan, readiness is checked in full.
    """
    journal = journal if journal and journal.is_open else None
    ledger, pulse = read_ledger(folder.ledger), controller.pulse
    was_changed = journal is None or not journal.state.as_found
    if journal:
        recovery.close_live_boot(journal)
    if ledger is None:
        if journal and was_changed:
            _verify_without_ledger(journal, plan, accept_edits, minds_drift)
        return None
    specs = {**(plan.hosts if plan else {}), **{h: x.spec for h, x in ledger.holdings.items()}}
    with pulse.deaf(), Fleet(specs, _PATIENCE, log=controller.log) as fleet:
        if journal:
            journal.add_if_possible(e.Restoring())
        judge = recovery.unhealthy(plan, Observer(plan, fleet, pulse)) if plan else None
        return recovery.Recovery(controller, folder, journal, fleet, ledger).restore(
            judge if was_changed else None,
            was_changed=was_changed,
            accept_edits=accept_edits,
            minds_drift=minds_drift,
        )


def _verify_without_ledger(
    journal: Journal, plan: Plan | None, accept_edits: bool, minds_drift: bool
) -> None:
    """Either the restore finished and the journal missed it, or this folder is a copy.

    The locks and the files' hashes tell which.
    """
    state, locked, doubts = journal.state, [], []
    if plan is None:
        doubts.append("Without it or the plan, nothing can be verified.")
    elif not (state.kept or state.keeping):
        with Fleet(plan.hosts, log=journal.log) as fleet:
            locked = as_found.locks_on(state, plan, fleet)
            for host, path, found in as_found.files(state):
                if digest(fleet.reader(host).file(path).data) != found:
                    doubts.append(f"On {host}, {path} is not as found. Check it by hand.")
    if locked or (doubts and minds_drift and not accept_edits):
        raise NotAsFound("\n".join([f"{journal.folder.ledger} is missing.", *(locked or doubts)]))
    only = "The record of the restore is missing, so only the locks and the files were checked."
    if minds_drift or not doubts:
        journal.add_if_possible(e.Restored(True, with_edit=bool(doubts), unobserved=(only,)))
