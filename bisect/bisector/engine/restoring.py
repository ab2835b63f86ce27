"""Restores one lease, reads its flips back, and records how that went."""

from collections.abc import Collection

from bisector.deployment.lease_index import LeaseIndex, drop_index
from bisector.deployment.observer import Observer
from bisector.deployment.readback import restore_proofs
from bisector.deployment.restorer import Restoration, Restorer
from bisector.engine.controller import Controller
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.journal.state import State
from bisector.model.errors import HostError, NotAsFound, OutOfReach, Stop
from bisector.remote.keeper.actions import BLIP

_STILL_FLIPPED = "still shows as flipped"


def restore_lease(
    controller: Controller,
    folder: Folder,
    journal: Journal | None,
    fleet: Fleet,
    replica: str,
    index: LeaseIndex,
    observer: Observer | None,
    *,
    was_changed: bool,
    may_restart: bool = True,
    after_crash: bool = False,
    accept_edits: bool = False,
    minds_drift: bool = True,
) -> e.Restored:
    """Restores, records that, and then removes the index. Raises NotAsFound unless it is verified.

    `observer` judges the services, if they are ours to judge. `minds_drift` is false for a caller
    that goes on to compare the files, and has a better message for them.
    """
    clock, is_quiet = controller.token.clock, not (was_changed or after_crash)
    began, restorer = clock.now(), Restorer(fleet, index, accept_edits)
    done = restorer.run(observer, may_restart, was_changed)
    for host, text in done.logs.items():
        try:
            if text:
                folder.write(f"keeper-logs/{index.epoch}-{host}.log", controller.redact(text))
        except OSError:
            controller.log.exception("the log of the keeper on %s was not written", host)
    own = journal.state.replica(replica) if journal else None
    if journal:
        with journal.lock:
            settle_keeping(journal, fleet)
    if done.lost and is_quiet:
        raise HostError(done.problems[0])  # nothing is at stake, and the lease clears the locks
    if journal and was_changed and not (done.problems or journal.state.kept):
        if observer:
            _see_flips_gone(observer, journal.state, done)
        elif after_crash:
            _say_flips_unseen(journal.state, replica, done)
    (done.doubts if minds_drift else done.notes).extend(done.drifted)
    if accept_edits and done.doubts:
        done.doubts, done.accepted = [], True
    restored = e.Restored(
        verified=not (done.problems or done.doubts),
        restarts=done.restarts,
        seconds=clock.now() - began if done.restarts else 0.0,
        message=_advice(done, folder, index) if done.problems or done.doubts else "",
        with_edit=done.accepted,
        unobserved=() if journal and journal.state.kept else tuple(done.notes),
        reloads=int(done.reloaded and not done.restarts),
    )
    if journal and own and not (is_quiet and restored == e.Restored(True) and own.as_found):
        journal.add_if_possible(restored)
    if not restored.verified:
        raise (OutOfReach if done.lost else NotAsFound)(restored.message)
    try:
        drop_index(folder.lease_index, replica)
    except OSError:  # an index that stays only makes the next command look again
        controller.log.exception("the lease index was not removed")
    else:
        restorer.drop_receipts()
    return restored


def read_back_flips(
    observer: Observer, state: State, names: Collection[str]
) -> tuple[list[str], list[str]]:
    """Reads the `applied_if` of flips that were taken back with no restart.

    Returns a sentence for each flip that still shows, and the names of those that nothing can show.
    """
    plan, token = observer.plan, observer.fleet.token
    until, shown, unseen = token.clock.now() + BLIP, [], []
    proofs = {name: checks for name, checks in restore_proofs(plan).items() if name in names}
    found = state.replica(plan.replica).found
    for name, checks in proofs.items():
        telling = [c for c in checks if c in found and found[c].status == "fail"]
        while True:
            seen = {observer.check(check)[0].status for check in telling}
            if seen <= {"fail"} or token.clock.now() >= until:
                break
            token.sleep(0.2)
        if "pass" in seen:
            shown.append(f"{name} {_STILL_FLIPPED}: {', '.join(telling)} passes.")
        elif seen != {"fail"}:
            unseen.append(name)
    return shown, unseen


def _see_flips_gone(observer: Observer, state: State, done: Restoration) -> None:
    """Adds a doubt for each flip that needs no restart and still shows, or a note if none could."""
    plan = observer.plan
    flipped = _flipped_since_amendment(state, plan.replica) & restore_proofs(plan).keys()
    services = {service for name in flipped for service in plan.toggles[name].services}
    observer.fleet.token.sleep(max((plan.services[name].settle for name in services), default=0.0))
    shown, unseen = read_back_flips(observer, state, flipped)
    done.doubts += shown
    if unseen and not done.restarts:
        done.notes.append(
            f"Nothing was restarted, and no `applied_if` shows that the service gave up "
            f"{', '.join(unseen)}. The files are back, and the commands succeeded."
        )


def _say_flips_unseen(state: State, replica: str, done: Restoration) -> None:
    """With no plan there is no `applied_if` to read, so what the last restore saw of one stands."""
    flipped = sorted(_flipped_since_amendment(state, replica))
    unseen = [name for name in flipped if state.toggle(name).takes_effect != "restart"]
    said = f"Without the plan, no `applied_if` shows that the service gave up {', '.join(unseen)}."
    if seen := [
        line for line in state.replica(replica).trouble.splitlines() if _STILL_FLIPPED in line
    ]:
        done.doubts += [*seen, f"{said} `bisect resume` reads that again, given the plan."]
    elif unseen and not done.restarts:
        done.notes.append(said)


def _flipped_since_amendment(state: State, replica: str) -> set[str]:
    boots = (boot for boot in state.boots.values() if boot.revision == state.revision)
    return {name for boot in boots if boot.start.replica == replica for name in boot.start.flips}


def _advice(done: Restoration, folder: Folder, index: LeaseIndex) -> str:
    """What went wrong with a restore, and what a person must do."""
    command = f"bisect restore {folder.path}"
    if done.lost:
        step = f"A lost host restores itself when its lease runs out. To verify that: {command}"
    elif done.edited or not done.problems:
        step = (
            f"Put that back as it was found, then run: {command}\n"
            f"Or keep it, take any flip out by hand, and run: {command} --accept-edits"
        )
    else:
        step = f"Mend that, then run: {command}"
    held = [f"{its.custody}/files on {host}" for host, its in index.holdings.items() if its.files]
    originals = [f"The originals are in {', '.join(held)}."] if held and done.problems else []
    return "\n".join([*done.problems, *done.doubts, *originals, step])


def settle_keeping(journal: Journal, fleet: Fleet) -> None:
    """Asks the hosts whether a change took hold, if keeping it was cut short."""
    keeping = journal.state.keeping
    if keeping is None or not {*map(e.host_of, keeping.custodies)} <= fleet.specs.keys():
        return
    try:
        found = {
            h: fleet.reader(e.host_of(h)).backup(custody)
            for h, custody in keeping.custodies.items()
        }
        backups = {host: backup.folder for host, backup in found.items() if backup}
        if backups and len(backups) < len(found):
            only = f"It took hold on {', '.join(backups)} only. Check the other hosts."
            journal.add(e.Noted(only, warning=True))
        journal.add(e.Kept(keeping.epoch, backups, keeping.rollback) if backups else e.NotKept())
    except Stop:  # it stays in doubt, and the next command asks again
        journal.log.exception("whether the change was kept is not known")
