"""Lets another thread ask what a command is waiting for, when it has recorded nothing for long."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from bisector.deployment.deployment import Deployment
from bisector.journal.log_lines import LONGEST, lines_of
from bisector.journal.redaction import Redactor
from bisector.model.cancel import CancelToken, Deadline
from bisector.model.errors import BisectError, Stop
from bisector.model.wait import Wait
from bisector.remote.keeper.excerpts import start_of

PATIENCE = 5.0  # for all the logs together
_MOST_SERVICES = 3  # of one replica


class Waits:
    """The replicas that are under a lease, and what each is busy with."""

    def __init__(self, redact: Redactor) -> None:
        self._redact = redact
        self._deployments: dict[str, Deployment] = {}
        self._busy: dict[str, str] = {}

    def follow(self, replica: str, deployment: Deployment) -> None:
        """From now on, this replica's logs can be read."""
        self._deployments[replica] = deployment

    def forget(self, replica: str) -> None:
        """Its lease is over."""
        self._deployments.pop(replica, None)

    @contextmanager
    def waiting_for(self, replica: str, what: str) -> Iterator[None]:
        """Surrounds work that may take long."""
        before, self._busy[replica] = self._busy.get(replica, ""), what
        try:
            yield
        finally:
            self._busy[replica] = before

    def now(self) -> dict[str, Wait]:
        """Each replica's wait. A host that does not answer in seconds only loses its log lines."""
        deployments = self._deployments.copy()
        lines: dict[str, dict[str, str]] = {name: {} for name in deployments}

        def read() -> None:
            for name, deployment in deployments.items():
                with suppress(BisectError):
                    lines[name].update(self._last_lines(deployment))

        reading = threading.Thread(target=read, daemon=True)
        reading.start()
        reading.join(PATIENCE)
        return {name: Wait(self._busy.get(name, ""), lines[name].copy()) for name in deployments}

    def _last_lines(self, deployment: Deployment) -> Iterator[tuple[str, str]]:
        # Not the work's own token: checking that would renew the lease of work that has hung.
        token = CancelToken(deployment.observer.fleet.token.clock)
        token.deadlines = (Deadline(token.clock.now() + PATIENCE, Stop("host", "It is slow.")),)
        observer, services = deployment.observer.under(token), deployment.plan.services
        for name in (deployment.down or list(services))[:_MOST_SERVICES]:
            if lines := lines_of(self._redact(observer.log_end(services[name], 8192))):
                yield name, start_of(lines[-1], LONGEST)
