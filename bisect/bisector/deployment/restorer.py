"""Leads the keepers through a restore, in one order across all hosts."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import cast

from bisector.deployment.lease_index import HostLease, LeaseIndex
from bisector.deployment.observer import Observer
from bisector.deployment.undos import AFTERWARDS, RESTARTS, REVERTS, restart_of
from bisector.hosts.fleet import Fleet
from bisector.hosts.link import NO_LIMIT
from bisector.model.errors import Stop
from bisector.remote.keeper import disk
from bisector.remote.keeper import messages as m
from bisector.remote.keeper.actions import FILES


@dataclass
class Restoration:
    """How a restore went. It is verified if there are no `problems` and no `doubts`."""

    problems: list[str] = field(default_factory=list)  # a keeper still holds these
    doubts: list[str] = field(default_factory=list)  # about a host whose keeper had finished
    drifted: list[str] = field(default_factory=list)  # its files that have changed since
    notes: list[str] = field(default_factory=list)  # what could not be observed
    restarts: int = 0
    reloaded: bool = False  # a flip was taken back from a running service
    lost: dict[str, str] = field(default_factory=dict)  # why, by host
    edited: bool = False  # a person may choose to accept one of the problems
    accepted: bool = False  # and did, so something is not as found
    logs: dict[str, str] = field(default_factory=dict)  # each keeper's own, by host


class Restorer:
    """One restore of all the hosts in a lease index.

    It never raises for a host's sake. A host with a problem keeps its locks and originals.
    """

    def __init__(self, fleet: Fleet, index: LeaseIndex, accept_edits: bool = False) -> None:
        self._fleet = fleet
        self._index = index
        self._accept_edits = accept_edits
        orders = sorted({n for held in index.holdings.values() for n in held.orders.values()})
        self._main = [FILES, *(order for order in orders if order < AFTERWARDS)]
        self._afterwards = [order for order in orders if order >= AFTERWARDS]
        self._done = Restoration()
        self._alone: set[str] = set()  # hosts whose keepers had already finished
        self._undone: set[str] = set()
        self._tries = 2
        # Of the latest round:
        self._problems: dict[str, None] = {}  # in order, each once
        self._troubled: set[str] = set()
        self._waiting: dict[str, None] = {}
        self._failed = False

    def run(self, observer: Observer | None, may_restart: bool, was_changed: bool) -> Restoration:
        """Restores, trying again what fails. `observer` judges the services, if it is given."""
        self._first_round()
        sick, rounds = self._judge(observer), 1
        while (self._failed or (sick and may_restart)) and rounds < self._tries:
            self._round(again=tuple(sick) if may_restart else ())
            sick, rounds = self._judge(observer), rounds + 1
        self._hold(sick.keys(), past_reboot=not may_restart)
        self._take(self._afterwards)
        done, problems = self._done, [*self._problems, *self._waiting, *sick.values()]
        if problems or done.lost:
            self._hold()  # a host with no trouble of its own lets go when its lease runs out
        else:
            for host, held in self._index.holdings.items():
                self._ask(host, m.Release(held.custody))
        for host in self._index.holdings:
            self._collect(host, was_changed)
        done.problems = [*done.lost.values(), *problems]
        return done

    def drop_receipts(self) -> None:
        """Has the keepers delete their receipts and logs, once the restore is on record."""
        for host, held in self._index.holdings.items():
            self._ask(host, m.DropReceipt(held.custody))

    def _first_round(self) -> None:
        if len(self._index.holdings) > 1:
            # A host that is away must not keep the services of the others down, or drained.
            with self._fleet.impatient():
                self._round(can_wait=True)
                if self._done.lost:
                    self._take(self._afterwards, can_wait=True)
            if not (self._done.lost or self._waiting):
                return
            self._done.lost.clear()
        self._round()

    def _round(self, again: tuple[str, ...] = (), can_wait: bool = False) -> None:
        self._problems, self._troubled, self._waiting, self._failed = {}, set(), {}, False
        self._done.edited = False
        self._done.restarts += self._take(self._main, again, can_wait)

    def _take(
        self, orders: Iterable[int], again: tuple[str, ...] = (), can_wait: bool = False
    ) -> bool:
        """Runs the undos of these orders on every host. True if a service was restarted."""
        restarted = False
        for order in orders:
            for host, held in self._index.holdings.items():
                names = [name for name, its in held.orders.items() if its == order]
                if names or order == FILES:
                    mine, undone = tuple(n for n in names if n in again), tuple(self._undone)
                    request = m.Restore(
                        held.custody, order, mine, self._accept_edits, undone, can_wait
                    )
                    if reply := cast(m.Restored | None, self._ask(host, request)):
                        # A revert may yet mend a file, so only the later passes are believed.
                        self._hear(host, reply, is_believed=order != FILES or not held.orders)
                        restarted |= reply.restarted
        return restarted

    def _hear(self, host: str, reply: m.Restored, is_believed: bool) -> None:
        self._done.reloaded |= reply.reloaded
        if not reply.held:
            self._alone.add(host)
        self._undone = self._undone | {host} if reply.undone else self._undone - {host}
        if reply.problems and is_believed:
            self._troubled.add(host)
            self._problems |= dict.fromkeys(f"On {host}, {each}" for each in reply.problems)
            self._done.edited |= reply.edited
        for name in reply.waiting:
            self._waiting[f"On {host}, `{name}` must come after the other hosts' undos."] = None
        self._failed |= bool(reply.failed)
        self._tries = reply.tries if reply.failed else max(self._tries, reply.tries)

    def _judge(self, observer: Observer | None) -> Mapping[str, str]:
        """Reads `ready` in full. Says why a service fails it, by the undo that restarts it."""
        if observer is None or self._done.lost or self._problems:
            return {}
        try:
            return {
                restart_of(service): f"{service.name} is not ready ({why})."
                for service in observer.plan.services.values()
                if not service.manager.owned and (why := observer.wait_until_ready(service))
            }
        except Stop as trouble:
            self._problems[str(trouble)] = None
            return {}

    def _hold(self, owe: Collection[str] = (), past_reboot: bool = False) -> None:
        for host, held in self._index.holdings.items():
            mine = tuple(name for name in owe if name in held.orders)
            if mine or (host in self._troubled and not owe):
                self._ask(host, m.Hold(held.custody, mine, past_reboot))

    def _ask(self, host: str, request: object) -> object:
        """Sends a request. Returns None if the host is lost."""
        if host not in self._done.lost:
            try:
                return self._fleet.send(host, request, NO_LIMIT)
            except Stop as trouble:
                self._done.lost[host] = str(trouble)
        return None

    def _collect(self, host: str, was_changed: bool) -> None:
        """Takes the keeper's word on what it saw, and checks what it has not been guarding."""
        done, held = self._done, self._index.holdings[host]
        receipt = cast(m.Receipt | None, self._ask(host, m.ReadReceipt(held.custody)))
        if receipt is None:
            return
        done.logs[host] = receipt.log
        done.notes += receipt.notes
        done.accepted |= receipt.accepted
        if host not in self._alone:
            return
        if was_changed:
            done.restarts = done.restarts or receipt.restarts
        try:
            if self._fleet.reader(host).backup(held.custody) is None:  # or it was kept on purpose
                done.drifted += [] if receipt.accepted else self._drifted(host, held)
                if was_changed and not receipt.finished:
                    self._without_receipt(host, held)
        except Stop as trouble:
            done.lost[host] = str(trouble)

    def _drifted(self, host: str, held: HostLease) -> Iterator[str]:
        reader = self._fleet.reader(host)
        for path, found in held.files.items():
            if disk.digest(reader.file(path).data) != found:
                yield f"On {host}, {path} has changed since the keeper let go of it."
        for name, path in held.links.items():
            if reader.file(name).path != path:
                yield f"On {host}, {name} no longer leads to {path}."

    def _without_receipt(self, host: str, held: HostLease) -> None:
        done = self._done
        restarts = any(RESTARTS <= order < AFTERWARDS for order in held.orders.values())
        others = [each for name, each in self._index.holdings.items() if name != host]
        if self._index.format > 1:
            if held.orders:
                done.doubts.append(
                    f"On {host}, {held.custody} is gone, and no keeper left word of a restore."
                )
        elif restarts and any(REVERTS in each.orders.values() for each in others):
            done.doubts.append(
                f"On {host}, the keeper restarted its services alone, perhaps before another "
                "host's `revert`. Restart them once more."
            )
        elif restarts:
            done.restarts = done.restarts or 1
            done.notes.append(f"On {host}, an earlier release restarted the services unobserved.")
