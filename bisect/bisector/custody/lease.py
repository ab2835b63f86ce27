"""One epoch of custody over a campaign's hosts. It is the only thing that can change them."""

import os
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from bisector.custody.ledger import FORMAT, Holding, Ledger
from bisector.custody.pulse import Pulse
from bisector.hosts.fleet import Fleet
from bisector.hosts.link import NO_LIMIT
from bisector.model.errors import LinkLost, Stop
from bisector.remote.keeper import messages as m
from bisector.remote.keeper.actions import Action, Exec, Undo, Watched
from bisector.remote.keeper.watchdog import user_name

# Every wait pulses, and every wait has a limit. So a controller this quiet has hung.
_HUNG_AFTER = 15.0
_FIRST_LEASE = 30.0  # at least: arming starts a watchdog, which takes a busy host a while


@dataclass(frozen=True)
class Claim:
    """What one host is asked to hold."""

    locks: tuple[str, ...] = ()
    files: Mapping[str, str | None] = field(default_factory=dict)
    undos: tuple[Undo, ...] = ()
    services: tuple[Watched, ...] = ()
    links: Mapping[str, str] = field(default_factory=dict)


class Lease:
    def __init__(
        self, fleet: Fleet, pulse: Pulse, claims: Mapping[str, Claim], ledger_path: Path
    ) -> None:
        """Writes the ledger, so that whatever `arm` begins can be found again."""
        self._fleet = fleet
        self._pulse = pulse
        self._claims = claims
        self._over = threading.Event()
        self._campaign = ledger_path.parent.absolute()
        self.changed: set[str] = set()  # the hosts that were sent any action
        self.remarks: set[str] = set()  # what their keepers did that a person should hear of
        epoch = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(4).hex()}"
        holdings = {
            host: Holding(
                fleet.specs[host],
                fleet.reader(host).custody(f"{epoch}-{number}"),  # two names may be one machine
                claim.files,
                {undo.name: undo.order for undo in claim.undos},
                claim.links,
            )
            for number, (host, claim) in enumerate(sorted(claims.items()))
        }
        self.ledger = Ledger(FORMAT, epoch, holdings)
        try:
            self.ledger.save(ledger_path)
        except OSError as error:
            raise Stop("disk", f"{ledger_path} cannot be written ({error.strerror}).") from error

    def arm(self, seconds: float, time_left: Callable[[], float]) -> None:
        """Arms every host, in sorted order. No lease reaches further than `time_left()`."""
        for host, holding in self.ledger.holdings.items():
            claim = self._claims[host]
            request = m.Arm(
                holding.custody,
                f"{user_name()}@{socket.gethostname()} (process {os.getpid()}, {self._campaign})",
                max(seconds, _FIRST_LEASE),
                claim.locks,
                dict(claim.files),
                claim.undos,
                controller=None if holding.spec.ssh else os.getpid(),
                services=claim.services,
                links=dict(claim.links),
                peers={h: held.custody for h, held in self.ledger.holdings.items() if h != host},
            )
            link = self._fleet.link(host)
            link.ask(request)
            link.read(m.Renew(holding.custody, min(seconds, time_left())))
            threading.Thread(
                target=self._renew, args=(host, seconds, time_left), daemon=True
            ).start()

    def _renew(self, host: str, seconds: float, time_left: Callable[[], float]) -> None:
        link, custody = self._fleet.link(host), self.ledger.holdings[host].custody
        while not self._over.wait(min(seconds / 4, 5.0)):
            if self._pulse.quiet_for < _HUNG_AFTER:
                # A restore may run past the window's end, and must not be raced by the watchdog.
                length = seconds if self._pulse.is_deaf else min(seconds, time_left())
                try:
                    link.read(m.Renew(custody, length))
                except Stop as trouble:
                    if not self._over.is_set():
                        self._pulse.interrupt(trouble)
                    if not isinstance(trouble, LinkLost):
                        return
                except Exception as error:  # in a thread, nobody else would hear of it
                    self._fleet.log.exception("renewing the lease on %s failed", host)
                    self._pulse.interrupt(Stop("error", f"bisect itself failed: {error!r}."))

    def stop_renewing(self) -> None:
        self._over.set()

    def prove(self, host: str, files: Sequence[str], commands: Sequence[Exec]) -> None:
        request = m.Prove(self.ledger.holdings[host].custody, tuple(files), tuple(commands))
        self._fleet.link(host).read(request, sum(command.timeout for command in commands))

    def do(self, host: str, *actions: Action) -> None:
        """Sent once: if the link drops, the outcome is unknown and only a restore can follow."""
        if actions:
            self.changed.add(host)
            request = m.Do(self.ledger.holdings[host].custody, actions)
            self.remarks.update(
                cast(tuple[str, ...], self._fleet.link(host).ask(request, NO_LIMIT))
            )

    def job(
        self, host: str, program: Exec, patterns: Sequence[m.Pattern] = (), keep: int = 65536
    ) -> m.Output:
        """Runs a load that must not outlive the lease. After a drop it is ended and run anew."""
        request = m.Examine(program, tuple(patterns), keep, self.ledger.holdings[host].custody)
        return cast(m.Output, self._fleet.link(host).read(request, program.timeout))

    def step(self, host: str, program: Exec) -> m.Output:
        """A job that is sent only once, and may leave something running."""
        request = m.Examine(program, custody=self.ledger.holdings[host].custody, lasting=True)
        return cast(m.Output, self._fleet.link(host).ask(request, program.timeout))

    def verify(self, files: Mapping[str, Mapping[str, str | None]]) -> None:
        """Raises unless the epoch stands on every host, and the files have these hashes."""
        for host, holding in self.ledger.holdings.items():
            self._fleet.link(host).read(m.Verify(holding.custody, dict(files.get(host, {}))))

    def keep(self) -> dict[str, str]:
        """Disarms. Returns each host's backup folder."""
        return {
            host: cast(str, self._fleet.link(host).read(m.Keep(holding.custody)))
            for host, holding in self.ledger.holdings.items()
        }
