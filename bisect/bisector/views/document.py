"""What every view is made of. Text gets in through `say`, so none of it is ever markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["plain", "quiet", "good", "bad", "warning", "notable"]


@dataclass(frozen=True)
class Span:
    """A piece of text in one style."""

    text: str
    style: Tone | Literal["code", "break"] = "plain"


Phrase = tuple[Span, ...]
BREAK: Phrase = (Span("\n", "break"),)


def harmless(text: str) -> str:
    """Spells out whatever a terminal would obey or a page would hide."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)


def styled(text: str, style: Tone | Literal["code"] = "plain") -> Phrase:
    """Any text as a phrase in one style, made harmless."""
    rows = text.replace("\r\n", "\n").split("\n")
    return joined(((Span(harmless(row), style),) for row in rows if row), BREAK)


def say(template: str, *values: Phrase | str | int) -> Phrase:
    """Fills each {} in turn. Backticks mark code in the template, and mean nothing in a value."""
    spans: list[Span] = []
    remaining = iter(values)
    for index, part in enumerate(template.split("`")):
        pieces = part.split("{}")
        for piece in (pieces[0], *(x for after in pieces[1:] for x in (next(remaining), after))):
            style: Literal["code", "plain"] = "code" if index % 2 else "plain"
            spans += piece if isinstance(piece, tuple) else styled(str(piece), style)
    return tuple(spans)


def joined(phrases: Iterable[Phrase], between: str | Phrase = " ") -> Phrase:
    """The phrases that are not empty, with `between` between them."""
    separator = (Span(between),) if isinstance(between, str) else between
    spans: list[Span] = []
    for phrase in filter(None, phrases):
        spans += (*separator, *phrase) if spans else phrase
    return tuple(spans)


def listed(phrases: Sequence[Phrase], most: int | None = None) -> Phrase:
    """The phrases as a list in words: `a, b and c`, or `a, b and 9 more`."""
    if most is not None and len(phrases) > most:
        phrases = [*phrases[: most - 1], say("{} more", len(phrases) - most + 1)]
    return joined((joined(phrases[:-1], ", "), *phrases[-1:]), " and ")


def names(these: Iterable[str], most: int | None = None) -> Phrase:
    """Names as code, in a list in words."""
    return listed([styled(name, "code") for name in these], most)


@dataclass(frozen=True)
class Paragraph:
    """A block of prose."""

    text: Phrase
    weight: Literal["lead", "body", "note"] = "body"


@dataclass(frozen=True)
class Bullets:
    """A list with a bullet for each item."""

    items: Sequence[Phrase]


@dataclass(frozen=True)
class Table:
    """Rows of cells under a head."""

    head: Sequence[str]
    rows: Sequence[Sequence[Phrase]]


@dataclass(frozen=True)
class Diff:
    """A unified diff."""

    text: str


@dataclass(frozen=True)
class Verbatim:
    """Lines that are neither wrapped nor run together: output, or a command to copy."""

    text: str

    @property
    def lines(self) -> list[str]:
        """Its lines, made harmless."""
        return [harmless(line) for line in self.text.replace("\r\n", "\n").split("\n")]


@dataclass(frozen=True)
class Excerpt:
    """A piece of a reply, an output or a log, under a title."""

    title: Phrase
    tone: Tone
    text: str
    notes: Sequence[Phrase] = ()

    @property
    def lines(self) -> list[str]:
        """Its lines, made harmless."""
        return Verbatim(self.text.strip("\n") or "(nothing)").lines


@dataclass(frozen=True)
class Excerpts:
    """Excerpts to compare: side by side where there is room."""

    items: Sequence[Excerpt]


def told(template: str, *values: str) -> list[Paragraph | Verbatim]:
    """A sentence that ends in a message. The message's further lines are set apart."""
    first, _, rest = values[-1].replace("\r\n", "\n").strip("\n").partition("\n")
    sentence = Paragraph(say(template, *values[:-1], first))
    return [sentence, Verbatim(rest)] if rest else [sentence]


@dataclass(frozen=True)
class Bar:
    """A row of a chart. Positions run from 0 to 1 along the axis; None has nothing to draw."""

    label: Phrase
    point: float | None
    low: float
    high: float
    boots: Sequence[float]
    tone: Tone
    figures: Sequence[Phrase]


@dataclass(frozen=True)
class Chart:
    """Bars along one axis."""

    title: str
    ticks: Sequence[tuple[float, str]]
    head: Sequence[str]  # of each bar's figures
    bars: Sequence[Bar]


@dataclass(frozen=True)
class Mark:
    """A cell of a grid, and its entry in the legend."""

    glyph: str
    tone: Tone
    meaning: str


@dataclass(frozen=True)
class GridRow:
    """A row of a grid, with a mark for each boot."""

    name: str
    tone: Tone
    marks: Sequence[Mark]


@dataclass(frozen=True)
class Grid:
    """A table of marks, with a column for each boot."""

    numbers: Sequence[str]
    summaries: Sequence[GridRow]  # of the boot as a whole
    toggles: Sequence[GridRow]
    legend: Sequence[Mark]


Prose = Paragraph | Bullets | Table | Diff | Verbatim | Excerpts  # all that a terminal shows
Block = Prose | Chart | Grid


@dataclass(frozen=True)
class Section:
    """A titled part of a report."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    """A whole report, ready for any format."""

    name: Phrase
    question: Phrase
    outcome: Span
    answer: Sequence[Block]
    cost: Phrase
    summary: Sequence[Section]  # with the answer, the first screen
    sections: Sequence[Section]
