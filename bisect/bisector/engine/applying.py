"""`apply`, `rollback` and `--keep`: one boot that is then left in place, with a backup."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

from bisector.deployment.deployment import Deployment
from bisector.deployment.readback import restore_proofs
from bisector.editing.document import EditError
from bisector.engine.controller import Controller, ended_by
from bisector.engine.drift import changed_targets
from bisector.engine.recovery import recover
from bisector.engine.replica import Replica
from bisector.engine.replicas import Replicas
from bisector.engine.request import plan_as_it_was, stored_invocation
from bisector.engine.restoring import read_back_flips, settle_keeping
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal import findings
from bisector.journal.codec import read_state
from bisector.journal.folder import PATCH_FILE, PATCH_FILES, Folder
from bisector.journal.journal import Journal
from bisector.journal.state import State, about
from bisector.model.errors import NotAsFound, PlanError, Stop, UsageError
from bisector.model.level import Level
from bisector.plan.plan import Plan
from bisector.search.history import Flips
from bisector.search.moves import Start
from bisector.services.container import ContainerManager, ObjectPatch
from bisector.targets.patch import Patch, Snapshot, diff_of
from bisector.targets.replicas import resolve
from bisector.targets.resolved import ResolvedPlan
from bisector.toggles.toggle import FileId

# By replica, what is found and the patch to make. Then the flips that those stand for.
_Switch = tuple[Mapping[str, Snapshot], Mapping[str, Patch], Flips]


@dataclass(frozen=True)
class ApplyOptions:
    """What `apply` or `rollback` was asked to do."""

    rollback: bool
    settings: Mapping[str, str]
    allow: str | None
    dry_run: bool
    show: Callable[[str], object] | None  # gets the diff, before anything is changed
    nearest: bool = False  # an ordered toggle goes only as far as its boundary

    def is_done(self, state: State) -> bool:
        """Whether the campaign already is as this would leave it."""
        return state.rolled_back if self.rollback else state.kept is not None


def apply_or_roll_back(folder: Folder, controller: Controller, options: ApplyOptions) -> State:
    """Applies a finished campaign's fix, or rolls it back. A second time changes nothing."""
    with controller.locking(folder):
        journal = controller.journal(folder)
        if not journal.is_open:
            raise UsageError(f"The campaign in {folder.path} never began. Run its plan first.")
        state = journal.state
        invocation = stored_invocation(folder, options.settings, options.allow)
        plan = plan_as_it_was(invocation, folder, state.opened)
        controller.redact.add(plan.secrets)
        began = e.Began("rollback" if options.rollback else "apply", str(invocation.level(plan)))
        with controller.fleet(plan) as fleet:
            try:
                if not options.dry_run:
                    recover(folder, journal, plan, controller)
                    settle_keeping(journal, fleet)
                if options.is_done(state):
                    if state.ended != e.Ended() and not options.dry_run:
                        controller.end(journal, plan, e.Ended(), began)
                    return state
                snapshots, patches, flips = (
                    _patch_to_roll_back(plan, fleet, journal)
                    if options.rollback
                    else _patch_to_apply(plan, fleet, journal, options.nearest)
                )
            except (Stop, NotAsFound) as error:
                if not options.dry_run:
                    edited = state.as_found and isinstance(error, NotAsFound)
                    stop = Stop("edited", str(error)) if edited else error
                    controller.end(journal, plan, ended_by(controller.stop_for(stop)), began)
                raise
            if options.show:
                shown = (_shown(snapshots[name], patch) for name, patch in patches.items())
                options.show(controller.redact("".join(dict.fromkeys(shown))))
            if not options.dry_run:
                ask = controller.ask
                replicas = Replicas(plan, snapshots, journal, fleet, controller, began, ask)
                with replicas.command():
                    replicas.persist(lambda: keep(replicas, flips, patches, options.rollback))
        return state


def _shown(snapshot: Snapshot, patch: Patch) -> str:
    commands = (f"$ {step.label}\n" for each in patch.commands.values() for step in each.apply)
    return diff_of(snapshot, patch) + "".join(commands)


def _patch_to_apply(plan: Plan, fleet: Fleet, journal: Journal, nearest: bool) -> _Switch:
    names = findings.fix(journal.state)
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
        resolved = resolve(plan, fleet, journal.redact, names)
        changes = changed_targets(resolved, journal.state, journal.folder, journal.redact)
    except PlanError as error:  # it fitted when the campaign ran
        changes = str(error)
    if changes:
        raise NotAsFound(
            f"{changes}\nNothing was touched. Undo that edit and run this again, "
            "or make the change in the report by hand."
        )
    flips = {n: ends[n].passes if n in ends else at for n, at in resolved.full(names).items()}
    if commands := write_patches(resolved, flips, journal):
        raise UsageError(
            f"bisect never writes to a workload. The fix is in {journal.folder.path / PATCH_FILE}, "
            "for your manifests or Kustomize. To make it now:\n  " + "\n  ".join(commands)
        )
    return *lasting(resolved, flips), flips


