"""Checks against the baseline, and checks that run the repro."""

import random

import pytest

from bisector.checks.cleanliness import judge_runs
from bisector.checks.sources import LogSource, ReproSource
from bisector.checks.spec import Check, Expect, JsonPath, Limit
from bisector.checks.steadiness import FEWEST, against_baseline, baseline_of
from bisector.model.check_result import CheckResult
from bisector.model.run import Run

AT_LEAST_95 = Check("speed", LogSource("web"), expect=Expect(at_least=Limit(0.95, True)))


def noisy(rng, mean, spread):
    return lambda: CheckResult("pass", "", (rng.gauss(mean, spread),))


@pytest.mark.parametrize(("mean", "status"), [(100, "pass"), (88, "fail")])
def test_noise_rarely_decides_a_comparison(mean, status):
    rng = random.Random(0)
    answers = [
        against_baseline(AT_LEAST_95, noisy(rng, mean, 4), baseline_of(noisy(rng, 100, 4)))
        for _ in range(300)
    ]

    assert sum(answer.status == status for answer in answers) >= 291  # one reading each: about 250


def test_a_steady_reading_is_not_repeated_for_long():
    rng = random.Random(0)
    answer = against_baseline(AT_LEAST_95, noisy(rng, 100, 0.1), baseline_of(noisy(rng, 100, 0.1)))

    assert (len(answer.samples), len(answer.baseline)) == (FEWEST, FEWEST)


def test_an_unreadable_baseline_passes_nothing():
    baseline = baseline_of(lambda: CheckResult("unknown", "no such tool"))

    assert (
        against_baseline(AT_LEAST_95, noisy(random.Random(0), 100, 1), baseline).status == "unknown"
    )


@pytest.mark.parametrize(
    ("run", "expect", "status", "says"),
    [
        (Run(0, 240), Expect(), "pass", "below 1.9% at 99%"),
        (
            Run(0, 96, errors=49),
            Expect(max_errors=50),
            "pass",
            "0 of 47 attempts failed, so the rate is below 9.3%",
        ),
        (Run(0, 96, errors=49), Expect(max_errors=5), "fail", "at most 5 errors"),
        (Run(0, 96, errors=96), Expect(max_errors=96), "unknown", "no attempt could be judged"),
        (Run(0, 96, errors=20), Expect(), "unknown", "too many"),
        (Run(1, 240), Expect(), "fail", "1 of 240"),
        (Run(0, 240), Expect(clean=False), "fail", "expected the failure"),
    ],
)
def test_errors_are_never_passes(run, expect, status, says):
    answer = judge_runs(Check("clean", ReproSource({}), expect=expect), [run])

    assert answer.status == status
    assert says in answer.detail


def test_a_repro_check_can_read_a_metric():
    check = Check("fast", ReproSource({}), JsonPath("metrics.ms"), Expect(at_most=Limit(30)))

    assert judge_runs(check, [Run(0, 5, metrics={"ms": 31.0})]).status == "fail"
    assert judge_runs(check, [Run(0, 5, metrics={"ms": 29.0})]).status == "pass"
    assert judge_runs(check, [Run(0, 5)]).status == "unknown"


@pytest.mark.parametrize(
    ("readings", "said"),
    [
        ((448.53, 448.71, 448.87), "448.7 ± 0.2"),
        ((0.51234, 0.51534, 0.51834), "0.515 ± 0.003"),
        ((1e6, 1e6 + 1500.5, 1e6 + 3001), "1001500 ± 1500"),
    ],
)
def test_a_figure_has_no_more_digits_than_its_noise_allows(readings, said):
    answers = (CheckResult("pass", "", (reading,)) for reading in readings)
    assert baseline_of(lambda: next(answers)).detail == f"{said} over 3 readings"
