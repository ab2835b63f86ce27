"""Reads a text file however it was saved."""

import codecs
import re
from pathlib import Path

from bisector.parsing.node import SourceFile, Spot
from bisector.parsing.problems import Problems

_MARKS = (  # UTF-32's mark starts with UTF-16's, so it comes first
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class Unreadable(Exception):
    """A file cannot be read. The message names it, the cause and the next step."""


def read_source(path: Path, most_bytes: int, problems: Problems) -> SourceFile:
    """Reads and decodes a text file. Raises Unreadable."""
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        raise Unreadable(f"Cannot read {path} ({why}). Check the path.") from None
    if len(data) > most_bytes:
        raise Unreadable(
            f"{path} is larger than the limit of {most_bytes // 2**20} MB. "
            "Check that it is the right file, or shorten it."
        )
    encoding = _encoding(data)
    try:
        return _source(path, data.decode(encoding))
    except UnicodeDecodeError as error:
        if encoding != "utf-8":
            raise Unreadable(
                f"{path} starts as {encoding.upper()} but is damaged at byte {error.start}. "
                "Save it again as UTF-8."
            ) from None
        offset = len(_source(path, data[: error.start].decode()).text)
    source = _source(path, _legacy(data))
    _warn_of_guess(source.spot_at(offset), source.text[offset], problems)
    return source


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows by the zero byte beside each ASCII character.
    even, odd = data[0:400:2].count(0), data[1:400:2].count(0)
    if max(even, odd) > len(data[:400]) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _legacy(data: bytes) -> str:
    """Only the bytes that are not UTF-8 are guessed at, since files get pasted together."""
    return re.sub(
        "[\udc80-\udcff]",
        lambda found: bytes([ord(found[0]) - 0xDC00]).decode("cp1252", "replace"),
        data.decode(errors="surrogateescape"),
    )


def _warn_of_guess(spot: Spot, char: str, problems: Problems) -> None:
    problems.warn(
        spot,
        f"This file is not UTF-8. It was read as Windows-1252, which makes this character "
        f"{char!r}. Save it as UTF-8 to be sure.",
    )


def _source(path: Path, text: str) -> SourceFile:
    return SourceFile(str(path), text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
