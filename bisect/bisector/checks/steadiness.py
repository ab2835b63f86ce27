"""Repeats a noisy reading until it can be compared with the baseline."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean, stdev

from bisector.checks.expectations import misses
from bisector.checks.readings import show
from bisector.checks.spec import Check
from bisector.model.check_result import CheckResult

FEWEST, MOST = 3, 9
_CLEAR = 4.0  # standard errors from the limit; wide, because three samples estimate them badly
_STEADY = 0.01  # a baseline's standard error, as a share of its mean


def baseline_of(once: Callable[[], CheckResult]) -> CheckResult:
    """Takes a reading as found, repeating `once` until the mean is steady."""

    def steady(samples: Sequence[float]) -> bool:
        return _error(samples) <= _STEADY * abs(fmean(samples))

    samples = _repeat(once, steady)
    return (
        samples
        if isinstance(samples, CheckResult)
        else CheckResult("pass", _spread(samples), samples)
    )


def against_baseline(
    check: Check, once: Callable[[], CheckResult], baseline: CheckResult | None
) -> CheckResult:
    """Judges a check whose limits are relative to `baseline`, repeating `once` as needed."""
    if baseline is None or not baseline.passed:
        why = f": {baseline.detail}" if baseline else ""
        return CheckResult("unknown", f"there is no baseline to compare with{why}")
    found = baseline.samples
    limits = [x for x in (check.expect.at_least, check.expect.at_most) if x and x.of_baseline]

    def decided(samples: Sequence[float]) -> bool:
        return all(
            abs(fmean(samples) - limit.value * fmean(found))
            >= _CLEAR * math.hypot(_error(samples), limit.value * _error(found))
            for limit in limits
        )

    samples = _repeat(once, decided)
    if isinstance(samples, CheckResult):
        return samples
    missed = misses(check.expect, fmean(samples), fmean(found))
    close = [] if decided(samples) else ["within the noise of the limit"]
    detail = "; ".join([f"{_spread(samples)}, against {_spread(found)} as found", *missed, *close])
    return CheckResult("fail" if missed else "pass", detail, samples, found)


def _repeat(
    once: Callable[[], CheckResult], enough: Callable[[Sequence[float]], bool]
) -> tuple[float, ...] | CheckResult:
    """The samples, or the answer that gave none."""
    samples: list[float] = []
    while len(samples) < FEWEST or (len(samples) < MOST and not enough(samples)):
        answer = once()
        if not answer.samples:
            return answer
        samples += answer.samples
    return tuple(samples)


def _error(samples: Sequence[float]) -> float:
    return stdev(samples) / math.sqrt(len(samples))


def _spread(samples: Sequence[float]) -> str:
    """The mean and the deviation, down to the deviation's first digit, and to four at most."""
    mean, noise = fmean(samples), stdev(samples)
    if noise and math.isfinite(noise):
        places = max(0, -math.floor(math.log10(max(noise, abs(mean) / 1000))))
        mean, noise = round(mean, places), round(noise, places) or float(f"{noise:.1g}")
    return f"{show(mean)} ± {show(noise)} over {len(samples)} readings"
