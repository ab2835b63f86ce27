"""Joins two changes of one command: a flag's flip, and what a flipped file has made of it."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from typing import Tuple

_Change = Tuple[int, int, Tuple[str, ...]]  # the tokens from and up to, and what replaces them


def merged(found: list[str], one: list[str], other: list[str]) -> list[str] | None:
    """The command with both changes, also within one word. None if they change the same text."""
    tokens = _tokens(found)
    changes = sorted({*_changes(tokens, _tokens(one)), *_changes(tokens, _tokens(other))})
    if any(later[0] < earlier[1] for earlier, later in zip(changes, changes[1:])):
        return None
    for start, end, new in reversed(changes):
        tokens[start:end] = new
    return "".join(tokens).split("\0")[1:]


def _tokens(words: list[str]) -> list[str]:
    """Each has the blank before it, or the NUL that stands for the start of a word."""
    return re.findall(r"[\0\s][^\0\s]*", "".join(f"\0{word}" for word in words))


def _changes(old: list[str], new: list[str]) -> list[_Change]:
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    changes: list[_Change] = []
    for tag, start, end, new_start, new_end in steps:
        if tag != "equal":
            # Token by token, so that a change which both have is known for one.
            paired = min(end - start, new_end - new_start)
            changes += [(start + n, start + n + 1, (new[new_start + n],)) for n in range(paired)]
            rest = (start + paired, end, tuple(new[new_start + paired : new_end]))
            changes += [rest] if rest[0] < end or rest[2] else []
    return changes
