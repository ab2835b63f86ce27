"""How each kind of symptom is put into words, so that no sentence has to ask which kind it is."""

from collections.abc import Sequence
from statistics import median

from bisector.journal import findings
from bisector.journal.rates import INTERVAL, Tally
from bisector.journal.state import State
from bisector.model.run import TICKS_A_SECOND, Metric, Run
from bisector.search.moves import Ratio
from bisector.views.document import Phrase, say, styled
from bisector.views.wording.figures import count, duration, inverse, percent, spread, times
from bisector.views.wording.scales import FrequencyScale, LifetimeScale, MetricScale, RateScale


class RateWords:
    """The words for failures that are counted among attempts. The other kinds differ from these."""

    noun = "failure"
    measure = "rate"  # what a ratio is of
    scale = RateScale()  # of its chart

    @property
    def shows(self) -> Phrase:
        """The start of a sentence that goes on with "while"."""
        return say("It fails")

    def seen(self, tally: Tally) -> Phrase:
        """What the repro saw."""
        errors = f", {count(tally.errors, 'error')}" if tally.errors else ""
        left_out = sum(run.left_out for run in tally.runs)
        others = f", {left_out:,} more could not be compared" if left_out else ""
        return say("{}{}{}", self._figures(tally), errors, others)

    def seen_over(self, tally: Tally) -> Phrase:
        """What the repro saw, and in how many boots."""
        return say("{} over {}", self.seen(tally), count(len(tally.boots), "boot"))

    def remains(self, cure: Tally) -> bool:
        """Whether a cure's own boots still showed it."""
        return cure.failed > 0

    def while_as_found(self, condition: Phrase, remains: bool) -> Phrase:
        """The sentence that names the one cause. "Only" is for when none of the failure is left."""
        how = "far more often" if remains else "only"
        return say("{} {} while {}.", self.shows, how, condition)

    def ends(self, remains: bool) -> str:
        """What a cure does to it."""
        return "ends all or most of it" if remains else "ends it"

    def goes(self, remains: bool) -> str:
        """What it does under a lighter load."""
        return "mostly ends" if remains else "ends"

    def partly(self, left: Ratio) -> str:
        """What a partial cure does to it."""
        value, low, high = map(percent, (left.value, left.low, left.high))
        return f"about {value} of the failure is left ({low} to {high})"

    def what_is_left(self, cure: Tally, as_found: Tally) -> str:
        """The end of a sentence on a cure's boots: how long they ran, and what may be left."""
        return f"{_under_load(cure)}{_rate_left(cure, as_found)}"

    def _figures(self, tally: Tally) -> Phrase:
        if not tally.judged:
            return styled("nothing judged", "warning")
        failed = f"{tally.failed:,} of {tally.judged:,} failed"
        if not tally.rate:
            return styled(failed, "good")
        return say("{} ({})", styled(failed, "bad"), percent(tally.rate))


class TrafficWords(RateWords):
    """The words for errors among the requests of live traffic."""

    def what_is_left(self, cure: Tally, as_found: Tally) -> str:
        # The boots as found ran at other times of day, so no share of their rate is given.
        watched = f", in {duration(cure.seconds)} of live traffic"
        bound = f": the rate was under {percent(cure.bounds[1])}, at {percent(INTERVAL)}"
        return watched if cure.failed or not cure.judged else watched + bound

    def _figures(self, tally: Tally) -> Phrase:
        return super()._figures(tally) if tally.judged or tally.errors else say("no traffic")


class TimedTrafficWords(TrafficWords):
    """The same, where the requests are not counted."""

    scale = FrequencyScale()

    def what_is_left(self, cure: Tally, as_found: Tally) -> str:
        return ""

    def _figures(self, tally: Tally) -> Phrase:
        if not tally.judged:
            return styled("nothing judged", "warning")
        failed = count(tally.failed, "failure") if tally.failed else "no failure"
        watched = duration(tally.judged / TICKS_A_SECOND)
        return say("{} in {}", styled(failed, "bad" if tally.failed else "good"), watched)


class BurstWords(RateWords):
    """The words for failures that come in bursts."""

    def what_is_left(self, cure: Tally, as_found: Tally) -> str:
        # Attempts share a burst's fate, so a clean count puts no bound on the rate.
        return super().what_is_left(cure, as_found) if cure.failed else _under_load(cure)


