"""Restores, and records how it went. It works from the ledger, with or without a plan."""

from collections.abc import Mapping
from dataclasses import dataclass

from bisector.boot import undos
from bisector.boot.observer import Observer
from bisector.campaign.controller import Controller
from bisector.custody.ledger import Ledger
from bisector.custody.restoring import Restoration, Restorer, Unhealthy
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.model.errors import HostError, NotAsFound, Stop
from bisector.plan.plan import Plan
from bisector.remote.keeper import disk
from bisector.search.history import Status


def unhealthy(plan: Plan, observer: Observer) -> Unhealthy:
    """The plan's own `ready` checks in full, of which a keeper can judge only a part."""

    def ask() -> Mapping[str, str]:
        return {
            undos.restart_of(service): f"{service.name} is not ready ({why})."
            for service in plan.services.values()
            if not service.manager.owned and (why := observer.wait_until_ready(service))
        }

    return ask


@dataclass(frozen=True)
class Recovery:
    """Takes one lease to its end: restores, records that, and only then lets go of the ledger."""

    controller: Controller
    folder: Folder
    journal: Journal | None
    fleet: Fleet
    ledger: Ledger

    def restore(
        self,
        judge: Unhealthy | None,
        *,
        was_changed: bool,
        may_restart: bool = True,
        accept_edits: bool = False,
        is_quiet: bool = False,
        minds_drift: bool = True,
    ) -> e.Restored:
        """Raises NotAsFound unless the restore is verified.

        `is_quiet` is for a lease under which no host was asked for any change. `minds_drift`
        is false for a caller that goes on to compare the files, and has a better message for them.
        """
        clock, journal = self.controller.pulse.clock, self.journal
        began, restorer = clock.now(), Restorer(self.fleet, self.ledger, accept_edits)
        done = restorer.run(judge, may_restart, was_changed)
        self._save_logs(done.logs)
        if journal:
            settle_keeping(journal, self.fleet)
        if done.lost and is_quiet:
            raise HostError(done.problems[0])  # nothing is at stake, and the lease clears the locks
        (done.doubts if minds_drift else done.notes).extend(done.drifted)
        if accept_edits and done.doubts:
            done.doubts, done.accepted = [], True
        restored = e.Restored(
            verified=not (done.problems or done.doubts),
            restarts=done.restarts,
            seconds=clock.now() - began if done.restarts else 0.0,
            message=self._advice(done),
            with_edit=done.accepted,
            unobserved=() if journal and journal.state.kept else tuple(done.notes),
        )
        is_news = not is_quiet or restored != e.Restored(verified=True)
        if journal and (is_news or not journal.state.as_found):
            journal.add_if_possible(restored)
        if not restored.verified:
            raise NotAsFound(restored.message)
        try:
            disk.unmark(str(self.folder.ledger.absolute()))
        except OSError:  # a ledger that stays only makes the next command look again
            self.controller.log.exception("the ledger was not removed")
        else:
            restorer.drop_receipts()
        return restored

    def _save_logs(self, logs: Mapping[str, str]) -> None:
        for host, text in logs.items():
            name = f"keeper-logs/{self.ledger.epoch}-{host}.log"
            try:
                if text:
                    self.folder.write(name, self.controller.redact(text))
            except OSError:
                self.controller.log.exception("%s was not written", name)

    def _advice(self, done: Restoration) -> str:
        """What went wrong, and what a person must do. Empty if all is as found."""
        if not (done.problems or done.doubts):
            return ""
        command = f"bisect restore {self.folder.path}"
        if done.lost:
            step = f"A lost host restores itself when its lease runs out. To verify that: {command}"
        elif done.edited or not done.problems:
            step = (
                f"Put that back as it was found, then run: {command}\n"
                f"Or keep it, take any flip out by hand, and run: {command} --accept-edits"
            )
        else:
            step = f"Mend that, then run: {command}"
        held = [f"{h.custody}/files on {n}" for n, h in self.ledger.holdings.items() if h.files]
        originals = [f"The originals are in {', '.join(held)}."] if held and done.problems else []
        return "\n".join([*done.problems, *done.doubts, *originals, step])


def close_live_boot(journal: Journal, stop: Stop | None = None) -> None:
    """Ends the running boot, if there is one.

    It is `done` if the stop had nothing to do with its flips. Otherwise it is `interrupted`, which
    the blind test scores as a loss.
    """
    boot = journal.state.last_boot
    if boot and boot.status == "live":
        started = boot.start.found or boot.start.trigger or any(r.ready for r in boot.restarts)
        by_chance = stop is not None and stop.reason in ("signal", "budget", "pause", "window")
        status: Status = "done" if started and by_chance else "interrupted"
        detail = str(stop).partition("\n")[0] if stop else "the controller was lost"
        journal.add_if_possible(e.BootEnded(boot.id, status, detail))


def settle_keeping(journal: Journal, fleet: Fleet) -> None:
    """After a restore: if keeping a change was cut short, the hosts know whether it took hold."""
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
