"""The lease under which hosts are changed."""

import math
import os
import socket
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from bisector.deployment.lease_index import FORMAT, HostLease, LeaseIndex, add_index
from bisector.hosts.fleet import Fleet
from bisector.hosts.link import NO_LIMIT
from bisector.model.cancel import CancelToken
from bisector.model.errors import LinkLost, Stop
from bisector.remote.keeper import messages as m
from bisector.remote.keeper.actions import Action, Exec, Undo, Watched
from bisector.remote.keeper.watchdog import user_name

# Every wait checks its token and has a limit, so work that is idle this long has hung.
_HUNG_AFTER = 15.0
_FIRST_LEASE = 30.0  # at least: arming starts a watchdog, which takes a busy host a while


def renewed_every(lease: float) -> float:
    """The seconds between two renewals of a lease of this length."""
    return min(lease / 4, 5.0)


@dataclass(frozen=True)
class Claim:
    """What one host is asked to hold."""

    locks: tuple[str, ...] = ()
    files: Mapping[str, str | None] = field(default_factory=dict)
    undos: tuple[Undo, ...] = ()
    services: tuple[Watched, ...] = ()
    links: Mapping[str, str] = field(default_factory=dict)
    mirror: m.Mirror | None = None


class Lease:
    """The right to change a campaign's hosts, from arming their keepers until the restore."""

    def __init__(self, fleet: Fleet, hosts: Iterable[str], index_path: Path) -> None:
        self._fleet = fleet
        self._over = threading.Event()
        self._index_path = index_path
        self.not_after = math.inf  # the time of day past which it is not renewed
        self.turn: Callable[[], float] = lambda: 0.0  # as in the keeper's Renew
        self.changed: set[str] = set()  # the hosts that were sent any action
        self.remarks: set[str] = set()  # what their keepers did that a person should hear of
        epoch = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(4).hex()}"
        self.custodies = {  # numbered, since two names may be one machine
            host: fleet.reader(host).custody(f"{epoch}-{number}")
            for number, host in enumerate(sorted(hosts))
        }
        self.index = LeaseIndex(FORMAT, epoch, {})
        self._claims: Mapping[str, Claim] = {}
        self._seconds = 0.0
        # So that a turn which was worked out earlier cannot arrive after a later one.
        self._renewing = {host: threading.Lock() for host in self.custodies}
        self._armed: list[str] = []

    def record(self, claims: Mapping[str, Claim], replica: str, max_down: int) -> None:
        """Writes the index, so that whatever `arm` begins can be found again."""
        self._claims = claims
        holdings = {
            host: HostLease(
                self._fleet.specs[host],
                self.custodies[host],
                {  # a mirror's copies go with the custody
                    path: found
                    for path, found in claim.files.items()
                    if not path.startswith(self.custodies[host] + "/")
                },
                {undo.name: undo.order for undo in claim.undos},
                claim.links,
            )
            for host, claim in sorted(claims.items())
        }
        self.index = replace(self.index, holdings=holdings, max_down=max_down)
        add_index(self._index_path, replica, self.index)

    def arm(self, seconds: float) -> None:
        """Arms every host's keeper, in sorted order, and goes on renewing for `seconds`."""
        self._seconds, campaign = seconds, self._index_path.parent.absolute()
        for host, custody in self.custodies.items():
            claim = self._claims[host]
            request = m.Arm(
                custody,
                f"{user_name()}@{socket.gethostname()} (process {os.getpid()}, {campaign})",
                max(seconds, _FIRST_LEASE),
                claim.locks,
                dict(claim.files),
                claim.undos,
                controller=os.getpid() if self._fleet.specs[host].is_local else None,
                services=claim.services,
                links=dict(claim.links),
                peers={other: its for other, its in self.custodies.items() if other != host},
                mirror=claim.mirror,
            )
            self._fleet.send_once(host, request)
            self._armed.append(host)
            self._renew(self._fleet, host)
            threading.Thread(target=self._keep_renewing, args=(host,), daemon=True).start()

    def tell_turn(self) -> None:
        """Returns once every keeper knows its present turn."""
        for host in list(self._armed):
            self._renew(self._fleet, host)

    def _renew(self, fleet: Fleet, host: str) -> None:
        with self._renewing[host]:
            left, turn = self.not_after - fleet.token.clock.wall(), self.turn()
            fleet.send(host, m.Renew(self.custodies[host], min(self._seconds, left), turn))

    def _keep_renewing(self, host: str) -> None:
        work = self._fleet.token
        fleet = self._fleet.under(CancelToken(work.clock))  # it goes on while the work is stopped
        while not self._over.wait(renewed_every(self._seconds)):
            try:
                if work.idle_for < _HUNG_AFTER:
                    self._renew(fleet, host)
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
