"""Lets the parsers read a template: Helm's, Jinja's or ERB's tags, and `${NAME}`."""

import re
from itertools import accumulate

from bisector.editing.config.layout import next_line

_TAG = r"\{\{(?s:.*?)\}\}|\{%(?s:.*?)%\}|\{#(?s:.*?)#\}|<%(?s:.*?)%>"
_TAGS = re.compile(rf"(?>{_TAG})|\$\{{[^{{}}\n]*\}}")
_LINE_OF_TAGS = re.compile(rf"^[ \t]*(?:(?>{_TAG})[ \t]*)+(?=\r?$)", re.MULTILINE)
_OPENS = r"(?:\{[{%]|<%)-?\s*(?:if|for|range|with|unless)\b|^[ \t]*\.if\b"
_TURNS = r"(?:\{[{%]|<%)-?\s*(?:else|elif|elsif)\b|^[ \t]*\.el(?:se|if)\b"
_CLOSES = r"(?:\{[{%]|<%)-?\s*end(?:if|for)?\s*-?(?:[}%]\}|%>)|^[ \t]*\.endif\b"
_BRANCHING = re.compile(f"({_OPENS})|({_TURNS})|{_CLOSES}", re.MULTILINE)


def has_tags(text: str) -> bool:
    """Whether the text has a tag of a template engine."""
    return re.search(_TAG, text) is not None


def masked(text: str) -> str:
    """Text of the same length, with spaces for lines of tags and a number for any other tag."""
    text = _LINE_OF_TAGS.sub(lambda line: re.sub(r"[^\r\n]", " ", line[0]), text)
    return _TAGS.sub(lambda tag: "1" * len(tag[0]), text)


def branching(text: str) -> list[int]:
    """For each tag of an `if` or a loop: 1 if it opens one, -1 if it closes one, 0 for `else`."""
    return [1 if tag[1] else 0 if tag[2] else -1 for tag in _BRANCHING.finditer(text)]


def is_whole(text: str) -> bool:
    """Whether each `if` or loop that has a tag in the text has all of its tags there."""
    steps = branching(text)
    depths = accumulate(steps)
    is_inside = all(
        depth > 0 or step < 0 <= depth for step, depth in zip(steps, depths, strict=True)
    )
    return is_inside and not sum(steps)


def open_branches(text: str, offset: int) -> list[int]:
    """Where each branch or loop that the offset lies in begins, outermost first."""
    opened: list[int] = []
    for tag in _BRANCHING.finditer(text, 0, offset):
        if not tag[1] and opened:
            opened.pop()
        if tag[1] or tag[2]:
            opened.append(tag.start())
    return opened


def past_branches(text: str, offset: int, since: int) -> int:
    """The first start of a line, from `offset` on, that is in no branch opened after `since`."""
    while offset < len(text) and any(at > since for at in open_branches(text, offset)):
        offset = next_line(text, offset)
    return offset
