"""Brings the services up under a lease, and takes them from one patch to the next."""

import math
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bisector.deployment import undos
from bisector.deployment.lease import Lease
from bisector.deployment.observer import Observer
from bisector.deployment.placement import Placement
from bisector.hosts.fleet import Fleet
from bisector.model.cancel import CancelToken
from bisector.model.durations import show_duration
from bisector.model.errors import Declined, Stop
from bisector.model.level import Activation
from bisector.plan.plan import Plan
from bisector.remote.keeper.actions import (
    BACKLOG,
    BLIP,
    Action,
    Doubt,
    Exec,
    Forgive,
    Owe,
    Tries,
    Vouch,
)
from bisector.services.service import Instance, Service
from bisector.targets.mirror import Mirror
from bisector.targets.patch import Patch, Snapshot

_WATCH_EVERY = 1.0

Needs = Mapping[str, Activation]  # by service, in `needs` order


@dataclass(frozen=True)
class StartFailure:
    """Why a service did not start. With no `service`, a reload or an `at_once` flip failed."""

    service: str | None
    why: str


class Deployment:
    """The services under one lease, and which patch each of them runs on."""

    def __init__(
        self, plan: Plan, snapshot: Snapshot, fleet: Fleet, index_path: Path, is_kept_next: bool
    ) -> None:
        """`is_kept_next` says that its one boot is to stay, so it gets no mirror."""
        # Users meet live traffic's flips anyway, and a rollout needs each replica back at once.
        self._drains_briefly = plan.is_watched or (is_kept_next and bool(plan.replica))
        claims = undos.claims(plan, snapshot, self._drains_briefly)
        self.lease = Lease(fleet, claims, index_path)
        mirror = Mirror(plan, snapshot, fleet, self.lease.custodies)
        self._mirror = mirror if mirror.services and not is_kept_next else None
        if self._mirror:
            plan, snapshot = mirror.plan(), mirror.snapshot()
            claims = undos.claims(plan, snapshot, self._drains_briefly)
            claims = {host: replace(its, mirror=mirror.on(host)) for host, its in claims.items()}
        self.lease.record(claims, plan.replica, plan.max_down)
        self.plan = plan
        self.observer = Observer(plan, fleet, self.lease.custodies)
        self.instances: dict[str, Instance] = {}
        self.is_up = False  # the services have been seen ready, or started
        self.brought_up: set[str] = set()
        self.is_kept = False
        self.was_cut_off = False  # the way to a service broke, between the last two `find_dead`
        self.wanted = Patch()  # that of the latest boot, with its `at_once` flips
        self.has_flipped = False
        self._snapshot = snapshot
        self._placement = Placement(snapshot, self.lease)
        self._down: set[str] = set()
        self._flipped: dict[str, Activation] = {}  # what each needs, to run as found again
        self._drained: set[str] = set()
        self._owing: set[str] = set()  # the services whose restart the keeper owes
        self._is_permitted = False
        self._tries = 2
        self._steady: object | None = None  # a new object after each restart, and None during one
        self._over = threading.Event()

    @property
    def patch(self) -> Patch:
        """What is in place on the hosts' disks."""
        return self._placement.patch

    @property
    def down(self) -> list[str]:
        """The services that are stopped, crashed or hung."""
        return [name for name in self.plan.services if name in self._down]

    @property
    def is_out(self) -> bool:
        """Whether any of it is down or drained."""
        return bool(self._down or self._drained)

    @property
    def restore_restarts(self) -> bool:
        """Whether a restore is known to need a restart."""
        due = self._by(self.needs({}), Activation.restart) if not self.is_kept else []
        is_edited = self._owing and (self.patch.files or self.patch.commands) and not self.is_kept
        return bool(is_edited or due) and self.is_up and not self.plan.is_owned

    @property
    def is_changed(self) -> bool:
        """Whether anything is flipped or drained."""
        return bool(
            self.patch != Patch()
            or self._drained
            or self._placement.at_once
            or self._flipped.keys() - self._down
        )

    def arm(self) -> None:
        """Takes the lease, and from then on watches `abort_unless`."""
        self.lease.arm(self.plan.gates.lease)
        if self.plan.gates.abort_unless:
            threading.Thread(target=self._watch, daemon=True).start()

    def abort_unless_well(self, observer: Observer | None = None) -> None:
        """Raises Stop unless the plan's `abort_unless` checks pass."""
        if why := (observer or self.observer).failing(self.plan.gates.abort_unless):
            raise Stop("abort", f"`abort_unless` does not hold ({why}).")

    def _watch(self) -> None:
        """Reads `abort_unless` while anything is flipped, except from a stop until ready."""
        fleet = self.observer.fleet
        observer = self.observer.under(CancelToken(fleet.token.clock))
        while not self._over.wait(_WATCH_EVERY):
            try:
                if (steady := self._steady) and self.is_changed:
                    self.abort_unless_well(observer)
            except Stop as trouble:
                if self._steady is steady and not self._over.is_set():
                    fleet.token.cancel(trouble)
            except Exception as error:  # in a thread, nobody else would hear of it
                fleet.log.exception("watching `abort_unless` failed")
                fleet.token.cancel(Stop("error", f"bisect itself failed: {error!r}."))

    def check_permissions(self) -> None:
        """Raises unless this user may write every file and restart every service."""
        changed = [self.plan.services[name] for name in self._snapshot.reads]
        for host in () if self._is_permitted else self.lease.custodies:
            files = [file.path for file in self._snapshot.files if file.host == host]
            proofs = [p for s in changed if s.place.host == host for p in s.manager.proof()]
            self.lease.check_permissions(host, files, proofs)
        self._is_permitted = True

    def set_tries(self, count: int) -> None:
        """Tells the keepers how often a restore may try to start a service."""
        if count != self._tries:
            for host in {service.place.host for service in self.plan.services.values()}:
                self.lease.do(host, Tries(count))
            self._tries = count

    def bring_up(self, names: Collection[str], may_be_down: Collection[str] = ()) -> None:
        """Starts those of the services that are bisect's, and sees that the others are ready."""
        services = [each for each in self.plan.services.values() if each.name in names]
        for service in (service for service in services if service.manager.owned):
            self._refuse_if_running(service)
        for service in services:
            if service.manager.owned:
                self.owe_restarts([service.name])
                why = self._start(service)
            else:
                self.observer.adopt_log(service)
                why = self.observer.wait_until_ready(service, BLIP)
            self.mark_down([service.name] if why else [])
            if why and service.name not in may_be_down:
                log = "\n".join(self.observer.log_end(service).splitlines()[-6:])
                log = f"{log}\n{self.observer.last_words(service)}".strip()
                raise Stop(
                    "not_ready",
                    f"{service.name} is not ready as found ({why}). Nothing was changed. "
                    "Mend the service or its `ready` checks, and run again."
                    + (f" Its log ends:\n{log}" if log else ""),
                )
        self.note_instances()
        self.brought_up.update(names)
        self.is_up = True

    def _refuse_if_running(self, service: Service) -> None:
        names = [name for name in service.ready if not self.plan.checks[name].source.log_of]
        if names and not self.observer.failing(names, service, limit=BLIP):
            raise Stop(
                "already_running",
                f"{service.name} is already running: {', '.join(names)} passed before bisect "
                "started it. Stop that copy or choose another port. To restart a service that is "
                "not bisect's to own, use `commands` or `systemd` in place of `process`.",
            )

    def needs(self, wanted: Needs) -> Needs:
        """The means by which each service gets from how it runs now to a boot that wants these."""
        sources = (wanted, self._flipped, dict.fromkeys(self._down, Activation.restart))
        found = {
            name: [each[name] for each in sources if name in each] for name in self.plan.services
        }
        return {name: max(means) for name, means in found.items() if means}

    def _by(self, needs: Needs, how: Activation) -> list[Service]:
        return [self.plan.services[name] for name in needs if needs[name] == how]

    def _validations(self, needs: Needs) -> list[tuple[str, Exec]]:
        services = (self.plan.services[name] for name in needs)
        return [(s.place.host, s.validate.at(s.place)) for s in services if s.validate]

    def write_and_validate(self, patch: Patch, needs: Needs) -> str | None:
        """Drains what will restart, and puts `patch` on disk. Says why it was refused, if so."""
        self.verify()
        restarted, self.has_flipped = self._by(needs, Activation.restart), True
        patch = self._mirror.patch(patch) if self._mirror else patch
        self._drain(() if self._drains_briefly else restarted)
        self.owe_restarts(service.name for service in restarted)
        for service in restarted:
            # The keeper sees only the files of its own host, and not what a command does.
            if patch.commands or any(file.host != service.place.host for file in patch.files):
                self.lease.do(service.place.host, Doubt(service.name))
        for service in (self.plan.services[name] for name in needs):
            # Also beside a restart, which the restore leaves out if no start has met a flip.
            is_reload = Activation.reload in (needs[service.name], patch.services.get(service.name))
            if is_reload and not service.manager.owned:
                self.lease.do(service.place.host, Owe(undos.reload_of(service)))
        self._placement.remove_at_once(are_up=not self._down)
        self.wanted = patch
        return self._placement.put(patch, self._validations(needs))

    def _drain(self, services: Iterable[Service]) -> None:
        for service in services:
            if service.drain and service.name not in self._drained:
                self._drained.add(service.name)
                self.lease.do(service.place.host, *undos.drain_steps(service))

    def _undrain(self) -> None:
        for service in (self.plan.services[name] for name in sorted(self._drained)):
            self.lease.do(service.place.host, *undos.undrain_steps(service))
            self._drained.remove(service.name)

    def activate(self, needs: Needs) -> StartFailure | None:
        """Has the services take up the patch: restarts, then reloads, then `at_once` flips."""
        self._placement.remove_at_once(are_up=False)  # after a crash, they are still in place
        if failure := self._restart(self._by(needs, Activation.restart)):
            return failure
        running = {name: how for name, how in needs.items() if how < Activation.restart}
        has_at_once = self._placement.at_once or self.wanted != self._snapshot.early(self.wanted)
        if not (running or has_at_once):
            # Also after a plain restart, or the wait would come only with an `at_once` flip.
            self.observer.fleet.token.sleep(self.settle(needs))
            return None
        self._flipped = self._flipped | running
        for name in running:
            self.observer.mark_running_log(self.plan.services[name])
        if failure := self._switch(self.wanted, needs):
            self._take_back(needs)
        else:
            self._note_flips(running)
        self.note_instances()
        return failure

    def settle(self, needs: Needs) -> float:
        """The seconds that are waited before these services are measured."""
        return max((self.plan.services[name].settle for name in needs), default=0.0)

    def _switch(self, patch: Patch, needs: Needs) -> StartFailure | None:
        """Reloads, makes the `at_once` flips, and lets the services settle."""
        services = [self.plan.services[name] for name in needs]
        try:
            self._placement.remove_at_once(are_up=True)
            for service in self._by(needs, Activation.reload):
                self.lease.do(service.place.host, *filter(None, [service.reload_step]))
                if why := self.observer.wait_until_ready(service):
                    return StartFailure(service.name, f"after its reload, {why}")
            self._placement.add_at_once(patch, self._validations(needs))
        except Declined as refusal:
            if refusal.reason != "failed":
                raise
            return StartFailure(None, str(refusal))
        self.observer.fleet.token.sleep(self.settle(needs))
        for service in services:
            if why := self.observer.wait_until_ready(service):
                return StartFailure(service.name, why)
        return None

    def _take_back(self, needs: Needs) -> None:
        """After a failed switch, goes back to as found by the same means, if that is enough."""
        self.wanted = Patch()
        if self._placement.put(self.wanted, ()) or self._switch(self.wanted, needs):
            services = (self.plan.services[name] for name in needs)
            self.mark_down(s.name for s in services if self.observer.wait_until_ready(s, BLIP))

    def _note_flips(self, names: Collection[str]) -> None:
        """Records that these services have taken up the wanted patch."""
        others = {name: how for name, how in self._flipped.items() if name not in names}
        self._flipped = others | {n: how for n, how in self.wanted.services.items() if n in names}

    def owe_restarts(self, names: Iterable[str]) -> None:
        """Has the keepers restart these at the restore, unless they then still run as found."""
        for service in (self.plan.services[name] for name in names):
            actions: list[Action] = []
            if service.name not in self._owing:
                self._owing.add(service.name)
                actions = [Owe(undos.restart_of(service)), *self._vouch(service)]
            doubt = [Doubt(service.name)] if service.name in self._down else []
            self.lease.do(service.place.host, *actions, *doubt)

    def _vouch(self, service: Service) -> list[Action]:
        is_as_found = self.needs({}).get(service.name) != Activation.restart
        return [Vouch(service.name)] if is_as_found and not service.manager.owned else []

    def _restart(self, services: Sequence[Service]) -> StartFailure | None:
        """Stops the services and starts them on the patch in place. Says why one did not start."""
        if not services:
            return None
        self._steady = None
        self.owe_restarts(service.name for service in services)
        self._drain(services if self._drains_briefly else ())
        is_spread = len({service.place.host for service in services}) > 1
        # While one host is waited for, the services of another would stay stopped.
        with self.observer.fleet.impatient() if is_spread else nullcontext():
            if failure := self._stop_and_start(services):
                return failure
        for service in self._dependants(services):
            if why := self.observer.wait_until_ready(service):
                self.mark_down([service.name])
                return StartFailure(service.name, why)
        if self._drains_briefly:
            self._undrain()
        self.note_instances()
        return None

    def _steps(self, service: Service) -> undos.RestartSteps:
        return undos.restart_steps(self.plan, self._snapshot, service, self.patch)

    def _stop_and_start(self, services: Sequence[Service]) -> StartFailure | None:
        for service in services:
            self.lease.do(service.place.host, *self._steps(service).load)
        for service in reversed(services):
            self.mark_down([service.name])
            self.lease.do(service.place.host, *self._steps(service).stop)
        for service in services:
            if why := self.observer.wait_for(service, service.stopped, service.ready_within):
                raise Stop("not_stopped", f"{service.name} has not stopped cleanly ({why}).")
        for service in services:
            if why := self._start(service):
                return StartFailure(service.name, why)
            self._note_flips([service.name])
            self._down = self._down - {service.name}
            if not (self.patch.files or self.patch.commands):  # any service may read those
                self.lease.do(service.place.host, *self._vouch(service))
        return None

    def _start(self, service: Service) -> str | None:
        host, steps = service.place.host, self._steps(service)
        starting = [] if service.manager.owned else [undos.starting_of(service)]
        self.observer.mark_log(service)
        if self.has_flipped and (drift := service.manager.drift(self.observer.fleet.reader(host))):
            self.lease.remarks.add(drift)
        try:
            self.lease.do(host, *map(Owe, starting), *steps.start)
            self.observer.see_if_emptied(service)
            why = self.observer.wait_until_ready(service)
            if why is None:
                self.observer.follow_log(service)
                self.lease.do(host, *steps.finish)
            elif self.observer.instance(service).alive is not False:
                why = f"after {show_duration(service.ready_within)}, {why}"
        except Declined as refusal:
            if refusal.reason != "failed":
                raise
            self.observer.instance(service)  # raises if it is the manager that is away
            why = str(refusal)
        # A copy that is late might yet come up, after a stop command has missed it.
        late = [undos.kill(service)] if why and starting else []
        self.lease.do(host, *late, *map(Forgive, starting))
        return why

    def _dependants(self, restarted: Iterable[Service]) -> list[Service]:
        names, found = {service.name for service in restarted}, []
        for service in self.plan.services.values():
            if service.name not in names and names.intersection(service.needs):
                names.add(service.name)
                found.append(service)
        return found

    def note_instances(self) -> None:
        """Remembers which copies run now, so that another copy will be known for a crash."""
        self.instances = {n: self.observer.instance(s) for n, s in self.plan.services.items()}
        self._steady = object()

    def verify(self) -> None:
        """Raises unless the lease stands and the files are as we left them."""
        self._placement.verify()

    def mark_down(self, names: Iterable[str]) -> None:
        """Records that these services need a restart before they can be measured."""
        self._down = self._down | {*names}  # a new set, since the watching thread reads it

    def find_dead(self, suspicious: bool) -> dict[str, str]:
        """Marks as down each service that no longer serves, and says what became of it."""
        dead, self.was_cut_off = {}, False
        for name, service in self.plan.services.items():
            self.observer.follow_log(service)
            now = self.observer.instance(service)
            if now.container != self.instances[name].container:
                self.mark_down([name])
                raise Stop("edited", f"Someone else removed or replaced the container of {name}.")
            if now.alive is False or now.id != self.instances[name].id:
                dead[name] = "crashed"
            elif now.alive is None and self.observer.wait_until_ready(service, BLIP):
                dead[name] = "crashed or hung"
            elif now.alive and suspicious and self.observer.wait_until_ready(service, BACKLOG):
                dead[name] = "hung"
            if now.link and dead.get(name) != "crashed":
                # A cluster hears of a crash, and a forward ends, a moment after the client knows.
                now = self.observer.instance(service) if suspicious else now
                dead |= {} if now.alive else {name: "crashed"}
                self.was_cut_off |= now.link != self.instances[name].link
                self.instances[name] = now
        self.mark_down(dead)
        return dead

    def keep(self) -> dict[str, str]:
        """Leaves the patch in place for good. Returns each host's backup folder."""
        self.verify()
        self.is_kept = True
        return self.lease.keep()

    def begin_restore(self) -> None:
        """Stops watching, and lets the lease outlast the window, as a restore may."""
        self._over.set()
        self.lease.not_after = math.inf

    def prepare_restore(self, tells_turn: bool) -> None:
        """Has the keepers restart each service that is flipped or hung."""
        with suppress(Stop):  # the restore will meet it too, and report it
            if tells_turn:
                self.lease.tell_turn()
        due = self._by(self.needs({}), Activation.restart) if self.is_up else []
        for service in () if self.is_kept else due:
            try:
                if service.name in self._owing and not service.manager.owned:
                    self.observer.mark_log(service)
                    self.lease.do(service.place.host, Doubt(service.name))
            except Stop as trouble:  # the restore will meet it too, and report it
                self.observer.fleet.log.warning("before the restore: %s", trouble)
