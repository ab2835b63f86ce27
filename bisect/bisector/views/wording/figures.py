"""Numbers, findings and checks' answers, as they are shown."""

from collections.abc import Sequence
from dataclasses import astuple
from statistics import fmean

from bisector.journal import findings
from bisector.journal.events import CureTried
from bisector.journal.state import State
from bisector.model.check_result import CheckResult
from bisector.model.durations import show_duration
from bisector.search.moves import Ratio
from bisector.views.document import Phrase, Tone, joined, names, say, styled

TONES: dict[str, Tone] = {
    **dict.fromkeys(("pass", "passed", "cause_found", "change_accepted"), "good"),
    **dict.fromkeys(("fail", "failed", "rejected", "change_rejected"), "bad"),
    **dict.fromkeys(("cause", "confirmed", "needed", "suspect_found"), "notable"),
    **dict.fromkeys(("cleared", "refuted", "not_needed", "untested", "not_reached"), "quiet"),
    "ordinary": "plain",
}
_SPELT_OUT = {"cleared": "no cure by itself"}
UNVERIFIED = say(
    "Unverified means that no `applied_if` check showed that the flip took effect, "
    "and a flip that the service ignores looks just the same."
)


def word(finding: str) -> Phrase:
    """One of the contract's words. Those that leave something open are warnings."""
    return styled(_SPELT_OUT.get(finding, finding.replace("_", " ")), TONES.get(finding, "warning"))


def count(number: int, noun: str) -> str:
    """A number with its noun, in the plural if need be."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float) -> str:
    """A measured number, to three significant digits or else whole."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e15 else f"{value:.3g}"


def percent(share: float) -> str:
    """A share as a percentage. It never rounds to 0% or 100% what is neither."""
    if 0.99 < share < 1:
        return f"{min(share * 100, 99.99):.4g}%"
    return f"{share:.0%}" if share >= 0.0995 else f"{share * 100:.2g}%"


def spread(values: Sequence[float]) -> str:
    """The mean of some values, with their range."""
    mean, ends = figure(fmean(values)), _ends(values)
    return mean if ends == mean else f"{mean} ({ends})"


def _ends(values: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys((figure(min(values)), figure(max(values)))))


def duration(seconds: float) -> str:
    """A measured time, to no more than tenths of a second."""
    return show_duration(round(seconds, 1) if seconds >= 1 else seconds)


def times(ratio: Ratio) -> str:
    """A ratio with its interval."""
    value, low, high = (f"{x:.{2 if x < 1 else 1 if x < 10 else 0}f}" for x in astuple(ratio))
    return f"{value} times ({low} to {high})"


def inverse(ratio: Ratio) -> Ratio:
    """The ratio the other way round: of times to failure, where it was of rates."""
    return Ratio(1 / ratio.value, 1 / ratio.high, 1 / ratio.low)


def headline(state: State) -> Phrase:
    """The outcome in a word or two. Where only the load matters, that is the answer."""
    outcome = findings.outcome(state)
    if outcome == "no_cure" and "needed" in findings.triggers(state).values():
        return styled("trigger found", "notable")
    return word(outcome)


def reading(answer: CheckResult) -> Phrase:
    """What a check read. A comparison also shows the change, and each side's range."""
    if not (answer.samples and answer.baseline):
        return styled(answer.detail)
    before, after = fmean(answer.baseline), fmean(answer.samples)
    change = f"{after / before - 1:+.1%}; " if before > 0 else ""
    ranges = f"({change}range {_ends(answer.samples)}, as found {_ends(answer.baseline)})"
    return joined((styled(answer.detail), styled(ranges, "quiet")))


def checked(name: str, answer: CheckResult | None, briefly: bool = False) -> Phrase:
    """A check's name, its status and what it read."""
    if answer is None:
        return say("`{}` {}", name, word("not_reached"))
    detail = styled(answer.detail) if briefly else reading(answer)
    return joined((say("`{}` {}", name, word(answer.status)), detail), ": ")


def cure_verdict(cure: CureTried) -> Phrase:
    """Whether the guards passed a cure, or which of them rejected it."""
    by = say(" by {}", names(cure.rejected_by)) if cure.rejected_by else ()
    return say("{}{}", word("passed" if findings.passed(cure) else "rejected"), by)
