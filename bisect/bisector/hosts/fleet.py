"""The links to a campaign's hosts, each opened when it is first needed."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from logging import Logger
from typing import Self

from bisector.hosts.link import NO_LOG, Link
from bisector.hosts.reader import Reader
from bisector.model.place import HostSpec


class Fleet:
    def __init__(
        self,
        specs: Mapping[str, HostSpec],
        patience: float = 0.0,
        pulse: Callable[[], None] = lambda: None,
        log: Logger = NO_LOG,
    ) -> None:
        self.specs = specs
        self.log = log
        self._patience = patience
        self._pulse = pulse
        self._links: dict[str, Link] = {}
        self._lock = threading.Lock()

    def link(self, host: str) -> Link:
        """For custody alone. Everything else takes a reader."""
        with self._lock:
            if host not in self._links:
                self._links[host] = Link(self.specs[host], self._patience, self._pulse, self.log)
            return self._links[host]

    def reader(self, host: str) -> Reader:
        return Reader(self.link(host))

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """Within this, a host that is away is given up on in seconds, and not after its lease."""
        links = [self.link(host) for host in self.specs]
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
