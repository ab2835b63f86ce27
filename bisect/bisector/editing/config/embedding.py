"""Texts inside values: a command line, JSON, a unit's variables, or a file in a ConfigMap."""

import re
from contextlib import suppress

from bisector.editing.config import detection, templates
from bisector.editing.config.formats.json import Json
from bisector.editing.config.formats.sections import Systemd
from bisector.editing.config.formats.words import Assignments, Command
from bisector.editing.config.formats.yaml import Yaml
from bisector.editing.config.tree import Format, Node, ParseError

_HAS_FLAGS = re.compile(r"(?:^|\s)--[A-Za-z]")
_FILE_NAME = re.compile(r"\.\w+$|[cC]onf(?:ig|iguration)?$")


def embed(format: Format) -> None:
    """Parses the texts that the format's values hold, and those that they hold in turn."""
    for node in format.root.walk():
        if node.kind == "value" and (inner := _parse(node)):
            inner.host, node.inner = node, inner.root
            embed(inner)


def _parse(node: Node) -> Format | None:
    outer = node.format
    with suppress(ParseError):
        if isinstance(outer, Systemd):
            return Assignments(node.raw) if node.name == "Environment" else None
        if not isinstance(outer, Yaml | Json | Command) or len(node.value.split(None, 1)) < 2 - (
            "{" in node.value
        ):
            return None
        text = _content(node)
        if wrap(node, text) != node.raw or (
            outer.source == outer.text
            and text.split() != node.value.split()
            and not isinstance(outer, Command)
        ):
            return None  # it has escapes that would not be written back as they were
        if (
            node.quote == "|"
            and _FILE_NAME.search(node.name or "")
            and not (node.name or "").endswith(".sh")
        ):
            inner, doubt = detection.parse(text, node.name or "")
            return None if doubt else inner
        if re.match(r'\s*\{\s*["}]', text):
            return detection.parse_as(Json, text)
        if _HAS_FLAGS.search(text) and len(text.split()) > 1:
            inner = Command(text, node.quote, templates.masked(text) if "{{" in text else None)
            return (
                inner if any((n.name or "").startswith("--") for n in inner.root.children) else None
            )
    return None


def _block(node: Node) -> tuple[str, str, list[str]]:
    """A block scalar's first line, its indentation, and its other lines."""
    header, *lines = re.split(r"(?<=\n)", node.raw)
    indent = next((line[: len(line) - len(line.lstrip(" "))] for line in lines if line.strip()), "")
    return header, indent, lines


def _content(node: Node) -> str:
    if node.quote in ("|", ">"):
        _, indent, lines = _block(node)
        dedented = (line.removeprefix(indent) if line.strip() else line for line in lines)
        return "".join(dedented) + node.format.newline
    if node.quote == '"':
        return re.sub(r'\\(["\\n])', lambda m: "\n" if m[1] == "n" else m[1], node.raw[1:-1])
    return node.raw[1:-1].replace("''", "'") if node.quote else node.raw


def wrap(node: Node, text: str) -> str:
    """How the node's value is written, if it is to hold that text."""
    if isinstance(node.format, Systemd) or not node.quote:
        return text
    if node.quote == "'":
        return "'" + text.replace("'", "''" if node.format.typed else "'\\''") + "'"
    if node.quote == '"':
        escaped = text.replace("\\", "\\\\").replace('"', '\\"')
        return '"' + (escaped if "\n" in node.raw else escaped.replace("\n", "\\n")) + '"'
    header, indent, _ = _block(node)
    lines = re.split(r"(?<=\n)", text.rstrip("\r\n"))
    return header + "".join(indent + line if line.strip() else line for line in lines)
