"""When the maintenance windows are open."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from bisector.plan.plan import Window

Span = tuple[float, float]

_DAYS_AHEAD = 16  # windows repeat weekly, so this is far enough to find any


def next_span(windows: Sequence[Window], now: float, seconds: float) -> Span | None:
    """The first stretch from `now` on, at least `seconds` long, in which every window is open."""
    spans = [(now, float("inf"))]
    for window in windows:
        spans = [(max(a, c), min(b, d)) for a, b in spans for c, d in _spans(window, now)]
        spans = [(start, end) for start, end in spans if end - start > seconds]
    return min(spans, default=None)


def _spans(window: Window, now: float) -> list[Span]:
    zone = ZoneInfo(window.zone) if window.zone else None
    today = datetime.fromtimestamp(now, zone).date()

    def readings(day: date, at: time) -> list[float]:
        """A clock change makes an hour happen twice, or not at all. The narrower reading holds."""
        return [datetime.combine(day, at.replace(fold=fold), zone).timestamp() for fold in (0, 1)]

    spans: list[Span] = []
    for day in (today + timedelta(days) for days in range(-1, _DAYS_AHEAD)):
        if day.weekday() in window.days:
            last_day = day + timedelta(1 if window.closes <= window.opens else 0)
            start, end = max(readings(day, window.opens)), min(readings(last_day, window.closes))
            if spans and spans[-1][1] >= start:  # open round the clock
                start = spans.pop()[0]
            spans.append((start, end))
    return spans
