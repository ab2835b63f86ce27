"""Takes measurements on the running boot: runs of the repro, and checks of any source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bisector.boot.observer import Observer
from bisector.boot.rig import Rig
from bisector.checks.cleanliness import judge_runs
from bisector.checks.judging import EVIDENCE
from bisector.checks.spec import ReproSource, RunSource
from bisector.keeper.actions import Exec, Source
from bisector.keeper.messages import Pattern, Seen
from bisector.model.answer import Answer
from bisector.model.clock import Clock
from bisector.model.level import Level
from bisector.model.run import Run
from bisector.plan.plan import Plan
from bisector.repro.outcome import MAX_RESULT, BrokenRepro, after_crash, read_run


@dataclass(frozen=True)
class Sample:
    run: Run
    detail: str
    output: str


@dataclass(frozen=True)
class Sampler:
    plan: Plan
    rig: Rig
    observer: Observer
    clock: Clock

    def run(self, variables: Mapping[str, str], seed: int) -> Sample:
        """It counts only if the epoch, the files and the services are the same after it."""
        repro = self.plan.repro
        assert repro is not None
        program = repro.load.program(repro.place, variables, seed, repro.timeout)
        program = replace(program, env={**program.env, **self.rig.setup.env.get(None, {})})
        began = self.clock.now()
        seen = self.rig.lease.job(repro.place.host, program, keep=MAX_RESULT)
        seconds = self.clock.now() - began
        self.rig.verify()
        try:
            run = read_run(repro, seen)
        except BrokenRepro:
            if seen.code in (126, 127) or not self.rig.casualties(suspicious=True):
                raise
            run = None
        detail = "the repro timed out" if seen.timed_out else ""
        down = self.rig.down or self.rig.casualties(seen.timed_out or bool(run and run.errors))
        if down and not (seen.timed_out and repro.on_timeout == "failed"):
            run, detail = after_crash(repro, run), f"{', '.join(down)} crashed or hung"
        assert run is not None
        return Sample(replace(run, seconds=seconds), detail, (seen.errors + seen.text)[-EVIDENCE:])

    def check(self, name: str, seed: int) -> tuple[Answer, str]:
        check = self.plan.checks[name]
        if isinstance(check.source, ReproSource):
            samples = self._exposure(check.source.variables, seed)
            return judge_runs(check, [sample.run for sample in samples]), samples[-1].output
        if not (isinstance(check.source, RunSource) and check.level >= Level.load):
            return self.observer.check(name)

        host = self.plan.place_of(check).host

        def leased(source: Source, patterns: Sequence[Pattern], keep: int) -> Seen:
            if isinstance(source, Exec):
                return self.rig.lease.job(host, source, patterns, keep)
            return self.observer.fleet.reader(host).examine(source, patterns, keep)

        return self.observer.check(name, examine=leased)

    def _exposure(self, variables: Mapping[str, str], seed: int) -> list[Sample]:
        """Runs until `min_attempts` are made, or there is no point in more."""
        wanted = self.plan.repro.min_attempts if self.plan.repro else 0
        samples = [self.run(variables, seed)]
        while sum(sample.run.judged for sample in samples) < wanted:
            if samples[-1].run.failed or not samples[-1].run.judged:
                break
            samples.append(self.run(variables, seed + len(samples)))
        return samples
