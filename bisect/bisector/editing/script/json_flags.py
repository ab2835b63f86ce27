"""Reads and edits one key inside a flag's JSON value."""

import re
from collections.abc import Iterator

from bisector.editing.config.file import ConfigFile
from bisector.editing.config.tree import Key
from bisector.editing.document import EditError, Splice
from bisector.editing.embedded import Embedded
from bisector.editing.script.command_line import word_texts
from bisector.editing.script.uses import FlagUses, Use

_HOLDS_JSON = re.compile(r'[{"]')
_STRING_OR_EXPANSION = re.compile(r'"(?:\\.|[^"\\])*"|(\$\{[^}]*\}|\$\([^)]*\)|\$\w+|%\w)|\\\n')


def key_values(command: FlagUses, name: str, key: Key) -> list[str | None]:
    """What the key may come to, as it is written. None stands for absent."""
    values: list[str | None] = [None]
    for use in command.of(name):
        found = [_read(text, key) for text in _texts(command, use)]
        values = found if use.flag.certain else values + found
    return values


def set_key(command: FlagUses, name: str, key: Key, value: str | None) -> Iterator[Splice]:
    """Sets or adds the key wherever the flag is given. None removes it."""
    if hidden := command.hidden_in(name):
        raise command.refuse(hidden, f"{name} may come from {hidden.source}")
    for use in command.of(name):
        for text in _texts(command, use):
            if value is not None or _read(text, key) is not None:
                yield from text.outward(_edit(text, key, value))


def _texts(command: FlagUses, use: Use) -> list[Embedded]:
    word = use.flag if use.joined else next(iter(use.values), None)
    if word is None or word.texts is None:
        raise command.refuse(use.flag, f"{use.name} has no JSON value that can be followed")
    head = len(use.name) + 1 if use.joined else 0
    variants = ([piece for piece in text if piece.text] for text in word_texts(word, _HOLDS_JSON))
    texts = [Embedded.of(command.line.document, pieces[head:]) for pieces in variants]
    if not any(text.text for text in texts):
        raise command.refuse(use.flag, f"{use.name} has no JSON value that can be followed")
    return [text for text in texts if text.text]  # a variable may be left to the caller to set


def _parse(text: Embedded, digit: str) -> ConfigFile:
    """The JSON, with each variable that stands for a value read as `digit` repeated.

    What differs between the readings with two digits is therefore a variable's.
    """

    def masked(found: re.Match[str]) -> str:
        return found[0] if found[0][0] == '"' else (digit if found[1] else " ") * len(found[0])

    if not text.text.lstrip().startswith(("{", "[")):
        raise EditError(
            "the flag's value is not JSON that is written here, so it has no keys. "
            "Leave out `key`, and give the whole value.",
            text.line_of(0),
        )
    try:
        return ConfigFile.of_json(_STRING_OR_EXPANSION.sub(masked, text.text))
    except EditError as error:
        raise EditError(f"{error.message} Check its quotes.", text.line_of(0)) from None


def _read(text: Embedded, key: Key) -> str | None:
    first, second = (_parse(text, digit).read(key, append=True) for digit in "12")
    if first == second:
        return first
    (place, *_) = _parse(text, "1").edit(key, "null").splices
    return text.text[place.start : place.end]


def _edit(text: Embedded, key: Key, value: str | None) -> list[Splice]:
    try:
        edits = [_parse(text, digit).edit(key, value, append=True).splices for digit in "12"]
    except EditError as error:
        raise EditError(error.message, text.line_of(0)) from None
    if all(edits) and edits[0] != edits[1]:
        raise EditError("the edit would rewrite a variable in the JSON.", text.line_of(0))
    return [Splice(each.start, each.end, each.text) for each in edits[0] or edits[1]]
