"""report.md, for pasting into a ticket. It is GitHub's Markdown: tables and fenced diffs."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from bisector.journal.state import State
from bisector.views import document as d
from bisector.views.diffs import diff_lines
from bisector.views.wording.report import report

_BAR_WIDTH = 21
_GRID_BOOTS = 30  # to a line
# An underscore inside a word is no markup. `www.` and `://` would make links, and `@` mentions.
_MARKUP = re.compile(r"[\\`*\[\]<>&~|#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.I)
_LIST_MARKER = re.compile(r"^\s*(\d*)([-+=.)])(?=[\s=-]|$)")


def markdown_report(state: State) -> str:
    """The text of report.md."""
    whole = report(state)
    parts = [
        f"# {_inline(whole.name)}: {whole.outcome.text}",
        f"> {_start(whole.question)}" if whole.question else "",
        *map(_block, whole.answer),
        f"It took {_inline(whole.cost)}.",
    ]
    for section in (*whole.summary, *whole.sections):
        parts += [f"## {section.title}", *map(_block, section.blocks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _block(block: d.Block) -> str:
    match block:
        case d.Paragraph(weight="lead"):
            return f"**{_inline(block.text).strip()}**"
        case d.Paragraph():
            return _start(block.text)
        case d.Bullets():
            return "\n".join(f"- {_start(item)}" for item in block.items)
        case d.Table():
            return _table(block.head, block.rows)
        case d.Diff():
            return _fenced((line.text for line in diff_lines(block.text)), "diff")
        case d.Verbatim():
            return _fenced(block.lines, "text")
        case d.Excerpts():
            return "\n\n".join(part for each in block.items for part in _excerpt(each))
        case d.Chart():
            axis = f"{block.title}, {block.ticks[0][1]} to {block.ticks[-1][1]}"
            rows = [(bar.label, _bar(bar), *bar.figures) for bar in block.bars]
            return _table(("Flipped", axis, *block.head), rows)
        case d.Grid():
            return _fenced(_grid(block), "text")


def _excerpt(excerpt: d.Excerpt) -> list[str]:
    notes = [_start(d.joined(excerpt.notes, d.BREAK))] if excerpt.notes else []
    return [f"{_start(excerpt.title)}:", _fenced(excerpt.lines, "text"), *notes]


def _inline(phrase: d.Phrase, in_table: bool = False) -> str:
    parts = []
    for style, spans in groupby(phrase, lambda s: s.style if s.style in ("code", "break") else ""):
        text = "".join(span.text for span in spans)
        if style == "code":
            parts.append(_code(text.replace("|", r"\|") if in_table else text))
        else:
            parts.append("<br>" if style else _MARKUP.sub(r"\\\g<0>", text))
    return "".join(parts)


def _start(phrase: d.Phrase) -> str:
    """For the start of a line, where more characters are markup."""
    return _LIST_MARKER.sub(r"\1\\\2", _inline(phrase)).strip()


def _code(text: str) -> str:
    fence = _fence(text, 1)
    pad = " " if text.strip() and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _fenced(lines: Iterable[str], language: str) -> str:
    text = "\n".join(lines)
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _table(head: Sequence[str], rows: Sequence[Sequence[d.Phrase]]) -> str:
    cells = [[_inline(cell, in_table=True) for cell in row] for row in (map(d.styled, head), *rows)]
    cells.insert(1, ["---"] * len(head))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _bar(bar: d.Bar) -> d.Phrase:
    if bar.point is None:
        return ()
    low, point, high = (round(x * (_BAR_WIDTH - 1)) for x in (bar.low, bar.point, bar.high))
    cells = ("●" if i == point else "━" if low <= i <= high else "·" for i in range(_BAR_WIDTH))
    return d.styled("".join(cells), "code")


def _grid(grid: d.Grid) -> list[str]:
    rows = [("boot", list(grid.numbers))] + [
        (d.harmless(row.name), [mark.glyph for mark in row.marks])
        for row in (*grid.summaries, *grid.toggles)
    ]
    margin = max(len(name) for name, _ in rows)
    width = max(len(cell) for _, cells in rows for cell in cells) + 1
    lines = []
    for start in range(0, len(grid.numbers), _GRID_BOOTS):
        for name, cells in rows:
            shown = cells[start : start + _GRID_BOOTS]
            lines.append(name.ljust(margin) + "".join(cell.rjust(width) for cell in shown))
        lines.append("")
    return [*lines, *(f"{mark.glyph} {d.harmless(mark.meaning)}" for mark in grid.legend)]
