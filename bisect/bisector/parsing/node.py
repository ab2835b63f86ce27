"""A YAML value as it was typed, and where."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from bisector.model.errors import Position

_LINE_END = re.compile("[\n\x85\u2028\u2029]")  # as YAML counts lines


@dataclass(frozen=True)
class SourceFile:
    """A decoded file, with \\n for every line end."""

    name: str
    text: str

    @cached_property
    def _lines(self) -> list[str]:
        return _LINE_END.split(self.text)

    def line(self, number: int) -> str:
        """The line of that number, counting from 1. Empty past the end."""
        return self._lines[number - 1] if number <= len(self._lines) else ""

    def spot_at(self, offset: int) -> "Spot":
        """The line and column of an offset in the text."""
        before = _LINE_END.split(self.text[:offset])
        return Spot(self, len(before), len(before[-1]) + 1)


@dataclass(frozen=True, slots=True)
class Spot:
    """A line and column in a file whose text is at hand."""

    source: SourceFile
    line: int = 1
    column: int = 1

    @property
    def position(self) -> Position:
        """The same place, without the file's text."""
        return Position(self.source.name, self.line, self.column)

    @property
    def text(self) -> str:
        """The whole line."""
        return self.source.line(self.line)


@dataclass(slots=True)
class YamlNode:
    """One YAML value. A scalar is always text, and None is a key with nothing after it."""

    value: "str | list[YamlNode] | dict[str, YamlNode] | None"
    spot: Spot
    keys: dict[str, Spot] = field(default_factory=dict)  # of a mapping
    unquoted: bool = False
    has_stray_key: bool = False  # so what seems to be missing is probably just misspelt

    @property
    def entries(self) -> "dict[str, YamlNode]":
        """A mapping's values by key. Empty for anything else."""
        return self.value if isinstance(self.value, dict) else {}

    def plain(self) -> Any:
        """The value as plain dicts, lists and strings."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value
