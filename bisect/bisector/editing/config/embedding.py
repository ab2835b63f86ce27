"""Texts inside values: a command line, JSON, a unit's variables, or a file in a ConfigMap."""

import re
from contextlib import suppress

from bisector.editing.config import detection, lists, templates
from bisector.editing.config.formats.json import Json
from bisector.editing.config.formats.sections import Systemd
from bisector.editing.config.formats.words import Assignments, Command
from bisector.editing.config.formats.yaml import Yaml
from bisector.editing.config.tree import Format, Node, ParseError

_HAS_FLAGS = re.compile(r"(?:^|\s)--[A-Za-z]")
_JSON = re.compile(r'\s*\{\s*(?:\\?"|\})')
_FILE_NAME = re.compile(r"\.(?!sh$)\w+$|[cC]onf(?:ig|iguration)?$")


def embed(format: Format) -> None:
    """Parses the texts that the format's values hold, and those that they hold in turn."""
    for node in format.root.walk():
        if node.kind == "value" and (inner := _parse(node)):
            inner.holder, node.inner = node, inner.root
            embed(inner)


def _parse(node: Node) -> Format | None:
    with suppress(ParseError):
        if isinstance(node.format, Systemd):
            return Assignments(node.raw) if node.name == "Environment" else None
        if not isinstance(node.format, Yaml | Json | Command):
            return None
        is_file = node.quote == "|" and bool(_FILE_NAME.search(node.name or ""))
        is_command = (node.name == "command" and node.format.typed) or lists.is_script(node)
        if not (is_file or is_command or _HAS_FLAGS.search(node.value) or _JSON.match(node.value)):
            return None
        text = _content(node)
        if not _is_faithful(node, text):
            return None
        if is_file:
            inner, doubt = detection.parse(text, node.name or "")
            return None if doubt else inner
        if _JSON.match(text):
            return detection.parse_as(Json, text)
        if len(text.split()) > 1 or (is_command and text.strip()):
            source = templates.masked(text) if templates.has_tags(text) else None
            inner = Command(text, node.quote, source)
            words = inner.root.children
            holds_flags = any(word.quote or (word.name or "").startswith("--") for word in words)
            return inner if is_command or holds_flags else None
    return None


def _is_faithful(node: Node, text: str) -> bool:
    """Whether the text is what the value holds, and would be written back as it is."""
    if wrap(node, text) != node.raw:
        return False
    is_exact = node.format.typed and node.format.source == node.format.text
    return not is_exact or text.split() == node.value.split()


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
