"""Python settings files, such as Django's and gunicorn's. They are parsed by `ast`, never run."""

import ast
import builtins
import re
import warnings
from collections.abc import Sequence
from itertools import accumulate

from bisector.editing.config import layout, values
from bisector.editing.config.formats.syntax import character_offsets
from bisector.editing.config.formats.typed import TypedFormat
from bisector.editing.config.tree import New, Node, ParseError
from bisector.editing.document import USE_FIND, EditError, Splice

_OPENING_QUOTE = re.compile(r"""[rRuU]?("{3}|'{3}|"|')""")
_CLOSING = re.compile(r"(?:\s|#.*)*+\)")
_LINE_END = re.compile(r"[ \t]*(?:#|\r?\n|\Z)")
_SCOPES = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def _parsed(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.encode(errors="replace").decode())
    except SyntaxError as error:
        raise ParseError(error.msg, error.lineno) from None
    except ValueError as error:
        raise ParseError(str(error)) from None


class Python(TypedFormat):
    """A module's assignments, and the dicts, lists and keyword arguments in them."""

    title = "Python"
    true, false, null = "True", "False", "None"

    def parse(self) -> Node:
        module = _parsed(self.source)
        lines = self.source.encode(errors="replace").splitlines(keepends=True)
        self._line_starts = list(accumulate(map(len, lines), initial=0))
        self._offset = character_offsets(self.source)
        self._blocks: dict[Node, list[ast.stmt]] = {}  # the statements that an assignment is among
        self._calls: set[Node] = set()
        self._names: set[str] = set()  # that the module defines
        self._read: dict[str, int] = {}  # the last line on which each name is read
        self._star_import = 0
        for each in ast.walk(module):
            if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load):
                self._read[each.id] = max(each.lineno, self._read.get(each.id, 0))
            elif isinstance(each, ast.Name):
                self._names.add(each.id)
            elif isinstance(each, _SCOPES):
                self._names.add(each.name)
            elif isinstance(each, ast.alias) and each.name == "*":
                self._star_import = max(self._star_import, each.lineno)
            elif isinstance(each, ast.alias):
                self._names.add(each.asname or each.name.partition(".")[0])
        root = self.whole()
        self._statements(root, module.body, "")
        return root

    def _span(self, parsed: ast.expr | ast.stmt | ast.keyword) -> tuple[int, int]:
        start = self._line_starts[parsed.lineno - 1] + parsed.col_offset
        end = self._line_starts[(parsed.end_lineno or 1) - 1] + (parsed.end_col_offset or 0)
        return self._offset(start), self._offset(end)

    def _statements(self, scope: Node, block: list[ast.stmt], doubt: str) -> None:
        for statement in block:
            start, end = self._span(statement)
            if isinstance(statement, _SCOPES):
                node = Node(self, statement.name, start, start, start, end, end, "map")
                node.refusal = "is a class or a function"
                node.style = "class" if isinstance(statement, ast.ClassDef) else "function"
                self._statements(scope.adopt(node), statement.body, doubt)
            elif isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
                self._assignment(scope, statement, block, doubt)
            elif updated := re.match(r"(\w+)\.update\(", self.source[start:end]):
                _warn_if_overridden(scope, updated[1], statement.lineno)
            else:
                branch = f"is set in a branch (line {statement.lineno}), which may not be taken"
                clauses = [*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
                for holder in (statement, *clauses):
                    for part in ("body", "orelse", "finalbody"):
                        self._statements(scope, getattr(holder, part, []), branch)

    def _assignment(
        self,
        scope: Node,
        statement: ast.Assign | ast.AnnAssign | ast.AugAssign,
        block: list[ast.stmt],
        doubt: str,
    ) -> None:
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        names = [name for target in targets for name in _names(target)]
        if statement.value is None:
            return
        if statement.lineno < self._star_import:
            doubt = f"may be set again by the `import *` on line {self._star_import}"
        for name in names:
            node = scope.adopt(self._value(statement.value))
            node.name, node.warning = name, doubt
            (node.start, node.end), node.key_end = self._span(statement), self._span(targets[0])[1]
            if "." in name:
                node.style = node.style or "target"
                _warn_if_overridden(scope, name, statement.lineno)
            if len(names) > 1:
                node.refusal = "is assigned together with another name"
            self._blocks[node] = block

    def _value(self, parsed: ast.expr) -> Node:
        start, end = self._span(parsed)
        node = Node(self, None, start, start, start, end, end)
        written = self.source[start:end]
        if isinstance(parsed, ast.Dict):
            node.kind, node.style = "map", "brackets"
            for key, value in zip(parsed.keys, parsed.values, strict=True):
                entry = self._entry(node, value)
                if key is None:
                    for earlier in node.children[:-1]:
                        earlier.warning = f"may be set again by the `**` on line {value.lineno}"
                    entry.name, entry.start = "**", self.source.rindex("**", start, entry.start)
                else:
                    entry.name = (
                        str(key.value) if isinstance(key, ast.Constant) else ast.unparse(key)
                    )
                    entry.start, entry.key_end = self._span(key)
        elif isinstance(parsed, ast.List | ast.Tuple | ast.Set) and written[0] in "[({":
            node.kind, node.style = "list", "brackets"
            for item in parsed.elts:
                self._entry(node, item)
        elif (
            isinstance(parsed, ast.Call)
            and parsed.keywords
            and (not parsed.args or "\n" in written)
        ):
            node.kind, node.style = "map", "brackets"
            self._calls.add(node)
            for argument in parsed.args:
                self._entry(node, argument)
            for keyword in parsed.keywords:
                entry = self._entry(node, keyword.value)
                entry.name, (entry.start, entry.end) = keyword.arg or "**", self._span(keyword)
        elif isinstance(parsed, ast.Constant) and (quote := _OPENING_QUOTE.match(written)):
            node.value, node.quote = str(parsed.value), quote[1]
        else:
            node.value = node.raw
        return node

    def _entry(self, parent: Node, parsed: ast.expr) -> Node:
        """A child, with any parentheses of its own, which `ast` leaves out."""
        floor = parent.children[-1].end if parent.children else parent.value_start + 1
        if parent in self._calls and not parent.children:
            floor = self.source.index("(", parent.value_start) + 1
        node = parent.adopt(self._value(parsed))
        while (before := self.source[floor : node.start].rstrip()).endswith("(") and (
            closing := _CLOSING.match(self.source, node.end)
        ):
            node.start, node.end = floor + len(before) - 1, closing.end()
        return node

    def is_value(self, text: str, place: Node) -> bool:
        """Whether the text is one expression whose names are defined: `gevent` is a string."""
        try:
            [statement] = _parsed(f"a = {text}").body
        except (ParseError, ValueError):
            return False
        if not isinstance(statement, ast.Assign) or len(statement.targets) > 1:
            return False
        value = statement.value
        is_bare_tuple = isinstance(value, ast.Tuple) and not text.startswith("(")
        if is_bare_tuple or ast.get_source_segment(f"a = {text}", value) != text:
            return False
        if isinstance(value, ast.Name):
            return value.id in self._names and (value.id.isupper() or place.raw.isidentifier())
        used = {each.id for each in ast.walk(value) if isinstance(each, ast.Name)}
        return used <= self._names | (set(vars(builtins)) if "(" in text else set())

    def bare(self, value: str, place: Node) -> str:
        return self.null if values.is_null(value) else super().bare(value, place)

    def string(self, text: str, place: Node, quote: str = "") -> str:
        quote = quote or next((node.quote[0] for node in self.root.walk() if node.quote), '"')
        escaped = "".join("\\" + c if c == quote[0] else repr(c)[1:-1] for c in text)
        return quote + escaped + quote

    def key(self, name: str, parent: Node) -> str:
        example = self.text[parent.children[-1].start] if parent.children else ""
        return self.string(name, parent, example if example in "'\"" else "")

    def new(self, parent: Node, names: Sequence[str], value: str) -> New:
        if parent.style == "brackets" or parent.kind != "map" or "." not in ".".join(names):
            return super().new(parent, names, value)
        # `c.Server.port` or `OPTIONS["a.b"]`, of an object that comes from elsewhere.
        first, _, rest = ".".join(names).partition(".")
        others = [n for n in parent.children if (n.name or "").startswith(f"{first}.")]
        if not others:
            raise EditError(f"no line shows how {first} is given keys. {USE_FIND}")
        target = self.text[others[-1].start : others[-1].key_end]
        parts = rest.split(".", target.count("[") - 1)
        keys = "".join(f"[{self.key(part, parent)}]" for part in parts)
        line = first + (keys if target.endswith("]") else f".{rest}")
        return New(f"{first}.{rest}", self.bare(value, parent), line=line)

    def rewrite(self, parent: Node, removed: Sequence[Node], added: Sequence[New]) -> list[Splice]:
        if parent.kind == "value":
            return self.assign(parent, self.inline(New(None, children=list(added)), parent))
        bare = [self.inline(New(None, entry.raw, entry.children), parent) for entry in added]
        if parent.style == "brackets":
            entries = [
                f"{entry.name}={value}" if parent in self._calls else self.inline(entry, parent)
                for entry, value in zip(added, bare, strict=True)
            ]
            left = len(parent.children) - len(removed) + len(added)
            is_single = parent.kind == "list" and parent.raw[0] == "(" and left == 1
            return layout.rewrite_brackets(parent, removed, entries, last_comma=is_single)
        at, indent = len(self.text), ""
        if parent is not self.root:
            at = layout.next_line(self.text, parent.end)
            body = re.compile(r":.*\n\s*?( +|\t+)\S").search(self.text, parent.start)
            indent = body[1] if body else layout.indent_at(self.text, parent.start) + "    "
        lines = [
            f"{indent}{e.line or e.name} = {value}" for e, value in zip(added, bare, strict=True)
        ]
        return [self._cut(node, removed) for node in removed] + layout.insert_lines(self, at, lines)

    def _cut(self, node: Node, removed: Sequence[Node]) -> Splice:
        if self._read.get(node.name or "", 0) > node.line and not node.warning:
            raise EditError(
                f"{node.name} is used on line {self._read[node.name or '']}, so it cannot be "
                "removed. Give it a value instead.",
                node.line,
            )
        block = self._blocks[node]
        gone = [each for each in removed if self._blocks[each] is block]
        empties_block = len(gone) == len(block) and node is gone[0] and block[0].col_offset > 0
        is_alone = layout.starts_line(self.text, node.start) and _LINE_END.match(
            self.text, node.end
        )
        if empties_block or not is_alone:
            return Splice(node.start, node.end, "pass")
        return layout.cut(self.text, node.start, node.end)


def _warn_if_overridden(scope: Node, name: str, line: int) -> None:
    """`A["b"] = 1` overrides what an earlier `A = {"b": 0}` holds."""
    node: Node | None = scope
    for part in name.split("."):
        node = node.child(part) if node else None
    if node:
        node.warning = f"may be set again on line {line}"


def _names(target: ast.expr) -> list[str]:
    """What an assignment sets, as dotted names: `A["b"].c` is `A.b.c`."""
    if isinstance(target, ast.Tuple | ast.List):
        return [name for each in target.elts for name in _names(each)]
    if isinstance(target, ast.Attribute):
        return [f"{name}.{target.attr}" for name in _names(target.value)]
    if isinstance(target, ast.Subscript) and isinstance(target.slice, ast.Constant):
        return [f"{name}.{target.slice.value!s}" for name in _names(target.value)]
    return [target.id] if isinstance(target, ast.Name) else []
