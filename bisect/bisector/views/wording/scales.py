"""What each kind of symptom puts on the axis of the report's chart, and beside its bars."""

from statistics import fmean

from bisector.journal.rates import INTERVAL, Tally
from bisector.journal.state import BootRecord
from bisector.model.run import TICKS_A_SECOND, Metric
from bisector.search.history import Boot
from bisector.views.document import Phrase, joined, say, styled
from bisector.views.wording.figures import count, duration, figure, percent, spread

Extent = tuple[float, float, float]  # the low end, the figure itself and the high end


class RateScale:
    """The share of attempts that fail. The other scales differ from this one."""

    section, axis = "Failure rates", "Failure rate"
    head: tuple[str, ...] = ("Rate", "Failed")
    note = (
        f"The line is a {INTERVAL:.0%} interval for the rate per attempt. Attempts in one boot "
        "share a fate, so the true uncertainty is wider. The verdict rests on whole boots, not on "
        "this chart."
    )

    def tick(self, value: float) -> str:
        """A value on the axis."""
        return percent(value)

    def extent(self, tally: Tally) -> Extent | None:
        """Where some boots' bar lies, if they measured anything."""
        return None if tally.rate is None else (tally.bounds[0], tally.rate, tally.bounds[1])

    def cells(self, tally: Tally) -> list[Phrase]:
        """The figures beside that bar, one for each of `head`."""
        errors = styled(f"+ {count(tally.errors, 'error')}", "warning") if tally.errors else ()
        failed = joined((styled(f"{tally.failed:,} of {tally.judged:,}"), errors))
        if tally.rate is None:
            return [(), failed]
        interval = styled("({} to {})".format(*map(percent, tally.bounds)), "quiet")
        return [say("{} {}", percent(tally.rate), interval), failed]


class FrequencyScale(RateScale):
    """The errors of live traffic in a minute, where its requests are not counted."""

    axis = "Failures a minute"
    head = ("A minute", "Failed")
    note = (
        f"The line is a {INTERVAL:.0%} interval for the rate. Traffic changes with the time of "
        "day, so the true uncertainty is wider. The verdict rests on whole boots, not on this "
        "chart."
    )

    def tick(self, value: float) -> str:
        return figure(value)

    def extent(self, tally: Tally) -> Extent | None:
        shares, ticks = super().extent(tally), 60 * TICKS_A_SECOND
        return shares and (shares[0] * ticks, shares[1] * ticks, shares[2] * ticks)

    def cells(self, tally: Tally) -> list[Phrase]:
        failed = styled(f"{tally.failed:,} in {duration(tally.judged / TICKS_A_SECOND)}")
        if (extent := self.extent(tally)) is None:
            return [(), failed]
        low, rate, high = map(figure, extent)
        return [say("{} {}", rate, styled(f"({low} to {high})", "quiet")), failed]


class LifetimeScale(RateScale):
    """How long boots lasted under load, for a crash or a hang."""

    section, axis = "Time to failure", "Time with no failure"
    head = ("Mean (range)", "Boots that failed")
    note = (
        "The line runs from the shortest boot to the longest. One that did not fail was ended "
        "there, and might have lasted much longer."
    )

    def tick(self, value: float) -> str:
        return duration(value * 60)

    def extent(self, tally: Tally) -> Extent | None:
        return _extent([_minutes(boot) for boot in tally.boots if boot.runs])

    def cells(self, tally: Tally) -> list[Phrase]:
        minutes = [_minutes(boot) for boot in tally.boots if boot.runs]
        failed = f"{len(tally.failing):,} of {len(minutes):,}"
        if (extent := self.extent(tally)) is None:
            return [(), styled(failed)]
        low, mean, high = map(self.tick, extent)
        return [styled(mean if low == high else f"{mean} ({low} to {high})"), styled(failed)]


class MetricScale(RateScale):
    """A metric's figures."""

    section = "Measurements"
    head = ("Mean (range)",)

    def __init__(self, metric: Metric) -> None:
        self.axis, worse = metric.name, "Higher" if metric.higher_is_worse else "Lower"
        self.note = f"The line runs from the lowest run to the highest. {worse} is worse."

    def tick(self, value: float) -> str:
        return figure(value)

    def extent(self, tally: Tally) -> Extent | None:
        return _extent(tally.metrics.get(self.axis, []))

    def cells(self, tally: Tally) -> list[Phrase]:
        values = tally.metrics.get(self.axis)
        return [styled(spread(values) if values else "")]


def _extent(values: list[float]) -> Extent | None:
    return (min(values), fmean(values), max(values)) if values else None


def _minutes(boot: BootRecord) -> float:
    return Boot(0, {}, "done", boot.runs).clean_seconds / 60
