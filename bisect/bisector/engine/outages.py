"""Holds the replicas to `max_down`, and gives each its turn for a restore with no controller."""

import math
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence

from bisector.deployment.deployment import Deployment
from bisector.deployment.lease import renewed_every
from bisector.deployment.undos import STARTING_SECONDS
from bisector.journal.state import State
from bisector.model.cancel import CancelToken
from bisector.model.clock import Clock
from bisector.model.errors import Stop
from bisector.plan.plan import Plan

_POLL = 0.05
_PROBE_EVERY = 1.0
_SLACK = 5.0  # for what a keeper checks before and after a restart

Probe = Callable[[Sequence[str]], Mapping[str, str]]
"""Reads the `ready` checks of some replicas, and says why each that fails them does."""


def turn_seconds(plan: Plan, state: State) -> float:
    """The time that one replica is given to restore itself, before the next one begins.

    It is twice the longest restart that is declared or was measured, or else all of `ready_within`.
    """
    services = plan.services.values()
    measured = (r.seconds for boot in state.boots.values() for r in boot.restarts if r.ready)
    longest = max([sum(service.restart_takes or 0.0 for service in services), *measured])
    restart = 2 * longest or sum(service.ready_within for service in services)
    return math.ceil(restart + _SLACK + renewed_every(plan.gates.lease))


