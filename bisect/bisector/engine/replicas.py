"""All the replicas of one command: working side by side, losing one, and restoring them all."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from bisector.deployment.lease_index import read_indexes
from bisector.deployment.observer import Observer
from bisector.engine.controller import Ask, Controller, ended_by
from bisector.engine.gates import NoRoom, OverBudget, Pause, Permission
from bisector.engine.outages import Outages
from bisector.engine.recovery import recover_lease
from bisector.engine.replica import Replica
from bisector.hosts.fleet import READS_AT_ONCE, Fleet
from bisector.journal import events as e
from bisector.journal.journal import Journal
from bisector.journal.state import about
from bisector.model.cancel import CancelToken
from bisector.model.errors import (
    Disrupted,
    HostError,
    LinkLost,
    NotAsFound,
    NotNeeded,
    OutOfReach,
    Stop,
)
from bisector.model.level import Level
from bisector.plan.plan import Plan
from bisector.targets.patch import Snapshot
from bisector.targets.resolved import ResolvedPlan

_MISHAPS = 3  # each costs a restore, so a link that keeps failing is not fought all night
_ITS_OWN = ("host", "expired", "no_start", "not_ready")  # stops that need not end the others' work
_OF_ALL = ("signal", "cancelled", "budget", "window", "permission", "shared")


class Replicas:
    """The replicas of a command, and the services that they share. A plan has at least one."""

    def __init__(
        self,
        plan: Plan,
        snapshots: Mapping[str, Snapshot],
        journal: Journal,
        fleet: Fleet,
        controller: Controller,
        began: e.Began,
        ask: Ask | None,
    ) -> None:
        """`began` is the command that they work for. `ask` may be asked for a higher level."""
        self.plan, self.journal, self.controller, self.began = plan, journal, controller, began
        self.permission = Permission(Level[began.allow], ask)
        is_search = began.command in ("run", "try") and not plan.change
        restarted = plan.flipped_replicas if is_search else plan.each
        self.outages = Outages(plan, restarted, journal.state, controller.token.clock)
        self._fleet, self._links = fleet, ExitStack()
        self._probing = self._links.enter_context(controller.shielded_fleet(plan.hosts))
        self.each = {
            name: Replica(its, snapshots[name], journal, self._fleet_for(name), self)
            for name, its in plan.each.items()
        }
        self.has_left: set[str] = set()  # lost, or out of budget
        self._lost: set[str] = set()
        self._out_of_reach: set[str] = set()  # those that could not be restored for that
        self._roomless: set[str] = set()
        self._shared: Replica | None = None
        self._sharing = threading.RLock()

    def _fleet_for(self, name: str) -> Fleet:
        """Each has links of its own, so that one's trouble or hurry is not another's."""
        return self._links.enter_context(self.controller.fleet(self.plan)) if name else self._fleet

    @property
    def flipped(self) -> list[Replica]:
        """The replicas that may be flipped, and are neither lost nor without room."""
        gone = self._lost | self._roomless
        return [self.each[name] for name in self.plan.flipped_replicas if name not in gone]

    @property
    def lead(self) -> Replica:
        """The replica for work that needs only one: an ordinary one, if there is any."""
        habit = self.journal.state.habit
        return min(
            self.flipped, key=lambda each: (habit(each.name) != "ordinary", not each.deployment)
        )

    def unready(self, token: CancelToken, names: Sequence[str]) -> Mapping[str, str]:
        """Why each of these replicas does not serve, if it does not."""

        def why_not(name: str) -> str | None:
            plan = self.each[name].plan
            observer = Observer(plan, self._probing.under(token))
            theirs = (each for each in plan.services.values() if not each.manager.owned)
            for service in theirs:
                # Which part of a log is this boot's, only the replica's own observer knows.
                checks = [each for each in service.ready if not plan.checks[each].source.log_of]
                if why := observer.failing(checks, service):
                    return why
            return None

        with ThreadPoolExecutor(READS_AT_ONCE) as pool:
            return {
                name: why for name, why in zip(names, pool.map(why_not, names), strict=True) if why
            }

    def shared_observer(self) -> Observer | None:
        """What reads the shared services, while they are under a lease."""
        deployment = self._shared and self._shared.deployment
        return deployment.observer if deployment else None

    @contextmanager
    def shared_services(self) -> Iterator[None]:
        """Surrounds a replica's start. It brings up the shared services, before or after it."""
        if not self.plan.shared:
            yield
            return
        late = {*self.plan.services}
        for service in self.plan.shared.values():
            late |= {service.name} if late.intersection(service.needs) else set()
        with self._sharing:
            shared = self._open_shared()
            shared.bring_up([name for name in self.plan.shared if name not in late])
        yield
        with self._sharing:
            if not (shared.deployment and shared.deployment.brought_up >= {*self.plan.shared}):
                for each in self.each.values():
                    if any(service.manager.owned for service in each.plan.services.values()):
                        each.bring_up(each.plan.services)
                shared.bring_up(self.plan.shared)

    def _open_shared(self) -> Replica:
        if self._shared is None:
            plan, gates = self.plan, replace(self.plan.gates, abort_unless=())
            plan = replace(plan, services=plan.shared, shared={}, repro=None, steps={}, gates=gates)
            plan = replace(plan, replica=e.SHARED, replicas={}, toggles={}, triggers={})
            fleet = self._fleet_for(e.SHARED)
            snapshot = ResolvedPlan(plan, fleet, self.journal.redact).snapshot
            self._shared = Replica(plan, snapshot, self.journal, fleet, self)
        try:
            self._shared.token.check()
        except Stop:
            self.controller.token.check()
            self._shared.restore()  # its lease is gone
        return self._shared

    def side_by_side(self, replicas: Collection[Replica], work: Callable[[Replica], None]) -> None:
        """Runs `work` for each replica at once, and raises the first stop when all have ended.

        Each persists by itself. One that is lost is left behind, unless it is the last.
        """
        if not self.plan.replica:
            for replica in replicas:
                work(replica)
            return
        stops: list[Stop] = []

        def run(replica: Replica) -> None:
            stop = self._work(replica, work)
            if stop and not self._goes_on_without(replica, stop):
                stops.append(stop)
                self.has_left.add(replica.name)
                if not isinstance(stop, OverBudget):
                    self.dismiss(replicas, "Another replica has stopped the campaign.")
            if trouble := self._tidy(replica, is_cut=stop is not None):
                stops.append(trouble)
                self.dismiss(replicas, "Another replica could not be restored.")

        self.has_left = self._lost | self._roomless
        _in_threads(run, replicas)
        for replica in replicas:
            replica.dismissal.reset()
        if stops := [stop for stop in stops if not isinstance(stop, NotNeeded)]:
            raise min(stops, key=lambda stop: isinstance(stop, OverBudget))

    def _work(self, replica: Replica, work: Callable[[Replica], None]) -> Stop | None:
        try:
            _persist(lambda: work(replica), [replica], replica.restore, replica.journal)
        except OutOfReach as error:
            self._out_of_reach.add(replica.name)
            return HostError(about(replica.name, str(error).partition("\n")[0]))
        except Exception as error:
            stop = self.controller.stop_for(error)
            if stop.reason not in _OF_ALL:
                stop.args = (about(replica.name, str(stop)),)
            return stop
        return None

    def _goes_on_without(self, replica: Replica, stop: Stop) -> bool:
        if isinstance(stop, NotNeeded):
            return True
        with self.journal.lock:
            has_worked = self.journal.state.replica(replica.name).boot is not None
            is_its_own = isinstance(stop, Disrupted) or (stop.reason in _ITS_OWN and has_worked)
            if not (is_its_own and len(self.flipped) > 1):
                return False
            said = str(stop).removeprefix(about(replica.name, "")).partition("\n")[0]
            self.has_left.add(replica.name)
            if isinstance(stop, NoRoom):
                self._roomless.add(replica.name)
                replica.journal.add_if_possible(e.Noted(f"{said} They go on without it.", True))
            else:
                self._lost.add(replica.name)
                replica.journal.add_if_possible(e.ReplicaLost(said))
        return True

    def _tidy(self, replica: Replica, is_cut: bool) -> Stop | None:
        """Restores a replica whose work was cut short, or that would keep another waiting."""
        try:
            if is_cut or (replica.is_out and len(self.each) > 1):
                replica.restore()
        except (OutOfReach, HostError) as error:  # it is tried again at the end
            stop: Stop = HostError(about(replica.name, str(error).partition("\n")[0]))
            if replica.name not in self._lost and not self._goes_on_without(replica, stop):
                return stop
            self._out_of_reach.add(replica.name)
        except Exception as error:
            stop = self._failed_restore(replica, error)
            is_known = isinstance(error, NotAsFound) and replica.name in self._lost
            return None if is_known else stop  # `max_down` decides whether the others can go on
        return None

    def dismiss(self, replicas: Iterable[Replica], why: str) -> None:
        """Ends the work of these replicas at its next wait."""
        for replica in replicas:
            replica.dismissal.cancel(NotNeeded(why))

    def persist(self, work: Callable[[], None]) -> None:
        """Runs `work`. After a pause, an expired lease or a lost link, restores and goes on."""
        _persist(work, self.each.values(), self.restore, self.journal)

    def restore(self, replicas: Collection[Replica] | None = None) -> None:
        """Restores these replicas, or all and then the shared services. Raises what went wrong."""
        errors: list[Exception] = []

        def restore(replica: Replica) -> None:
            try:
                replica.restore()
            except Exception as error:
                is_on_record = isinstance(error, NotAsFound | HostError)
                errors.append(error if is_on_record else self._failed_restore(replica, error))

        _in_threads(restore, self.each.values() if replicas is None else replicas)
        if self._shared and replicas is None:
            restore(self._shared)
        if errors:
            raise min(errors, key=lambda error: isinstance(error, NotAsFound | HostError))

    def _failed_restore(self, replica: Replica, error: Exception) -> Stop:
        stop = self.controller.stop_for(error)
        if not isinstance(error, NotAsFound):
            again = f"bisect restore {self.journal.folder.path}"
            said = f"{stop}\nThe restore was cut short. Run: {again}"
            replica.journal.add_if_possible(e.Restored(False, message=said))
        return stop

    @contextmanager
    def command(self) -> Iterator[None]:
        """Surrounds a command's work. Whatever happens, it restores and records the ending."""
        journal, stop = self.journal, None
        with self._links:
            try:
                journal.add(self.began)
                yield
            except Exception as error:
                stop = self.controller.stop_for(error)
            try:
                self.restore()
            except (NotAsFound, HostError) as error:  # the journal has whatever matters
                journal.log.warning("%r", error)
            except Stop as error:
                stop = error
        for name in sorted(self._out_of_reach & self._lost):
            self._look_again(self.each[name])
        self.controller.end(journal, self.plan, ended_by(stop))

    def _look_again(self, replica: Replica) -> None:
        """Verifies the restore of a lost replica, if its host is back."""
        folder, journal = self.journal.folder, replica.journal
        with suppress(NotAsFound, Stop):  # the journal has why not
            if index := read_indexes(folder.lease_index).get(replica.name):
                recover_lease(folder, journal, replica.plan, self.controller, replica.name, index)


def _in_threads(work: Callable[[Replica], None], replicas: Collection[Replica]) -> None:
    if len(replicas) > 1:
        with ThreadPoolExecutor(len(replicas)) as pool:
            list(pool.map(work, replicas))
    else:
        list(map(work, replicas))


def _persist(
    work: Callable[[], None],
    replicas: Collection[Replica],
    restore: Callable[[], None],
    journal: Journal,
) -> None:
    mishaps = 0
    while True:
        try:
            return work()
        except Stop as stop:
            mishap = isinstance(stop, LinkLost | Disrupted) or stop.reason == "expired"
            # Restoring only itself would make no room for a replica.
            mishap &= not (isinstance(stop, NoRoom) and len(replicas) == 1)
            mishaps += mishap
            may_retry = mishap and mishaps <= _MISHAPS and any(r.deployment for r in replicas)
            if not (isinstance(stop, Pause) or may_retry):
                raise
            journal.add(e.Noted(str(stop), warning=mishap))
            restore()
