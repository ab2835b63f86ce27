"""The failure rate, lifetime or metric under the flips that matter, with what was recorded."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, product

from bisector.journal import findings
from bisector.journal.rates import Configuration, Tally, configurations, cured, tally
from bisector.journal.state import State
from bisector.model.check_result import CheckResult
from bisector.search.history import Flips
from bisector.views.document import Bar, Block, Chart, Paragraph, Phrase, Tone, joined, say, styled
from bisector.views.wording import settings
from bisector.views.wording.figures import spread
from bisector.views.wording.scales import RateScale
from bisector.views.wording.symptoms import symptom_words

_MOST_BARS = 20
_FEW = 3  # so few other configurations are not pooled
_POOLS: tuple[tuple[str, Tone], ...] = (
    ("all other flips", "plain"),
    ("a cure, among other flips", "good"),
)
_LONGEST_ACTION = 60
_PARTIAL = ("reduces", "delays", "worsens", "masks")
_MOST_DOTS = 40
_LONGEST_RECORD = 80


@dataclass(frozen=True)
class _Row:
    """The boots of one bar."""

    label: Phrase
    tone: Tone
    tally: Tally


def chart(state: State) -> list[Block]:
    """The chart, and its notes."""
    rows = _rows(state)
    if not rows:
        return []
    scale, shown = symptom_words(state).scale, [row.tally for row in rows]
    extents = [x for c in shown for x in (*(scale.extent(c) or ()), *_each_boot(scale, c))]
    ticks = _ticks(min([0, *extents]), max([0, *extents]))
    records = list(dict.fromkeys(name for c in shown for name in c.records))
    return [
        Chart(
            scale.axis,
            [(i / (len(ticks) - 1), scale.tick(tick)) for i, tick in enumerate(ticks)],
            (*scale.head, "Boots", *records),
            [_bar(scale, row, ticks, records) for row in rows],
        ),
        Paragraph(styled(scale.note), "note"),
    ]


def _rows(state: State) -> list[_Row]:
    """As found, each cure, each partial effect, and the rest pooled. A boot is in one row."""
    left, rows = configurations(state, None), list[_Row]()

    def take(label: Phrase, tone: Tone, these: Sequence[Configuration]) -> None:
        if these:
            left[:] = [each for each in left if not any(each is taken for taken in these)]
            rows.append(_Row(label, tone, tally(state, (b for c in these for b in c.boots))))

    def is_cured(tried: Configuration) -> bool:
        return cured(state, tried.boots[0])

    def take_each(these: Sequence[Configuration]) -> None:
        for each in these:
            take(_label(state, each.flips), "good" if is_cured(each) else "plain", [each])

    take(styled("as found", "notable"), "notable", [each for each in left if not each.flips])
    named = _named(state)
    take_each(sorted((c for c in left if c.flips.keys() in named), key=_by_flips)[:_MOST_BARS])
    alone = {name for row in rows for name in row.tally.boots[0].start.flips}
    for name, finding in findings.toggles(state).items():
        if finding in _PARTIAL and name not in alone and len(rows) < _MOST_BARS:
            these = [each for each in left if name in each.flips and not is_cured(each)]
            take(say("`{}`, among other flips", name), "plain", these)
    for label, tone in _POOLS:
        pool = [each for each in left if is_cured(each) == (tone == "good")]
        if len(pool) <= _FEW and all(len(each.flips) <= 2 for each in pool):
            take_each(pool)
        else:
            take(say(label), tone, pool)
    return sorted(rows, key=lambda row: row.tone == "good")


def _named(state: State) -> list[set[str]]:
    """The sets of flips that the answer speaks of."""
    verdict, found = state.verdict, findings.toggles(state)
    named = [state.outline.change, findings.fix(state) or ()]
    named += [[name] for name in found if found[name] in ("cause", *_PARTIAL)]
    named += [cure.toggles for cure in findings.cures(state)]
    if verdict:
        named += [verdict.suspect, verdict.partial.toggles if verdict.partial else ()]
        named += islice(product(*verdict.causes), _MOST_BARS)
    needs = verdict.start_with if verdict else {}
    company = ({*each, *(other for n in each for other in needs.get(n, ()))} for each in named)
    return [*map(set, named), *company]


def _by_flips(tried: Configuration) -> tuple[int, list[tuple[str, int]]]:
    return len(tried.flips), sorted(tried.flips.items())


def _each_boot(scale: RateScale, whole: Tally) -> list[float]:
    each = (Tally((boot,), symptom=whole.symptom) for boot in whole.boots[:_MOST_DOTS])
    return [found[1] for found in map(scale.extent, each) if found]


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that cover the range in five steps or so."""
    width = (high - low) or 1.0
    unit = 10.0 ** math.floor(math.log10(width / 5))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times * 5 >= width * 0.999)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [round(i * step, 12) for i in range(first, max(last, first + 1) + 1)]


def _bar(scale: RateScale, row: _Row, ticks: list[float], records: list[str]) -> Bar:
    def along(value: float) -> float:
        return (value - ticks[0]) / (ticks[-1] - ticks[0])

    tried = row.tally
    found = scale.extent(tried)
    low, point, high = map(along, found) if found else (0.0, 0.0, 0.0)
    return Bar(
        row.label,
        point if found else None,
        low,
        high,
        list(map(along, _each_boot(scale, tried))),
        row.tone,
        [
            *scale.cells(tried),
            say("{}", len(tried.boots)),
            *(_record(tried.records.get(name, [])) for name in records),
        ],
    )


def _label(state: State, flips: Flips) -> Phrase:
    """A lone flip is spelled out: `enforce_eager` may well be what removes `--enforce-eager`."""
    named = settings.flipped(state, flips, 4)
    toggles = [state.outline.toggles.get(name) for name in flips]
    if len(toggles) == 1 and toggles[0] and not toggles[0].values:
        action = settings.action(state.outline, list(flips))
        if sum(len(span.text) for span in action) <= _LONGEST_ACTION:
            return action if named[0] in action else say("{}: {}", named, action)
    return named


def _record(answers: list[CheckResult]) -> Phrase:
    if values := [value for answer in answers for value in answer.samples]:
        return styled(spread(values))
    said = Counter(answer.detail[:_LONGEST_RECORD] or answer.status for answer in answers)
    return joined((styled(text) for text, _ in said.most_common(3)), "; ")
