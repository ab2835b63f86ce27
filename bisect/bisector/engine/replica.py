"""Runs boots on one replica's services, one at a time, and puts each step on record.

with replica.start(...) as trial:   # gates, patch, restart or reload, ready
    trial.sample()                  # one run of the repro
"""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from bisector.deployment.deployment import Deployment, Needs, StartFailure
from bisector.deployment.observer import Observer
from bisector.engine.controller import Controller
from bisector.engine.gates import Gatekeeper, Permission
from bisector.engine.outages import Outages
from bisector.engine.restoring import restore_lease
from bisector.engine.trial import Trial, restart_level
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.journal import Journal
from bisector.model.cancel import CancelToken
from bisector.model.errors import HostError, NotAsFound, OutOfReach
from bisector.model.level import Activation, Level
from bisector.plan.plan import Plan
from bisector.search.moves import Start
from bisector.targets.patch import Patch, Snapshot
from bisector.targets.resolved import activations, gentlest_toggles
from bisector.toggles.toggle import Toggle
from bisector.views.files import REPORTS

_BOOTS = {
    Activation.restart: "a restart",
    Activation.reload: "a reload",
    Activation.at_once: "a change to the running service",
}


class Peers(Protocol):
    """What a replica has in common with the others of its command."""

    controller: Controller
    began: e.Began
    permission: Permission
    outages: Outages

    def shared_services(self) -> AbstractContextManager[None]:
        """Surrounds a replica's start. It brings up the shared services, before or after it."""

    def unready(self, token: CancelToken, names: Sequence[str]) -> Mapping[str, str]:
        """Why each of these replicas does not serve, if it does not."""

    def shared_observer(self) -> Observer | None:
        """What reads the shared services, while they are under a lease."""


@dataclass(frozen=True)
class Admitted:
    """A boot that has passed the gates: how each service is to take it up."""

    needs: Needs
    level: Level
    how: Activation


