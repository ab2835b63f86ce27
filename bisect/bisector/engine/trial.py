"""One boot while it runs: restarting, sampling, checking and ending it."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from bisector.checks.judging import EVIDENCE
from bisector.checks.steadiness import against_baseline, baseline_of
from bisector.deployment.deployment import Deployment, Needs, StartFailure
from bisector.deployment.readback import restore_proofs, undelivered_flips
from bisector.deployment.sampler import Sampler, lacks_exposure
from bisector.engine.excerpts import Excerpts
from bisector.engine.gates import Gatekeeper
from bisector.engine.silence import is_silenced
from bisector.engine.survey import survey
from bisector.engine.waits import Waits
from bisector.journal import events as e
from bisector.journal.journal import Journal
from bisector.journal.state import BootRecord, State
from bisector.model.check_result import CheckResult
from bisector.model.errors import NotNeeded, Stop
from bisector.model.level import Activation, Level
from bisector.plan.plan import Plan
from bisector.remote.keeper.excerpts import end_of
from bisector.repro.outcome import one_attempt
from bisector.search.history import Status

_OUTPUTS_KEPT = 3  # of a boot's failing runs, besides its first
_BY_CHANCE = ("signal", "cancelled", "budget", "pause", "window")  # stops that no flip can cause
_COMPARED = ("baseline", "search", "try")  # the boots whose runs are evidence on the toggles


class Trial:
    """A boot that is running. Its replica starts it, and ends it whatever happens."""

    def __init__(
        self,
        deployment: Deployment,
        gates: Gatekeeper,
        journal: Journal,
        start: e.BootStarted,
        waits: Waits,
    ) -> None:
        self.id = start.boot
        self.deployment = deployment
        self._plan, self._gates, self._journal, self._start = deployment.plan, gates, journal, start
        self._is_started = bool(start.found or start.trigger)
        self._waiting_for = partial(waits.waiting_for, self._plan.replica)
        self._excerpts, self._has_looked = Excerpts(deployment, journal, start), False

    @property
    def record(self) -> BootRecord:
        """All that the journal has on this boot."""
        return self._journal.state.boots[self.id]

    @property
    def is_live(self) -> bool:
        """Whether it can still be measured."""
        return self.record.status == "live"

    def activate(self, needs: Needs, is_restart: bool = True) -> StartFailure | None:
        """Has the services take up the boot's patch, and records that. Says why one did not."""
        clock, lease = self.deployment.observer.fleet.token.clock, self.deployment.lease
        began, heard = clock.now(), set(lease.remarks)

        def event(ready: bool, settled: float = 0.0) -> e.Event:
            seconds = max(clock.now() - began - settled, 0.0)
            return (
                e.Restarted(self.id, seconds, ready) if is_restart else e.Reloaded(self.id, ready)
            )

        try:
            with self._waiting_for(f"{', '.join(needs) or 'the flips'} to be ready"):
                failure = self.deployment.activate(needs)
        except BaseException:
            self._journal.add_if_possible(event(ready=False))
            raise
        self._is_started |= failure is None
        settled = 0.0 if failure else self.deployment.settle(needs)  # which is no downtime
        self._journal.add(event(failure is None or failure.service is None, settled))
        for remark in sorted(lease.remarks - heard):
            self._journal.add(e.Noted(remark, warning=True))
        self._gates.put_back(self.deployment)
        return failure

    def _sampler(self, level: Level, what: str) -> Sampler | None:
        """Passes the gates for a load, and restarts what has crashed. None if that fails."""
        self._gates.admit(level, what, None, self.deployment)
        if self.is_live and (names := self.deployment.down):
            needs = dict.fromkeys(names, Activation.restart)
            what = f"a restart of {', '.join(names)}, which crashed or hung"
            level = restart_level(self._plan, needs)
            self._gates.admit(level, what, Activation.restart, self.deployment)
            self._save_logs("crashed-")
            self._journal.add(e.Disturbing())
            if failure := self.activate(needs):
                self.end("interrupted", f"it did not come back after a crash: {failure.why}")
        return Sampler(self.deployment) if self.is_live else None

    def _look_around(self) -> None:
        """Before the first load: reads the logs while they are short and, as found, where it is."""
        if not self._has_looked and self._start.purpose in _COMPARED:
            self._has_looked = True
            logs = {name: self._excerpts.read_log(name) for name in self._plan.services}
            if self._start.found:
                self._journal.add(survey(self.deployment.observer, logs))

    def sample(self, variables: Mapping[str, str] = {}) -> None:
        """Runs the repro once. The boot ends instead if its service cannot be revived."""
        assert self._plan.repro is not None
        if not (sampler := self._sampler(self._plan.repro.level, "the repro")):
            return
        deployment, boot = self.deployment, self.record
        self._look_around()
        with self._waiting_for(f"run {len(boot.runs) + 1} of the repro"):
            measured = sampler.run(variables, seed_for(self._journal))
        if self._gates.allow >= Level.restart:
            deployment.owe_restarts(deployment.down)  # even if we die before reviving them
        redact, metric = self._journal.redact, self._plan.repro.metric
        # A repro names its own kinds and metrics, and reports show those names.
        kinds = {redact(kind): n for kind, n in measured.run.kinds.items()}
        metrics = {
            name if metric and name == metric.name else redact(name): value
            for name, value in measured.run.metrics.items()
        }
        run, evidence = replace(measured.run, kinds=kinds, metrics=metrics), None
        if self._plan.is_watched and not run.total and is_silenced(self._journal.state, boot):
            run = replace(one_attempt("error", "silenced"), seconds=run.seconds)
            measured = replace(measured, detail="no requests were counted since it was flipped")
        failing = sum(bool(each.failed or each.errors) for each in boot.runs)
        if not boot.runs or ((run.failed or run.errors) and failing < _OUTPUTS_KEPT):
            name = f"{self.id}/run-{len(boot.runs) + 1}.txt"
            evidence = self._journal.evidence(name, measured.output)
        is_first = not boot.runs and boot.start.found
        if (
            measured.remark
            and is_first
            and self._plan.replica in ("", *self._journal.state.in_use[:1])
        ):
            self._journal.add(e.Noted(measured.remark, warning=True))
        if not (boot.verified or boot.start.trigger or deployment.down):
            self.inspect()  # first, so that no run is on record without word of what it ran on
        examples = () if boot.start.trigger else self._excerpts.of_run(run, measured.output)
        self._journal.add(e.Sampled(self.id, run, measured.detail, evidence, examples))
        if deployment.is_changed and not deployment.down:
            deployment.abort_unless_well()

    def warm_up(self) -> None:
        """Runs the repro until the boot is old enough to count as clean, and at least once."""
        self.sample()
        while self.is_live and lacks_exposure(
            self.record.runs, *exposure(self._plan, self._journal.state)
        ):
            self.sample()

    def inspect(self) -> e.Verified:
        """Reads what is read once on every boot: whether its flips took effect, and `record`."""
        self._look_around()
        verified = self.verify()
        self.checks(self._plan.record, "record")
        return verified

    def verify(self, applied_if: bool = True) -> e.Verified:
        """Reads each flip back from the process and, unless told not to, by its `applied_if`."""
        lacking, applied = undelivered_flips(self.deployment), []
        for name, position in self._start.flips.items() if applied_if else ():
            answers = self.checks(self._plan.toggles[name].applied_if, "applied")
            failed = [f"{check}: {a.detail}" for check, a in answers.items() if a.status == "fail"]
            # A proof that is written for the full flip may rightly fail part of the way there.
            if failed and position >= len(self._journal.state.toggle(name).values) - 1:
                lacking[name] = ", ".join(failed)
            elif answers and all(answer.passed for answer in answers.values()):
                lacking.pop(name, None)  # the user's own proof outranks a guess at the process
                applied.append(name)
        detail = "; ".join(f"{name} ({why})" for name, why in lacking.items())
        verified = e.Verified(self.id, tuple(applied), tuple(lacking), detail)
        self._journal.add(verified)
        return verified

    def take_baselines(self, compared: Iterable[str]) -> None:
        """Reads, as found, the checks that later boots and the restore are compared with."""
        for name, role in missing_baselines(self._plan, self._journal.state, compared):
            self.check(name, role)

    def checks(self, names: Iterable[str], role: e.Role) -> dict[str, CheckResult]:
        """Reads several checks, in order."""
        return {name: self.check(name, role) for name in names}

    def check(self, name: str, role: e.Role) -> CheckResult:
        """Reads a check and records it. One that is compared is read until it is steady."""
        check, state, outputs = self._plan.checks[name], self._journal.state, list[str]()

        def once() -> CheckResult:
            answer, output = CheckResult("unknown", "the service is down"), ""
            if check.level == Level.read_only:
                answer, output = self.deployment.observer.check(name)
            elif sampler := self._sampler(check.level, f"the check {name}"):
                seed = seed_for(self._journal, len(outputs))
                answer, output = sampler.check(name, seed, *exposure(self._plan, state))
            outputs.append(output)
            return answer

        with self._waiting_for(f"the check {name}"):
            if role == "baseline":
                answer = baseline_of(once)
            elif check.needs_baseline and not self._start.found:
                baseline = state.replica(self._plan.replica).baselines.get(name)
                answer = against_baseline(check, once, baseline)
            else:
                answer = once()
        is_kept = outputs and not (role == "applied" and answer.passed)
        evidence = self._journal.evidence(f"{self.id}/{name}.txt", outputs[-1]) if is_kept else None
        self._journal.add(e.Checked(name, role, answer, self.id, evidence))
        return answer

    def end(self, status: Status = "done", detail: str = "") -> None:
        """Ends the boot, unless it has ended, and keeps the end of its logs."""
        if not self.is_live:
            return
        if not self._start.trigger and status != "rejected":
            saved = self._save_logs()
            detail += f" ({', '.join(saved)})" if detail and saved else ""
        logs = (
            self._excerpts.logs() if self.record.runs and self._start.purpose in _COMPARED else {}
        )
        self._journal.add(e.BootEnded(self.id, status, detail, logs))
        if not self._start.trigger:
            self._journal.commit(f"{self.id}: {status}")

    def end_unstarted(self, failure: StartFailure) -> None:
        """Ends a boot that did not start. If the plan says so, that counts as the failure."""
        detail, repro = f"{failure.service} did not start: {failure.why}", self._plan.repro
        if failure.service is None:
            self.end("rejected", failure.why)
        elif repro and repro.on_no_start == "failed" and self._start.purpose in _COMPARED:
            self._look_around()
            run, log = (
                one_attempt("failed", "no_start"),
                self._excerpts.of_log(failure.service, "failed"),
            )
            self._journal.add(e.Sampled(self.id, run, detail, examples=log))
            self.end("done", detail)
        else:
            self.end("no_start", detail)

    def cut_short(self, stop: Stop) -> None:
        """Ends the boot for a stop, with no word to any host.

        It is `done` if its flips cannot have caused the stop. Otherwise it is `interrupted`, which
        the blind test scores as a loss.
        """
        if self.is_live:
            is_fair = self._is_started and stop.reason in _BY_CHANCE
            # The search knew its lot when it decided that it could do without this bet.
            is_fair &= not (self._start.wager and isinstance(stop, NotNeeded))
            status: Status = "done" if is_fair else "interrupted"
            self._journal.add_if_possible(
                e.BootEnded(self.id, status, str(stop).partition("\n")[0])
            )

    def _save_logs(self, prefix: str = "") -> list[str]:
        """Returns where the logs of the services that are down were put."""
        logs = {
            name: end_of(self._excerpts.read_log(name), EVIDENCE) for name in self._plan.services
        }
        saved = {
            name: self._journal.evidence(f"{self.id}/{prefix}{name}.log", log)
            for name, log in logs.items()
        }
        return [path for name, path in saved.items() if path and name in self.deployment.down]


