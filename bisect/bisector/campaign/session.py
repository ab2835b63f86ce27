"""One controller's hold on the services. Only `admit` yields something that can load or change."""

import threading

from bisector.boot import undos
from bisector.boot.observer import Observer
from bisector.boot.rig import Rig
from bisector.boot.setup import Estate
from bisector.campaign import costs, recovery
from bisector.campaign.controller import Controller
from bisector.campaign.gates import Gatekeeper, Pause
from bisector.campaign.permission import Permission
from bisector.campaign.watch import watch
from bisector.custody.lease import Lease
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.journal import Journal
from bisector.model.level import Level
from bisector.plan.plan import Plan
from bisector.views.files import REPORTS


class Session:
    def __init__(
        self,
        plan: Plan,
        estate: Estate,
        journal: Journal,
        fleet: Fleet,
        controller: Controller,
        permission: Permission,
    ) -> None:
        self.plan = plan
        self.journal = journal
        self.controller = controller
        self.pulse = pulse = controller.pulse
        self.permission = permission
        self.observer = Observer(plan, fleet, pulse)
        self.gates = Gatekeeper(plan, journal, self.observer, pulse, lambda: self.rig)
        self.rig: Rig | None = None
        self._estate = estate
        self._fleet = fleet
        self._over = threading.Event()
        pulse.guard = self.gates.guard

    def permit(self, level: Level, what: str) -> None:
        def before_asking() -> None:
            if self.rig and self.rig.is_changed:  # nobody may be there to answer
                raise Pause(f"Permission is needed for {what}.")
            self.journal.add(e.Waiting(f"Waiting for permission for {what}."))

        asked = level > self.permission.allow
        self.permission.require(level, what, before_asking)
        if asked:
            self.journal.add(e.Noted(f"`{level}` was allowed at the terminal."))

    def admit(self, level: Level, what: str, restarts: bool = False) -> Rig:
        """Passes the permission and the gates, waiting if need be, with the services up."""
        self.pulse()
        self.permit(max([level, *self._levels_of_checks(restarts)]), what)
        gate = self.gates.before_restart if restarts else self.gates.before_load
        if self.rig is None:
            gate()
        rig = self.rig or self._arm()
        if self.permission.allow >= Level.restart or restarts:
            rig.prove()  # as soon as a change may follow, so that nobody waits for the bad news
        if not rig.is_up:
            if any(service.manager.owned for service in self.plan.services.values()):
                self.journal.add(e.Disturbing())
            rig.bring_up(self._may_be_down())
        gate()
        if restarts:
            rig.set_tries(costs.restore_tries(self.plan, self.journal.state))
        if restarts and not rig.down:
            self.gates.abort_unless_well()
        return rig

    def _may_be_down(self) -> list[str]:
        """Any, for a rollback. And those that we start, if failing to start is the symptom."""
        is_rollback = self.journal.state.began.command == "rollback"
        is_symptom = self.plan.repro is not None and self.plan.repro.on_no_start == "failed"
        services = self.plan.services.items()
        return [name for name, s in services if is_rollback or (is_symptom and s.manager.owned)]

    def _levels_of_checks(self, restarts: bool) -> list[Level]:
        """Of those that run on the way, which may have declared a disruption of their own."""
        gates, services = self.plan.gates, self.plan.services.values()
        names = [name for service in services for name in service.ready]
        if restarts:
            names += [*gates.before_restart, *gates.abort_unless]
            names += [name for service in services for name in service.stopped]
        return [self.plan.checks[name].level for name in names]

    def _arm(self) -> Rig:
        self.journal.folder.withdraw(REPORTS)  # they say `restored`, which may soon be untrue
        claims = undos.claims(self.plan, self._estate)
        lease = Lease(self._fleet, self.pulse, claims, self.journal.folder.ledger)
        rig = self.rig = Rig(self.plan, self._estate, lease, self.observer)
        self.observer.custodies = {h: held.custody for h, held in lease.ledger.holdings.items()}
        self._over = threading.Event()
        lease.arm(self.plan.gates.lease, self.gates.time_left)
        if self.plan.gates.abort_unless:
            watch(rig, self.gates.abort_unless_well, self.controller, self._over)
        return rig

    def put_back(self) -> None:
        """Deaf to signals, gates and budgets. Raises NotAsFound unless the restore is verified."""
        rig, self.rig = self.rig, None
        if rig is None:
            return
        self._over.set()
        with self.pulse.deaf():
            try:
                self._restore(rig)
            finally:
                rig.lease.stop_renewing()
                self.observer.custodies = {}
                self.pulse.forget_trouble()

    def _restore(self, rig: Rig) -> None:
        journal = self.journal
        if rig.lease.changed:
            journal.add_if_possible(e.Restoring())
        with self._fleet.impatient():
            rig.prepare_restore()
        # A service that was not ready when found is not ours to mend, nor is a kept one.
        is_ours = rig.is_up and not rig.is_kept
        end = recovery.Recovery(
            self.controller, journal.folder, journal, self._fleet, rig.lease.ledger
        )
        end.restore(
            recovery.unhealthy(self.plan, self.observer) if is_ours else None,
            was_changed=bool(rig.lease.changed),
            may_restart=self.permission.allow >= Level.restart,
            is_quiet=not rig.lease.changed,
        )
