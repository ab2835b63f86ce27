"""Reads a unified diff line by line, for colouring, and shortens long lines round what changed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Literal

from bisector.views.document import harmless

Kind = Literal["header", "hunk", "added", "removed", "context"]

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_WORD = re.compile(r"\s*[^\s,]+,?|\s*,")  # a comma also parts a long JSON value
_LONG = 72
_CONTEXT = 2  # words on each side of a change
_MOST_WORDS = 2000  # comparing takes quadratic time


@dataclass(frozen=True)
class DiffLine:
    """One line of a diff, with its place in the file."""

    kind: Kind
    text: str
    file: str
    number: int  # as found


def diff_lines(diff: str) -> list[DiffLine]:
    """Splits a diff. Hunks are counted out, as a removed `-- comment` looks like a header."""
    lines = []
    file, number, owed = "", 0, 0
    for raw in diff.removesuffix("\n").split("\n") if diff else ():
        text = harmless(raw.removesuffix("\r"))
        kind: Kind = "header"
        if hunk := _HUNK.match(text):
            kind, number, owed = "hunk", int(hunk[1]), int(hunk[2] or 1) + int(hunk[3] or 1)
        elif text.startswith("--- ") and owed <= 0:
            file = text[4:].partition("\t")[0]
        elif text.startswith(("+", "-")) and not (text.startswith("+++ ") and owed <= 0):
            kind, owed = "added" if text[0] == "+" else "removed", owed - 1
        elif owed > 0 and not text.startswith("\\"):
            kind, owed = "context", owed - 2
        lines.append(DiffLine(kind, text, file, number))
        number += kind in ("removed", "context")
    return lines


def round_the_change(line: str, other: str) -> str:
    """A long line with `[...]` for what it shares with `other`. No change is ever left out."""
    words, others = _WORD.findall(line), _WORD.findall(other)
    if len(line) <= _LONG or words == others or len(words) + len(others) > _MOST_WORDS:
        return line
    matcher, ends = SequenceMatcher(None, words, others, autojunk=False), (len(words), len(others))
    for kind, start, end, other_start, other_end in reversed(matcher.get_opcodes()):
        start += _CONTEXT if start or other_start else 1  # the first word says what the line is
        end -= _CONTEXT if (end, other_end) != ends else 0
        if kind == "equal" and end - start > 1:
            words = [*words[:start], " [...]", *words[end:]]
    return "".join(words)


def shortened(changed: Sequence[DiffLine]) -> list[DiffLine]:
    """A file's removed and added lines, each shortened against the one that takes its place."""
    removed, added = ([x for x in changed if x.kind == kind] for kind in ("removed", "added"))
    texts = {}
    for old in removed:
        # An added line has the number of the first line after those that it replaces.
        near = (new for new in added if 0 <= new.number - old.number <= len(removed))
        pairs = ((new, round_the_change(old.text[1:], new.text[1:])) for new in near)
        if best := min(pairs, key=lambda pair: len(pair[1]), default=None):
            new, brief = best
            if new not in texts:
                texts[old] = f"-{brief}"
                texts[new] = f"+{round_the_change(new.text[1:], old.text[1:])}"
    return [replace(line, text=texts.get(line, line.text)) for line in changed]
