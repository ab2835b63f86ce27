"""The links to a campaign's hosts, each opened when it is first needed."""

import copy
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from logging import Logger
from typing import Any, Self

from bisector.hosts.link import NO_LOG, Link
from bisector.hosts.reader import Reader
from bisector.model.cancel import CancelToken
from bisector.model.place import HostSpec

READS_AT_ONCE = 6  # sshd refuses an eleventh channel, and the lease needs one too

NewLink = Callable[[HostSpec, float, Logger], Link]


class Fleet:
    """Sends requests to the keepers of several hosts. `token` abandons a request that waits."""

    def __init__(
        self,
        specs: Mapping[str, HostSpec],
        patience: float = 0.0,
        token: CancelToken | None = None,
        log: Logger = NO_LOG,
        new_link: NewLink = Link,
    ) -> None:
        self.specs = specs
        self.token = token or CancelToken()
        self.log = log
        self._patience = patience
        self._new_link = new_link
        self._links: dict[str, Link] = {}
        self._lock = threading.Lock()

    def under(self, token: CancelToken) -> Self:
        """The same links, for work that another token cancels."""
        other = copy.copy(self)
        other.token = token
        return other

    def _link(self, host: str) -> Link:
        with self._lock:
            if host not in self._links:
                self._links[host] = self._new_link(self.specs[host], self._patience, self.log)
            return self._links[host]

    def reader(self, host: str) -> Reader:
        """A way to look at a host. Only a lease and a restore use `send` and `send_once`."""
        return Reader(self._link(host), self.token)

    def send(self, host: str, request: object, limit: float = 0.0) -> Any:
        """Sends a request that does no harm twice, again if the link drops."""
        return self._link(host).send(request, limit, self.token)

    def send_once(self, host: str, request: object, limit: float = 0.0) -> Any:
        """Sends a request whose outcome is unknown if the link drops."""
        return self._link(host).send_once(request, limit, self.token)

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """Within this, a host that is away is given up on in seconds, and not after its lease."""
        links = [self._link(host) for host in self.specs]
        for link in links:
            link.is_impatient = True
        try:
            yield
        finally:
            for link in links:
                link.is_impatient = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for link in self._links.values():
            link.close()
