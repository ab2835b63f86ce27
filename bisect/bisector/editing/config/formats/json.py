"""JSON, with the comments and last commas that many programs allow. Parsed by tree-sitter."""

import json
import re
from collections.abc import Sequence

import tree_sitter
import tree_sitter_json

from bisector.editing.config import layout
from bisector.editing.config.formats.syntax import Syntax, parts
from bisector.editing.config.formats.typed import TypedFormat
from bisector.editing.config.tree import New, Node
from bisector.editing.document import Splice

_COMMENT = r"//.*|/\*(?s:.*?)\*/"
# What the grammar lacks: a last comma, an exponent's plus, and Python's words for odd numbers.
_BEYOND_GRAMMAR = re.compile(
    rf'"(?:[^"\\\n]|\\.)*"|{_COMMENT}|(,(?=(?:\s|{_COMMENT})*+[\]}}]))|((?<=\d[eE])\+|NaN|Infinity)'
)


class Json(TypedFormat):
    """A JSON text."""

    title = "JSON"

    def parse(self) -> Node:
        source = _BEYOND_GRAMMAR.sub(
            lambda m: " " if m[1] else "1" * len(m[2]) if m[2] else m[0], self.source
        )
        syntax = Syntax(self, tree_sitter_json.language(), source)
        found = parts(syntax.root)
        if len(found) != 1:
            raise self.error("it does not hold exactly one value", 0)
        root = self._node(syntax, found[0])
        first = next((n for n in root.walk() if n.name is not None), None)
        colon = self.text[first.key_end : first.value_start] if first else ""
        self.colon = colon if colon.strip(" ") == ":" else ": "
        return root

    def _node(self, syntax: Syntax, parsed: tree_sitter.Node) -> Node:
        start, end = syntax.span(parsed)
        if parsed.type == "pair":
            key, node = (self._node(syntax, part) for part in parts(parsed))
            node.name, node.start, node.key_end = key.value, start, key.end
            return node
        node = Node(self, None, start, start, start, end, end)
        if parsed.type in ("object", "array"):
            node.kind, node.style = "map" if parsed.type == "object" else "list", "brackets"
            for part in parts(parsed):
                node.adopt(self._node(syntax, part))
        elif parsed.type == "string":
            try:
                node.value, node.quote = json.loads(self.source[start:end], strict=False), '"'
            except ValueError:
                raise self.error("a string has an escape that JSON lacks", start) from None
        else:
            node.value = node.raw
        return node

    def is_value(self, text: str, place: Node) -> bool:
        try:
            json.loads(text, parse_constant=int)  # which refuses NaN
        except ValueError:
            return False
        return text == text.strip()

    def rewrite(self, parent: Node, removed: Sequence[Node], added: Sequence[New]) -> list[Splice]:
        if parent.kind == "value":
            return self.assign(parent, self.inline(New(None, children=list(added)), parent))
        return layout.rewrite_brackets(parent, removed, [self.inline(e, parent) for e in added])
