"""Reads a unified diff line by line, for colouring."""

import re
from dataclasses import dataclass
from typing import Literal

from bisector.views.document import harmless

Kind = Literal["header", "hunk", "added", "removed", "context"]

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")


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
