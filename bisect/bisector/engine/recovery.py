"""Restores what a lost controller left, and stops one that runs: `bisect restore` and `stop`."""

import math
import os
import signal
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from bisector.deployment.lease_index import LeaseIndex, read_indexes
from bisector.deployment.observer import Observer
from bisector.engine.controller import Controller, ended_by
from bisector.engine.drift import changed_files, locks_on, target_files
from bisector.engine.request import plan_as_it_was, stored_invocation
from bisector.engine.restoring import restore_lease
from bisector.journal import events as e
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.journal.outline import Outline
from bisector.journal.state import State, about
from bisector.model.errors import HostError, NotAsFound, Stop, UsageError
from bisector.plan.plan import Plan

_PATIENCE = 30.0  # how long a host is waited for when there is no plan's lease to go by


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
    indexes, state = read_indexes(folder.lease_index), journal.state if journal else None
    if journal:
        for boot in journal.state.live_boots:
            journal.add_if_possible(e.BootEnded(boot.id, "interrupted", "the controller was lost"))
    troubles: dict[str, Exception] = {}
    restored: list[e.Restored] = []

    def one(name: str) -> None:
        its, index = plan.each.get(name) if plan else None, indexes[name]
        options = {"accept_edits": accept_edits, "minds_drift": minds_drift}
        try:
            own = journal and journal.of(name)
            restored.append(recover_lease(folder, own, its, controller, name, index, **options))
        except (NotAsFound, Stop) as error:
            troubles[name] = error

    _in_turn(one, indexes, controller)
    if list(troubles) == [""]:
        raise troubles[""]
    if troubles:
        said = "\n".join(about(name, str(error)) for name, error in troubles.items())
        is_at_stake = any(isinstance(error, NotAsFound) for error in troubles.values())
        on_record = state.trouble if state else ""
        raise NotAsFound(on_record or said) if is_at_stake else HostError(said)
    if journal and not journal.state.as_found:
        _verify_without_index(journal, plan, controller, accept_edits, minds_drift)
    if not restored:
        return None
    return e.Restored(
        True,
        sum(each.restarts for each in restored),
        with_edit=any(each.with_edit for each in restored),
        unobserved=tuple(dict.fromkeys(note for each in restored for note in each.unobserved)),
    )


def _in_turn(
    restore: Callable[[str], None], indexes: Mapping[str, LeaseIndex], controller: Controller
) -> None:
    """Restores the replicas within `max_down`, and the shared services last.

    Their keepers may be taking turns meanwhile. In the same order, none is due before it is begun.
    """

    def turn(name: str) -> float:
        holdings = indexes[name].holdings
        with (
            suppress(Stop),
            controller.shielded_fleet({h: x.spec for h, x in holdings.items()}) as fleet,
        ):
            return min((fleet.reader(h).turn(x.custody) for h, x in holdings.items()), default=0.0)
        return math.inf

    names = [name for name in indexes if name != e.SHARED]
    if len(names) > 1:
        with ThreadPoolExecutor(min(indexes[name].max_down for name in names)) as pool:
            list(pool.map(restore, sorted(names, key=turn)))
    else:
        list(map(restore, names))
    if e.SHARED in indexes:
        restore(e.SHARED)


def recover_lease(
    folder: Folder,
    journal: Journal | None,
    plan: Plan | None,
    controller: Controller,
    replica: str,
    index: LeaseIndex,
    *,
    accept_edits: bool = False,
    minds_drift: bool = True,
) -> e.Restored:
    """Restores one lease that no controller holds. `journal` and `plan` are the replica's own."""
    was_changed = journal is None or not journal.state.replica(replica).as_found
    specs = {**(plan.hosts if plan else {}), **{h: x.spec for h, x in index.holdings.items()}}
    with controller.shielded_fleet(specs, _PATIENCE) as fleet:
        if journal:
            journal.add_if_possible(e.Restoring())
        return restore_lease(
            controller,
            folder,
            journal,
            fleet,
            replica,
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
        for name in [name for name, each in state.replicas.items() if not each.as_found]:
            restored = e.Restored(True, with_edit=bool(doubts), unobserved=(only,), replica=name)
            journal.add_if_possible(restored)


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
