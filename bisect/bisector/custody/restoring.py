"""Leads the keepers through a restore, in one order across all hosts."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from bisector.custody.ledger import Ledger
from bisector.hosts.fleet import Fleet
from bisector.keeper import disk
from bisector.keeper import messages as m
from bisector.model.errors import Stop

FILES = -2  # no undo has this order, so asking for it only puts the files back
REVERTS = -1
RESTARTS = 0  # and up, in `needs` order
AFTERWARDS = 1_000_000  # and up: once the services are known to be healthy

_NO_LIMIT = 86400.0  # every undo has a limit of its own, which the keeper holds it to

Unhealthy = Callable[[], Mapping[str, str]]
"""Returns why each service is not ready, by the name of the undo that restarts it."""


@dataclass(frozen=True)
class Restoration:
    problems: tuple[str, ...]
    restarted: bool  # as far as we saw
    alone: bool  # a keeper with services to restart had already finished
    drifted: tuple[str, ...]  # files that a finished keeper no longer guards, and that differ
    lost: frozenset[str]  # hosts

    def restarts(self, was_changed: bool) -> int:
        return int(self.restarted or (self.alone and was_changed))


def restore(
    fleet: Fleet,
    ledger: Ledger,
    ledger_path: Path,
    unhealthy: Unhealthy = dict,
    may_restart: bool = True,
    accept_edits: bool = False,
) -> Restoration:
    """Never raises for a host's sake. A host with a problem keeps its locks and originals."""
    hosts = _Hosts(fleet, ledger, accept_edits)
    orders = sorted({order for held in ledger.holdings.values() for order in held.orders.values()})
    main = [order for order in orders if order < AFTERWARDS]
    hosts.run([FILES, *main])
    sick = hosts.judge(unhealthy)
    if hosts.failed or (sick and may_restart):
        hosts.run([FILES, *main], again=tuple(sick) if may_restart else ())
        sick = hosts.judge(unhealthy)
    hosts.hold(sick.keys())
    hosts.run([order for order in orders if order >= AFTERWARDS])
    problems = (*hosts.lost.values(), *hosts.problems, *sick.values())
    if problems:
        hosts.hold()  # a host with no trouble of its own lets go when its lease runs out
    else:
        hosts.release()
        problems = tuple(hosts.lost.values())
    if not problems:
        with suppress(OSError):  # a ledger that stays only makes the next command look again
            disk.unmark(str(ledger_path.absolute()))
    alone = any(
        RESTARTS <= order < AFTERWARDS
        for host in hosts.alone
        for order in ledger.holdings[host].orders.values()
    )
    return Restoration(problems, hosts.restarted, alone, hosts.drifted(), frozenset(hosts.lost))


class _Hosts:
    def __init__(self, fleet: Fleet, ledger: Ledger, accept_edits: bool) -> None:
        self._fleet = fleet
        self._holdings = ledger.holdings
        self._accept_edits = accept_edits
        self.lost: dict[str, str] = {}
        self.alone: set[str] = set()
        self.problems: dict[str, None] = {}  # in order, each once
        self._troubled: set[str] = set()
        self.failed = False
        self.restarted = False

    def run(self, orders: Iterable[int], again: tuple[str, ...] = ()) -> None:
        for order in orders:
            if order == FILES:
                self.problems, self._troubled, self.failed = {}, set(), False
            for host, held in self._holdings.items():
                names = [name for name, its in held.orders.items() if its == order]
                if names or order == FILES:
                    mine = tuple(name for name in names if name in again)
                    self._take(
                        host, order, m.Restore(held.custody, order, mine, self._accept_edits)
                    )

    def _take(self, host: str, order: int, request: m.Restore) -> None:
        restored = self._ask(host, request)
        if restored is None:
            return
        if not restored.held:
            self.alone.add(host)
        # A revert may yet mend a file, so only the later passes are believed.
        if restored.problems and (order != FILES or not self._holdings[host].orders):
            self._troubled.add(host)
            self.problems.update(dict.fromkeys(f"On {host}, {p}" for p in restored.problems))
        self.failed |= bool(restored.failed)
        self.restarted |= RESTARTS <= order < AFTERWARDS and bool(restored.done or restored.failed)

    def judge(self, unhealthy: Unhealthy) -> Mapping[str, str]:
        if self.lost or self.problems:
            return {}
        try:
            return unhealthy()
        except Stop as trouble:
            self.problems[str(trouble)] = None
            return {}

    def hold(self, owe: Collection[str] = ()) -> None:
        for host, held in self._holdings.items():
            mine = tuple(name for name in owe if name in held.orders)
            if mine or host in self._troubled:
                self._ask(host, m.Hold(held.custody, mine))

    def release(self) -> None:
        for host, held in self._holdings.items():
            self._ask(host, m.Release(held.custody))

    def _ask(self, host: str, request: object) -> m.Restored | None:
        if host not in self.lost:
            try:
                return cast(m.Restored, self._fleet.link(host).read(request, _NO_LIMIT))
            except Stop as trouble:
                self.lost[host] = str(trouble)
        return None

    def drifted(self) -> tuple[str, ...]:
        differing = []
        for host in sorted(self.alone - self.lost.keys()):
            reader, held = self._fleet.reader(host), self._holdings[host]
            with suppress(Stop):
                if reader.backup(held.custody) is None:
                    differing += [
                        f"On {host}, {path} has changed since the keeper let go of it."
                        for path, found in held.files.items()
                        if disk.digest(reader.file(path).data) != found
                    ]
        return tuple(differing)
