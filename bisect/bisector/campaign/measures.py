"""Measures the live boot, and puts each measurement on record."""

import hashlib
from collections.abc import Iterable, Mapping

from bisector.boot.readback import undelivered_flips
from bisector.boot.sampler import wants_more
from bisector.campaign.boots import Boots
from bisector.campaign.session import Session
from bisector.checks.steadiness import against_baseline, baseline_of
from bisector.journal import events as e
from bisector.model.check_result import CheckResult
from bisector.model.level import Level

_OUTPUTS_KEPT = 3  # of a boot's failing runs, besides its first


class Measures:
    """Runs the repro and reads checks on the live boot."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._plan, self._journal = session.plan, session.journal
        self._boots = Boots(session)

    def sample(self, variables: Mapping[str, str] | None = None) -> None:
        """Runs the repro once. The boot ends instead if its service cannot be revived."""
        assert self._plan.repro is not None
        sampler = self._boots.sampler(self._plan.repro.level, "the repro")
        boot = self._boots.live
        if sampler is None or boot is None:
            return
        sample = sampler.run(variables or {}, self._seed())
        if self._session.permission.allow >= Level.restart:
            sampler.rig.owe_restarts(sampler.rig.down)  # even if we die before reviving them
        run, evidence = sample.run, None
        failing = sum(bool(each.failed or each.errors) for each in boot.runs)
        if not boot.runs or ((run.failed or run.errors) and failing < _OUTPUTS_KEPT):
            name = f"{boot.id}/run-{len(boot.runs) + 1}.txt"
            evidence = self._journal.evidence(name, sample.output)
        if sample.remark and not boot.runs and boot.start.found:
            self._journal.add(e.Noted(sample.remark, warning=True))
        if not (boot.verified or boot.start.trigger or sampler.rig.down):
            self.inspect()  # first, so that no run is on record without word of what it ran on
        self._journal.add(e.Sampled(boot.id, run, sample.detail, evidence))
        if sampler.rig.is_changed and not sampler.rig.down:
            self._session.gates.abort_unless_well()

    def warm_up(self) -> None:
        """Runs the repro until the boot is old enough to count as clean, and at least once."""
        attempts, seconds = self._exposure()
        while True:
            self.sample()
            boot = self._boots.live
            if boot is None or not wants_more(boot.runs, attempts, seconds):
                return

    def _exposure(self) -> tuple[int, float]:
        """The attempts and seconds that a clean boot needs: as planned, or as learned."""
        repro, verdict = self._plan.repro, self._journal.state.verdict
        if repro is None:
            return 0, 0.0
        return max(repro.min_attempts, verdict.min_attempts if verdict else 0), repro.soak

    def _seed(self, reading: int = 0) -> int:
        """Another for every run, so that caches which survive a restart do not answer."""
        state = self._journal.state
        text = f"{state.opened.seed} {len(state.timeline)} {reading}"
        return int(hashlib.sha256(text.encode()).hexdigest()[:7], 16)

    def inspect(self) -> e.Verified:
        """What is read once on every boot."""
        verified = self.verify()
        self.checks(self._plan.record, "record")
        return verified

    def verify(self, applied_if: bool = True) -> e.Verified:
        """Whether each flip took effect."""
        boot, rig = self._boots.live, self._session.rig
        assert boot and rig
        lacking = undelivered_flips(self._plan, rig, self._session.observer.fleet)
        applied = []
        for name, position in boot.start.flips.items() if applied_if else ():
            answers = self.checks(self._plan.toggles[name].applied_if, "applied")
            failed = [f"{check}: {a.detail}" for check, a in answers.items() if a.status == "fail"]
            # A proof that is written for the full flip may rightly fail part of the way there.
            if failed and position >= len(self._journal.state.outline.toggles[name].values) - 1:
                lacking[name] = ", ".join(failed)
            elif answers and all(answer.passed for answer in answers.values()):
                lacking.pop(name, None)  # the user's own proof outranks a guess at the process
                applied.append(name)
        detail = "; ".join(f"{name} ({why})" for name, why in lacking.items())
        verified = e.Verified(boot.id, tuple(applied), tuple(lacking), detail)
        self._journal.add(verified)
        return verified

    def checks(self, names: Iterable[str], role: e.Role) -> dict[str, CheckResult]:
        return {name: self.check(name, role) for name in names}

    def check(self, name: str, role: e.Role) -> CheckResult:
        check, boot = self._plan.checks[name], self._boots.live
        outputs: list[str] = []

        def once() -> CheckResult:
            answer, output = self._read(name, len(outputs))
            outputs.append(output)
            return answer

        if role == "baseline":
            answer = baseline_of(once)
        elif check.needs_baseline and not (boot and boot.start.found):
            answer = against_baseline(check, once, self._journal.state.baselines.get(name))
        else:
            answer = once()
        evidence = None
        if outputs and not (role == "applied" and answer.passed):
            evidence = self._journal.evidence(
                f"{boot.id if boot else 'audits'}/{name}.txt", outputs[-1]
            )
        self._journal.add(e.Checked(name, role, answer, boot.id if boot else None, evidence))
        return answer

    def _read(self, name: str, reading: int) -> tuple[CheckResult, str]:
        level = self._plan.checks[name].level
        if level == Level.read_only:
            return self._session.observer.check(name)
        sampler = self._boots.sampler(level, f"the check {name}")
        if sampler is None:
            return CheckResult("unknown", "the service is down"), ""
        return sampler.check(name, self._seed(reading), *self._exposure())
