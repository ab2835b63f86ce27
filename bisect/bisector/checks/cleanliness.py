"""Judges a check whose source is the repro."""

from collections.abc import Sequence
from statistics import fmean

from bisector.checks.expectations import as_number, misses
from bisector.checks.readings import NoReading, at_path, show
from bisector.checks.spec import Check, JsonPath
from bisector.model.check_result import CheckResult
from bisector.model.run import Run

_STRAY_ERRORS = 0.1  # more than this share may be the failure in another form


def judge_runs(check: Check, runs: Sequence[Run], min_attempts: int = 0) -> CheckResult:
    """Judges a check from the runs of the repro.

    Errors are never passes: the bound rests only on attempts that were judged.
    """
    failed, errors = sum(run.failed for run in runs), sum(run.errors for run in runs)
    judged, limit = sum(run.judged for run in runs), check.expect.max_errors
    said = f"{failed} of {judged} attempts failed"
    if judged and not failed:
        said += f", so the rate is below {1 - 0.01 ** (1 / judged):.1%} at 99% confidence"
    if errors:
        said += f"; {errors} more ended in errors or timeouts"
    if check.expect.clean and failed:
        return CheckResult("fail", said)
    if limit is not None and errors > limit:
        return CheckResult("fail", f"{said}; expected at most {limit} errors")
    if isinstance(check.reading, JsonPath):
        return _judge_figure(check, check.reading.path, runs)
    if not judged:
        return CheckResult("unknown", f"{said}; no attempt could be judged")
    if limit is None and errors > _STRAY_ERRORS * (judged + errors):
        return CheckResult("unknown", f"{said}; that is too many, unless `max_errors` allows them")
    if judged < min_attempts and not failed:
        return CheckResult("unknown", f"{said}; `min_attempts` is {min_attempts}")
    if not check.expect.clean and not failed:
        return CheckResult("fail", f"{said}; expected the failure")
    return CheckResult("pass", said)


def _judge_figure(check: Check, path: str, runs: Sequence[Run]) -> CheckResult:
    try:
        numbers = [as_number(at_path({**vars(r), "metrics": dict(r.metrics)}, path)) for r in runs]
        if None in numbers:
            raise NoReading(f"{path} is not a number")
        value = fmean(number or 0.0 for number in numbers)
        missed = misses(check.expect, value)
    except NoReading as error:
        return CheckResult("unknown", str(error))
    return CheckResult("fail" if missed else "pass", "; ".join([show(value), *missed]), (value,))