class Replica:
    """One set of the plan's services, with a lease of its own while it is loaded or changed."""

    def __init__(
        self, plan: Plan, snapshot: Snapshot, journal: Journal, fleet: Fleet, peers: Peers
    ) -> None:
        self.plan, self.name, self.journal = plan, plan.replica, journal.of(plan.replica)
        self.dismissal = peers.controller.token.child()  # it outlasts a restore, unlike `token`
        self.token = self.dismissal.child()
        self.gates = Gatekeeper(
            plan,
            self.journal,
            self.token,
            peers.began,
            peers.permission,
            peers.outages,
            partial(peers.unready, self.token),
        )
        self.deployment: Deployment | None = None  # while there is a lease
        self.snapshot = snapshot
        self.is_kept_next = False  # its next boot is to stay
        self._peers, self._fleet = peers, fleet.under(self.token)
        self._leasing, self._waits = threading.Lock(), peers.controller.waits

    @property
    def observer(self) -> Observer:
        """What reads the services, with or without a lease."""
        return self.deployment.observer if self.deployment else Observer(self.plan, self._fleet)

    @property
    def is_down(self) -> bool:
        """Whether a service is known to be stopped, crashed or hung."""
        return bool(self.deployment and self.deployment.down)

    @property
    def is_out(self) -> bool:
        """Whether a service is down or drained."""
        return bool(self.deployment and self.deployment.is_out)

    @property
    def is_changed(self) -> bool:
        """Whether anything is flipped or drained."""
        return bool(self.deployment and self.deployment.is_changed)

    @contextmanager
    def adopt(self) -> Iterator[Trial]:
        """A trial on the services as they are running."""
        repro = self.plan.repro
        load = f" ({repro.load.describe()})" if repro and not self.plan.change else ""
        deployment = self.admit(repro.level if repro else Level.load, f"the baseline{load}")
        with self._trial(e.BootStarted("", "baseline", found=True)) as trial:
            if deployment.down:
                trial.end_unstarted(StartFailure(deployment.down[0], "as found"))
            yield trial

    @contextmanager
    def vary(self, trigger: str, move: Start) -> Iterator[Trial]:
        """A trial that changes only the load, and restarts nothing."""
        self.admit(self.plan.triggers[trigger].level, f"the trigger {trigger}")
        start = e.BootStarted("", "trigger", move.flips, False, move.wager, trigger)
        with self._trial(start) as trial:
            yield trial

    @contextmanager
    def start(self, purpose: e.Purpose, move: Start, patch: Patch) -> Iterator[Trial]:
        """A trial on a fresh boot. If the services do not start, it is no longer live."""
        admitted = self.admit_boot(move)
        with self.record(purpose, move) as trial:
            self.boot(trial, admitted, patch)
            yield trial

    def _toggles(self, move: Start) -> list[Toggle]:
        named = [self.plan.toggles[name] for name in {*move.flips, *move.scope}]
        return named or gentlest_toggles(self.plan)  # as found, it restarts what they would

    def _wanted(self, move: Start) -> Admitted:
        toggles = self._toggles(move)
        return Admitted(
            activations(toggles),
            max((toggle.level for toggle in toggles), default=Level.restart),
            # The same for every arm of a lot, so that the procedure does not give the lot away.
            max((toggle.takes_effect for toggle in toggles), default=Activation.restart),
        )

    def admit_boot(self, move: Start) -> Admitted:
        """The first step of `start`: passes the gates, and waits for them if need be."""
        wanted, named = self._wanted(move), {*move.flips, *move.scope}
        names = sorted(name for name in named if self.plan.toggles[name].level == wanted.level)
        what = _BOOTS[wanted.how] + (f" with {', '.join(names[:8])} flipped" if names else "")
        needs = self.admit(wanted.level, what, wanted.how).needs(wanted.needs)
        if wanted.how < Activation.restart and Activation.restart in needs.values():
            what = "a restart of what crashed, or was started flipped"
            self.admit(restart_level(self.plan, needs), what, Activation.restart)
            return replace(wanted, needs=needs, how=Activation.restart)
        return replace(wanted, needs=needs)

    def in_place_of(self, admitted: Admitted, move: Start) -> Admitted | None:
        """The admission for another move, if that asks no more of the gates than this one did."""
        assert self.deployment is not None
        wanted = self._wanted(move)
        needs = self.deployment.needs(wanted.needs)
        how = Activation.restart if Activation.restart in needs.values() else wanted.how
        is_covered = wanted.level <= admitted.level and how <= admitted.how
        return Admitted(needs, wanted.level, how) if is_covered else None

    def record(self, purpose: e.Purpose, move: Start) -> AbstractContextManager[Trial]:
        """The second step: puts the boot on record, and ends it whatever happens."""
        return self._trial(e.BootStarted("", purpose, move.flips, wager=move.wager, base=move.base))

    def boot(self, trial: Trial, admitted: Admitted, patch: Patch) -> None:
        """The last step: has the services take up the patch."""
        deployment, needs = trial.deployment, admitted.needs
        if refusal := deployment.write_and_validate(patch, needs):
            self.gates.put_back(deployment)
            trial.end("rejected", refusal)
        elif failure := trial.activate(needs, is_restart=admitted.how == Activation.restart):
            trial.end_unstarted(failure)
        else:
            deployment.abort_unless_well()

    def _name(self, trigger: str | None) -> str:
        count = sum(boot.start.trigger == trigger for boot in self.journal.state.boots.values())
        return f"trigger-{trigger}-{count + 1:02d}" if trigger else f"boot-{count:02d}"

    @contextmanager
    def _trial(self, start: e.BootStarted) -> Iterator[Trial]:
        assert self.deployment is not None
        trial = None
        try:
            with self.journal.lock:
                start = replace(start, boot=self._name(start.trigger))
                trial = Trial(self.deployment, self.gates, self.journal, start, self._waits)
                self.journal.add(start)
            yield trial
            trial.end()
        except Exception as error:
            stop = self._peers.controller.stop_for(error)
            if trial:
                trial.cut_short(stop)
            raise stop  # noqa: B904

    def admit(self, level: Level, what: str, how: Activation | None = None) -> Deployment:
        """Passes the permission and the gates, takes the lease, and has the services up."""
        services = (*self.plan.services.values(), *self.plan.shared.values())
        if any(service.manager.owned for service in services):
            level = max(level, Level.load)  # even watching has to start them
        if self.deployment is None:
            self.gates.admit(level, what, how, None)
        with self._peers.shared_services():
            deployment = self.bring_up(self.plan.services, will_change=how is not None)
        self.gates.admit(level, what, how, deployment)
        return deployment

    def bring_up(self, names: Collection[str], will_change: bool = False) -> Deployment:
        """Takes the lease if it has none, and has these services up. Any thread may call it."""
        with self._leasing:
            deployment = self.deployment or self._take_lease(will_change)
            due = [name for name in names if name not in deployment.brought_up]
            if due or not deployment.is_up:
                if any(self.plan.services[name].manager.owned for name in due):
                    self.journal.add(e.Disturbing())
                with self._waits.waiting_for(self.name, f"{', '.join(due)} to be ready"):
                    deployment.bring_up(due, self._may_be_down())
            return deployment

    def _take_lease(self, will_change: bool) -> Deployment:
        folder, outages = self.journal.folder, self._peers.outages
        with self.journal.lock:
            folder.withdraw(REPORTS)  # they say `restored`, which may soon be untrue
        deployment = self.deployment = Deployment(
            self.plan, self.snapshot, self._fleet, folder.lease_index, self.is_kept_next
        )
        if self.name != e.SHARED:
            outages.follow(self.name, deployment)
        self._waits.follow(self.name, deployment)
        deployment.observer.shared = self._peers.shared_observer
        deployment.observer.on_pending = self.gates.await_copy
        deployment.lease.not_after = self.gates.closes_at
        deployment.lease.turn = partial(outages.turn, self.name)
        deployment.arm()
        if self.gates.allow >= Level.restart or will_change:
            deployment.check_permissions()  # early, so that nobody waits for the bad news
        return deployment

    def _may_be_down(self) -> list[str]:
        """The services that need not be ready when the lease is taken."""
        is_symptom = self.plan.repro is not None and self.plan.repro.on_no_start == "failed"
        return [
            name
            for name, service in self.plan.services.items()
            if self._peers.began.command == "rollback" or (is_symptom and service.manager.owned)
        ]

    def restore(self) -> None:
        """Puts everything back and ends the lease. Raises NotAsFound unless that is verified."""
        deployment, self.deployment = self.deployment, None
        if deployment is None:
            return
        lease, outages = deployment.lease, self._peers.outages
        try:
            with self.token.shielded():
                if lease.changed:
                    self.journal.add_if_possible(e.Restoring())
                deployment.begin_restore()
                if deployment.has_flipped or deployment.restore_restarts:
                    outages.take(self.name, self.token)
                with self._fleet.impatient():
                    deployment.prepare_restore(tells_turn=outages.is_limited)
                # A service that was not ready when found is not ours to mend, nor is a kept one.
                is_ours = deployment.is_up and not deployment.is_kept
                restore_lease(
                    self._peers.controller,
                    self.journal.folder,
                    self.journal,
                    self._fleet,
                    self.name,
                    lease.index,
                    deployment.observer if is_ours else None,
                    was_changed=bool(lease.changed),
                    may_restart=self.gates.allow >= Level.restart or deployment.has_flipped,
                )
        except (NotAsFound, HostError) as error:
            is_reached = not isinstance(error, OutOfReach | HostError)
            outages.write_off(self.name, is_reached)
            if deployment.restore_restarts and not is_reached:
                outages.lose(self.name)
            raise
        finally:
            lease.stop_renewing()
            self.token.reset()
            outages.forget(self.name)
            self._waits.forget(self.name)
