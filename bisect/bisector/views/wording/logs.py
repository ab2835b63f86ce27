"""The log lines that tell boots with the symptom from boots without it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from bisector.journal import findings
from bisector.journal.log_lines import COMPARED, calmness
from bisector.journal.rates import contrast
from bisector.journal.state import BootRecord, State
from bisector.views.document import Block, Excerpt, Excerpts, Paragraph, Phrase, Tone, say
from bisector.views.wording.figures import count

_MOST_LINES = 12
_FEWEST_BOOTS = 2  # that have a line, if there are so many: one boot's lines may be chance
_USUAL = 0.6  # the share of its side's boots in which a line must be
_FRAME = re.compile(r'^\s|\s{4}|File "')  # of a stack trace, which would crowd out all else

Line = tuple[str, str]  # a service and a shape


@dataclass(frozen=True)
class _Side:
    """The boots with the symptom, or those without it."""

    name: str
    tone: Tone
    boots: Sequence[BootRecord]
    lines: Sequence[tuple[Line, int]]  # its own, each with how many boots have it


def log_differences(state: State) -> list[Block]:
    """The report's section: each side's own lines, and how they were found."""
    sides = _sides(state)
    if not sides:
        return []
    bad, good = (count(len(side.boots), f"{side.name} boot") for side in sides)
    if not any(side.lines for side in sides):
        alike = say("No line was found that tells the {} from the {}.", bad, good)
        return [Paragraph(alike), *_notes(sides)]
    compared = say("This compares {} with {}. Each line says how many of them have it.", bad, good)
    shown = [_excerpt(state, side, _MOST_LINES, counted=True) for side in sides if side.lines]
    return [Paragraph(compared), *(Excerpts([each]) for each in shown), *_notes(sides)]


def log_excerpts(state: State, most: int) -> list[Excerpt]:
    """The first few of each side's own lines."""
    return [_excerpt(state, side, most, counted=False) for side in _sides(state) if side.lines]


def _sides(state: State) -> list[_Side]:
    bad, good = ([boot for boot in boots if boot.logs] for boots in contrast(state))
    if not (bad and good):
        return []
    causes = [name for cause in findings.causes(state) for name in cause]
    # Each cure may leave its own trace, which the boots of another cure lack.
    by_cure = [[boot for boot in good if name in boot.start.flips] for name in causes]
    return [
        _Side("slow" if state.outline.metric else "failing", "bad", bad, _own(state, [bad])),
        _Side("cured" if causes else "clean", "good", good, _own(state, [good, *by_cure])),
    ]


def _tally(boots: Sequence[BootRecord]) -> Counter[Line]:
    return Counter(
        (name, shape) for boot in boots for name, log in boot.logs.items() for shape in log.shapes
    )


def _own(state: State, groups: Sequence[Sequence[BootRecord]]) -> list[tuple[Line, int]]:
    """The lines that are usual in any group and in no boot outside the first, which has all."""
    fewest = min(_FEWEST_BOOTS, len(groups[0]))
    usual = {
        line
        for group in groups
        for line, boots in _tally(group).items()
        if boots >= max(fewest, _USUAL * len(group)) and line[1] in state.log_lines
    }
    inside = {boot.id for boot in groups[0]}
    usual -= _tally([boot for boot in state.telling_boots() if boot.id not in inside]).keys()
    own = [(line, boots) for line, boots in _tally(groups[0]).items() if line in usual]

    def interest(each: tuple[Line, int]) -> tuple[bool, int, int]:
        text = state.log_lines[each[0][1]]
        return bool(_FRAME.search(text)), calmness(text), -each[1]

    return sorted(own, key=interest)


def _excerpt(state: State, side: _Side, most: int, counted: bool) -> Excerpt:
    is_several, width = len(state.outline.services) > 1, len(str(len(side.boots)))
    rows = [
        f"{boots:>{width}}  " * counted + f"{service}: " * is_several + state.log_lines[shape]
        for (service, shape), boots in side.lines[:most]
    ]
    more: list[Phrase] = []
    if (left := len(side.lines) - most) > 0 and counted:
        more = [say("And {}.", count(left, "more line"))]
    return Excerpt(say("Only {} boots log", side.name), side.tone, "\n".join(rows), more)


def _notes(sides: Sequence[_Side]) -> list[Block]:
    said = (
        f"Lines that differ only in numbers, times and ids, or after {COMPARED} characters, "
        "count as one, and the first is shown. "
        "A line may be an effect of the flip, and have nothing to do with the cause."
    )
    boots = [boot for side in sides for boot in side.boots]
    if cut := sum(not all(log.is_whole for log in boot.logs.values()) for boot in boots):
        said += f" In {count(cut, 'boot')}, only the start and the end of a long log were read."
    return [Paragraph(say("{}", said), "note")]
