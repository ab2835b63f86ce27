"""Starts, revives and ends boots, and puts each step on record."""

from collections.abc import Collection, Sequence

from bisector.boot.rig import Failure, Rig
from bisector.boot.sampler import Sampler
from bisector.boot.setup import Setup
from bisector.campaign.session import Session
from bisector.journal import events as e
from bisector.journal.state import BootRecord
from bisector.model.level import Level
from bisector.repro.outcome import one_attempt
from bisector.search.history import Flips, Status, Wager
from bisector.services.service import Service


class Boots:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._plan, self._journal = session.plan, session.journal

    @property
    def live(self) -> BootRecord | None:
        boot = self._journal.state.last_boot
        return boot if boot and boot.status == "live" else None

    def _name(self, trigger: str | None = None) -> str:
        count = sum(boot.start.trigger == trigger for boot in self._journal.state.boots.values())
        return f"trigger-{trigger}-{count + 1:02d}" if trigger else f"boot-{count:02d}"

    def adopt(self) -> None:
        """Takes the services as they are running."""
        repro = self._plan.repro
        load = f" ({repro.load.describe()})" if repro and not self._plan.change else ""
        rig = self._session.admit(repro.level if repro else Level.load, f"the baseline{load}")
        boot = self._name()
        self._journal.add(e.BootStarted(boot, "baseline", found=True))
        if rig.down:
            self._end_unstarted(boot, Failure("as found", self._plan.services[rig.down[0]]))

    def vary(self, trigger: str, flips: Flips, wager: Wager | None) -> None:
        self._session.permit(self._plan.triggers[trigger].level, f"the trigger {trigger}")
        self._journal.add(
            e.BootStarted(self._name(trigger), "trigger", flips, False, wager, trigger)
        )

    def start(
        self,
        purpose: e.Purpose,
        flips: Flips,
        setup: Setup,
        wager: Wager | None = None,
        scope: Collection[str] = (),
        base: Flips | None = None,
    ) -> bool:
        """False if it did not start; the boot has then ended. The rest is as in `Start`."""
        toggles = [self._plan.toggles[name] for name in {*flips, *scope}]
        gentlest = min((t.level for t in self._plan.toggles.values()), default=Level.restart)
        level = max((toggle.level for toggle in toggles), default=gentlest)
        names = sorted(toggle.name for toggle in toggles if toggle.level == level)
        what = f"a restart with {', '.join(names[:8])} flipped" if names else "a restart"
        rig = self._session.admit(level, what, restarts=True)
        # With nothing else to go by, a boot restarts what the gentlest toggles would.
        toggles = toggles or [t for t in self._plan.toggles.values() if t.level == gentlest]
        services = rig.affected({name for toggle in toggles for name in toggle.services})
        boot = self._name()
        self._journal.add(e.BootStarted(boot, purpose, flips, wager=wager, base=base or {}))
        if refusal := rig.lay(setup, services):
            self.end("rejected", refusal.why)
            return False
        if failure := self._restart(boot, rig, services):
            self._end_unstarted(boot, failure)
            return False
        self._session.gates.abort_unless_well()
        return True

    def _restart(self, boot: str, rig: Rig, services: Sequence[Service]) -> Failure | None:
        clock = self._session.pulse.clock
        began = clock.now()
        heard = set(rig.lease.remarks)
        try:
            failure = rig.restart(services)
        except BaseException:
            self._journal.add_if_possible(e.Restarted(boot, clock.now() - began, ready=False))
            raise
        self._journal.add(e.Restarted(boot, clock.now() - began, ready=failure is None))
        for remark in sorted(rig.lease.remarks - heard):
            self._journal.add(e.Noted(remark, warning=True))
        return failure

    def _end_unstarted(self, boot: str, failure: Failure) -> None:
        name = failure.service.name if failure.service else "the service"
        detail = f"{name} did not start: {failure.why}"
        repro = self._plan.repro
        if (
            repro
            and repro.on_no_start == "failed"
            and self._journal.state.node in ("baseline", "search")
        ):
            self._journal.add(e.Sampled(boot, one_attempt("failed", "no_start"), detail))
            self.end("done", detail)
        else:
            self.end("no_start", detail)

    def sampler(self, level: Level, what: str) -> Sampler | None:
        """A service that crashed or hung is first restarted. None if that fails."""
        session = self._session
        rig = session.admit(level, what)
        if rig.down:
            down = [self._plan.services[name] for name in rig.down]
            level = Level.load if all(s.manager.owned for s in down) else Level.restart
            what = f"a restart of {', '.join(rig.down)}, which crashed or hung"
            session.admit(level, what, restarts=True)
            if self.live is None:
                return None
            self._save_logs(self.live, "crashed-")
            self._journal.add(e.Disturbing())
            if failure := self._restart(self.live.id, rig, down):
                self.end("interrupted", f"it did not come back after a crash: {failure.why}")
                return None
        return Sampler(self._plan, rig, session.observer, session.pulse)

    def end(self, status: Status = "done", detail: str = "") -> None:
        if boot := self.live:
            if not boot.start.trigger and status != "rejected":
                saved = self._save_logs(boot)
                detail += f" ({', '.join(saved)})" if detail and saved else ""
            self._journal.add(e.BootEnded(boot.id, status, detail))
            if not boot.start.trigger:
                self._journal.commit(f"{boot.id}: {status}")

    def _save_logs(self, boot: BootRecord, prefix: str = "") -> list[str]:
        """Returns where the logs of the services that are down were put."""
        rig, observer = self._session.rig, self._session.observer
        saved = {
            name: self._journal.evidence(f"{boot.id}/{prefix}{name}.log", observer.log_end(service))
            for name, service in self._plan.services.items()
        }
        return [path for name, path in saved.items() if path and rig and name in rig.down]
