"""YAML: positions come from the events of libyaml, by way of PyYAML."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import yaml

from bisector.editing.config import layout, templates, values
from bisector.editing.config.formats.typed import TypedFormat
from bisector.editing.config.tree import Changes, Format, New, Node, ParseError
from bisector.editing.document import USE_FIND, EditError, Splice

MAX_COPIES = 50_000
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_GAP = r"(?:\s|#.*)*+"
_PROPERTIES = re.compile(rf"(?:{_GAP}[&!][^\s,\[\]{{}}]*)*")
_TO_CONTENT, _TO_COLON, _TO_DASH = (re.compile(_GAP + mark) for mark in ("", ":", "-"))
_TEMPLATED = "is filled in by the template"
_PLAIN_KEY = re.compile(r"[\w/][\w./-]*")
# Bytes that did not decode, and characters that libyaml refuses or does not count.
_UNREADABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")


class Yaml(TypedFormat):
    """A YAML file. Several documents are read as a list of them."""

    title = "YAML"

    def parse(self) -> Node:
        try:
            documents = _Builder(self).documents()
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else None
            raise ParseError(str(error.problem), line) from None
        except yaml.YAMLError as error:
            raise ParseError(str(error)) from None
        if self.source != self.text:
            for node in (n for each in documents for n in each.walk()):
                if (node.style == "block" or not node.raw) and self._tags_follow(node):
                    node.refusal = _TEMPLATED
        if len(documents) < 2:
            return documents[0] if documents else self.whole()
        root = self.whole("list")
        root.style = "documents"
        for document in documents:
            root.adopt(document).refusal = "is a whole document"
        return root

    def last_section(self) -> Node:
        return self.root.children[-1] if self.root.style == "documents" else self.root

    def is_value(self, text: str, place: Node) -> bool:
        if not text or text != text.strip() or "\n" in text or text[0] in "&*!|>":
            return False
        probe = f"[{text}]" if _in_brackets(place) else f"- {text}"
        try:
            items = Yaml(probe).root.children
        except ParseError:
            return False
        is_one = len(items) == 1 and items[0].raw == text
        return is_one and (items[0].kind == "value" or text[0] in "[{")

    def string(self, text: str, place: Node, quote: str = '"') -> str:
        if quote in ("|", ">") and text.strip() and not place.origin:
            header, _, body = place.raw.partition("\n")
            indent = re.search(r"^ *(?=\S)", body, re.MULTILINE)
            if indent:
                lines = [line and indent[0] + line for line in text.rstrip("\r\n").splitlines()]
                return self.newline.join([header.rstrip("\r"), *lines])
        if quote == "'" and text.isprintable():
            return "'" + text.replace("'", "''") + "'"
        if not quote and self.is_value(text, place) and _reads_as_string(text):
            return text
        return super().string(text, place)

    def spell(self, node: Node, value: str) -> str:
        if node.origin and node.quote in ("|", ">") and values.keeps_quotes(node.value, value):
            return super().string(value, node)
        return super().spell(node, value)

    def key(self, name: str, parent: Node) -> str:
        return name if _PLAIN_KEY.fullmatch(name) else super().key(name, parent)

    def assign(self, node: Node, raw: str) -> list[Splice]:
        if node.style == "alias":
            return [Splice(_end(_TO_CONTENT, self.source, node.key_end), node.end, raw)]
        if node.style == "block" and node.name is not None:
            comment = self.text[node.key_end : layout.next_line(self.text, node.key_end)]
            return [Splice(node.key_end, node.value_end, f" {raw}{comment.rstrip()}")]
        spaced = node.raw or node.value_start > node.key_end or node.start == node.key_end
        return super().assign(node, raw if spaced else " " + raw)

    def splices(self, changes: Changes) -> list[Splice]:
        """Makes the changes. One that is made through an alias gives that place its own copy."""
        own = changes.where(lambda node: not node.origin)
        made = []
        for top in dict.fromkeys(copied_from(node) for node in changes.nodes if node.origin):
            if top in changes.removes and top.merged:
                raise EditError(
                    f"{top.name} is inherited through `<<`, so it cannot be removed here alone. "
                    f"Give it a value, or remove it where it is written. {USE_FIND}",
                    top.line,
                )
            if top in changes.removes:
                own.removes.add(top)
            elif top.merged and top.parent:
                own.update(Changes(adds={top.parent: [self._copy(top, changes)]}))
            else:
                copy = self._copy(top, changes)
                made += self.assign(top, self.inline(replace(copy, name=None), top))
        return made + super().splices(own)

    def _copy(self, node: Node, changes: Changes) -> New:
        if node in changes.sets:
            return New(node.name, changes.sets[node])
        if node.kind == "value" and node not in changes.adds:
            if not node.quote and (not node.value or self.is_value(node.value, node)):
                return New(node.name, node.value or "null")
            return New(node.name, super().string(node.value, node))
        kept = [c for c in node.children if c not in changes.removes and c.name != "<<"]
        entries = [*(self._copy(child, changes) for child in kept), *changes.adds.get(node, ())]
        return New(node.name, "" if entries else "[]" if node.kind == "list" else "{}", entries)

    def rewrite(self, parent: Node, removed: Sequence[Node], added: Sequence[New]) -> list[Splice]:
        if parent.style == "brackets":
            return layout.rewrite_brackets(parent, removed, [self.inline(e, parent) for e in added])
        if parent.kind == "value" and (parent.raw or _in_brackets(parent)):
            return self.assign(parent, self.inline(New(None, children=list(added)), parent))
        entries = [child for child in parent.children if not child.merged]
        made = self._cuts(parent, entries, removed, bool(added))
        column = self._column(entries[0]) if entries else 0
        if not entries and parent is not self.root:
            column = self._column(parent) + self._step()
        lines = [" " * column + line for entry in added for line in self._lines(entry, parent)]
        return made + (layout.insert_lines(self, self._place(parent), lines) if lines else [])

    def _place(self, parent: Node) -> int:
        """Where new entries go: last, unless a template's tags leave unclear where that is."""
        text, at = self.text, layout.next_line(self.text, parent.end)
        if self.source != text:
            branches = templates.open_branches(text, parent.key_end or parent.value_start)
            if self._tags_follow(parent) or templates.open_branches(text, at) != branches:
                for entry in parent.children if parent.kind == "map" else ():
                    is_sure = templates.open_branches(text, entry.start) == branches
                    if is_sure and not entry.merged and layout.starts_line(text, entry.start):
                        return layout.line_start(text, entry.start)
                raise EditError(f"a template fills in {parent.name}. {USE_FIND}", parent.line)
        is_last = parent is self.root and not re.search(r"(?m)^(?:---|\.\.\.)", text[parent.end :])
        return len(text) if is_last else at

    def _tags_follow(self, node: Node) -> bool:
        """Whether lines of tags, which may add to the node, come right after it."""
        gap = slice(node.end, _end(_TO_CONTENT, self.source, node.end))
        lines = zip(self.text[gap].splitlines(), self.source[gap].splitlines(), strict=False)
        return any(a != b and not templates.branching(a) for a, b in lines)

    def _cuts(
        self, parent: Node, entries: list[Node], removed: Sequence[Node], grows: bool
    ) -> list[Splice]:
        text = self.text
        kept = [entry for entry in entries if entry not in removed]
        made = [layout.cut(text, entry.start, entry.end) for entry in removed]
        if removed and removed[0] is entries[0] and not layout.starts_line(text, removed[0].start):
            # It shares its line with a dash, which the next entry takes over.
            leading = [entry for entry in removed if kept and entry.start < kept[0].start]
            if leading and not re.search(r"#|\{\{|\{%", text[leading[0].end : kept[0].start]):
                made[: len(leading)] = [Splice(leading[0].start, kept[0].start, "")]
        if removed and not (kept or grows or parent.refusal == _TEMPLATED or parent is self.root):
            # Left with nothing, it would be null, which Helm and Compose read quite differently.
            empty = "[]" if parent.kind == "list" else "{}"
            if parent.name is None:
                made[0] = Splice(removed[0].start, removed[0].end, empty)
            else:
                made.append(Splice(parent.key_end, parent.key_end, " " + empty))
        return made

    def _column(self, node: Node) -> int:
        return node.start - layout.line_start(self.text, node.start)

    def _step(self) -> int:
        """How far this file indents a section's keys."""
        sections = (n for n in self.root.walk() if n.name and n.kind == "map" and not n.origin)
        steps = (
            self._column(n.children[0]) - self._column(n) for n in sections if n.style == "block"
        )
        return next(steps, 2)

    def _lines(self, entry: New, parent: Node) -> list[str]:
        inside = [line for child in entry.children for line in self._lines(child, parent)]
        if entry.name is None:
            first, *others = inside or [entry.raw]
            return [f"- {first}", *(f"  {line}" for line in others)]
        head = f"{self.key(entry.name, parent)}: {entry.raw}".rstrip()
        return [head, *(" " * self._step() + line for line in inside)]


