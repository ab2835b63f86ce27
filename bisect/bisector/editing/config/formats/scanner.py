"""Finds the live settings in the lines of a file whose format is not known."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'"""
_HEAD = re.compile(
    r"""[ \t]*(?:(?:export|-)[ \t]+(?=[\w"']))?
    (?:(?P<quote>["'])(?P<quoted>[^"'\n]+)(?P=quote)|(?P<plain>[\w$@][^\s=:;#{}"',]*))""",
    re.VERBOSE,
)
# In `bind :80` the colon is part of the value; in `a:b = 1`, part of a longer key.
_SEPARATOR = re.compile(
    r"""[ \t]*(?:=>|[:?]?=)[ \t]*
    |[ \t]*:(?:[ \t]+|$)
    |(?<=["'])[ \t]*:
    |:(?!\S*(?:[ \t]*=|:(?:\s|$)))
    |[ \t]+|$|(?=[;{])""",
    re.VERBOSE,
)
_REST_OF_KEY = re.compile(r"[ \t]+[A-Za-z][\w. -]*?(?=[ \t]+=(?:\s|$))")  # `max log size = 50`
_PIECE = re.compile(rf"(?<!\w)(?:{_QUOTED})|\$\{{\w+\}}|\\.|.")
_COMPLETE = re.compile(rf"{_QUOTED}|[\d.]+[A-Za-z]*|on|off|true|false")
_DIRECTIVE = re.compile(r"^[ \t]*[a-z][\w-]*[ \t][^=#\n][^#\n]*;[ \t}]*(?:#.*)?\r?$", re.MULTILINE)
_NESTED = re.compile(r"(?:[ \t]*(?:#.*)?\r?\n)*([ \t]*)(\S\s?)")


@dataclass(frozen=True)
class Setting:
    """One `key separator value`, with its offsets in the text."""

    key: str
    value: str
    start: int  # of the key, or of the `export` or `-` before it
    key_end: int
    value_start: int
    value_end: int
    end: int  # after any `;` or `,`, before any comment
    block: bool = False  # its value is a nested block, or goes on over more lines


def has_directives(text: str) -> bool:
    """Whether settings end in `;` and blocks are in braces, as nginx has them."""
    return _DIRECTIVE.search(text) is not None


def scan_lines(text: str) -> Iterator[Setting]:
    """Every live setting, in order. The later lines of a long value are passed over."""
    directives = has_directives(text)
    position = 0
    while position < len(text):
        line_end = _line_end(text, position)
        resume = line_end
        if text[position:line_end].lstrip().startswith("/*"):
            resume = _after(text, "*/", position)
        while setting := _setting_at(text, position, line_end, directives):
            yield setting
            if not directives:
                resume = _skip_continuation(text, setting, line_end)
                break
            position = setting.end
            while position < line_end and text[position] in "{} \t":
                position += 1
        position = _after(text, "\n", resume)


def _line_end(text: str, position: int) -> int:
    return position + len(text[position : _after(text, "\n", position)].rstrip("\r\n"))


def _after(text: str, mark: str, position: int) -> int:
    found = text.find(mark, position)
    return len(text) if found < 0 else found + len(mark)


def _setting_at(text: str, position: int, line_end: int, directives: bool) -> Setting | None:
    head = _HEAD.match(text, position, line_end)
    if not head:
        return None
    key, key_end = head["quoted"] or head["plain"], head.end()
    if not directives and (rest := _REST_OF_KEY.match(text, key_end, line_end)):
        key, key_end = key + rest[0], rest.end()
    separator = _SEPARATOR.match(text, key_end, line_end)
    if not separator:
        return None
    value_start = separator.end()
    stop = _value_stop(text, separator, line_end, directives)
    value = text[value_start:stop].rstrip()
    ended = directives and text.startswith(";", stop)
    end = stop + 1 if ended else value_start + len(value)
    if _ends_in_punctuation(value, separator[0], quoted_key=bool(head["quote"])):
        value = value[:-1].rstrip()
    start = head.end() - len(head[0].lstrip())
    if directives:
        block = not ended
    else:
        block = _is_unfinished(value) or (
            ":" in separator[0] and _has_nested_lines(text, start, line_end)
        )
    value_end = value_start + len(value)
    return Setting(key, value, start, key_end, value_start, value_end, end, block)


def _value_stop(text: str, separator: re.Match[str], line_end: int, directives: bool) -> int:
    """Where a comment, or a directive's `;` or `{`, ends the value."""
    for piece in _PIECE.finditer(text, separator.end(), line_end):
        at, spaced = piece.start(), text[piece.start() - 1] in " \t"
        if directives and piece[0] in ";{":
            return at
        # PostgreSQL and TOML need no space before a comment; in `.env`, `A=1#2` is one value.
        if piece[0] == "#" and (
            spaced or (separator[0] == " = " and _COMPLETE.fullmatch(text, separator.end(), at))
        ):
            return at
        if spaced and (text.startswith("// ", at) or (piece[0] == ";" and "=" in separator[0])):
            return at
    return line_end


def _ends_in_punctuation(value: str, separator: str, quoted_key: bool) -> bool:
    """Whether a last `;` or `,` belongs to the file's syntax rather than to the value."""
    if value.endswith(";"):
        return separator != "="
    return value.endswith(",") and (quoted_key or bool(_COMPLETE.fullmatch(value[:-1])))


def _open_brackets(value: str) -> int:
    bare = re.sub(rf"{_QUOTED}|#.*", "", value)
    return sum(map(bare.count, "[{(")) - sum(map(bare.count, "]})"))


def _open_quote(value: str) -> str:
    """The quote that opens the value and is not closed on its line."""
    for quote in ('"""', "'''", '"', "'"):
        if value.startswith(quote):
            return "" if quote in value[len(quote) :] else quote
    return ""


def _is_unfinished(value: str) -> bool:
    opens = value.startswith(("[", "(")) or value.endswith("{")
    return value.endswith("\\") or bool(_open_quote(value)) or (opens and _open_brackets(value) > 0)


def _has_nested_lines(text: str, start: int, line_end: int) -> bool:
    """Whether the next line belongs to this YAML key."""
    following = _NESTED.match(text, line_end)
    if not following or line_end == len(text):
        return False
    column = start - text.rfind("\n", 0, start) - 1
    if text.startswith("- ", start):
        return len(following[1]) > column + 2
    return len(following[1]) > column or (len(following[1]) == column and following[2] == "- ")


def _skip_continuation(text: str, setting: Setting, line_end: int) -> int:
    """The end of the last line of a long value, whose lines may look like settings."""
    if not setting.block:
        return line_end
    if quote := _open_quote(setting.value):
        closing = text.find(quote, line_end)
        return max(closing, line_end)
    indent = setting.start - text.rfind("\n", 0, setting.start) - 1
    if re.fullmatch(r"[|>][-+\d]*", setting.value):
        lines = rf"(?:\r?\n(?:[ \t]{{{indent + 1},}}.*|[ \t]*(?=\r?\n)))*"
    elif setting.value.endswith("\\"):
        lines = r"(?:\r?\n.*\\(?=\r?\n))*(?:\r?\n.*)?"
    else:
        return line_end
    skipped = re.compile(lines).match(text, line_end)
    return skipped.end() if skipped else line_end
