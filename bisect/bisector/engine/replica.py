"""Runs boots on the plan's services, one at a time, and puts each step on record.

with replica.start(...) as trial:   # gates, patch, restart or reload, ready
    trial.sample()                  # one run of the repro
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bisector.deployment.deployment import Deployment, StartFailure
from bisector.deployment.observer import Observer
from bisector.engine.controller import Ask, Controller, ended_by
from bisector.engine.gates import Gatekeeper, Pause
from bisector.engine.restoring import restore_lease
from bisector.engine.trial import Trial, restart_level
from bisector.hosts.fleet import Fleet
from bisector.journal import events as e
from bisector.journal.journal import Journal
from bisector.model.errors import HostError, LinkLost, NotAsFound, Stop
from bisector.model.level import Activation, Level
from bisector.plan.plan import Plan
from bisector.search.moves import Start
from bisector.targets.patch import Patch, Snapshot
from bisector.targets.resolved import activations, gentlest_toggles
from bisector.views.files import REPORTS

_MISHAPS = 3  # each costs a restore, so a link that keeps failing is not fought all night
_BOOTS = {
    Activation.restart: "a restart",
    Activation.reload: "a reload",
    Activation.at_once: "a change to the running service",
}


class Replica:
    """One set of the plan's services, with a lease of its own while it is loaded or changed."""

    def __init__(
        self,
        plan: Plan,
        snapshot: Snapshot,
        journal: Journal,
        fleet: Fleet,
        controller: Controller,
        began: e.Began,
        ask: Ask | None,
    ) -> None:
        """`began` is the command that it works for. `ask` may be asked for a higher level."""
        self.plan, self.journal = plan, journal
        self.token = controller.token.child()
        self.gates = Gatekeeper(plan, journal, self.token, began, ask)
        self.deployment: Deployment | None = None  # while there is a lease
        self.snapshot, self._controller, self._began = snapshot, controller, began
        self._fleet = fleet.under(self.token)

    @property
    def observer(self) -> Observer:
        """What reads the services, with or without a lease."""
        return self.deployment.observer if self.deployment else Observer(self.plan, self._fleet)

    @property
    def is_down(self) -> bool:
        """Whether a service is known to be stopped, crashed or hung."""
        return bool(self.deployment and self.deployment.down)

    @contextmanager
    def adopt(self) -> Iterator[Trial]:
        """A trial on the services as they are running."""
        repro = self.plan.repro
        load = f" ({repro.load.describe()})" if repro and not self.plan.change else ""
        deployment = self.admit(repro.level if repro else Level.load, f"the baseline{load}")
        with self._trial(deployment, e.BootStarted(self._name(), "baseline", found=True)) as trial:
            if deployment.down:
                trial.end_unstarted(StartFailure(deployment.down[0], "as found"))
            yield trial

    @contextmanager
    def vary(self, trigger: str, move: Start) -> Iterator[Trial]:
        """A trial that changes only the load, and restarts nothing."""
        deployment = self.admit(self.plan.triggers[trigger].level, f"the trigger {trigger}")
        start = e.BootStarted(
            self._name(trigger), "trigger", move.flips, False, move.wager, trigger
        )
        with self._trial(deployment, start) as trial:
            yield trial

    @contextmanager
    def start(self, purpose: e.Purpose, move: Start, patch: Patch) -> Iterator[Trial]:
        """A trial on a fresh boot. If the services do not start, it is no longer live."""
        named = [self.plan.toggles[name] for name in {*move.flips, *move.scope}]
        toggles = named or gentlest_toggles(self.plan)  # as found, it restarts what they would
        level = max((toggle.level for toggle in toggles), default=Level.restart)
        names = sorted(toggle.name for toggle in named if toggle.level == level)
        # The same means for every arm of a lot, so that the procedure does not give the lot away.
        how = max((toggle.takes_effect for toggle in toggles), default=Activation.restart)
        what = _BOOTS[how] + (f" with {', '.join(names[:8])} flipped" if names else "")
        deployment = self.admit(level, what, how)
        needs = deployment.needs(activations(toggles))
        if how < Activation.restart and Activation.restart in needs.values():
            how, what = Activation.restart, "a restart of what crashed, or was started flipped"
            self.admit(restart_level(self.plan, needs), what, how)
        start = e.BootStarted(self._name(), purpose, move.flips, wager=move.wager, base=move.base)
        with self._trial(deployment, start) as trial:
            if refusal := deployment.write_and_validate(patch, needs):
                trial.end("rejected", refusal)
            elif failure := trial.activate(needs, is_restart=how == Activation.restart):
                trial.end_unstarted(failure)
            else:
                deployment.abort_unless_well()
            yield trial

    def _name(self, trigger: str | None = None) -> str:
        count = sum(boot.start.trigger == trigger for boot in self.journal.state.boots.values())
        return f"trigger-{trigger}-{count + 1:02d}" if trigger else f"boot-{count:02d}"

    @contextmanager
    def _trial(self, deployment: Deployment, start: e.BootStarted) -> Iterator[Trial]:
        trial = Trial(deployment, self.gates, self.journal, start)
        try:
            self.journal.add(start)
            yield trial
            trial.end()
        except Exception as error:
            stop = self._controller.stop_for(error)
            trial.cut_short(stop)
            raise stop  # noqa: B904

    def admit(self, level: Level, what: str, how: Activation | None = None) -> Deployment:
        """Passes the permission and the gates, takes the lease, and has the services up."""
        if self.deployment is None:
            self.gates.admit(level, what, how, None)
            self.journal.folder.withdraw(REPORTS)  # they say `restored`, which may soon be untrue
            index = self.journal.folder.lease_index
            self.deployment = Deployment(self.plan, self.snapshot, self._fleet, index)
            self.deployment.lease.not_after = self.gates.closes_at
            self.deployment.arm()
            if self.gates.allow >= Level.restart or how:
                self.deployment.check_permissions()  # early, so that nobody waits for the bad news
            if any(service.manager.owned for service in self.plan.services.values()):
                self.journal.add(e.Disturbing())
            self.deployment.bring_up(self._may_be_down())
        self.gates.admit(level, what, how, self.deployment)
        return self.deployment

    def _may_be_down(self) -> list[str]:
        """The services that need not be ready when the lease is taken."""
        is_symptom = self.plan.repro is not None and self.plan.repro.on_no_start == "failed"
        return [
            name
            for name, service in self.plan.services.items()
            if self._began.command == "rollback" or (is_symptom and service.manager.owned)
        ]

    def restore(self) -> None:
        """Puts everything back and ends the lease. Raises NotAsFound unless that is verified."""
        deployment, self.deployment = self.deployment, None
        if deployment is None:
            return
        lease = deployment.lease
        try:
            with self.token.shielded():
                if lease.changed:
                    self.journal.add_if_possible(e.Restoring())
                with self._fleet.impatient():
                    deployment.prepare_restore()
                # A service that was not ready when found is not ours to mend, nor is a kept one.
                is_ours = deployment.is_up and not deployment.is_kept
                restore_lease(
                    self._controller,
                    self.journal.folder,
                    self.journal,
                    self._fleet,
                    lease.index,
                    deployment.observer if is_ours else None,
                    was_changed=bool(lease.changed),
                    may_restart=self.gates.allow >= Level.restart or deployment.has_flipped,
                )
        finally:
            lease.stop_renewing()
            self.token.reset()

    def persist(self, work: Callable[[], None]) -> None:
        """Runs `work`. After a pause, an expired lease or a lost link, restores and goes on."""
        mishaps = 0
        while True:
            try:
                return work()
            except Stop as stop:
                mishap = isinstance(stop, LinkLost) or stop.reason == "expired"
                mishaps += mishap
                may_retry = mishap and self.deployment and mishaps <= _MISHAPS
                if not (isinstance(stop, Pause) or may_retry):
                    raise
                self.journal.add(e.Noted(str(stop), warning=mishap))
                self.restore()

    @contextmanager
    def command(self) -> Iterator[None]:
        """Surrounds a command's work. Whatever happens, it restores and records the ending."""
        journal, stop = self.journal, None
        try:
            journal.add(self._began)
            yield
        except Exception as error:
            stop = self._controller.stop_for(error)
        try:
            self.restore()
        except (NotAsFound, HostError) as error:  # the journal has whatever matters
            journal.log.warning("%r", error)
        except Exception as error:
            stop = self._controller.stop_for(error)
            advice = f"{stop}\nThe restore was cut short. Run: bisect restore {journal.folder.path}"
            journal.add_if_possible(e.Restored(False, message=advice))
        self._controller.end(journal, self.plan, ended_by(stop))