def write_patches(resolved: ResolvedPlan, flips: Flips, journal: Journal) -> list[str]:
    """Writes the files that make these flips on what is only copied. Returns the commands."""
    folder, patches = journal.folder, list[ObjectPatch]()
    for name, edit in resolved.patch(flips).containers.items():
        manager = resolved.plan.services[name].manager
        patches += manager.patches(edit) if isinstance(manager, ContainerManager) else []
    # `kubectl patch` reads only the first of several.
    own = {f"fix.{each.name}.patch.yaml" if patches[1:] else PATCH_FILE: each for each in patches}
    texts = {file: each.text for file, each in own.items()}
    texts |= {PATCH_FILE: "---\n".join(texts.values())} if patches else {}
    folder.withdraw(path.name for path in folder.path.glob(PATCH_FILES))
    try:
        for file, text in texts.items():
            folder.write(file, text)
    except OSError as error:
        raise Stop("disk", f"{folder.path} cannot be written ({error.strerror}).") from error
    made = ([*each.command, str(folder.path.absolute() / file)] for file, each in own.items())
    return [shlex.join(words) for words in (*made, *(each.then for each in patches)) if words]


def holds_a_change(folder: Folder) -> bool:
    """Whether the campaign in this folder has kept a change that is still in place."""
    with suppress(UsageError, OSError):
        return read_state(folder.journal).kept is not None
    return False


def lasting(resolved: ResolvedPlan, flips: Flips) -> tuple[dict[str, Snapshot], dict[str, Patch]]:
    """Each replica's snapshot and patch, for keeping these flips. Raises UsageError."""
    snapshots, patches, owners = {}, {}, dict[object, str]()
    for name, its in resolved.replicas.items():
        patches[name] = patch = lasting_patch(its, flips)
        snapshots[name] = its.snapshot_with(patch)
        for file in patch.files if patch.containers else ():
            owner = owners.setdefault((its.plan.hosts[file.host].machine, file.path), name)
            if owner != name:
                raise UsageError(
                    f"The change cannot be kept: {file.path} defines both {owner} and {name}, and "
                    "only one replica's lease can hold a file. Make the change by hand."
                )
    return snapshots, patches


def lasting_patch(resolved: ResolvedPlan, flips: Flips) -> Patch:
    """The patch for these flips. Raises UsageError if it would not outlast the next start."""
    patch = resolved.patch(flips)
    if patch.trees:
        raise UsageError(
            "A `git` toggle cannot be kept: it would leave the tree detached, with your "
            "uncommitted work set aside. Revert or mend the commit that the report names."
        )
    if copies := [n for n in patch.containers if resolved.plan.services[n].manager.is_copy]:
        raise UsageError(
            f"{copies[0]} is a copy, and bisect never writes to its workload. Leave out --keep, "
            f"and use the {PATCH_FILE} that an accepted change leaves in the campaign's folder."
        )
    if name := next(iter(patch.starts), None):
        raise UsageError(
            f"There is no file to keep the change in: {name} is started by its `process` command "
            "in the plan. Make the change there, or give the service a `launch` script."
        )
    if name := next((name for env in patch.env.values() for name in env), None):
        raise UsageError(
            f"There is no file to keep {name} in, so the next start would lose it. "
            "Set it where the service is started, or give the service a `launch` script."
        )
    try:
        return resolved.in_files(patch)
    except EditError as error:
        raise UsageError(f"The change cannot be kept: {error} Make it by hand.") from None


def _patch_to_roll_back(plan: Plan, fleet: Fleet, journal: Journal) -> _Switch:
    """What a rollback finds, and the patch that it makes: the kept change, the other way round."""
    state, here = journal.state, journal.folder.path
    if not state.kept:
        others = [p for p in sorted(here.parent.glob("*")) if holds_a_change(Folder(p))]
        hint = f" These campaigns did keep one: {', '.join(map(str, others))}." if others else ""
        raise UsageError(f"No change was kept by {here}, so there is no rollback.{hint}")
    boots = (b for b in reversed(state.boots.values()) if b.start.purpose in ("apply", "change"))
    flips = next(boots).start.flips  # with --nearest, these fall short of the full flips
    backups: dict[str, dict[str, str]] = defaultdict(dict)
    for holder, folder in state.kept.backups.items():
        backups[holder.rpartition("/")[0]][e.host_of(holder)] = folder
    if gone := sorted(backups.keys() - plan.each.keys()):
        raise UsageError(f"The plan no longer has the replica {gone[0]}. Put it back there.")
    snapshots, patches = {}, {}
    for name, its in plan.each.items():
        if name in backups or not name:
            snapshots[name], patches[name] = _reversed(its, fleet, journal, backups[name], flips)
        else:
            snapshots[name] = ResolvedPlan(its, fleet, journal.redact, only=()).snapshot
    return snapshots, patches, flips


