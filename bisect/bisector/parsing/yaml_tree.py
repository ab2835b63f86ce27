"""Builds the tree of a YAML file from PyYAML's events.

Its own composer would keep positions too, but the fast one overflows the C stack on deep nesting,
and neither can be stopped at a limit.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from bisector.parsing import limits
from bisector.parsing.node import SourceFile, Spot, YamlNode
from bisector.parsing.problems import CURLY_QUOTES, ODD_SPACES, Problems, quoted

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
# YAML refuses a tab even on a blank line or before a comment, where it can mean nothing.
_IDLE_TABS = re.compile(r"^\t[ \t]*+(?=#|$)", re.MULTILINE)
_HARMLESS_TAGS = {
    f"tag:yaml.org,2002:{tag}" for tag in ("str", "int", "float", "bool", "seq", "map")
}
_TOO_DEEP = f"This is nested deeper than the limit of {limits.DEPTH} levels. Flatten it."

_FALSE_KEY = re.compile(rf"[ -]*+[\w.-]+:[{ODD_SPACES}]")
_QUOTE = "Put the whole value in single quotes."
_ADVICE = (  # by the parser's own words; the first that fits
    ("escape", "Inside double quotes a backslash starts an escape. Use single quotes for a regex."),
    ("quoted scalar", "A quote that opens here is never closed. Close it."),
    (
        "mapping values are not allowed",
        "Check the indentation, and that the key above has `: `. Quote a value that holds `: `.",
    ),
    ("block scalar", f"YAML reads a leading > or | as the start of a block. {_QUOTE}"),
    ("alias|anchor|tag|any token", f"A value cannot start with this character. {_QUOTE}"),
    (
        "flow",
        "Close each { and [, put commas between entries, and quote a value that holds any of "
        "{ } [ ] or a comma.",
    ),
    ("simple key", "Each key needs a colon and a space after it."),
)
_OTHERWISE = (
    "Check that this line is indented like its neighbours. If a value starts with a quote, "
    "[ or {, and goes on after it, quote all of it."
)


def parse_yaml(source: SourceFile, problems: Problems) -> YamlNode:
    """Parses a YAML file into a tree of text values. Mistakes go to `problems`."""
    if found := _CONTROL.search(source.text):
        problems.fatal(
            source.spot_at(found.start()),
            f"This is the control character U+{ord(found[0]):04X}, which YAML does not allow. "
            "Delete it, or check that this is a text file.",
        )
    try:
        return _Composer(source, problems).document()
    except yaml.MarkedYAMLError as error:
        problems.fatal(*_explain(error, source))


@dataclass(frozen=True)
class _Anchored:
    """A value, and what each use of it would add if it were written out."""

    node: YamlNode
    values: int
    characters: int
    height: int


class _Composer:
    """Turns the parser's events into nodes, and resolves anchors."""

    def __init__(self, source: SourceFile, problems: Problems) -> None:
        self._source = source
        self._problems = problems
        self._events: Iterator[Any] = yaml.parse(
            _IDLE_TABS.sub(lambda found: " " * len(found[0]), source.text), _LOADER
        )
        self._anchors: dict[str, _Anchored] = {}
        self._values = self._characters = self._deepest = 0

    def document(self) -> YamlNode:
        roots = (
            self._node(next(self._events), 0)
            for event in self._events
            if isinstance(event, yaml.DocumentStartEvent)
        )
        filled = (root for root in roots if root.value is not None)
        first = next(filled, YamlNode(None, Spot(self._source)))
        if second := next(filled, None):
            self._problems.fatal(
                second.spot, "A second YAML document starts here. Remove the `---` above it."
            )
        return first

    def _spot(self, event: Any) -> Spot:
        return Spot(self._source, event.start_mark.line + 1, event.start_mark.column + 1)

    def _node(self, event: Any, depth: int) -> YamlNode:
        spot = self._spot(event)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), spot, depth)
        if event.tag and event.tag not in _HARMLESS_TAGS:
            self._problems.error(spot, "YAML reads a leading ! as a tag. Put the value in quotes.")
        values, characters, outer_deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        self._count(spot, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            node = YamlNode(event.value if event.value or event.style else None, spot)
            node.unquoted = not event.style
        elif isinstance(event, yaml.SequenceStartEvent):
            node = YamlNode([self._node(item, depth + 1) for item in self._inside()], spot)
        else:
            node = self._mapping(spot, depth, bool(event.flow_style))
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(
                node, self._values - values, self._characters - characters, self._deepest - depth
            )
        self._deepest = max(self._deepest, outer_deepest)
        return node

    def _inside(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _alias(self, name: str, spot: Spot, depth: int) -> YamlNode:
        if name not in self._anchors:
            self._problems.fatal(
                spot,
                f"*{name} is an alias, but no anchor &{name} is complete above it. "
                "Define the anchor first or, if this is text, put it in quotes.",
            )
        anchored = self._anchors[name]
        self._count(spot, anchored.values, anchored.characters, depth + anchored.height)
        return anchored.node

    def _count(self, spot: Spot, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > limits.DEPTH:
            self._problems.fatal(spot, _TOO_DEEP)
        if self._values > limits.VALUES or self._characters > limits.CHARACTERS:
            self._problems.fatal(
                spot,
                f"With its aliases written out, the file passes the limit of {limits.VALUES:,} "
                f"values or {limits.CHARACTERS // 2**20} MB here. Use fewer aliases or values.",
            )

    def _mapping(self, spot: Spot, depth: int, in_braces: bool) -> YamlNode:
        mapping = YamlNode({}, spot)
        for event in self._inside():
            is_collection = isinstance(event, yaml.CollectionStartEvent)
            key = (
                YamlNode(None, self._spot(event)) if is_collection else self._node(event, depth + 1)
            )
            if not isinstance(key.value, str):
                self._problems.fatal(
                    key.spot,
                    "YAML reads this as a key, and a key must be text. If it is part of a value, "
                    "such as {{ x }}, put the whole value in quotes.",
                )
            value_event = next(self._events)
            value = self._node(value_event, depth + 1)
            if in_braces and value.value is None and not self._has_colon(event, value_event):
                mapping.has_stray_key = True
                self._problems.error(
                    key.spot,
                    f"{quoted(key.value)} stands alone. Inside {{...}} a comma ends a value, so "
                    'put quotes round one with a comma, as in "0,1". A key needs `: ` after it.',
                )
            elif key.value == "<<" and key.unquoted:
                self._merge(mapping, value)
            else:
                self._add(mapping, key.value, key, value)
        for name in mapping.entries.keys() - mapping.keys.keys():
            mapping.keys[name] = mapping.entries[name].spot
        return mapping

    def _has_colon(self, key: Any, value: Any) -> bool:
        return ":" in self._source.text[key.end_mark.index : value.end_mark.index]

    def _add(self, mapping: YamlNode, name: str, key: YamlNode, value: YamlNode) -> None:
        if key.unquoted and name != name.strip(CURLY_QUOTES + ODD_SPACES):
            self._problems.fatal(key.spot, "This key is not what it looks like.")
        if name in mapping.keys:
            self._problems.error(
                key.spot,
                f"The key {quoted(name)} is repeated: line {mapping.keys[name].line} has it too. "
                "Remove or rename one.",
            )
        else:
            mapping.entries[name], mapping.keys[name] = value, key.spot

    def _merge(self, mapping: YamlNode, merged: YamlNode) -> None:
        """Merged keys stay out of `keys` until the end, so that a written key may replace one."""
        for other in merged.value if isinstance(merged.value, list) else [merged]:
            if not isinstance(other.value, dict):
                self._problems.error(other.spot, "`<<` merges mappings. Give it one, as `*name`.")
            for name, value in other.entries.items():
                mapping.entries.setdefault(name, value)


def _explain(error: yaml.MarkedYAMLError, source: SourceFile) -> tuple[Spot, str]:
    words = " ".join(filter(None, (error.problem, error.context)))
    seen, begun = (
        Spot(source, mark.line + 1, mark.column + 1) if mark else Spot(source)
        for mark in (error.problem_mark, error.context_mark or error.problem_mark)
    )
    if "nesting depth" in words:  # the parser reads ahead, and may meet its own limit first
        return seen, _TOO_DEEP
    if re.match(r"[ -]*\t", seen.text) and not seen.text[: seen.column - 1].strip(" -\t"):
        return seen, "This line is indented with a tab, which YAML does not allow. Use spaces."
    if seen.text.startswith("```"):
        return seen, "This is a Markdown code fence, which is no part of the plan. Delete the line."
    # The parser takes such a key for the start of a long value, and stumbles only on the next.
    for line in range(seen.line - 1, 0, -1):
        if found := _FALSE_KEY.match(source.line(line)):
            return Spot(source, line, found.end()), "A key needs a plain space after its colon."
        if source.line(line).partition("#")[0].strip():
            break
    if "flow" in words and seen.text.startswith("${{", max(seen.column - 2, 0)):
        return seen, (
            'Inside {...} or [...], YAML needs quotes round a value with a variable: "${{ x }}".'
        )
    # These are noticed only later, often at the end of the file.
    noticed_late = re.search("end of stream|document indicator|simple key", words)
    spot = begun if noticed_late or not seen.text.strip() else seen
    advice = next((text for sign, text in _ADVICE if re.search(sign, words)), _OTHERWISE)
    if "flow" in words and begun.line != spot.line:
        advice = f"The bracket on line {begun.line} is still open. {advice}"
    return spot, f"This is not valid YAML ({error.problem}). {advice}"
