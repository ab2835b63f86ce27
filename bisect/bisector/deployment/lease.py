"""The lease under which hosts are changed, and its index in the campaign folder."""

import math
import os
import socket
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import msgspec

from bisector.hosts.fleet import Fleet
from bisector.hosts.link import NO_LIMIT
from bisector.model.cancel import CancelToken
from bisector.model.errors import LinkLost, NotAsFound, Stop
from bisector.model.place import HostSpec
from bisector.remote.keeper import disk
from bisector.remote.keeper import messages as m
from bisector.remote.keeper.actions import Action, Exec, Undo, Watched
from bisector.remote.keeper.watchdog import user_name

# Every wait checks its token and has a limit, so work that is idle this long has hung.
_HUNG_AFTER = 15.0
_FIRST_LEASE = 30.0  # at least: arming starts a watchdog, which takes a busy host a while
FORMAT = 2  # from which a keeper that finishes leaves a receipt


@dataclass(frozen=True)
class HostLease:
    """One host's entry in the index: how to reach it, and what its keeper holds."""

    spec: HostSpec
    custody: str  # the keeper's folder
    files: Mapping[str, str | None]  # each one's hash as found
    orders: Mapping[str, int]  # each undo's
    links: Mapping[str, str] = field(default_factory=dict)  # the file that each path led to


@dataclass(frozen=True)
class LeaseIndex:
    """The campaign folder's custody.json. A restore needs nothing else from the folder."""

    format: int
    epoch: str  # the lease's id
    holdings: Mapping[str, HostLease]


def read_index(path: Path) -> LeaseIndex | None:
    """Reads the index, which exists while any host may hold a lease."""
    data = disk.read(str(path))
    if data is None:
        return None
    try:
        index = msgspec.json.decode(data, type=LeaseIndex)
        if index.format > FORMAT:
            raise ValueError("a newer bisect wrote it")
    except ValueError as error:
        raise NotAsFound(
            f"{path} cannot be read ({error}). Each host restores itself when its lease runs out. "
            "To be sure, run `python3 custody/*/keeper.py restore` in the keeper's folder on each "
            "(/var/lib/bisect, or ~/.local/state/bisect), and then delete this file."
        ) from error
    return index


@dataclass(frozen=True)
class Claim:
    """What one host is asked to hold."""

    locks: tuple[str, ...] = ()
    files: Mapping[str, str | None] = field(default_factory=dict)
    undos: tuple[Undo, ...] = ()
    services: tuple[Watched, ...] = ()
    links: Mapping[str, str] = field(default_factory=dict)


class Lease:
    """The right to change a campaign's hosts, from arming their keepers until the restore."""

    def __init__(self, fleet: Fleet, claims: Mapping[str, Claim], index_path: Path) -> None:
        """Writes the index, so that whatever `arm` begins can be found again."""
        self._fleet = fleet
        self._claims = claims
        self._over = threading.Event()
        self._campaign = index_path.parent.absolute()
        self.not_after = math.inf  # the time of day past which it is not renewed
        self.changed: set[str] = set()  # the hosts that were sent any action
        self.remarks: set[str] = set()  # what their keepers did that a person should hear of
        epoch = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(4).hex()}"
        self.custodies = {  # numbered, since two names may be one machine
            host: fleet.reader(host).custody(f"{epoch}-{number}")
            for number, host in enumerate(sorted(claims))
        }
        holdings = {
            host: HostLease(
                fleet.specs[host],
                self.custodies[host],
                claim.files,
                {undo.name: undo.order for undo in claim.undos},
                claim.links,
            )
            for host, claim in sorted(claims.items())
        }
        self.index = LeaseIndex(FORMAT, epoch, holdings)
        try:
            disk.replace(str(index_path.absolute()), msgspec.json.encode(self.index))
        except OSError as error:
            raise Stop("disk", f"{index_path} cannot be written ({error.strerror}).") from error

    def arm(self, seconds: float) -> None:
        """Arms every host's keeper, in sorted order, and goes on renewing for `seconds`."""
        for host, custody in self.custodies.items():
            claim = self._claims[host]
            request = m.Arm(
                custody,
                f"{user_name()}@{socket.gethostname()} (process {os.getpid()}, {self._campaign})",
                max(seconds, _FIRST_LEASE),
                claim.locks,
                dict(claim.files),
                claim.undos,
                controller=os.getpid() if self._fleet.specs[host].is_local else None,
                services=claim.services,
                links=dict(claim.links),
                peers={other: its for other, its in self.custodies.items() if other != host},
            )
            self._fleet.send_once(host, request)
            self._fleet.send(host, self._renewal(host, seconds))
            threading.Thread(target=self._renew, args=(host, seconds), daemon=True).start()

    def _renewal(self, host: str, seconds: float) -> m.Renew:
        left = self.not_after - self._fleet.token.clock.wall()
        return m.Renew(self.custodies[host], min(seconds, left))

    def _renew(self, host: str, seconds: float) -> None:
        work = self._fleet.token
        fleet = self._fleet.under(CancelToken(work.clock))  # it goes on while the work is stopped
        while not self._over.wait(min(seconds / 4, 5.0)):
            try:
                if work.idle_for < _HUNG_AFTER:
                    fleet.send(host, self._renewal(host, seconds))
            except Stop as trouble:
                if not self._over.is_set():
                    work.cancel(trouble)
                if not isinstance(trouble, LinkLost):
                    return
            except Exception as error:  # in a thread, nobody else would hear of it
                fleet.log.exception("renewing the lease on %s failed", host)
                work.cancel(Stop("error", f"bisect itself failed: {error!r}."))

    def stop_renewing(self) -> None:
        """Lets the lease run out on any host that still holds it."""
        self._over.set()

    def check_permissions(self, host: str, files: Sequence[str], commands: Sequence[Exec]) -> None:
        """Raises unless the files can be written there, and the harmless commands succeed."""
        request = m.Prove(self.custodies[host], tuple(files), tuple(commands))
        self._fleet.send(host, request, sum(command.timeout for command in commands))

    def do(self, host: str, *actions: Action) -> None:
        """Has a keeper carry out actions. If the link drops, only a restore can follow."""
        if actions:
            self.changed.add(host)
            request = m.Do(self.custodies[host], actions)
            self.remarks.update(self._fleet.send_once(host, request, NO_LIMIT))

    def job(
        self, host: str, program: Exec, patterns: Sequence[m.Pattern] = (), keep: int = 65536
    ) -> m.Output:
        """Runs a load that must not outlive the lease. After a drop it is ended and run anew."""
        request = m.Examine(program, tuple(patterns), keep, self.custodies[host])
        return cast(m.Output, self._fleet.send(host, request, program.timeout))

    def step(self, host: str, program: Exec) -> m.Output:
        """Runs a command just once. It may leave something running."""
        request = m.Examine(program, custody=self.custodies[host], lasting=True)
        return cast(m.Output, self._fleet.send_once(host, request, program.timeout))

    def verify(self, files: Mapping[str, Mapping[str, str | None]]) -> None:
        """Raises unless the lease stands on every host, and the files have these hashes."""
        for host, custody in self.custodies.items():
            self._fleet.send(host, m.Verify(custody, dict(files.get(host, {}))))

    def keep(self) -> dict[str, str]:
        """Tells the keepers to leave the change in place. Returns each host's backup folder."""
        return {host: self._fleet.send(host, m.Keep(its)) for host, its in self.custodies.items()}