def _reversed(
    plan: Plan, fleet: Fleet, journal: Journal, backups: Mapping[str, str], flips: Flips
) -> tuple[Snapshot, Patch]:
    before: dict[FileId, bytes | None] = {}
    after: dict[FileId, bytes | None] = {}
    for host, folder in backups.items():
        backup = fleet.reader(host).backup(folder) if host in fleet.specs else None
        if backup is None:
            raise NotAsFound(f"The backup {folder} is gone from {host}. Undo the change by hand.")
        before |= {FileId(host, path): data for path, data in backup.before.items()}
        after |= {FileId(host, path): data for path, data in backup.after.items()}
    resolved = ResolvedPlan(plan, fleet, journal.redact, only=flips, instead=before)
    kept = resolved.patch(flips)
    commands = {
        name: replace(c, apply=c.revert, revert=c.apply) for name, c in kept.commands.items()
    }
    snapshot = replace(resolved.snapshot, files=after, commands=commands)
    now = {file: fleet.reader(file.host).file(file.path).data for file in after}
    if now != after:
        raise NotAsFound(
            f"Someone edited this since the change was kept:\n{diff_of(snapshot, Patch(now))}"
            f"Nothing was touched. Undo that edit and run this again, or restore by hand from "
            f"{', '.join(backups.values())}."
        )
    return snapshot, Patch(before, commands=commands, services=kept.services)


def keep(
    replicas: Replicas, flips: Flips, patches: Mapping[str, Patch], rollback: bool = False
) -> None:
    """Boots each replica on its patch, one after the other, and then leaves them all in place.

    Until then every lease is held, so a failure on any replica takes the change back on all.
    """
    journal, done = replicas.journal, dict[str, Deployment]()
    # Mirrored replicas have their files in common, and one boot is enough to change those.
    chosen, changes = list[Replica](), []
    for name, patch in patches.items():
        if (patch.files, patch.commands) not in changes:
            changes.append((patch.files, patch.commands))
            chosen.append(replicas.each[name])
    if replicas.plan.replica:
        replicas.restore()
    for replica in chosen:
        replica.is_kept_next = True
    for replica in chosen if replicas.plan.replica else ():
        with _naming(replica):  # so that none is restarted for a change that another cannot take
            replica.admit(Level.read_only, "a look at every replica")
    for replica in sorted(chosen, key=lambda each: not each.is_down):
        with _naming(replica):
            done[replica.name] = _switch(replica, flips, patches[replica.name], rollback)
        for name, deployment in done.items():
            replicas.each[name].token.check()
            if name and (dead := deployment.find_dead(suspicious=True)):
                said = f"{', '.join(dead)} did not stay ready. It was undone."
                raise Stop("no_start", about(name, said))
    first = chosen[0]
    if not rollback and patches[first.name].commands.keys() & first.snapshot.at_once:
        said = "An `at_once` command changes only the running service. A restart may lose it."
        journal.add(e.Noted(said, warning=True))
    epoch = done[first.name].lease.index.epoch
    custodies = {
        e.holder(name, host): custody
        for name, each in done.items()
        for host, custody in each.lease.custodies.items()
    }
    with ExitStack() as shields:
        for replica in chosen:
            shields.enter_context(replica.token.shielded())
        journal.add(e.Keeping(epoch, custodies, rollback))
        kept = ((name, item) for name, each in done.items() for item in each.keep().items())
        backups = {e.holder(name, host): folder for name, (host, folder) in kept}
        journal.add(e.Kept(epoch, backups, rollback, replicas.plan.left_out))


@contextmanager
def _naming(replica: Replica) -> Iterator[None]:
    """Puts the replica's name on a stop that is about it."""
    try:
        yield
    except Stop as stop:
        if stop.reason in ("no_start", "not_applied", "not_ready", "gate"):
            stop.args = (about(replica.name, str(stop)),)
        raise


def _switch(replica: Replica, flips: Flips, patch: Patch, rollback: bool) -> Deployment:
    """Boots a replica on `patch`, unless it runs on that already."""
    deployment = replica.deployment
    if deployment and deployment.wanted == patch and not deployment.down:
        return deployment
    move = Start({} if rollback else flips, scope=frozenset(flips))
    with replica.start("rollback" if rollback else "apply", move, patch) as trial:
        if not trial.is_live:
            raise Stop("no_start", f"{trial.record.detail}. It was undone.")
        verified = trial.verify(applied_if=False)
    if verified.not_applied:
        raise Stop("not_applied", f"It did not take effect, so it was undone: {verified.detail}")
    _read_back(replica, flips, rollback)
    return trial.deployment


def _read_back(replica: Replica, flips: Flips, rollback: bool) -> None:
    """Reads the `applied_if` of flips that need no restart: no new process vouches for those."""
    observer, journal = replica.observer, replica.journal
    if rollback:
        if shown := read_back_flips(observer, journal.state, flips)[0]:
            raise Stop("not_applied", f"The change was not rolled back. {' '.join(shown)}")
        return
    proofs = restore_proofs(replica.plan)
    # Only a warning: a proof may need a load, or be written for the full flip.
    if why := observer.failing([check for name in flips for check in proofs.get(name, ())]):
        journal.add(e.Noted(f"Its `applied_if` does not show the change ({why}).", warning=True))