def copied_from(node: Node) -> Node:
    """The outermost node, from this one up, that is seen through an alias."""
    while node.parent and node.parent.origin:
        node = node.parent
    return node


def _in_brackets(node: Node) -> bool:
    """Whether a value at or in the node is in flow style, as a copy of an alias will be."""
    if node.origin and (node.kind != "value" or copied_from(node) is not node):
        return True
    return node.style == "brackets" or bool(node.parent and node.parent.style == "brackets")


def _reads_as_string(plain: str) -> bool:
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, plain, (True, False))  # type: ignore[no-untyped-call]
    return tag.endswith(":str") and plain[0] not in "[{\"'" and not values.is_literal(plain)


def _span(event: Any) -> tuple[int, int]:
    return event.start_mark.index, event.end_mark.index


def _end(pattern: re.Pattern[str], text: str, offset: int) -> int:
    found = pattern.match(text, offset)
    return found.end() if found else offset


class _Builder:
    """Turns the parser's events into nodes."""

    def __init__(self, format: Format) -> None:
        self._format = format
        self._text = _UNREADABLE.sub("\ufffd", format.source)
        self._events: Iterator[Any] = yaml.parse(self._text, _LOADER)
        self._anchors: dict[str, Node] = {}
        self._copies = 0

    def documents(self) -> list[Node]:
        """The root of each document that is not empty."""
        found = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                root = self._node(next(self._events))
                found += [root] if root.raw else []
        return found

    def _node(self, event: Any) -> Node:
        start, end = _span(event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._format.error(f"the alias *{event.anchor} has no anchor", start)
            copy = self._copy(self._anchors[event.anchor])
            copy.name, copy.style, copy.merged = None, "alias", False
            copy.start, copy.key_end, copy.end = start, start, end
            return copy
        head = _end(_PROPERTIES, self._text, start) if event.anchor or event.tag else start
        content = _end(_TO_CONTENT, self._text, head)
        node = Node(self._format, None, start, head, content, end, end)
        if isinstance(event, yaml.ScalarEvent):
            node.value, node.quote = event.value, event.style or ""
            if not (node.value or node.quote):
                node.value_start = end
            elif node.quote in ("|", ">"):
                last = content + len(self._text[content:end].rstrip())
                line = self._text[last : layout.next_line(self._text, last)]
                node.value_end = node.end = last + len(line.rstrip("\r\n"))
        else:
            self._fill(node, event)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _fill(self, node: Node, opening: Any) -> None:
        node.kind = "map" if isinstance(opening, yaml.MappingStartEvent) else "list"
        node.style = "brackets" if opening.flow_style else "block"
        at = node.value_start
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            child = self._node(event)
            if node.kind == "map":
                child = self._pair(child, self._node(next(self._events)))
            elif node.style == "block":
                dash = _end(_TO_DASH, self._text, at)
                child.key_end = child.key_end if child.key_end > child.start else dash
                child.start = dash - 1
            at = node.adopt(child).end
        if node.style == "brackets" and self._text[node.value_start] not in "[{":
            node.refusal = "is a pair in a list, with no braces of its own"
        node.value_end = node.end = _span(event)[1] if opening.flow_style else at
        self._merge(node)

    def _pair(self, key: Node, value: Node) -> Node:
        if key.kind != "value":
            raise self._format.error("a key is itself a list or a mapping", key.start)
        colon = _end(_TO_COLON, self._text, key.end)
        value.key_end = value.key_end if value.key_end > value.start else colon
        if not value.raw and not value.origin:
            value.value_start = value.value_end = value.end = value.key_end
        value.name, value.start = key.value, key.start
        return value

    def _merge(self, node: Node) -> None:
        for merge in [child for child in node.children if child.name == "<<"]:
            names = {child.name for child in node.children}
            for source in merge.children if merge.kind == "list" else [merge]:
                for child in source.children:
                    if child.name not in names:
                        names.add(child.name)
                        node.adopt(self._copy(child)).merged = True

    def _copy(self, node: Node) -> Node:
        self._copies += 1
        if self._copies > MAX_COPIES:
            raise self._format.error(f"aliases make over {MAX_COPIES:,} values", node.start)
        copy = replace(node, children=[], origin=node)
        for child in node.children:
            copy.adopt(self._copy(child))
        return copy