def missing_baselines(
    plan: Plan, state: State, compared: Iterable[str]
) -> list[tuple[str, e.Role]]:
    """The checks still to be read as found, among these, `record` and each `applied_if`."""
    proofs = [name for toggle in plan.toggles.values() for name in toggle.applied_if]
    wanted = [n for n in (*compared, *plan.record, *proofs) if plan.checks[n].needs_baseline]
    undone = [name for its in restore_proofs(plan).values() for name in its]
    missing: list[tuple[str, e.Role]] = []
    own = state.replica(plan.replica)
    missing += [(name, "baseline") for name in dict.fromkeys(wanted) if name not in own.baselines]
    missing += [(name, "found") for name in dict.fromkeys(undone) if name not in own.found]
    return missing


def restart_level(plan: Plan, needs: Needs) -> Level:
    """The level of restarting these services. Nobody uses one that bisect started itself."""
    restarted = (plan.services[name] for name in needs if needs[name] == Activation.restart)
    return Level.load if all(service.manager.owned for service in restarted) else Level.restart


def exposure(plan: Plan, state: State) -> tuple[int, float]:
    """The attempts and seconds that a boot needs to count as clean: as planned, or as learned."""
    learned = state.verdict.min_attempts if state.verdict else 0
    return (max(plan.repro.min_attempts, learned), plan.repro.soak) if plan.repro else (0, 0.0)


def seed_for(journal: Journal, reading: int = 0) -> int:
    """A seed for the next load. Each differs, so that no cache can answer for the server."""
    state = journal.state
    text = f"{state.opened.seed} {len(state.timeline)} {reading} {journal.replica}".strip()
    return int(hashlib.sha256(text.encode()).hexdigest()[:7], 16)
