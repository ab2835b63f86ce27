"""Sets or removes one key of a config file, in the style of its own line."""

import difflib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from bisector.editing import keylines
from bisector.editing.document import USE_FIND, Document, EditError, Splice
from bisector.editing.keylines import Setting

_REST_OF_LINE = re.compile(r"[ \t]*(?:(?:#|;|//).*)?(?:\r?\n|\Z)")


def list_keys(document: Document) -> tuple[Setting, ...]:
    """Every live setting, in file order. A key that is set twice is listed twice."""
    return tuple(keylines.scan(document.text))


def read_key(document: Document, key: str) -> str | None:
    """The value as it is written, quotes included, or None if no live line has the key."""
    setting = _only(document, key)
    return setting.value if setting else None


def set_key(
    document: Document, key: str, value: str | None, *, append: bool = False
) -> tuple[Splice, ...]:
    """Writes `value` as typed. None removes the setting."""
    setting = _only(document, key)
    if setting and setting.block:
        raise EditError(
            f"{key} opens a block, or its value goes on over several lines. {USE_FIND}",
            document.line_of(setting.start),
        )
    if value is None:
        return _remove(document, setting) if setting else ()
    if "\n" in value or "\r" in value:
        raise EditError(f"the value for {key} has a line break. {USE_FIND}")
    if setting:
        return _assign(document, setting, value)
    if not append:
        close = difflib.get_close_matches(key, _index(document), n=1, cutoff=0.8)
        hint = f"Did you mean {close[0]!r}? " if close else ""
        raise EditError(f"no live line sets {key!r}. {hint}To add one, give `append: true`.")
    if keylines.is_json(document.text):
        return _append_member(document, key, value)
    return _append_line(document, key, value)


@lru_cache(maxsize=16)
def _index(document: Document) -> Mapping[str, Sequence[Setting]]:
    by_key = defaultdict(list)
    for setting in list_keys(document):
        by_key[setting.key].append(setting)
    return dict(by_key)


def _only(document: Document, key: str) -> Setting | None:
    found = _index(document).get(key) or _with_longer_key(document, key)
    if len(found) > 1:
        lines = ", ".join(str(document.line_of(setting.start)) for setting in found[:8])
        raise EditError(
            f"{key} is set more than once (lines {lines}), so it is unclear which to change. "
            + USE_FIND,
            document.line_of(found[1].start),
        )
    return found[0] if found else None


def _with_longer_key(document: Document, key: str) -> list[Setting]:
    """Keys that take in the start of a value: `timeout connect`, `Environment=MODE`."""
    first, *others = re.split(r"[ \t=]+", key.strip())
    if not others:
        return []
    pattern = re.compile("(" + r"[ \t]+".join(map(re.escape, others)) + r")(?:=|[ \t]+|$)")
    return [
        replace(
            setting,
            key=key,
            value=setting.value[found.end() :],
            key_end=setting.value_start + found.end(1),
            value_start=setting.value_start + found.end(),
        )
        for setting in _index(document).get(first, ())
        if (found := pattern.match(setting.value))
    ]


def _assign(document: Document, setting: Setting, value: str) -> tuple[Splice, ...]:
    punctuation = document.text[setting.value_end : setting.end].strip()
    value = value.removesuffix(punctuation)
    if setting.value or not value:
        return document.change(setting.value_start, setting.value_end, value)
    # With no value to replace, the spaces that set one apart may be missing too.
    separator = document.text[setting.key_end : setting.value_start]
    if not separator:
        separator = _usual_style(document)[1]
    elif separator != "=" and not separator[-1].isspace():
        separator += " "
    before_comment = " " if document.text.startswith("#", setting.value_end) else ""
    return document.change(setting.key_end, setting.value_end, separator + value + before_comment)


def _remove(document: Document, setting: Setting) -> tuple[Splice, ...]:
    text = document.text
    if keylines.is_json(text) and setting.end == setting.value_end:
        return _remove_last_member(document, setting)
    line_start = document.line_start(setting.start)
    rest = _REST_OF_LINE.match(text, setting.end)
    if not rest or text[line_start : setting.start].strip():
        return (Splice(setting.start, setting.end, ""),)
    item_indent = " " * (setting.start - line_start + 1)
    if setting.prefix.startswith("-") and text.startswith(item_indent, rest.end()):
        raise EditError(
            f"{setting.key} starts a list item that has other keys. {USE_FIND}",
            document.line_of(setting.start),
        )
    return (Splice(line_start, rest.end(), ""),)


def _remove_last_member(document: Document, setting: Setting) -> tuple[Splice, ...]:
    """JSON allows no last comma, so the one before goes too.

    That overlaps the removal of the member before, as it must: together they would need a third
    comma gone. For the same reason an only member's removal overlaps an append.
    """
    before = document.text[: setting.start].rstrip()
    if not before.endswith((",", "{")):
        raise EditError(
            f"a comment stands between {setting.key} and its comma. {USE_FIND}",
            document.line_of(setting.start),
        )
    return (Splice(len(before) - 1, setting.end, before[-1].strip(",")),)


def _append_member(document: Document, key: str, value: str) -> tuple[Splice, ...]:
    """New members go first in the outer object, where each can bring its own comma."""
    brace = document.text.index("{")
    member = f"{json.dumps(key, ensure_ascii=False)}: {value}"
    inside = document.text[brace + 1 :]
    if inside.lstrip().startswith("}"):
        return document.change(brace, brace + 1, "{" + member)
    indent = inside[: len(inside) - len(inside.lstrip())]
    claim = Splice(brace, brace + 1, "")  # see _remove_last_member
    opening = Splice(brace + 1, brace + 1, "{")
    return (claim, opening, *document.change(brace + 1, brace + 1, f"{indent}{member},"))


def _append_line(document: Document, key: str, value: str) -> tuple[Splice, ...]:
    prefix, separator, ending = _usual_style(document)
    size = len(document.text)
    line = f"{prefix}{key}{separator}{value.removesuffix(ending)}{ending}{document.newline}"
    added = document.change(size, size, line)
    if size and not document.text.endswith("\n"):
        # A splice of its own, which several appends then share.
        return (Splice(size, size, document.newline), *added)
    return added


@lru_cache(maxsize=16)
def _usual_style(document: Document) -> tuple[str, str, str]:
    """What most lines have before the key, before the value, and after it."""
    text = document.text
    styles = Counter(
        (
            "export " if setting.prefix.startswith("export") else "",
            re.sub(r"\s+", " ", text[setting.key_end : setting.value_start]),
            text[setting.value_end : setting.end].strip(),
        )
        for setting in list_keys(document)
        if setting.value
    )
    if styles:
        return styles.most_common(1)[0][0]
    # A stock file may have nothing but commented-out defaults.
    hint = re.search(r"^[#; ]*[\w.-]+( ?= ?|: )\S", text, re.MULTILINE)
    return "", hint[1] if hint else " ", ""