class Outages:
    """Which replicas are out of service, and which may be taken out next.

    One is out from `take` until `give_back`, and also while any of it is down or drained.
    A restore is never barred by replicas that are down for good, since as found comes first.
    """

    def __init__(self, plan: Plan, names: Iterable[str], state: State, clock: Clock) -> None:
        """`names` are the replicas that the command may restart."""
        self._plan, self._names, self._state, self._clock = plan, list(names), state, clock
        self.lock = threading.RLock()
        self._deployments: dict[str, Deployment] = {}  # until each is restored
        self.restarting: set[str] = set()  # those whose next restart the budget has allowed
        self._taken: set[str] = set()
        self._until: dict[str, float] = {}  # those that count as out for a while longer
        self._queue: list[str] = []
        self._dead: dict[str, str] = {}  # those whose restore failed, with a word on that
        self._lost: set[str] = set()
        self._roomless: set[str] = set()  # those whose copies the cluster has no room for

    @property
    def rounds(self) -> int:
        """How many restarts in a row it takes to restore every replica."""
        return math.ceil(len(self._names) / self._plan.max_down)

    @property
    def is_limited(self) -> bool:
        """Whether any replica may have to wait for another."""
        return self.rounds > 1

    @property
    def waiting(self) -> list[str]:
        """The replicas that are waiting to be taken out."""
        return list(self._queue)

    def _out(self) -> set[str]:
        held = (name for name, until in self._until.items() if self._clock.now() < until)
        down = (name for name, each in self._deployments.items() if each.is_out)
        return {*self._taken, *held, *down}

    def take(self, name: str, token: CancelToken, probe: Probe | None = None) -> None:
        """Waits until this replica may be out of service. The first to ask is the first served.

        With `probe`, replicas that do not serve count as out, whyever that is. It raises Stop if
        those stay in the way for long. A restore gives none.
        """
        with self.lock:
            self._queue.append(name)
        try:
            blocked_at: float | None = None
            while True:
                unready = self._unready(name, probe) if probe else {}
                # A restore keeps one place for itself, however many replicas are down for good.
                out = unready if probe else list(self._dead)[: self._plan.max_down - 1]
                if out is not None and self._try(name, out):
                    return
                blocked_at = (blocked_at or self._clock.now()) if unready else None
                if unready and blocked_at:
                    self._give_up_if_due(unready, self._clock.now() - blocked_at)
                token.sleep(_PROBE_EVERY if unready else _POLL)
        finally:
            with self.lock:
                self._queue.remove(name)

    def _unready(self, name: str, probe: Probe) -> dict[str, str] | None:
        """Why each replica that should serve does not. None if it is not this one's turn anyway."""
        plan = self._plan
        with self.lock:
            out = self._out()
            if name in out or plan.is_owned or len(plan.each) <= plan.max_down:
                return {}
            if not self._fits(name, ()):
                return None
        others = [each for each in plan.each if each not in {name, *out, *self._dead, *self._lost}]
        return {**self._dead, **probe(others)}

    def _give_up_if_due(self, unready: Mapping[str, str], seconds: float) -> None:
        plan = self._plan
        if len(self._dead) >= plan.max_down or (
            seconds > sum(service.ready_within for service in plan.services.values())
            and len(unready) >= plan.max_down
        ):
            why = "; ".join(f"{name}: {said}" for name, said in unready.items())
            raise Stop(
                "gate",
                f"It cannot be taken out of service, since `max_down` is {plan.max_down} and "
                f"others are out already ({why}). Mend those, or leave them out of `replicas`.",
            )

    def _fits(self, name: str, unready: Iterable[str]) -> bool:
        ahead = self._queue[: self._queue.index(name)]
        out = self._out()
        return name in out or len({*out, *ahead, *unready}) < self._plan.max_down

    def _try(self, name: str, unready: Iterable[str]) -> bool:
        with self.lock:
            if is_free := self._fits(name, unready):
                self._taken.add(name)
            return is_free

    def give_back(self, name: str, tell: Callable[[], None] = lambda: None) -> None:
        """Ends what `take` began. `tell` has its keepers learn of that, before another goes out."""
        with self.lock:
            self.restarting.discard(name)
            if name not in self._taken:
                return
            self._until[name] = math.inf
            self._taken.remove(name)
        try:
            tell()
        finally:
            with self.lock:
                del self._until[name]

    def follow(self, name: str, deployment: Deployment) -> None:
        """Takes note of a replica's lease."""
        with self.lock:
            self._deployments[name] = deployment

    def forget(self, name: str) -> None:
        """Takes note that a replica's restore has ended, however it went."""
        with self.lock:
            self._deployments.pop(name, None)
            self._taken.discard(name)
            self._roomless.discard(name)
            self.restarting.discard(name)

    def lacks_room(self, name: str, is_patient: bool) -> bool:
        """Notes that a replica's copy does not fit. Returns whether it should give way."""
        with self.lock:
            self._roomless.add(name)
            others = (each for n, each in self._deployments.items() if n not in self._roomless)
            return not is_patient and any(each.is_up for each in others)

    def has_room(self, name: str) -> None:
        """Notes that a replica's copy is no longer pending."""
        with self.lock:
            self._roomless.discard(name)

    def lose(self, name: str) -> None:
        """Counts a replica as out until its keeper has had its turn."""
        seconds = self._wait(name) + turn_seconds(self._plan, self._state)
        with self.lock:
            self._until[name] = self._clock.now() + seconds

    def write_off(self, name: str, is_reached: bool) -> None:
        """Takes note of a replica whose restore failed. One that cannot be reached is not asked."""
        with self.lock:
            if is_reached:
                self._dead[name] = "its restore failed"
            else:
                self._lost.add(name)

    def restarts_due(self, but: str) -> int:
        """The restarts that the other replicas have been allowed, and that their restores need."""
        with self.lock:
            changed = {name for name, each in self._deployments.items() if each.restore_restarts}
            restores = set() if self._plan.is_owned else changed | self.restarting
            return len(self.restarting - {but}) + len(restores - {but})

    def turn(self, name: str) -> float:
        """How long this replica's keepers wait once they are alone. One that is out goes first."""
        with self.lock:
            deployment = self._deployments.get(name)
            is_out = name in self._taken or (deployment is not None and deployment.is_out)
        return 0.0 if is_out else self._wait(name)

    def _wait(self, name: str) -> float:
        plan = self._plan
        if not self.is_limited or plan.is_owned or name not in self._names:
            return 0.0
        place = self._names.index(name) // plan.max_down
        starting = sum(min(each.ready_within, STARTING_SECONDS) for each in plan.services.values())
        wait = starting + (1 + place) * turn_seconds(plan, self._state)
        # A keeper on this machine sees at once that the controller is gone. Others see it later.
        is_here = {each: _is_local(plan.each[each]) for each in self._names}
        return wait + (plan.gates.lease if is_here[name] and not all(is_here.values()) else 0.0)


def _is_local(plan: Plan) -> bool:
    return all(plan.hosts[service.place.host].is_local for service in plan.services.values())
