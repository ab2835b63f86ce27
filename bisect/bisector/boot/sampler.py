"""Takes measurements on the running boot: runs of the repro, and checks of any source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bisector.boot.observer import Observer
from bisector.boot.rig import Rig
from bisector.checks.cleanliness import judge_runs
from bisector.checks.judging import EVIDENCE
from bisector.checks.spec import ReproSource, RunSource
from bisector.custody.pulse import Pulse
from bisector.keeper import excerpts
from bisector.keeper.actions import Exec, Source
from bisector.keeper.messages import Pattern, Seen
from bisector.model.answer import Answer
from bisector.model.run import Run
from bisector.plan.plan import Plan
from bisector.repro.outcome import MAX_RESULT, BrokenRepro, after_crash, read_run, remark_on


@dataclass(frozen=True)
class Sample:
    run: Run
    detail: str
    output: str
    remark: str  # on how the run was read


@dataclass(frozen=True)
class Sampler:
    plan: Plan
    rig: Rig
    observer: Observer
    pulse: Pulse

    def run(self, variables: Mapping[str, str], seed: int) -> Sample:
        """It counts only if the epoch, the files and the services are the same after it."""
        repro = self.plan.repro
        assert repro is not None
        program = repro.load.program(repro.place, variables, seed, repro.timeout)
        program = replace(program, env={**program.env, **self.rig.setup.env.get(None, {})})
        self.pulse()
        began = self.pulse.clock.now()
        seen = self.rig.lease.job(repro.place.host, program, keep=MAX_RESULT)
        seconds = self.pulse.clock.now() - began
        self.rig.verify()
        try:
            run = read_run(repro, seen)
        except BrokenRepro:
            if seen.code in (126, 127) or not (lost := self.rig.casualties(suspicious=True)):
                raise
            run = after_crash(repro, None)
        else:
            lost = self.rig.casualties(suspicious=bool(run.failed or run.errors))
            # A service that only hangs is still the one that the run was made on.
            is_symptom = seen.timed_out and repro.on_timeout == "failed"
            if any(how != "hung" for how in lost.values()) and not is_symptom:
                run = after_crash(repro, run)
        detail = _told(lost) or ("the repro timed out" if seen.timed_out else "")
        output = excerpts.end_of(seen.errors + seen.text, EVIDENCE)
        return Sample(replace(run, seconds=seconds), detail, output, remark_on(seen))

    def check(self, name: str, seed: int) -> tuple[Answer, str]:
        """A check that loads the service. It cannot pass if the service does not survive it."""
        check = self.plan.checks[name]
        if isinstance(check.source, ReproSource):
            wanted = self.plan.repro.min_attempts if self.plan.repro else 0
            samples = self._exposure(check.source.variables, seed, wanted)
            answer = judge_runs(check, [sample.run for sample in samples], wanted)
            output, lost = samples[-1].output, samples[-1].detail if self.rig.down else ""
        else:
            host = self.plan.place_of(check).host
            leased = partial(self._leased, host) if isinstance(check.source, RunSource) else None
            answer, output = self.observer.check(name, examine=leased)
            self.rig.verify()
            lost = _told(self.rig.casualties(suspicious=True))
        return Answer("fail", f"{lost} under it") if lost else answer, output

    def _leased(self, host: str, source: Source, patterns: Sequence[Pattern], keep: int) -> Seen:
        if isinstance(source, Exec):
            return self.rig.lease.job(host, source, patterns, keep)
        return self.observer.fleet.reader(host).examine(source, patterns, keep)

    def _exposure(self, variables: Mapping[str, str], seed: int, wanted: int) -> list[Sample]:
        """Runs until `wanted` attempts are judged, or there is no point in more."""
        samples = [self.run(variables, seed)]
        while sum(sample.run.judged for sample in samples) < wanted:
            if samples[-1].run.failed or not samples[-1].run.judged or self.rig.down:
                break
            samples.append(self.run(variables, seed + len(samples)))
        return samples


def _told(casualties: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {how}" for name, how in casualties.items())
