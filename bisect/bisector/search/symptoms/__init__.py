"""The kinds of symptom, each with its own statistics. Only this package tells them apart."""

from collections.abc import Sequence

from bisector.search.history import Boot
from bisector.search.problem import Problem
from bisector.search.symptoms.lifetime import Lifetime
from bisector.search.symptoms.metric import Slowdown
from bisector.search.symptoms.rate import Bursts, FailedStarts, Rate
from bisector.search.symptoms.symptom import Symptom
from bisector.search.symptoms.timing import comes_in_bursts, never_recovers, warm_up


def symptom_of(problem: Problem, history: Sequence[Boot]) -> Symptom:
    """The kind of symptom that the plan and the boots so far show, fitted to those boots."""
    if problem.metric:
        return Slowdown(problem, problem.metric, history)
    failing = [boot for boot in history if boot.failed and not boot.applied]
    if failing and all(boot.failed_to_start for boot in failing):
        return FailedStarts(problem)
    learned = warm_up(history)
    mostly_fatal = 2 * sum(boot.died for boot in failing) >= len(failing)
    if failing and (mostly_fatal or (learned and never_recovers(history))):
        return Lifetime(problem, history)
    if comes_in_bursts(history, max(learned, problem.min_attempts), problem.soak):
        return Bursts(problem, history)
    return Rate(problem, history, learned)
