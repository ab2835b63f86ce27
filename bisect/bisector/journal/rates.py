"""What the repro saw, added up for each configuration."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist, median

from bisector.journal import findings
from bisector.journal.state import BootRecord, State
from bisector.model.check_result import CheckResult
from bisector.model.run import Run
from bisector.search.history import Flips
from bisector.search.moves import SymptomKind

INTERVAL = 0.95


@dataclass(frozen=True)
class Tally:
    """Some boots' runs, taken together."""

    boots: tuple[BootRecord, ...]
    symptom: SymptomKind = field(default="rate", kw_only=True)

    @cached_property
    def runs(self) -> list[Run]:
        """Where the failure is one to start, each restart is one attempt, whatever follows it."""
        if self.symptom == "starts":
            started = (b for b in self.boots if b.runs and (b.runs[0].failed or not b.start.found))
            return [Run(int(any(run.failed for run in boot.runs)), 1) for boot in started]
        return [run for boot in self.boots for run in boot.runs]

    @property
    def failing(self) -> list[BootRecord]:
        """The boots in which an attempt failed."""
        return [boot for boot in self.boots if any(run.failed for run in boot.runs)]

    @property
    def seconds(self) -> float:
        """The time under load."""
        return sum(run.seconds for boot in self.boots for run in boot.runs)

    @property
    def failed(self) -> int:
        """The attempts that failed."""
        return sum(run.failed for run in self.runs)

    @property
    def judged(self) -> int:
        """The attempts that either passed or failed."""
        return sum(run.judged for run in self.runs)

    @property
    def errors(self) -> int:
        """The attempts that could not be judged."""
        return sum(run.errors for run in self.runs)

    @property
    def rate(self) -> float | None:
        """The share of the judged attempts that failed, if any were judged."""
        return self.failed / self.judged if self.judged else None

    @property
    def bounds(self) -> tuple[float, float]:
        """Wilson's interval, which stays honest at a rate of 0."""
        failed, judged = self.failed, self.judged
        if not judged:
            return 0.0, 1.0
        z = NormalDist().inv_cdf((1 + INTERVAL) / 2)
        middle = (failed + z * z / 2) / (judged + z * z)
        half = z * math.sqrt(failed * (judged - failed) / judged + z * z / 4) / (judged + z * z)
        return (middle - half if failed else 0.0), (middle + half if failed < judged else 1.0)

    @cached_property
    def metrics(self) -> dict[str, list[float]]:
        """Each metric's values, one for each run that gave it."""
        values: dict[str, list[float]] = {}
        for run in self.runs:
            for name, value in run.metrics.items():
                values.setdefault(name, []).append(value)
        return values

    @cached_property
    def records(self) -> dict[str, list[CheckResult]]:
        """The answers of each `record` check."""
        answers: dict[str, list[CheckResult]] = {}
        for boot in self.boots:
            for read in boot.checks:
                if read.role == "record":
                    answers.setdefault(read.check, []).append(read.answer)
        return answers


@dataclass(frozen=True)
class Configuration(Tally):
    """The boots that had the same flips."""

    flips: Flips
    trigger: str | None


def tally(state: State, boots: Iterable[BootRecord]) -> Tally:
    """These boots, counted as the campaign's kind of symptom is."""
    return Tally(tuple(boots), symptom=findings.symptom(state))


def own_boots(state: State, toggles: Collection[str]) -> Tally:
    """The boots with just these toggles flipped, each at least as far as its boundary."""
    alone = (b for b in state.telling_boots() if b.runs and b.start.flips.keys() == set(toggles))
    return tally(state, (b for b in alone if all(_ends(state, b, [name]) for name in toggles)))


def is_outdone(state: State, cure: Collection[str], cures: Iterable[Collection[str]]) -> bool:
    """Whether another cure's metric is better than this one's by a change that matters."""
    if not (metric := state.outline.metric):
        return False
    own, *others = (own_boots(state, each).metrics.get(metric.name) for each in (cure, *cures))
    if not own:
        return False
    here, sign = median(own), 1 if metric.higher_is_worse else -1
    return any(sign * (here - median(each)) > metric.matters * abs(here) for each in others if each)


def configurations(state: State, trigger: str | None) -> list[Configuration]:
    """Those of one trigger, or of the toggles, in which something was measured. As found first."""
    groups: dict[frozenset[tuple[str, int]], list[BootRecord]] = {}
    for boot in state.boots.values():
        measured = boot.runs or any(read.role == "record" for read in boot.checks)
        is_telling = not boot.is_hint and (trigger or state.habit(boot.start.replica) == "ordinary")
        if measured and boot.start.trigger == trigger and is_telling:
            groups.setdefault(frozenset(boot.start.flips.items()), []).append(boot)
    found = [
        Configuration(tuple(boots), boots[0].start.flips, trigger, symptom=findings.symptom(state))
        for boots in groups.values()
    ]
    return sorted(found, key=lambda configuration: len(configuration.flips))


def as_found(state: State) -> Tally:
    """The boots with nothing flipped."""
    return own_boots(state, ())


def cured(state: State, boot: BootRecord) -> bool:
    """Whether the boot's flips end every confirmed cause."""
    causes = findings.causes(state)
    return bool(causes) and all(_ends(state, boot, cause) for cause in causes)


def contrast(state: State) -> tuple[list[BootRecord], list[BootRecord]]:
    """The boots that showed the symptom, and those that a cure kept from it.

    Until there is a cause, the second are those in which nothing went wrong. A slowdown has
    neither until then.
    """
    boots = [boot for boot in state.telling_boots() if boot.runs]
    has_cause = bool(findings.causes(state))
    uncured = [boot for boot in boots if not cured(state, boot)]
    clean = [
        boot
        for boot in boots
        if not any(run.failed or run.fatal for run in boot.runs)
        if (cured(state, boot) if has_cause else any(run.judged for run in boot.runs))
    ]
    if state.outline.metric:
        return (uncured, clean) if has_cause else ([], [])
    return [b for b in uncured if any(run.failed or run.fatal for run in b.runs)], clean


def at_position(state: State, name: str, position: int) -> Tally:
    """The boots with a toggle or trigger just there, and no more flipped than ends other causes."""
    trigger = name if name in state.outline.triggers else None
    others = [] if trigger else [cause for cause in findings.causes(state) if name not in cause]
    boots = (
        boot
        for tried in configurations(state, trigger)
        if tried.flips.get(name, 0) == position and len(tried.flips.keys() - {name}) == len(others)
        for boot in tried.boots
        if name not in boot.not_applied and all(_ends(state, boot, cause) for cause in others)
    )
    return tally(state, boots)


def _ends(state: State, boot: BootRecord, cause: list[str]) -> bool:
    boundaries = state.verdict.boundaries if state.verdict else {}
    return any(
        boot.start.flips.get(name, 0) >= (boundaries[name].passes if name in boundaries else 1)
        for name in cause
        if name not in boot.not_applied
    )
