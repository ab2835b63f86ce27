"""The rules for quotes, numbers and booleans that all formats share."""

import re

QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'"""
_NUMBER = re.compile(r"[-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_TRUTH = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


def is_number(text: str) -> bool:
    """Whether it is a decimal number, with no unit."""
    return _NUMBER.fullmatch(text) is not None


def is_boolean(text: str) -> bool:
    """Whether it is `true` or `false`, in any case."""
    return text.lower() in ("true", "false")


def is_null(text: str) -> bool:
    """Whether it is YAML's, JSON's or Python's word for no value."""
    return text in ("null", "Null", "NULL", "~", "None")


def is_literal(text: str) -> bool:
    """Whether it is a number, a boolean or null."""
    return is_number(text) or is_boolean(text) or is_null(text)


def truth(text: str) -> bool | None:
    """What `on`, `no`, `true` and their like mean. None for other text."""
    return _TRUTH.get(text.lower())


def quote_of(text: str) -> str:
    """The quote round the whole text, if it is one quoted string."""
    return text[0] if re.fullmatch(QUOTED, text, re.DOTALL) else ""


def unquoted(text: str) -> str:
    """The text without the quotes round it. Escapes are left as they are."""
    return text[1:-1] if quote_of(text) else text


def keeps_quotes(old: str, new: str) -> bool:
    """Whether `new` goes inside the quotes that `old` stood in."""
    # `0,1` and `1.2.3` are no words: what reads them expects text, also when it is `0` or `1.10`.
    was_word = any(map(str.isalpha, old)) and not is_literal(old)
    return not quote_of(new) and not (is_literal(new) and was_word)


def in_words_of(old: str, new: str) -> str:
    """`true` or `false` as `on`/`off` or `yes`/`no`, if the old value was one of those."""
    pair = next((each for each in (("off", "on"), ("no", "yes")) if old in each), None)
    return pair[new.lower() == "true"] if pair and is_boolean(new) else new


def in_quotes(text: str, quote: str) -> str:
    """Quotes text for a format in which a backslash escapes. The writer's own escapes stay."""
    escaped = re.sub(rf"\\.|\\$|{quote}", lambda m: m[0] if m[0][1:] else "\\" + m[0], text)
    return quote + escaped + quote