class StartWords(RateWords):
    """The words for a service that sometimes does not come up. Each start is one attempt."""

    def seen_over(self, tally: Tally) -> Phrase:
        return self.seen(tally)

    def what_is_left(self, cure: Tally, as_found: Tally) -> str:
        return _rate_left(cure, as_found)

    def _figures(self, tally: Tally) -> Phrase:
        if not tally.judged:
            return say("found running")
        starts = f"{tally.failed:,} of {count(tally.judged, 'start')} failed"
        if late := sum(not boot.failed_to_start for boot in tally.failing):
            starts += f" ({late:,} of them came up, and failed under load)"
        return styled(starts, "bad" if tally.failed else "good")


class LifetimeWords(RateWords):
    """The words for a crash or a hang. Each is one failure, however many attempts it took along."""

    scale = LifetimeScale()

    def partly(self, left: Ratio) -> str:
        return f"it still comes, but takes about {times(inverse(left))} as long"

    def what_is_left(self, cure: Tally, as_found: Tally) -> str:
        longest = max(Tally((boot,)).seconds for boot in cure.boots)
        caveat = "" if cure.failed else ", and a longer delay would look the same"
        return f"; the longest lasted {duration(longest)}{caveat}"

    def _figures(self, tally: Tally) -> Phrase:
        if not tally.judged:
            return super()._figures(tally)
        ended = [_how_it_ended(boot.runs) for boot in tally.failing]
        kinds = sorted(set(ended))
        plural = {"crash": "crashes", "hang": "hangs", "failure": "failures"}
        what = " or ".join(plural[kind] if len(ended) > 1 else kind for kind in kinds)
        failures = styled(f"{len(ended)} {what}", "bad") if ended else styled("no failure", "good")
        attempts = count(tally.judged, "attempt")
        return say("{} in {} and {}", failures, duration(tally.seconds), attempts)


class MetricWords(RateWords):
    """The words for a slowdown, which a metric shows."""

    noun = "slowdown"
    measure = "figure"

    def __init__(self, metric: Metric) -> None:
        self._name, self._worse = metric.name, "high" if metric.higher_is_worse else "low"
        self.scale = MetricScale(metric)

    @property
    def shows(self) -> Phrase:
        return say("`{}` is {}", self._name, self._worse)

    def remains(self, cure: Tally) -> bool:
        return False  # nothing says what the figure would be with no slowdown at all

    def while_as_found(self, condition: Phrase, remains: bool) -> Phrase:
        return say("{} while {}.", self.shows, condition)

    def ends(self, remains: bool) -> str:
        return "lowers it" if self._worse == "high" else "raises it"

    def goes(self, remains: bool) -> str:
        return "eases"

    def what_is_left(self, cure: Tally, as_found: Tally) -> str:
        then, now = (median(each.metrics.get(self._name) or [-1]) for each in (as_found, cure))
        if then <= 0 or now < 0:
            return _under_load(cure)
        way = "lower" if now < then else "higher"
        change = percent(abs(now - then) / then)
        return f"{_under_load(cure)}: the median is {change} {way} than as found"

    def _figures(self, tally: Tally) -> Phrase:
        values = tally.metrics.get(self._name)
        if not values:
            return super()._figures(tally)
        figures = say("`{}` {}", self._name, spread(values))
        if not tally.failed:
            return figures
        failed = super()._figures(tally)
        if not all(run.total for run in tally.runs):  # the runs that passed counted no attempts
            runs = sum(run.failed > 0 for run in tally.runs)
            failed = styled(f"{runs:,} of {count(len(tally.runs), 'run')} failed", "bad")
        return say("{}, and {}", figures, failed)


def symptom_words(state: State) -> RateWords:
    """The words for the campaign's kind of symptom."""
    if state.outline.metric:
        return MetricWords(state.outline.metric)
    if state.outline.watches == "time":
        return TimedTrafficWords()
    if state.outline.watches and findings.symptom(state) == "rate":
        return TrafficWords()
    kinds = {"bursts": BurstWords, "starts": StartWords, "lifetime": LifetimeWords}
    return kinds.get(findings.symptom(state), RateWords)()


def _how_it_ended(runs: Sequence[Run]) -> str:
    failing = [run for run in runs if run.failed]
    if any("crash" in run.kinds for run in failing):
        return "crash"
    return "hang" if any(run.fatal or "timeout" in run.kinds for run in failing) else "failure"


def _under_load(tally: Tally) -> str:
    return f", in {duration(tally.seconds)} under load"


def _rate_left(cure: Tally, as_found: Tally) -> str:
    if cure.rate and as_found.rate:
        return f": {percent(cure.rate / as_found.rate)} of the rate as found is left"
    return f": the rate is under {percent(cure.bounds[1])}, at {percent(INTERVAL)}"
