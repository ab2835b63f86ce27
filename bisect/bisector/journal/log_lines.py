"""Log lines by their shape, so that boots can be compared whatever their numbers and times."""

import re
import zlib
from collections.abc import Iterable

from bisector.remote.keeper.excerpts import CUT, start_of

LONGEST = 240  # of a line that is kept
COMPARED = 160  # less, so that two lines differ only where that can be seen
_LOOKED_AT = 1000
NEAR_THE_END = 1000  # lines. Each of a server's processes may print a stack trace

_DRAWING = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\u2580-\u259f]")  # colours and progress bars
_VARYING = re.compile(
    r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|0x[0-9a-f]+|(?=[a-f]*\d)[0-9a-f]{6,})\b"
    r"|(?<![^\W_])(?=[A-Za-z]{0,40}\d)[A-Za-z0-9]{12,}"  # an id
    r"|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|[AP]M)\b"
    r"|\d+(?: ?(?:[mnuµ]?s|[kKMGT]i?B)\b)?"
)
_SEVERAL = re.compile(r"-?#(?:[ ,.:/+T-]*#)*")
_ALARMS = (  # the gravest first
    re.compile(
        r"(?i:out of memory|\boom\b|segfault|segmentation fault|illegal (?:memory|instruction)"
        r"|core dumped|\bpanic|\bfatal\b|assert\w* fail)|\w(?:Error|Exception): \S"
    ),
    re.compile(r"(?i)\b(?:error|exception|fail|abort|kill|crash|critical|timed? ?out|cannot)"),
    re.compile(r"(?i)\bwarn"),
)


def lines_of(log: str) -> list[str]:
    """A log's lines, without colours, blank lines and the mark of a cut."""
    lines = (line.rstrip() for line in _DRAWING.sub("", log).splitlines())
    return [line for line in lines if line.strip() not in ("", CUT)]


def shape(line: str) -> str:
    """The start of a line, with `#` for each number, time and id."""
    plain = _VARYING.sub("#", " ".join(line[:_LOOKED_AT].split()))
    return _SEVERAL.sub("#", plain)[:COMPARED]


def shape_id(line: str) -> str:
    """A short name for a line's shape. Journals store it, so it must not change."""
    return format(zlib.crc32(shape(line).encode("utf-8", "replace")), "08x")


def distinct(lines: Iterable[str]) -> list[str]:
    """The first line of each shape, in order."""
    first: dict[str, str] = {}
    for line in lines:
        first.setdefault(shape(line), line)
    return list(first.values())


def calmness(line: str) -> int:
    """0 for a line that names a fatal error, and more for one that is less alarming."""
    return next(
        (rank for rank, alarm in enumerate(_ALARMS) if alarm.search(line, 0, _LOOKED_AT)),
        len(_ALARMS),
    )


def telling_end(log: str, most: int) -> str:
    """A log's last line, and the most alarming before it. A crash is seldom explained last."""
    lines = lines_of(log)[-NEAR_THE_END:]
    latest = {shape(line): index for index, line in enumerate(lines)}.values()
    last = len(lines) - 1
    ranked = sorted(latest, key=lambda at: (at != last, calmness(lines[at]), -at))
    alarming = [at for at in ranked if calmness(lines[at]) < len(_ALARMS)]
    chosen = sorted(
        {last, *alarming[: most - (last not in alarming)]} if alarming else ranked[:most]
    )
    return "\n".join(
        f"{CUT} " * (at > chosen[0] and at - 1 not in chosen) + start_of(lines[at], LONGEST)
        for at in chosen
    )
