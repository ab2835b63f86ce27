from datetime import datetime, time

import pytest

from bisector.engine.gates import next_span
from bisector.plan.plan import Window

NIGHTS = Window(time(22), time(6), "Europe/Berlin")
MONDAYS = Window(time(22), time(6), "Europe/Berlin", (0,))


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("windows", "now", "seconds", "opens", "closes"),
    [
        ([NIGHTS], "2027-01-04T12:00Z", 0, "2027-01-04T21:00Z", "2027-01-05T05:00Z"),
        ([NIGHTS], "2027-01-05T01:00Z", 0, "2027-01-05T01:00Z", "2027-01-05T05:00Z"),
        # Too little of tonight is left.
        ([NIGHTS], "2027-01-05T04:58Z", 180, "2027-01-05T21:00Z", "2027-01-06T05:00Z"),
        # `days` names the day on which it opens, so Monday's runs into Tuesday.
        ([MONDAYS], "2027-01-05T01:00Z", 0, "2027-01-05T01:00Z", "2027-01-05T05:00Z"),
        ([MONDAYS], "2027-01-04T01:00Z", 0, "2027-01-04T21:00Z", "2027-01-05T05:00Z"),
        # The clocks go forward, and back: nights of seven and of nine hours.
        ([NIGHTS], "2027-03-27T12:00Z", 0, "2027-03-27T21:00Z", "2027-03-28T04:00Z"),
        ([NIGHTS], "2027-10-30T12:00Z", 0, "2027-10-30T20:00Z", "2027-10-31T05:00Z"),
        # 02:30 happens twice, and the first closes the window.
        (
            [Window(time(1), time(2, 30), "Europe/Berlin")],
            "2027-10-30T12:00Z",
            0,
            "2027-10-30T23:00Z",
            "2027-10-31T00:30Z",
        ),
        # A plan's and a site's both hold.
        (
            [NIGHTS, Window(time(18), time(20), "America/New_York")],
            "2027-01-04T12:00Z",
            0,
            "2027-01-04T23:00Z",
            "2027-01-05T01:00Z",
        ),
        # Whole days that follow each other are one stretch.
        (
            [Window(time(0), time(0), "UTC", (5, 6))],
            "2027-01-04T12:00Z",
            0,
            "2027-01-09T00:00Z",
            "2027-01-11T00:00Z",
        ),
    ],
)
def test_the_next_stretch(windows, now, seconds, opens, closes):
    assert next_span(windows, at(now), seconds) == (at(opens), at(closes))


def test_a_step_longer_than_any_window_never_fits():
    assert next_span([NIGHTS], at("2027-01-04T12:00Z"), 10 * 3600) is None
