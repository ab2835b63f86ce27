"""Shortens text, and marks the cut.

Text is often shortened before it reaches the redactor, which could then no longer recognise a
secret that the cut went through. The mark tells it where to look for a piece of one.
"""

from __future__ import annotations

CUT = "..."


def start_of(text: str, length: int) -> str:
    """The first `length` characters."""
    return text if len(text) <= length else text[:length] + CUT


def end_of(text: str, length: int) -> str:
    """At most the last `length` characters."""
    return text if len(text) <= length else after_cut(text[-length:])


def after_cut(text: str) -> str:
    """Marks text whose start is missing, and drops a broken first line unless it is alone."""
    rest = text.partition("\n")[2]  # the name that gave a secret away may be what was cut off
    return f"{CUT}\n{rest}" if rest.strip() else CUT + text


def last_line(text: str, length: int = 200) -> str:
    """The start of the last line that is not blank."""
    return start_of(text.strip().rpartition("\n")[2], length)
