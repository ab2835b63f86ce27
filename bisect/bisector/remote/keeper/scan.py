"""Reads output of any size in fixed memory: tallies patterns over all of it and keeps its end."""

from __future__ import annotations

import codecs
import dataclasses
import math
import re

from . import excerpts
from .messages import Pattern, Tally
from .timer import time_limit

BLOCK = 4 << 20
REGEX_SECONDS = 10.0  # for one pattern on one block; an honest one needs a hundredth of that

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z])")
_GROUPED = re.compile(r"-?\d{1,3}(,\d{3})+(\.\d+)?")


def clean(data: bytes) -> str:
    """Text without colour codes, carriage returns or byte-order marks."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else "utf-8", "replace").replace("\ufeff", "")
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Tallies:
    """The running totals of several patterns over one output."""

    def __init__(self, patterns: tuple[Pattern, ...]) -> None:
        self.patterns = patterns
        self.totals = [Tally() for _ in patterns]

    def add(self, text: str) -> None:
        """Counts the matches in some more whole lines."""
        for index, pattern in enumerate(self.patterns):
            with time_limit(REGEX_SECONDS, f"the regex {pattern.regex!r}"):
                count = _count_lines if pattern.within is not None else _count_matches
                self.totals[index] = count(pattern, text, self.totals[index])


class Scanner:
    """Reads one stream: it keeps the end, and gives whole lines to the tallies in blocks."""

    def __init__(self, tallies: Tallies, keep: int) -> None:
        self._tallies = tallies
        self._keep = keep
        self._pending = bytearray()
        self._end = bytearray()
        self.size = 0

    def feed(self, data: bytes) -> None:
        """Takes the next bytes of the stream."""
        self.size += len(data)
        self._end += data
        del self._end[: max(0, len(self._end) - self._keep)]
        if self._tallies.patterns:
            self._pending += data
        if len(self._pending) >= BLOCK:
            whole = self._pending.rfind(b"\n") + 1 or len(self._pending)
            self._tallies.add(clean(bytes(self._pending[:whole])))
            del self._pending[:whole]

    def finish(self) -> str:
        """Tallies what is left, and returns the end of the stream as text."""
        if self._pending:
            self._tallies.add(clean(bytes(self._pending)))
        end = clean(bytes(self._end))
        return excerpts.after_cut(end) if self.size > len(self._end) else end


def _count_lines(pattern: Pattern, text: str, so_far: Tally) -> Tally:
    chosen = list(filter(re.compile(pattern.within or "").search, text.splitlines()))
    hits = list(filter(re.compile(pattern.regex).search, chosen))
    return Tally(so_far.count + len(hits), so_far.within + len(chosen))


def _count_matches(pattern: Pattern, text: str, so_far: Tally) -> Tally:
    count, line = so_far.count, so_far.line
    numbers: list[float] = []
    for found in re.finditer(pattern.regex, text, re.MULTILINE):
        if not count:
            line = _line_at(text, found.start())
        count += 1
        if pattern.numeric:
            number = to_number(next((group for group in found.groups() if group), found[0]))
            if number is not None:
                numbers.append(number)
    if not numbers:
        return dataclasses.replace(so_far, count=count, line=line)
    extremes = numbers + ([so_far.min, so_far.max] if so_far.numbers else [])
    return Tally(
        count=count,
        line=line,
        numbers=so_far.numbers + len(numbers),
        last=numbers[-1],
        min=min(extremes),
        max=max(extremes),
        sum=so_far.sum + sum(numbers),
    )


def _line_at(text: str, at: int) -> str:
    before = text[text.rfind("\n", 0, at) + 1 : at]
    return excerpts.end_of(before, 200) + excerpts.start_of(text[at:].partition("\n")[0], 200)


def to_number(text: str) -> float | None:
    """Parses a number, which may have commas between thousands. None unless it is finite."""
    text = text.strip().rstrip(".")  # `[\d.]+` also takes a sentence's full stop
    try:
        number = float(text.replace(",", "") if _GROUPED.fullmatch(text) else text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
