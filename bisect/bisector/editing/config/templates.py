"""Lets the parsers read a template: Helm's, Jinja's or ERB's tags, and `${NAME}`."""

import re

_TAG = r"\{\{(?s:.*?)\}\}|\{%(?s:.*?)%\}|\{#(?s:.*?)#\}|<%(?s:.*?)%>"
_TAGS = re.compile(rf"(?>{_TAG})|\$\{{[^{{}}\n]*\}}")
_LINE_OF_TAGS = re.compile(rf"^[ \t]*(?:(?>{_TAG})[ \t]*)+(?=\r?$)", re.MULTILINE)
_OPENS = r"(?:\{[{%]|<%)-?\s*(?:if|for|range|with|unless)\b|^[ \t]*\.if\b"
_CLOSES = r"(?:\{[{%]|<%)-?\s*end(?:if|for)?\s*-?(?:[}%]\}|%>)|^[ \t]*\.endif\b"
_BRANCHING = re.compile(f"({_OPENS})|{_CLOSES}", re.MULTILINE)


def masked(text: str) -> str:
    """Text of the same length, with spaces for lines of tags and a number for any other tag."""
    text = _LINE_OF_TAGS.sub(lambda line: re.sub(r"[^\r\n]", " ", line[0]), text)
    return _TAGS.sub(lambda tag: "1" * len(tag[0]), text)


def open_branch(text: str, offset: int) -> int | None:
    """The line of the innermost `if` or loop that the offset lies in."""
    opened = []
    for tag in _BRANCHING.finditer(text, 0, offset):
        if tag[1]:
            opened.append(tag.start())
        elif opened:
            opened.pop()
    return text.count("\n", 0, opened[-1]) + 1 if opened else None
