"""The services under one lease: brings them up, and switches them from one setup to the next."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Literal

from bisector.boot import undos
from bisector.boot.observer import Observer
from bisector.boot.placement import Placement
from bisector.boot.setup import Estate, Setup
from bisector.checks.spec import LogSource
from bisector.custody.lease import Lease
from bisector.model.durations import show_duration
from bisector.model.errors import Declined, Stop
from bisector.plan.plan import Plan
from bisector.remote.keeper.actions import (
    BACKLOG,
    BLIP,
    Action,
    Confirm,
    Doubt,
    Forgive,
    Owe,
    Tries,
    Vouch,
)
from bisector.services.service import Instance, Service

Condition = Literal["as found", "flipped", "down"]


@dataclass(frozen=True)
class Failure:
    """Why a boot did not start."""

    why: str
    service: Service | None = None


class Rig:
    """The services under one lease, and which setup each of them runs on."""

    def __init__(self, plan: Plan, estate: Estate, lease: Lease, observer: Observer) -> None:
        self._plan = plan
        self._estate = estate
        self._observer = observer
        self._placement = Placement(estate, lease)
        self._drained: set[str] = set()
        self._owing: set[str] = set()  # the services whose restart the keeper owes
        self._proven = False
        self._tries = 2
        self.lease = lease
        self.conditions: dict[str, Condition] = {}
        self.is_up = False
        self.is_kept = False
        self.instances: dict[str, Instance] = {}
        self.restarting = False

    @property
    def setup(self) -> Setup:
        return self._placement.setup

    @property
    def down(self) -> list[str]:
        return [name for name, condition in self.conditions.items() if condition == "down"]

    @property
    def is_changed(self) -> bool:
        return bool(self.setup != Setup() or self._drained or "flipped" in self.conditions.values())

    def prove(self) -> None:
        """Before any change: this user may write every file and restart every service."""
        if not self._proven:
            changed = [self._plan.services[name] for name in self._estate.reads]
            for host in self.lease.ledger.holdings:
                files = [file.path for file in self._estate.files if file.host == host]
                proofs = [p for s in changed if s.place.host == host for p in s.manager.proof()]
                self.lease.prove(host, files, proofs)
            self._proven = True

    def set_tries(self, count: int) -> None:
        """Tells the keepers how often a restore may try to start a service."""
        if count != self._tries:
            for host in {service.place.host for service in self._plan.services.values()}:
                self.lease.do(host, Tries(count))
            self._tries = count

    def bring_up(self, may_be_down: Collection[str]) -> None:
        """Starts the services that are bisect's to start, and sees that the others are ready."""
        services = list(self._plan.services.values())
        for service in services:
            if service.manager.owned:
                self._refuse_stranger(service)
        for service in services:
            if service.manager.owned:
                self.owe_restarts([service.name])
                why = self._start(service)
            else:
                self._observer.adopt_log(service)
                why = self._observer.wait_until_ready(service, BLIP)
            self.conditions[service.name] = "down" if why else "as found"
            if why and service.name not in may_be_down:
                log = "\n".join(self._observer.log_end(service).splitlines()[-6:])
                raise Stop(
                    "not_ready",
                    f"{service.name} is not ready as found ({why}). Nothing was changed. "
                    "Mend the service or its `ready` checks, and run again."
                    + (f" Its log ends:\n{log}" if log else ""),
                )
        self.note_instances()
        self.is_up = True

    def _refuse_stranger(self, service: Service) -> None:
        names = [n for n in service.ready if not isinstance(self._plan.checks[n].source, LogSource)]
        if names and not self._observer.failing(names, service, limit=BLIP):
            raise Stop(
                "already_running",
                f"{service.name} is already running: {', '.join(names)} passed before bisect "
                "started it. Stop that copy or choose another port. To restart a service that is "
                "not bisect's to own, use `commands` or `systemd` in place of `process`.",
            )

    def affected(self, wanted: Collection[str]) -> list[Service]:
        """In `needs` order: those wanted, and those that are not running as found."""
        stale = {name for name, condition in self.conditions.items() if condition != "as found"}
        names = {*wanted, *stale}
        return [service for name, service in self._plan.services.items() if name in names]

    def lay(self, setup: Setup, services: Sequence[Service]) -> Failure | None:
        """Puts `setup` on disk and validates it. The services are not yet disturbed."""
        self.verify()
        for service in services:
            if service.drain and service.name not in self._drained:
                self._drained.add(service.name)
                owe = [Owe(undos.undrain_of(service))] if service.undrain else []
                self.lease.do(service.place.host, *owe, service.drain.at(service.place))
        self.owe_restarts(service.name for service in services)
        for service in services:
            # The keeper sees only the files of its own host, and not what a command does.
            if setup.commands or any(file.host != service.place.host for file in setup.files):
                self.lease.do(service.place.host, Doubt(service.name))
        validations = [(s.place.host, s.validate.at(s.place)) for s in services if s.validate]
        why = self._placement.put(setup, validations)
        return Failure(why) if why else None

    def owe_restarts(self, names: Iterable[str]) -> None:
        """Has the keepers restart these at the restore, unless they then still run as found."""
        for service in (self._plan.services[name] for name in names):
            actions: list[Action] = []
            if service.name not in self._owing:
                self._owing.add(service.name)
                actions = [Owe(undos.restart_of(service)), *self._vouch(service)]
            if self.conditions.get(service.name) == "down":
                actions.append(Doubt(service.name))
            self.lease.do(service.place.host, *actions)

    def _vouch(self, service: Service) -> list[Action]:
        is_as_found = self.conditions.get(service.name) == "as found"
        return [Vouch(service.name)] if is_as_found and not service.manager.owned else []

    def restart(self, services: Sequence[Service]) -> Failure | None:
        """Stops the services and starts them on the setup in place. Says why one did not start."""
        self.restarting = True
        self.owe_restarts(service.name for service in services)
        is_spread = len({service.place.host for service in services}) > 1
        # While one host is waited for, the services of another would stay stopped.
        with self._observer.fleet.impatient() if is_spread else nullcontext():
            failure = self._stop_and_start(services)
        if failure:
            return failure
        for service in self._dependants(services):
            if why := self._observer.wait_until_ready(service):
                self.conditions[service.name] = "down"
                return Failure(why, service)
        self.note_instances()
        self.restarting = False
        return None

    def _stop_and_start(self, services: Sequence[Service]) -> Failure | None:
        for service in services:
            self.lease.do(service.place.host, *service.manager.load())
        for service in reversed(services):
            self.conditions[service.name] = "down"
            self.lease.do(service.place.host, *undos.stop_of(self._plan, service))
        for service in services:
            if why := self._observer.wait_for(service, service.stopped, service.ready_within):
                raise Stop("not_stopped", f"{service.name} has not stopped cleanly ({why}).")
        setup = self.setup
        for service in services:
            if why := self._start(service):
                return Failure(why, service)
            self.conditions[service.name] = (
                "flipped" if service.name in setup.services else "as found"
            )
            if not (setup.files or setup.commands):  # one that no toggle names may yet read them
                self.lease.do(service.place.host, *self._vouch(service))
        return None

    def note_instances(self) -> None:
        self.instances = {n: self._observer.instance(s) for n, s in self._plan.services.items()}

    def _start(self, service: Service) -> str | None:
        host, manager = service.place.host, service.manager
        starting = [] if manager.owned else [undos.starting_of(service)]
        start: list[Action] = [*map(Owe, starting)]
        flipped = [each.name for _, to, each in self.setup.deliveries if to == service.name]
        start += undos.start_of(
            self._plan,
            self._estate,
            self.setup.started(service),
            self.setup.env.get(service.name, {}),
            flipped,
        )
        self._observer.mark_log(service)
        try:
            self.lease.do(host, *start)
            self._observer.see_if_emptied(service)
            why = self._observer.wait_until_ready(service)
            if why is None:
                self._observer.follow_log(service)
                confirm = [] if manager.owned else [Confirm(service.name, flipped=tuple(flipped))]
                warm_up = [service.warm_up.at(service.place)] if service.warm_up else []
                self.lease.do(host, *confirm, *warm_up)
            elif self._observer.instance(service).alive is not False:
                why = f"after {show_duration(service.ready_within)}, {why}"
        except Declined as refusal:
            if refusal.reason != "failed":
                raise
            why = str(refusal)
        # A copy that is late might yet come up, after a stop command has missed it.
        late = [undos.kill(service)] if why and starting else []
        self.lease.do(host, *late, *map(Forgive, starting))
        return why

    def _dependants(self, restarted: Iterable[Service]) -> list[Service]:
        names, found = {service.name for service in restarted}, []
        for service in self._plan.services.values():
            if service.name not in names and names.intersection(service.needs):
                names.add(service.name)
                found.append(service)
        return found

    def verify(self) -> None:
        self._placement.verify()

    def casualties(self, suspicious: bool) -> dict[str, str]:
        """What became of each service that no longer serves. Those are marked as down."""
        lost = {}
        for name, service in self._plan.services.items():
            self._observer.follow_log(service)
            now = self._observer.instance(service)
            if now.alive is False or now.id != self.instances[name].id:
                lost[name] = "crashed"
            elif now.alive is None and self._observer.wait_until_ready(service, BLIP):
                lost[name] = "crashed or hung"
            elif now.alive and suspicious and self._observer.wait_until_ready(service, BACKLOG):
                lost[name] = "hung"
        self.conditions.update(dict.fromkeys(lost, "down"))
        return lost

    def keep(self) -> dict[str, str]:
        """Leaves the setup in place for good. Returns each host's backup folder."""
        self.verify()
        self.is_kept = True
        return self.lease.keep()

    def prepare_restore(self) -> None:
        """Gives the services that will be restarted a new log, and leaves none of them hung."""
        for name in self._owing if self.is_up and not self.is_kept else ():
            service = self._plan.services[name]
            if not service.manager.owned and self.conditions[name] != "as found":
                try:
                    self._observer.mark_log(service)
                    self.lease.do(service.place.host, Doubt(name))
                except Stop as trouble:  # the restore will meet it too, and report it
                    self._observer.fleet.log.warning("before the restore: %s", trouble)
