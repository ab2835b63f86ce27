import pytest

from bisector.model.place import Place
from bisector.model.run import Metric, Run
from bisector.model.template import Template
from bisector.remote.keeper.messages import Output
from bisector.repro.command import CommandLoad
from bisector.repro.outcome import BrokenRepro, after_crash, read_run, remark_on
from bisector.repro.repro import Repro


def repro(**settings):
    return Repro(CommandLoad(Template("true")), Place("local", "."), **settings)


@pytest.mark.parametrize(
    ("code", "text", "run"),
    [
        (0, "fine", Run(0, 1)),
        (1, "", Run(1, 1)),
        (124, "[1, 2]", Run(1, 1)),
        (125, "", Run(0, 1, 1)),
        (22, '{"error": "overloaded"}', Run(1, 1)),
        (0, '{"failed": 0, "total": 0}', Run(0, 0)),
        (1, 'noise\n{"failed": 9, "total": 60, "errors": 1}\n\n  \n', Run(9, 60, 1)),
        (
            0,
            '{"failed": 0.0, "total": 6e1, "metrics": {"ms": 3, "unit": "ms"}}',
            Run(0, 60, 0, {"ms": 3.0}),
        ),
    ],
)
def test_a_result(code, text, run):
    assert read_run(repro(), Output(code, text)) == run


@pytest.mark.parametrize(
    ("code", "text"),
    [
        (126, ""),
        (127, ""),
        (137, ""),
        (-9, ""),
        (0, '{"failed": 9, "total": 8}'),
        (0, '{"failed": 5, "errors": 5, "total": 8}'),
        (0, '{"failed": 1, "total": 0}'),
        (0, '{"failed": -1, "total": 8}'),
        (0, '{"failed": true, "total": 8}'),
        (0, '{"failed": "2", "total": 8}'),
        (0, '{"failed": NaN, "total": 8}'),
        (0, '{"failed": 3}'),
    ],
)
def test_a_broken_repro(code, text):
    with pytest.raises(BrokenRepro):
        read_run(repro(), Output(code, text))


@pytest.mark.parametrize(
    "text",
    [
        "{'failed': 9, 'total': 60}",
        '{\n "failed": 9,\n "total": 60\n}',
        '{"failed": 9, "total": 60}\ndone',
        '{"id": "cmpl-1", "usage": {"total": 9}}',
    ],
)
def test_output_that_is_not_read_as_counts_is_remarked_on(text):
    assert read_run(repro(), Output(0, text)) == Run(0, 1)
    assert "judged by its exit code" in remark_on(Output(0, text, size=len(text)))
    assert not remark_on(Output(0, text + '\n{"failed": 9, "total": 60}', size=99))


def test_with_a_metric_the_counts_are_optional_and_the_metric_is_not():
    slow = repro(metric=Metric("ms", True, 0.2))

    assert read_run(slow, Output(0, '{"metrics": {"ms": 31}}')) == Run(0, 0, 0, {"ms": 31.0})
    with pytest.raises(BrokenRepro, match="no number called 'ms'"):
        read_run(slow, Output(0, '{"metrics": {"p95": 31}}'))


def test_a_timeout_and_a_crash_are_errors_unless_they_are_the_symptom():
    late, counted = Output(timed_out=True), Run(2, 60, 10)

    assert read_run(repro(), late).errors == read_run(repro(on_timeout="failed"), late).failed == 1
    assert after_crash(repro(), counted).judged == 0
    assert after_crash(repro(on_crash="failed"), counted).failed == 12
