"""Lays blocks out as lines. Prose wraps at a terminal; commands and diffs never do."""

from collections.abc import Iterable, Iterator

from rich.cells import chop_cells, set_cell_size
from rich.console import Console
from rich.text import Text

from bisector.views import document as d
from bisector.views.diffs import DiffLine, diff_lines

_STYLES = {
    "code": "cyan",
    "quiet": "dim",
    "good": "green",
    "bad": "red",
    "warning": "yellow",
    "notable": "bold magenta",
    "added": "green",
    "removed": "red",
    "header": "dim",
    "hunk": "dim",
}
_WIDEST_PROSE = 100
_WIDEST_COLUMN = 26  # a longer cell gets a line to itself
_EXCERPT_ROWS = 6


def text(phrase: d.Phrase, style: str = "") -> Text:
    """A phrase with the terminal's colours."""
    return Text.assemble(*((s.text, _STYLES.get(s.style, "")) for s in phrase), style=style)


def hanging(console: Console, lead: Text, body: Text) -> Iterator[Text]:
    """`body` after `lead`, with its further lines set under its first."""
    rows = body.split(allow_blank=True)
    if console.is_terminal:
        rows = body.wrap(console, max(min(console.width, _WIDEST_PROSE) - lead.cell_len, 20))
    for index, row in enumerate(rows):
        line = (Text(" " * lead.cell_len) if index else lead) + row
        line.rstrip()
        yield line


def lines(console: Console, block: d.Prose, indent: int = 0) -> Iterator[Text]:
    """A block as the lines to print."""
    margin = Text(" " * indent)
    match block:
        case d.Paragraph():
            style = {"lead": "bold", "note": "dim"}.get(block.weight, "")
            yield from hanging(console, margin, text(block.text, style))
        case d.Bullets():
            for item in block.items:
                yield from hanging(console, margin + "- ", text(item))
        case d.Table():
            yield from _table(console, block, margin)
        case d.Diff():
            yield from (margin + diff_line(line) for line in diff_lines(block.text))
        case d.Verbatim():
            yield from (margin + line for line in block.lines)
        case d.Excerpts():
            for excerpt in block.items:
                yield from _excerpt(console, excerpt, margin)


def _excerpt(console: Console, excerpt: d.Excerpt, margin: Text) -> Iterator[Text]:
    """Only its start, since the ending must fit a screen. The reports have the rest."""
    yield from hanging(console, margin, text(excerpt.title) + ":")
    lead = margin + Text.assemble(("| ", _STYLES[excerpt.tone]))
    width = (
        max(min(console.width, _WIDEST_PROSE) - lead.cell_len, 20) if console.is_terminal else 200
    )
    shown = [line.expandtabs(4) for line in excerpt.lines if line.strip()]
    most = _EXCERPT_ROWS if excerpt.tone == "bad" else 2
    each = max(most // max(len(shown), 1), 1)
    rows = [row for line in shown[:most] for row in _rows(line, width, each)]
    yield from (lead + row for row in rows)


def _rows(line: str, width: int, most: int) -> list[str]:
    rows = chop_cells(line, width)
    return (
        rows
        if len(rows) <= most
        else [*rows[: most - 1], set_cell_size(rows[most - 1], width - 3) + "..."]
    )


def diff_line(line: DiffLine) -> Text:
    """A line of a diff, coloured by its kind."""
    return Text.assemble((line.text, _STYLES.get(line.kind, "")))


def _table(console: Console, table: d.Table, margin: Text) -> Iterator[Text]:
    """With no head and no rules. Only the last column wraps."""
    rows = [[text(cell) for cell in row] for row in table.rows]
    widths = [
        max((cell.cell_len for cell in column if cell.cell_len <= _WIDEST_COLUMN), default=0) + 2
        for column in zip(*(row[:-1] for row in rows), strict=True)
    ]
    for *first, last in rows:
        lead = margin.copy()
        for cell, width in zip(first, widths, strict=True):
            lead += cell + " " * max(width - cell.cell_len, 2)
        if lead.cell_len > (usual := margin.cell_len + sum(widths)):
            yield from hanging(console, margin, lead[margin.cell_len :])
            lead = Text(" " * usual)
        yield from hanging(console, lead, last)


def print_lines(console: Console, these: Iterable[Text]) -> None:
    """Prints lines without wrapping them again."""
    console.print(Text("\n").join(these), soft_wrap=True)


def print_blocks(console: Console, blocks: Iterable[d.Prose], indent: int = 0) -> None:
    """Prints blocks, one after another."""
    for block in blocks:
        print_lines(console, lines(console, block, indent))


def print_verbatim(console: Console, content: str, indent: int, style: str = "") -> None:
    """Prints text that may be copied, such as a command or a path, without wrapping it."""
    rows = text(d.styled(content), style).split()
    print_lines(console, (Text(" " * indent) + row for row in rows))


def print_heading(console: Console, title: str) -> None:
    """Prints a title after an empty line."""
    console.print()
    print_lines(console, [text(d.styled(title), "bold")])
