"""Each configuration's failure rate, lifetime or metric, with what was recorded beside it."""

import math
from collections import Counter

from bisector.journal.rates import Configuration, Tally, configurations, cured
from bisector.journal.state import State
from bisector.model.check_result import CheckResult
from bisector.views.document import Bar, Block, Chart, Paragraph, Phrase, Tone, joined, say, styled
from bisector.views.wording import settings
from bisector.views.wording.figures import count, spread
from bisector.views.wording.scales import RateScale
from bisector.views.wording.symptoms import symptom_words

_MOST_BARS = 40
_MOST_DOTS = 40
_LONGEST_RECORD = 80


def chart(state: State) -> list[Block]:
    """The chart with a bar for each configuration, and its notes."""
    tried = configurations(state, None)
    if not tried:
        return []
    most_boots = sorted(tried, key=lambda c: (bool(c.flips), -len(c.boots)))[:_MOST_BARS]
    shown = sorted(most_boots, key=lambda c: (cured(state, c.boots[0]), len(c.flips)))
    scale = symptom_words(state).scale
    extents = [x for c in shown for x in (*(scale.extent(c) or ()), *_each_boot(scale, c))]
    ticks = _ticks(min([0, *extents]), max([0, *extents]))
    records = list(dict.fromkeys(name for c in shown for name in c.records))
    blocks: list[Block] = [
        Chart(
            scale.axis,
            [(i / (len(ticks) - 1), scale.tick(tick)) for i, tick in enumerate(ticks)],
            (*scale.head, "Boots", *records),
            [_bar(state, c, ticks, records) for c in shown],
        ),
        Paragraph(styled(scale.note), "note"),
    ]
    if left_out := len(tried) - len(shown):
        more = count(left_out, "other configuration")
        blocks.append(Paragraph(say("`result.json` also has {}.", more), "note"))
    return blocks


def _each_boot(scale: RateScale, tally: Tally) -> list[float]:
    each = (Tally((boot,), symptom=tally.symptom) for boot in tally.boots[:_MOST_DOTS])
    return [found[1] for found in map(scale.extent, each) if found]


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that cover the range in five steps or so."""
    width = (high - low) or 1.0
    unit = 10.0 ** math.floor(math.log10(width / 5))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times * 5 >= width * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [round(i * step, 12) for i in range(first, max(last, first + 1) + 1)]


def _bar(state: State, tried: Configuration, ticks: list[float], records: list[str]) -> Bar:
    def along(value: float) -> float:
        return (value - ticks[0]) / (ticks[-1] - ticks[0])

    scale = symptom_words(state).scale
    found = scale.extent(tried)
    low, point, high = map(along, found) if found else (0.0, 0.0, 0.0)
    tone: Tone = "good" if cured(state, tried.boots[0]) else "plain" if tried.flips else "notable"
    return Bar(
        _label(state, tried),
        point if found else None,
        low,
        high,
        list(map(along, _each_boot(scale, tried))),
        tone,
        [
            *scale.cells(tried),
            say("{}", len(tried.boots)),
            *(_record(tried.records.get(name, [])) for name in records),
        ],
    )


def _label(state: State, tried: Configuration) -> Phrase:
    """A lone flip is spelled out: `enforce_eager` may well be what removes `--enforce-eager`."""
    flips = settings.flipped(state, tried.flips, 3)
    toggles = [state.outline.toggles.get(name) for name in tried.flips]
    if len(toggles) == 1 and toggles[0] and not toggles[0].values:
        return say("{}: {}", flips, settings.action(state.outline, list(tried.flips)))
    return flips or styled("as found", "notable")


def _record(answers: list[CheckResult]) -> Phrase:
    if values := [value for answer in answers for value in answer.samples]:
        return styled(spread(values))
    said = Counter(answer.detail[:_LONGEST_RECORD] or answer.status for answer in answers)
    return joined((styled(text) for text, _ in said.most_common(3)), "; ")
