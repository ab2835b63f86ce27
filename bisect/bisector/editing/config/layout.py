"""Adds and removes entries in the layout that a text already has: by lines, or in brackets."""

import re
from collections.abc import Sequence

from bisector.editing.config.tree import Format, Node
from bisector.editing.document import Splice

_REST_OF_LINE = re.compile(r"[ \t]*(?:(?:#|;|//).*)?(?:\r?\n|\r?\Z)")
_COMMA = re.compile(r"(?:\s|(?:#|//).*\n|/\*(?s:.*?)\*/)*+,")
_SPACES = re.compile(r"[ \t]*")


def line_start(text: str, offset: int) -> int:
    """Where the line of that offset begins."""
    return text.rfind("\n", 0, offset) + 1


def next_line(text: str, offset: int) -> int:
    """Where the line after that offset begins, or the end of the text."""
    return text.find("\n", offset) + 1 or len(text)


def after_spaces(text: str, offset: int) -> int:
    """The first offset from there on that holds no space or tab."""
    found = _SPACES.match(text, offset)
    return found.end() if found else offset


def indent_at(text: str, offset: int) -> str:
    """The indentation of that offset's line."""
    start = line_start(text, offset)
    return text[start : after_spaces(text, start)]


def starts_line(text: str, offset: int) -> bool:
    """Whether only indentation stands before that offset."""
    return not text[line_start(text, offset) : offset].strip()


def ends_line(text: str, offset: int) -> bool:
    """Whether at most a comment follows that offset on its line."""
    return _REST_OF_LINE.match(text, offset) is not None


def cut(text: str, start: int, end: int) -> Splice:
    """Removes an entry, and its lines too if it has them to itself."""
    if starts_line(text, start) and ends_line(text, end):
        return Splice(line_start(text, start), next_line(text, end), "")
    return Splice(start, end, "")


def insert_lines(format: Format, at: int, lines: Sequence[str]) -> list[Splice]:
    """Inserts whole lines at the start of a line, or at the end of the text."""
    if not lines:
        return []
    added = Splice(at, at, "".join(line + format.newline for line in lines))
    if at and at == len(format.text) and not format.text.endswith("\n"):
        # A splice of its own, which several insertions then share.
        return [Splice(at, at, format.newline), added]
    return [added]


def rewrite_brackets(
    parent: Node, removed: Sequence[Node], added: Sequence[str], last_comma: bool = False
) -> list[Splice]:
    """Removes and adds the entries of `[a, b]` or `{a: 1, b: 2}`, and keeps the commas right."""
    text = parent.format.source
    entries = [child for child in parent.children if not child.merged]
    if not entries:
        at = parent.value_end - 1
        return [Splice(at, at, ", ".join(added) + "," * last_comma)]
    commas = {e: found.end() for e in entries if (found := _COMMA.match(text, e.end))}
    kept, last = [entry for entry in entries if entry not in removed], entries[-1]
    last_comma = last_comma or last in commas
    tail = commas.get(last, last.end)
    by_lines = starts_line(text, last.start) and ends_line(text, tail) and tail < parent.value_end
    made = []
    for entry in removed:
        end = commas.get(entry, entry.end)
        splice = cut(text, entry.start, end)
        if splice.end == end:
            is_trailing = bool(kept) and entry.start > kept[-1].start
            before = len(text[: entry.start].rstrip(" \t"))
            splice = (
                Splice(before, end, "")
                if is_trailing and not starts_line(text, entry.start)
                else Splice(entry.start, end if entry is last else after_spaces(text, end), "")
            )
        made.append(splice)
    # Two cuts may each have taken the spaces between them.
    for index in range(1, len(made)):
        made[index] = Splice(max(made[index].start, made[index - 1].end), made[index].end, "")
    if kept and kept[-1] in commas and not (added or last_comma):
        made.append(Splice(commas[kept[-1]] - 1, commas[kept[-1]], ""))
    needs_comma = bool(kept) and kept[-1] not in commas and bool(added or last_comma)
    if needs_comma:
        made.append(Splice(last.end, last.end, ","))
    if added and by_lines:
        indent = indent_at(text, last.start)
        lines = [f"{indent}{entry}," for entry in added]
        lines[-1] = lines[-1] if last_comma else lines[-1][:-1]
        made += insert_lines(parent.format, next_line(text, tail), lines)
    elif added:
        made.append(Splice(tail, tail, " " * bool(kept) + ", ".join(added) + "," * last_comma))
    return made
