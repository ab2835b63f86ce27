"""The directives of a unit file and their words, quoted as systemd quotes them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from bisector.editing.document import Document, EditError
from bisector.editing.embedded import Escape, Piece
from bisector.editing.script.words import NAME

_COMMENTS = r"(?:[ \t]*[#;].*\n)*"
_CONTINUATION = re.compile(rf"\\\r?\n{_COMMENTS}")
_LINE = re.compile(
    rf"^[ \t]*(?:\[(?P<section>[^]\n]*)\]|(?P<key>\w[\w-]*)[ \t]*=[ \t]*"
    rf"(?P<value>(?:\\\r?\n{_COMMENTS}|\\.|[^\r\n])*))",
    re.MULTILINE,
)
_BLANKS = re.compile(rf"(?:[ \t]|{_CONTINUATION.pattern})*")
_ESCAPED = re.compile(r"""\\(?:[abfnrtvs\\"']|x[0-9a-fA-F]{2}|[0-7]{3}|u[0-9a-fA-F]{4})""")
_EXPANSION = re.compile(rf"%[A-Za-z]|\$\{{{NAME}\}}")
_PLAIN = re.compile(r"[\w@+=:,./-]+", re.ASCII)
_ENV_LINE = re.compile(
    rf"^[ \t]*({NAME})[ \t]*=[ \t]*"
    r"""((?:(?:"(?:\\.|[^"\\])*"|'[^']*')[ \t]*)*(?:\\\r?.|[^\r\n])*)""",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Directive:
    """One `Key=value` of the `[Service]` section, over all of its continued lines."""

    key: str
    start: int
    value_start: int
    end: int


def directives(document: Document, start: int, end: int) -> Iterator[Directive]:
    """The directives of the file that lies from `start` up to `end`."""
    section = ""
    for line in _LINE.finditer(document.text, start, end):
        if line["section"] is not None:
            section = line["section"]
        elif section == "Service":
            last = line.start("value") + len(line["value"].rstrip(" \t"))
            yield Directive(line["key"], line.start(), line.start("value"), last)


@cache
def escaper(quote: str, dollars: bool) -> Escape:
    """How text is written inside `quote`, which may be none. `dollars` says if `$` expands."""

    def escape(text: str) -> str:
        text = text.replace("\\", "\\\\").replace("%", "%%")
        text = text.replace("$", "$$") if dollars else text
        text = re.sub(f"[{quote}]" if quote else "[\"']", r"\\\g<0>", text)
        text = text if quote else text.replace(" ", "\\s")
        return "".join(f"\\x{ord(char):02x}" if char < " " else char for char in text)

    return escape


def quote(value: str, like: str = "", dollars: bool = True) -> str:
    """One word that means exactly `value`, in the quotes of `like` if it has some."""
    if "\0" in value:
        raise EditError("the value holds a NUL character, which no program can be given.")
    if like[:1] not in ("'", '"') and _PLAIN.fullmatch(value):
        return value
    mark = "'" if ('"' in value or like[:1] == "'") and "'" not in value else '"'
    return mark + escaper(mark, dollars)(value) + mark


def read_words(
    document: Document, start: int, end: int, dollars: bool
) -> Iterator[tuple[int, int, int, list[Piece]]]:
    """For each word: where the blanks before it begin, its start, its end, and its pieces."""
    text, at = document.text, start
    while True:
        blanks = _BLANKS.match(text, at, end)
        gap, at = at, blanks.end() if blanks else at
        if at >= end:
            return
        first, mark, pieces = at, "", list[Piece]()
        while at < end:
            joined = _CONTINUATION.match(text, at, end)
            if not mark and (joined or text[at] in " \t"):
                break
            if text[at] in (mark or "\"'"):
                mark, at = "" if mark else text[at], at + 1
                pieces.append(Piece("", at, at, escaper(mark, dollars)))
            else:
                pieces.append(_piece(text, at, joined, escaper(mark, dollars), dollars))
                at = pieces[-1].end
        if mark:
            raise EditError(f"the {mark} here is never closed.", document.line_of(first))
        yield gap, first, at, pieces


def _piece(
    text: str, at: int, joined: re.Match[str] | None, escape: Escape, dollars: bool
) -> Piece:
    if joined:
        return Piece(" ", at, joined.end(), escape)
    if escaped := _ESCAPED.match(text, at):
        char = " " if escaped[0] == "\\s" else escaped[0].encode().decode("unicode_escape")
        return Piece(char, at, escaped.end(), escape)
    if text.startswith("%%", at) or (dollars and text.startswith("$$", at)):
        return Piece(text[at], at, at + 2, escape)
    expansion = _EXPANSION.match(text, at)
    if expansion and (dollars or text[at] == "%"):
        return Piece(expansion[0], at, expansion.end(), escape, expands=True)
    after = at + 2 if text[at] == "\\" else at + 1  # an unknown escape stays as it is
    return Piece(text[at:after], at, after, escape)


def environment_lines(
    document: Document, start: int, end: int
) -> Iterator[tuple[str, int, int, list[Piece]]]:
    """For each variable of an `EnvironmentFile`: its name, and its value's span and pieces."""
    for line in _ENV_LINE.finditer(document.text, start, end):
        first, last = line.start(2), line.start(2) + len(line[2].rstrip(" \t"))
        yield line[1], first, last, list(_value_pieces(document.text, first, last))


def _value_pieces(text: str, at: int, end: int) -> Iterator[Piece]:
    mark, may_open = "", True
    while at < end:
        char, after = text[at], at + 1
        escape = _ENV_ESCAPES[mark]
        if char == mark or (not mark and may_open and char in "\"'"):
            mark = "" if mark else char
        elif mark != "'" and (joined := re.compile(r"\\\r?\n").match(text, at)):
            after = joined.end()
        elif (
            char == "\\" and after < end and (not mark or (mark == '"' and text[after] in '"\\`$'))
        ):
            after += 1
            yield Piece(text[at + 1], at, after, escape)
        elif mark or not (may_open and char in " \t"):
            may_open = may_open and bool(mark)
            yield Piece(char, at, after, escape)
        at = after


def _in_single_quotes(text: str) -> str:
    if "'" in text:
        raise ValueError("the value holds a ', and is in single quotes")
    return text


def _in_double_quotes(text: str) -> str:
    return re.sub(r'["\\`$]', r"\\\g<0>", text)


def _unquoted(text: str) -> str:
    if "\n" in text:
        raise ValueError("the value holds a line break, and is not in quotes")
    return re.sub(r"""^["']|\\""", r"\\\g<0>", text)


def environment_value(value: str) -> str:
    """A whole value, as it is written in an `EnvironmentFile`."""
    return value if _PLAIN.fullmatch(value) else f'"{_in_double_quotes(value)}"'


_ENV_ESCAPES: dict[str, Escape] = {"'": _in_single_quotes, '"': _in_double_quotes, "": _unquoted}
