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
from bisector.model.check_result import CheckResult
from bisector.model.run import Run
from bisector.plan.plan import Plan
from bisector.remote.keeper import excerpts
from bisector.remote.keeper.actions import Exec, Source
from bisector.remote.keeper.messages import Output, Pattern
from bisector.repro.outcome import (
    MAX_RESULT,
    BrokenRepro,
    after_crash,
    is_hang,
    read_run,
    remark_on,
)


@dataclass(frozen=True)
class Sample:
    """One run of the repro, with what it printed."""

    run: Run
    detail: str
    output: str
    remark: str  # on how the run was read


@dataclass(frozen=True)
class Sampler:
    """Runs the repro, and the checks that load the service."""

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
            # A lone service that has hung need not be asked which one it is.
            in_doubt = not (is_hang(repro, run) and len(self.plan.services) == 1)
            lost = self.rig.casualties(suspicious=in_doubt and bool(run.failed or run.errors))
            # A service that only hangs is still the one that the run was made on.
            is_symptom = seen.timed_out and repro.on_timeout == "failed"
            if any(how != "hung" for how in lost.values()) and not is_symptom:
                run = after_crash(repro, run)
            elif is_hang(repro, run) and not lost:
                lost = self._take_as_hung()
        detail = _told(lost) or ("the repro timed out" if seen.timed_out else "")
        output = excerpts.end_of(seen.errors + seen.text, EVIDENCE)
        return Sample(
            replace(run, seconds=seconds, fatal=bool(lost)), detail, output, remark_on(seen)
        )

    def _take_as_hung(self) -> dict[str, str]:
        """A hung server may still answer its health check, so those that are searched go down."""
        toggles = self.plan.toggles.values()
        gentlest = min((toggle.level for toggle in toggles), default=None)
        names = sorted({name for t in toggles if t.level == gentlest for name in t.services})
        self.rig.conditions.update(dict.fromkeys(names, "down"))
        return dict.fromkeys(names, "hung")

    def check(self, name: str, seed: int, attempts: int, seconds: float) -> tuple[CheckResult, str]:
        """A check that loads the service. It cannot pass if the service does not survive it.

        One that runs the repro goes on for `attempts` and `seconds` before it calls it clean.
        """
        check = self.plan.checks[name]
        if isinstance(check.source, ReproSource):
            samples = [self.run(check.source.variables, seed)]
            while wants_more([sample.run for sample in samples], attempts, seconds):
                samples.append(self.run(check.source.variables, seed + len(samples)))
            answer = judge_runs(check, [sample.run for sample in samples], attempts)
            output, lost = samples[-1].output, samples[-1].detail if self.rig.down else ""
        else:
            host = self.plan.place_of(check).host
            leased = partial(self._leased, host) if isinstance(check.source, RunSource) else None
            answer, output = self.observer.check(name, examine=leased)
            self.rig.verify()
            lost = _told(self.rig.casualties(suspicious=True))
        return CheckResult("fail", f"{lost} under it") if lost else answer, output

    def _leased(self, host: str, source: Source, patterns: Sequence[Pattern], keep: int) -> Output:
        if isinstance(source, Exec):
            return self.rig.lease.job(host, source, patterns, keep)
        return self.observer.fleet.reader(host).examine(source, patterns, keep)


def wants_more(runs: Sequence[Run], attempts: int, seconds: float) -> bool:
    """Whether these runs are still too few to be called clean, and another could help."""
    if not runs or runs[-1].failed or runs[-1].fatal or not (runs[-1].judged or runs[-1].metrics):
        return False
    judged = sum(run.judged or 1 for run in runs)
    return judged < attempts or sum(run.seconds for run in runs) < seconds


def _told(casualties: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {how}" for name, how in casualties.items())
