"""Tells one copy of a service from the next where it is a container, by asking its manager.

Its processes may be another user's, or in another namespace, so /proc is no help.
"""

from __future__ import annotations

import json
from typing import NamedTuple

from . import clock, disk
from .actions import BACKLOG, Confirm
from .copies import UNTOUCHED, VOUCHED, Copies, not_stopped
from .custody import ACCEPTED
from .examine import examine
from .messages import Refused


class _Seen(NamedTuple):
    """What `Watched.container` prints."""

    copy: str  # changes at every start, and is empty if none runs
    differences: list[str]  # from the container as found
    notes: list[str]


class Containers(Copies):
    """The copies of a service that runs in a container."""

    def _look(self) -> _Seen:
        assert self.service.container is not None
        seen = examine(self.service.container, self._context)
        if seen.code != 0:
            why = seen.problem or seen.errors.strip()
            raise Refused("broken", f"the container of {self.service.name} cannot be seen: {why}")
        return _Seen(**json.loads(seen.text))

    def is_serving(self) -> bool:
        patience = min(self.service.within, BACKLOG)
        return bool(self._look().copy) and clock.poll(lambda: not self.failing(), patience)

    def vouch(self) -> None:
        self.history.vouched_copy = self._look().copy
        self.save()
        for mark in (VOUCHED, UNTOUCHED):
            disk.mark(self._custody.path(f"{mark}-{self.service.name}"))

    def runs_as_found(self) -> bool:
        if not self._custody.has(f"{VOUCHED}-{self.service.name}"):
            return False
        seen = self._look()
        if seen.copy != self.history.vouched_copy or not self.is_serving():
            return False
        # One that someone deployed before the lease began is not ours to judge.
        self.history.notes = seen.notes
        return True

    def confirm(self, action: Confirm) -> None:
        seen, name = self._look(), self.service.name
        if not seen.copy:
            raise Refused("failed", f"the container of {name} has stopped.")
        if seen.copy == self.history.vouched_copy:
            raise not_stopped(f"the container of {name} outlived the restart.")
        if not action.as_found:
            return
        self.history.notes = seen.notes
        self.save()
        if seen.differences and not self._custody.accepting:
            said = "; it ".join(seen.differences)
            raise Refused("edited", f"{name} does not run as it was found: it {said}.")
        if seen.differences:
            self._custody.mark(ACCEPTED)
