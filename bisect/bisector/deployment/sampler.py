"""Takes measurements on the running boot: runs of the repro, and checks of any source."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from bisector.checks.cleanliness import judge_runs
from bisector.checks.judging import EVIDENCE
from bisector.deployment.deployment import Deployment
from bisector.model.check_result import CheckResult
from bisector.model.errors import Disrupted, Stop
from bisector.model.run import Run
from bisector.remote.keeper import excerpts
from bisector.remote.keeper.actions import BLIP, Exec, Source
from bisector.remote.keeper.messages import Output, Pattern
from bisector.repro.outcome import (
    MAX_RESULT,
    BrokenRepro,
    after_crash,
    is_hang,
    one_attempt,
    read_run,
    remark_on,
)
from bisector.repro.watch import Watch
from bisector.targets.resolved import gentlest_toggles

T = TypeVar("T")
_TRIES = 3


@dataclass(frozen=True)
class Measured:
    """One run of the repro, with what it printed."""

    run: Run
    detail: str
    output: str
    remark: str  # on how the run was read


class Sampler:
    """Runs the repro, and the checks that load the service."""

    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self.plan, self.observer = deployment.plan, deployment.observer

    def run(self, variables: Mapping[str, str], seed: int) -> Measured:
        """Runs the repro once. It counts only if the lease, files and services outlast it."""
        return self._unbroken(
            lambda: self._run(variables, seed),
            lambda made: not (made.run.failed or made.run.errors),
        )

    def _unbroken(self, measure: Callable[[], T], went_well: Callable[[T], bool]) -> T:
        """Measures again if it went wrong while the way to a service broke."""
        for _ in range(_TRIES):
            self.deployment.was_cut_off = False
            made = measure()
            if went_well(made) or self.deployment.down or not self.deployment.was_cut_off:
                return made
        raise Disrupted(
            f"The way to the copy broke under {_TRIES} runs in a row. If the server resets its "
            "connections, that ends the forward: give the repro `inside`."
        )

    def _run(self, variables: Mapping[str, str], seed: int) -> Measured:
        repro = self.plan.repro
        assert repro is not None
        program = repro.load.program(repro.place, variables, seed, repro.timeout)
        program = replace(program, env={**program.env, **self.deployment.patch.env.get(None, {})})
        token = self.observer.fleet.token
        token.check()
        if isinstance(repro.load, Watch):
            return self._watch(repro.load, program)
        began = token.clock.now()
        seen = self.deployment.lease.job(repro.place.host, program, keep=MAX_RESULT)
        seconds = token.clock.now() - began
        self.deployment.verify()
        try:
            run = read_run(repro, seen)
        except BrokenRepro:
            if seen.code in (126, 127) or not (lost := self.deployment.find_dead(suspicious=True)):
                raise
            run = after_crash(repro, None)
        else:
            # A lone service that has hung need not be asked which one it is.
            in_doubt = not (is_hang(repro, run) and len(self.plan.services) == 1)
            lost = self.deployment.find_dead(suspicious=in_doubt and bool(run.failed or run.errors))
            # A service that only hangs is still the one that the run was made on.
            is_symptom = seen.timed_out and repro.on_timeout == "failed"
            if any(how != "hung" for how in lost.values()) and not is_symptom:
                run = after_crash(repro, run)
            elif is_hang(repro, run) and not lost:
                lost = self._take_as_hung()
        self._blame_the_shared(run)
        detail = _told(lost) or ("the repro timed out" if seen.timed_out else "")
        output = excerpts.end_of(seen.errors + seen.text, EVIDENCE)
        return Measured(
            replace(run, seconds=seconds, fatal=bool(lost)), detail, output, remark_on(seen)
        )

    def _watch(self, watch: Watch, wait: Exec) -> Measured:
        """One window of live traffic. It is an error if a counter cannot be read."""
        repro, clock = self.plan.repro, self.observer.fleet.token.clock
        assert repro is not None
        began, before = clock.now(), {n: self.observer.counter(n) for n in watch.counters}
        for left in reversed(range(watch.pauses)):
            self.deployment.lease.job(repro.place.host, wait)
            if left and self.deployment.find_dead(suspicious=False):
                break  # users must not be left with a dead server for the rest of the window
        seconds, after = clock.now() - began, {n: self.observer.counter(n) for n in watch.counters}
        self.deployment.verify()
        unread = [(n, a) for each in (before, after) for n, a in each.items() if not a.samples]
        if unread:
            run, detail = one_attempt("error", "unread"), f"{unread[0][0]}: {unread[0][1].detail}"
        else:
            growth = {name: after[name].samples[0] - before[name].samples[0] for name in after}
            run = watch.run(growth, seconds)
            detail = "a counter fell, so this window is dropped" if min(growth.values()) < 0 else ""
        lost = dict.fromkeys(self.deployment.down, "crashed or hung")
        if lost := lost or self.deployment.find_dead(suspicious=bool(unread)):
            run = after_crash(repro, None if unread else run)
        elif unread and not self.deployment.has_flipped:
            raise Stop("repro", f"A counter cannot be read as found ({detail}). Mend that check.")
        self._blame_the_shared(run)
        output = "".join(f"{n}: {before[n].detail}, then {after[n].detail}\n" for n in after)
        run = replace(run, seconds=seconds, fatal=bool(lost))
        return Measured(run, _told(lost) or detail, output, self._never_counted(after))

    def _never_counted(self, counters: Mapping[str, CheckResult]) -> str:
        """A remark on a counter that is taken for 0, though it may as well be misspelt."""
        for name, answer in () if self.deployment.has_flipped else counters.items():
            if (
                answer.samples == (0,)
                and (plain := self.observer.check(name)[0]).status == "unknown"
            ):
                return f"{name} counts as 0 ({plain.detail}). If that stays so, check its spelling."
        return ""

    def _blame_the_shared(self, run: Run) -> None:
        """Raises Stop if the run went wrong while a shared service that it rests on was down."""
        needed = {name for service in self.plan.services.values() for name in service.needs}
        shared = self.observer.shared() if run.failed or run.errors else None
        for name in sorted(needed.intersection(self.plan.shared)) if shared else ():
            assert shared is not None
            observer = shared.under(self.observer.fleet.token)
            if why := observer.wait_until_ready(self.plan.shared[name], BLIP):
                raise Stop("shared", f"The shared service {name} is not ready ({why}). Mend it.")

    def _take_as_hung(self) -> dict[str, str]:
        """Marks the searched services as down. A hung one may still answer its health check."""
        names = sorted({name for toggle in gentlest_toggles(self.plan) for name in toggle.services})
        self.deployment.mark_down(names)
        return dict.fromkeys(names, "hung")

    def check(self, name: str, seed: int, attempts: int, seconds: float) -> tuple[CheckResult, str]:
        """Reads a check that loads the service. It fails if the service does not survive it.

        One that runs the repro goes on for `attempts` and `seconds` before it calls it clean.
        """
        check = self.plan.checks[name]
        if (variables := check.source.repro_variables) is not None:
            runs = [self.run(variables, seed)]
            while lacks_exposure([each.run for each in runs], attempts, seconds):
                runs.append(self.run(variables, seed + len(runs)))
            answer = judge_runs(check, [each.run for each in runs], attempts)
            output, lost = runs[-1].output, runs[-1].detail if self.deployment.down else ""
        else:
            host = self.plan.place_of(check).host
            leased = partial(self._leased, host) if check.source.runs_command else None

            def read() -> tuple[CheckResult, str, str]:
                seen = self.observer.check(name, examine=leased)
                self.deployment.verify()
                return *seen, _told(self.deployment.find_dead(suspicious=True))

            answer, output, lost = self._unbroken(read, lambda made: made[0].passed)
        return CheckResult("fail", f"{lost} under it") if lost else answer, output

    def _leased(self, host: str, source: Source, patterns: Sequence[Pattern], keep: int) -> Output:
        if isinstance(source, Exec):
            return self.deployment.lease.job(host, source, patterns, keep)
        return self.observer.fleet.reader(host).examine(source, patterns, keep)


def lacks_exposure(runs: Sequence[Run], attempts: int, seconds: float) -> bool:
    """Whether these runs are still too few to be called clean, and another could help."""
    if not runs or runs[-1].failed or runs[-1].fatal or not (runs[-1].judged or runs[-1].metrics):
        return False
    judged = sum(run.judged or 1 for run in runs)
    return judged < attempts or sum(run.seconds for run in runs) < seconds


def _told(dead: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {how}" for name, how in dead.items())
