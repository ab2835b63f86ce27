"""Restores, and records how it went. It works from the ledger, with or without a plan."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from bisector.boot import undos
from bisector.boot.observer import Observer
from bisector.custody.ledger import Ledger
from bisector.custody.restoring import Restoration
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.folder import Folder
from bisector.journal.journal import Journal
from bisector.model.errors import Stop
from bisector.plan.plan import Plan
from bisector.search.history import Status


def unhealthy(plan: Plan, observer: Observer) -> Callable[[], Mapping[str, str]]:
    """The plan's own `ready` checks in full, of which a keeper can judge only a part."""

    def ask() -> Mapping[str, str]:
        return {
            undos.restart_of(service): f"{service.name} is not ready ({why})."
            for service in plan.services.values()
            if not service.manager.owned and (why := observer.wait_until_ready(service))
        }

    return ask


def advice(restoration: Restoration, ledger: Ledger, folder: Folder) -> str:
    """What went wrong, and what a person must do. Empty if all is as found."""
    problems = (*restoration.problems, *restoration.drifted)
    if not problems:
        return ""
    command = f"bisect restore {folder.path}"
    if restoration.lost:
        step = f"A lost host restores itself when its lease runs out. To verify that: {command}"
    elif not restoration.problems:
        step = "The keeper had finished, so this is probably someone's own edit. Check the file."
    elif any("someone else edited" in problem for problem in problems):
        step = (
            f"Put back the file as it was found, then run: {command}\n"
            f"Or keep their edit, take any flip out by hand, and run: {command} --accept-edits"
        )
    else:
        step = f"Mend that, then run: {command}"
    held = [f"{h.custody}/files on {host}" for host, h in ledger.holdings.items() if h.files]
    originals = (
        [f"The originals are in {', '.join(held)}."] if held and restoration.problems else []
    )
    return "\n".join([*problems, *originals, step])


def close_live_boot(journal: Journal, stop: Stop | None = None) -> None:
    """A bet is settled on what was recorded only if the lot cannot have caused the interruption."""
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
    with suppress(Stop, KeyError):  # it stays in doubt, and the next command asks again
        if keeping:
            found = {h: fleet.reader(h).backup(custody) for h, custody in keeping.custodies.items()}
            backups = {host: backup.folder for host, backup in found.items() if backup}
            if backups and len(backups) < len(found):
                only = f"It took hold on {', '.join(backups)} only. Check the other hosts."
                journal.add(e.Noted(only, warning=True))
            journal.add(
                e.Kept(keeping.epoch, backups, keeping.rollback) if backups else e.NotKept()
            )
