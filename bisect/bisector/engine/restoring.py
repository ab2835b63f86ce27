"""Restores and records how it went: at a lease's end, after a crash, or at `bisect restore`."""

import os
import signal
from collections.abc import Collection
from dataclasses import dataclass

from bisector.deployment.lease import LeaseIndex, read_index
from bisector.deployment.observer import Observer
from bisector.deployment.readback import restore_proofs
from bisector.deployment.restorer import Restoration, Restorer
from bisector.engine.controller import Controller, ended_by
from bisector.engine.drift import changed_files, locks_on, target_files
from bisector.engine.request import plan_as_it_was, stored_invocation
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.journal.outline import Outline
from bisector.journal.state import State
from bisector.model.errors import HostError, NotAsFound, Stop, UsageError
from bisector.plan.plan import Plan
from bisector.remote.keeper import disk
from bisector.remote.keeper.actions import BLIP

_PATIENCE = 30.0  # how long a host is waited for when there is no plan's lease to go by
_STILL_FLIPPED = "still shows as flipped"


def restore_lease(
    controller: Controller,
    folder: Folder,
    journal: Journal | None,
    fleet: Fleet,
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
    if journal:
        settle_keeping(journal, fleet)
    if done.lost and is_quiet:
        raise HostError(done.problems[0])  # nothing is at stake, and the lease clears the locks
    if journal and was_changed and not (done.problems or journal.state.kept):
        if observer:
            _see_flips_gone(observer, journal.state, done)
        elif after_crash:
            _say_flips_unseen(journal.state, done)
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
    if journal and not (is_quiet and restored == e.Restored(True) and journal.state.as_found):
        journal.add_if_possible(restored)
    if not restored.verified:
        raise NotAsFound(restored.message)
    try:
        disk.unmark(str(folder.lease_index.absolute()))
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
    for name, checks in proofs.items():
        telling = [c for c in checks if c in state.found and state.found[c].status == "fail"]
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
    flipped = _flipped_since_amendment(state) & restore_proofs(plan).keys()
    services = {service for name in flipped for service in plan.toggles[name].services}
    observer.fleet.token.sleep(max((plan.services[name].settle for name in services), default=0.0))
    shown, unseen = read_back_flips(observer, state, flipped)
    done.doubts += shown
    if unseen and not done.restarts:
        done.notes.append(
            f"Nothing was restarted, and no `applied_if` shows that the service gave up "
            f"{', '.join(unseen)}. The files are back, and the commands succeeded."
        )


def _say_flips_unseen(state: State, done: Restoration) -> None:
    """With no plan there is no `applied_if` to read, so what the last restore saw of one stands."""
    flipped = sorted(_flipped_since_amendment(state))
    unseen = [name for name in flipped if state.toggle(name).takes_effect != "restart"]
    said = f"Without the plan, no `applied_if` shows that the service gave up {', '.join(unseen)}."
    if seen := [line for line in state.trouble.splitlines() if _STILL_FLIPPED in line]:
        done.doubts += [*seen, f"{said} `bisect resume` reads that again, given the plan."]
    elif unseen and not done.restarts:
        done.notes.append(said)


def _flipped_since_amendment(state: State) -> set[str]:
    boots = (boot for boot in state.boots.values() if boot.revision == state.revision)
    return {name for boot in boots for name in boot.start.flips}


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
    if keeping is None or not keeping.custodies.keys() <= fleet.specs.keys():
        return
    try:
        found = {h: fleet.reader(h).backup(custody) for h, custody in keeping.custodies.items()}
        backups = {host: backup.folder for host, backup in found.items() if backup}
        if backups and len(backups) < len(found):
            only = f"It took hold on {', '.join(backups)} only. Check the other hosts."
            journal.add(e.Noted(only, warning=True))
        journal.add(e.Kept(keeping.epoch, backups, keeping.rollback) if backups else e.NotKept())
    except Stop:  # it stays in doubt, and the next command asks again
        journal.log.exception("whether the change was kept is not known")


def recover(
    folder: Folder,
    journal: Journal | None,
    plan: Plan | None,
    controller: Controller,
    accept_edits: bool = False,
    minds_drift: bool = False,
) -> e.Restored | None:
    """Restores what a lost controller left. Raises NotAsFound if a person is needed.

    It needs neither the journal nor the plan. With the plan, readiness is checked in full.
    """
    journal = journal if journal and journal.is_open else None
    index = read_index(folder.lease_index)
    was_changed = journal is None or not journal.state.as_found
    if journal and (boot := journal.state.last_boot) and boot.status == "live":
        journal.add_if_possible(e.BootEnded(boot.id, "interrupted", "the controller was lost"))
    if index is None:
        if journal and was_changed:
            _verify_without_index(journal, plan, controller, accept_edits, minds_drift)
        return None
    specs = {**(plan.hosts if plan else {}), **{h: x.spec for h, x in index.holdings.items()}}
    with controller.shielded_fleet(specs, _PATIENCE) as fleet:
        if journal:
            journal.add_if_possible(e.Restoring())
        return restore_lease(
            controller,
            folder,
            journal,
            fleet,
            index,
            Observer(plan, fleet) if plan and was_changed else None,
            was_changed=was_changed,
            after_crash=True,
            accept_edits=accept_edits,
            minds_drift=minds_drift,
        )


def _verify_without_index(
    journal: Journal,
    plan: Plan | None,
    controller: Controller,
    accept_edits: bool,
    minds_drift: bool,
) -> None:
    """Checks locks and hashes when custody.json is missing.

    Either the restore finished and the journal missed it, or this folder is a copy.
    """
    state, locked, doubts = journal.state, [], []
    if plan is None:
        doubts.append("Without it or the plan, nothing can be verified.")
    elif not (state.kept or state.keeping):
        with controller.shielded_fleet(plan.hosts) as fleet:
            locked = locks_on(state, plan, fleet)
            changed = changed_files(target_files(state), fleet)
            doubts += [f"{each} It is not as found. Check it by hand." for each in changed]
    if locked or (doubts and minds_drift and not accept_edits):
        raise NotAsFound(
            "\n".join([f"{journal.folder.lease_index} is missing.", *(locked or doubts)])
        )
    only = "The record of the restore is missing, so only the locks and the files were checked."
    if minds_drift or not doubts:
        journal.add_if_possible(e.Restored(True, with_edit=bool(doubts), unobserved=(only,)))


@dataclass(frozen=True)
class Stopped:
    """What a stop or a restore came to."""

    state: State  # with only the restore in it, if the journal could not be read
    was_running: bool
    was_due: bool  # there was something to restore


def stop_and_restore(folder: Folder, controller: Controller, accept_edits: bool) -> Stopped:
    """Stops the folder's controller and restores. Raises NotAsFound if that is not verified."""
    was_running = _stop(folder, controller)
    with controller.locking(folder):
        journal, plan = _open(folder, controller)
        state = journal.state if journal else State(e.Opened(e.FORMAT, Outline(""), 0, "", {}))
        # A controller that has just failed to restore has also just had all its tries.
        if was_running and state.trouble and not accept_edits:
            raise NotAsFound(state.trouble)
        is_due = folder.lease_index.exists() or not state.as_found
        if is_due and journal:
            _restore_on_record(journal, plan, controller, accept_edits)
        elif is_due:
            restored = recover(folder, None, None, controller, accept_edits, minds_drift=True)
            state.take(controller.token.clock.now(), restored or e.Restored(verified=True))
        elif plan and not was_running:
            _refuse_if_another_holds(state, plan, controller)
    return Stopped(state, was_running, is_due)


def _open(folder: Folder, controller: Controller) -> tuple[Journal | None, Plan | None]:
    """The journal and the plan, as far as they can be read. A restore needs neither."""
    journal = plan = None
    try:
        opened = controller.journal(folder)
        if opened.is_open:
            journal = opened
            plan = plan_as_it_was(stored_invocation(folder, {}, None), folder, journal.state.opened)
            controller.redact.add(plan.secrets)
    except UsageError as error:
        controller.log.warning("going on without the journal or the plan: %s", error)
    return journal, plan


def _restore_on_record(
    journal: Journal, plan: Plan | None, controller: Controller, accept_edits: bool
) -> None:
    state = journal.state
    killed = None if state.complete else Stop("killed", "The controller was lost.")
    ended = state.ended or ended_by(killed)
    journal.add_if_possible(e.Began("restore"))
    try:
        recover(journal.folder, journal, plan, controller, accept_edits, minds_drift=True)
    finally:
        controller.end(journal, None if state.as_found else plan, ended)


def _refuse_if_another_holds(state: State, plan: Plan, controller: Controller) -> None:
    """Raises NotAsFound if another campaign holds this one's services, and may be flipped."""
    try:
        with controller.shielded_fleet(plan.hosts) as fleet:
            locked = locks_on(state, plan, fleet)
    except Stop as trouble:  # this campaign has nothing there, and its ending says no more
        controller.log.warning("other campaigns' locks were not read: %s", trouble)
        return
    if locked:
        raise NotAsFound(f"This campaign left nothing flipped, but another may have. {locked[0]}")


def _stop(folder: Folder, controller: Controller) -> bool:
    """Tells the folder's controller to stop, and waits for it. False if there was none."""
    told = was_running = False
    while (pid := folder.controller(only_if_it_takes_signals=True)) is not None:
        was_running = True
        if not pid:
            try:
                folder.stop_file.touch(0o600)
            except OSError as error:
                raise Stop(
                    "locked",
                    f"{folder.stop_file} cannot be written ({error.strerror}), so the program "
                    "that runs this campaign was not told to stop. Cancel it there.",
                ) from error
        elif not told:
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
        controller.token.sleep(0.1)
    return was_running
