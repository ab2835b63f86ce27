"""TOML: tree-sitter gives the positions, and `tomllib` judges the file and reads its strings."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

import tree_sitter
import tree_sitter_toml

from bisector.editing.config import layout
from bisector.editing.config.formats.syntax import Syntax, parts
from bisector.editing.config.formats.typed import TypedFormat
from bisector.editing.config.tree import Changes, New, Node, ParseError
from bisector.editing.document import EditError, Splice

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")


class Toml(TypedFormat):
    """A TOML file.

    A table's style is "header", "brackets", or "implied" by a longer header or a dotted key.
    """

    title = "TOML"
    null = ""
    colon = " = "

    def parse(self) -> Node:
        try:
            tomllib.loads(self.source)
        except tomllib.TOMLDecodeError as error:
            line = re.search(r"line (\d+)", str(error))
            raise ParseError(str(error).split(" (at ")[0], int(line[1]) if line else None) from None
        self._syntax = Syntax(self, tree_sitter_toml.language(), self.source)
        # For each pair, the table in whose lines or braces it is written.
        self._written_in: dict[Node, Node] = {}
        self._last = root = self.whole()
        root.style, root.end = "header", 0
        for part in parts(self._syntax.root):
            if part.type == "pair":
                self._pair(root, part)
            else:
                self._last = self._table(root, part)
        return root

    def _names(self, key: tree_sitter.Node) -> list[str]:
        names = []
        found: Any = tomllib.loads(self.source[slice(*self._syntax.span(key))] + "=0")
        while found:
            [(name, found)] = found.items()
            names.append(name)
        return names

    def _descend(self, table: Node, names: Sequence[str], at: int) -> Node:
        for name in names:
            table = table.child(name) or table.adopt(
                Node(self, name, at, at, at, at, at, "map", style="implied")
            )
            table = table.children[-1] if table.kind == "list" else table
        return table

    def _table(self, root: Node, parsed: tree_sitter.Node) -> Node:
        key, *pairs = parts(parsed)
        start = self._syntax.span(parsed)[0]
        *outer, name = self._names(key)
        table = self._descend(root, outer, start)
        if parsed.type == "table":
            table = self._descend(table, [name], start)
        else:
            tables = table.child(name) or self._descend(table, [name], start)
            tables.kind = "list"
            table = tables.adopt(Node(self, None, start, start, start, start, start, "map"))
        table.style, table.start = "header", start
        closer = "]" if parsed.type == "table" else "]]"
        table.end = self.source.index(closer, self._syntax.span(key)[1]) + len(closer)
        for pair in pairs:
            self._pair(table, pair)
        return table

    def _pair(self, table: Node, parsed: tree_sitter.Node) -> None:
        key, value = parts(parsed)
        names, node = self._names(key), self._value(value)
        node.start, node.key_end = self._syntax.span(key)
        node.name, node.line_key = names[-1], ".".join(names)
        if table.style == "brackets":
            node.name = node.line_key  # kept flat, so that each entry has its comma
            node.style = node.style or "target" * (len(names) > 1)
            table.adopt(node)
        else:
            self._descend(table, names[:-1], node.start).adopt(node)
            table.end = node.end
        self._written_in[node] = table

    def _value(self, parsed: tree_sitter.Node) -> Node:
        start, end = self._syntax.span(parsed)
        node = Node(self, None, start, start, start, end, end)
        if parsed.type == "array":
            node.kind, node.style = "list", "brackets"
            for part in parts(parsed):
                node.adopt(self._value(part))
        elif parsed.type == "inline_table":
            node.kind, node.style = "map", "brackets"
            for part in parts(parsed):
                self._pair(node, part)
        elif parsed.type == "string":
            node.value = tomllib.loads("a=" + self.source[start:end])["a"]
            node.quote = node.raw[:3] if node.raw[:3] in ('"""', "'''") else node.raw[0]
        else:
            node.value = node.raw
        return node

    def last_section(self) -> Node:
        return self._last

    def is_one_name(self, parent: Node, pieces: Sequence[str]) -> bool:
        return False

    def is_value(self, text: str, place: Node) -> bool:
        try:
            return [node.raw for node in Toml(f"a = {text}\n").root.children] == [text]
        except ParseError:
            return False

    def string(self, text: str, place: Node, quote: str = '"') -> str:
        if quote.startswith("'") and "'" not in text and text.isprintable():
            return quote + text + quote
        basic = super().string(text, place).replace("\x7f", "\\u007f")
        return f'""{basic}""' if quote == '"""' else basic

    def key(self, name: str, parent: Node) -> str:
        return name if _BARE_KEY.fullmatch(name) else super().key(name, parent)

    def splices(self, changes: Changes) -> list[Splice]:
        """Makes the changes. Lines added to a table come before the new tables that follow it."""
        return sorted(super().splices(changes), key=lambda s: s.text.lstrip().startswith("["))

    def rewrite(self, parent: Node, removed: Sequence[Node], added: Sequence[New]) -> list[Splice]:
        if parent.style == "brackets":
            return layout.rewrite_brackets(parent, removed, [self.inline(e, parent) for e in added])
        made = [
            layout.cut(self.text, each.start, each.end)
            for node in removed
            for each in node.walk()
            if each.style == "header" or self._is_line(each)
        ]
        made = [a for a in made if not any(b != a and b.start <= a.start < b.end for b in made)]
        if parent is self.root:
            for table in (entry for entry in added if entry.children):
                lines = [
                    "",
                    f"[{self.key(table.name or '', parent)}]",
                    *self._lines(table.children),
                ]
                made += layout.insert_lines(self, len(self.text), lines)
            added = [entry for entry in added if not entry.children]
        return made + (self._insert(parent, added) if added else [])

    def _is_line(self, node: Node) -> bool:
        return node in self._written_in and self._written_in[node].style == "header"

    def _insert(self, table: Node, added: Sequence[New]) -> list[Splice]:
        dotted = [
            node
            for node in table.walk()
            if self._is_line(node) and self._written_in[node] in table.ancestors()
        ]
        if table.kind == "list":
            if not all(item.children for item in added):
                raise EditError("pick the new table by FIELD=VALUE, and name a key in it.")
            header = f"[[{self._path(table, self.root)}]]"
            lines = [line for item in added for line in ("", header, *self._lines(item.children))]
            end = max(node.end for node in table.walk())
        elif table.style == "header" or dotted:
            section = self._written_in[dotted[0]] if dotted else table
            end = max(node.end for node in dotted) if dotted else table.end
            last = next((n for n in self._written_in if n.end == end), None)
            indent = layout.indent_at(self.text, last.start) if last else ""
            prefix = indent + (self._path(table, section) + "." if dotted else "")
            lines = [prefix + line for line in self._lines(added)]
        else:
            lines = ["", f"[{self._path(table, self.root)}]", *self._lines(added)]
            end = max(node.end for node in table.walk())
        at = layout.next_line(self.text, end) if end else 0
        return layout.insert_lines(self, len(self.text) if self._last is self.root else at, lines)

    def _path(self, table: Node, below: Node) -> str:
        chain = [table, *table.ancestors()]
        names = [node.name for node in reversed(chain[: chain.index(below)])]
        return ".".join(self.key(name, table) for name in names if name is not None)

    def _lines(self, entries: Sequence[New]) -> Iterator[str]:
        for entry in entries:
            key = self.key(entry.name or "", self.root)
            yield from (f"{key}.{line}" for line in self._lines(entry.children))
            if not entry.children:
                yield f"{key} = {entry.raw}"
