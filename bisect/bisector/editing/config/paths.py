"""Finds the nodes that a path names, and the shortest path that names a node."""

import difflib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bisector.editing.config import lists
from bisector.editing.config.formats.words import Assignments
from bisector.editing.config.tree import Key, Node
from bisector.editing.document import USE_FIND, EditError

_IDENTIFYING = ("name", "metadata.name", "server_name", "id", "job_name", "model_name", "kind")
_SHORT = 40  # characters, for a value that is to pick a list's item in a path of ours


@dataclass(frozen=True)
class Path:
    """A key, cut into pieces. In a dotted key, a name may take up several."""

    pieces: tuple[str, ...]
    dotted: bool
    rooted: bool = False  # it began with a dot, so no outer part is left out

    @classmethod
    def of(cls, key: Key) -> "Path":
        """The path for a key as the plan gives it."""
        pieces = tuple(key.split(".")) if isinstance(key, str) else key
        rooted = len(pieces) > 1 and pieces[0] in ("", ".")
        return cls(pieces[rooted:], isinstance(key, str), rooted)

    def steps(self) -> Iterator[tuple[str, "Path"]]:
        """Each name that it may begin with, and what is then left."""
        for size in range(1, len(self.pieces) + 1 if self.dotted else 2)[: len(self.pieces)]:
            name = " ".join(".".join(self.pieces[:size]).split())
            yield name, Path(self.pieces[size:], self.dotted)
        if len(self.pieces) > 1 and not self.pieces[1].isdigit():  # `backend.api`, `timeout.client`
            yield f"{self.pieces[0]} {self.pieces[1]}", Path(self.pieces[2:], self.dotted)


def shown(key: Key) -> str:
    """A key, for messages."""
    return key if isinstance(key, str) else ".".join("" if part == "." else part for part in key)


def typed_in_plan(key: Key) -> str:
    """A key as it is written in a plan."""
    return key if isinstance(key, str) else json.dumps(list(key), ensure_ascii=False)


class Paths:
    """The names of all that a file holds, views and embedded texts included."""

    def __init__(self, root: Node) -> None:
        self.root = root
        self.below: dict[Node, list[Node]] = {}
        self.above: dict[Node, Node] = {}  # by the most natural way down
        self._named: dict[Node, dict[str, list[Node]]] = {}
        self._anywhere: dict[str, list[Node]] = defaultdict(list)
        self._by_line_key: dict[str, list[Node]] = defaultdict(list)
        self._formats = {type(root.format): root.format}  # one of each kind, to fold names
        self._found: dict[tuple[Key, bool], list[Node]] = {}
        self._parts: dict[Node, tuple[str, ...]] = {root: ()}
        self._index(root)

    def _index(self, node: Node) -> None:
        below = self.below[node] = _below(node)
        named = self._named[node] = defaultdict(list)
        for child in below:
            self._formats[type(child.format)] = child.format
            for label in dict.fromkeys(map(child.format.fold, _labels(child))):
                named[label].append(child)
        if node.kind == "list":
            for index, child in enumerate(node.children):
                named[str(index)] = [child]
                self._anywhere[str(index)].append(child)
        for child in below:
            if child in self.above:
                continue
            self.above[child] = node
            for label in dict.fromkeys(map(child.format.fold, _labels(child))):
                self._anywhere[label].append(child)
            if _is_on_a_line(child):
                self._by_line_key[child.line_key or child.name or ""].append(child)
        for child in below:
            if child not in self.below:
                self._index(child)

    def _look_up(self, table: dict[str, list[Node]], name: str) -> list[Node]:
        spellings = dict.fromkeys([name, *(format.fold(name) for format in self._formats.values())])
        found = [
            node
            for spelling in spellings
            for node in table.get(spelling, ())
            if spelling == name or node.format.fold(name) == spelling
        ]
        return _plainest(found)

    def _follow(self, group: Sequence[Node], path: Path) -> Iterator[tuple[Node, Path]]:
        """Every node that is reached from those of one name, with what is left of the path."""
        for node in group:
            yield node, path
        for name, rest in path.steps():
            # Where a name is repeated, an index or FIELD=VALUE picks among its bearers.
            if _can_be_picked(group) and len({self.above.get(node) for node in group}) == 1:
                picked = [n for i, n in enumerate(group) if name == str(i) or name in _selectors(n)]
                yield from self._follow(picked, rest) if picked else ()
            for node in group:
                if found := self._look_up(self._named[node], name):
                    yield from self._follow(found, rest)
        # TOML's `[[a]]` reads like `[a]`, so its index may be left out.
        tables = [n for n in group if n.kind == "list" and n.style == "implied"]
        if tables and path.pieces and not re.search(r"^\d+$|=", path.pieces[0]):
            yield from self._follow([item for each in tables for item in each.children], path)

    def _from_root(self, path: Path) -> list[tuple[Node, Path]]:
        if "=" in path.pieces[0] and not path.rooted:
            return []  # an item of any list may be meant, and not only a document
        starts = [self.root, *(self.root.children if self.root.style == "documents" else ())]
        return [(node, rest) for node, rest in self._follow(starts, path) if rest is not path]

    def _from_anywhere(self, key: Key) -> list[tuple[Node, Path]]:
        # Here a first dot can only be part of a name, as in `.htaccess`.
        path = Path(tuple(key.split(".")), True) if isinstance(key, str) else Path(key, False)
        return [
            reached
            for name, rest in path.steps()
            for reached in self._follow(self._look_up(self._anywhere, name) if name else [], rest)
        ]

    def find(self, key: Key, append: bool = False) -> list[Node]:
        """The nodes that the key may mean: a line's own key, a whole path, or a path's end."""
        if (key, append) not in self._found:
            self._found[key, append] = self._find(key, append)
        return self._found[key, append]

    def _find(self, key: Key, append: bool) -> list[Node]:
        path = Path.of(key)
        is_one_name = path.dotted or len(path.pieces) == 1
        on_lines = _plainest(self._by_line_key.get(shown(key), [])) if is_one_name else []
        if len(on_lines) == 1:
            return on_lines
        rooted = self._from_root(path)
        if (whole := _ends(rooted)) and (len(whole) == 1 or not on_lines):
            return whole
        if append and any(len(rest.pieces) == 1 and node.children for node, rest in rooted):
            return on_lines  # the path says where it is to be added
        found = on_lines or _ends(self._from_anywhere(key))
        # Python's `A["b"] = 1` has one name, with a dot in it, but reads as two parts.
        return found or [n for n in self._by_line_key.get(shown(key), ()) if n.style == "target"]

    def only(self, key: Key, append: bool = False) -> Node | None:
        """The node that the key names, or None. Raises EditError if it names several."""
        found = self.find(key, append)
        if len(found) > 1:
            raise self.ambiguous(f"{shown(key)} is set more than once", found)
        return found[0] if found else None

    def ambiguous(self, what: str, found: list[Node], rest: tuple[str, ...] = ()) -> EditError:
        """The error for a key that may mean any of these, with a path for each."""
        found = sorted(found, key=lambda node: node.line)
        lines = ", ".join(str(node.line) for node in found[:8])
        keys = [key for node in found[:4] if (key := self.shortest(node))]
        longer = [shown((key, *rest)) if isinstance(key, str) else (*key, *rest) for key in keys]
        advice = f"Give a path: {' or '.join(map(typed_in_plan, longer))}." if longer else USE_FIND
        message = f"{what} (lines {lines}), so it is unclear which is meant. {advice}"
        return EditError(message, found[1].line)

    def names_one_line(self, key: Key) -> bool:
        """Whether the key is no path, but the key of exactly one line."""
        return len(_plainest(self._by_line_key.get(shown(key), []))) == 1

    def parents(self, key: Key) -> tuple[list[Node], tuple[str, ...]]:
        """The deepest nodes on the way to a key that is not there, and the rest of its path."""
        path = Path.of(key)
        for reached in (self._from_root(path), self._from_anywhere(key)):
            on_way = [(node, rest.pieces) for node, rest in reached if rest.pieces]
            on_way = [(n, r) for n, r in on_way if n.kind != "value" or n.format.typed or n.inner]
            if on_way:
                rest = min((rest for _, rest in on_way), key=len)
                deepest = dict.fromkeys(n for n, r in on_way if r == rest)
                return [n for n in deepest if not any(c in deepest for c in n.children)], rest
        return [], path.pieces

    def parts(self, node: Node) -> tuple[str, ...]:
        """Its whole path."""
        if node not in self.above and node.outer:  # the root of an embedded text
            return self.parts(node.outer)
        if node not in self._parts:
            above = self.above[node]
            self._parts[node] = (*self.parts(above), *self._own_parts(node, above))
        return self._parts[node]

    def _own_parts(self, node: Node, above: Node) -> tuple[str, ...]:
        named = self._named[above]
        rivals = self._look_up(named, node.name) if node.name is not None else []
        if node.name is not None and (len(rivals) < 2 or node.format.typed):
            return (node.name,)
        lead = () if node.name is None else (node.name,)
        for field, value in sorted(_fields(node), key=lambda pair: _rank(pair[0])):
            label = f"{field}={value}"
            is_fit = field in _IDENTIFYING or (field == "listen" and not node.format.typed)
            if is_fit and len(value) < _SHORT and self._look_up(named, label) == [node]:
                return (*lead, label)
        if node.name is None:
            return (str(node.index),)
        return (*lead, str(rivals.index(node))) if node in rivals else lead

    def shortest(self, node: Node) -> Key | None:
        """The shortest key that names only this node, if any does."""
        node = node if node in self.above else node.outer or node
        parts = self.parts(node)
        for end in (*(parts[-size:] for size in range(1, len(parts) + 1)), (".", *parts)):
            if end[0].isdigit() and len(end) < len(parts):
                continue  # an index says nothing without its list's name
            for key in (shown(end), end):
                if self.find(key) == self.find(key, append=True) == [node]:
                    return key
        return None

    def suggestions(self, key: Key) -> list[Key]:
        """Keys that may have been meant by one that names nothing."""
        last = Path.of(key).pieces[-1]
        names = [name for name in self._anywhere if "=" not in name and not name.isdigit()]
        close = [
            match
            for wanted in (shown(key), last)
            for match in difflib.get_close_matches(wanted, names, n=1, cutoff=0.8)
        ]
        nodes = _plainest(self._anywhere[close[0]])[:3] if close else []
        return [found for node in nodes if (found := self.shortest(node))]


def _below(node: Node) -> list[Node]:
    holder = node.members[-1] if node.members else node
    if holder.inner:
        return [] if node.prefix else _below(holder.inner)
    # The flags in one of a list's strings, or in `sh -c "..."`, count as the list's own.
    texts = [
        child.inner
        for child in node.children
        if child.inner and child.inner.format.drops_empty_holder
        if child.name in (None, "Environment") or lists.is_script(child)
    ]
    return [*node.children, *node.format.views(node), *(n for text in texts for n in _below(text))]


def _can_be_picked(group: Sequence[Node]) -> bool:
    """Whether they are blocks, or lines that repeat a key, in a format that has no lists."""
    return bool(group) and not group[0].format.typed and (len(group) > 1 or group[0].kind == "map")


def _labels(node: Node) -> list[str]:
    if node.name is not None:
        return [" ".join(node.name.split()), *node.aliases, *_selectors(node)]
    is_item = node.kind == "value" and node.style != "word" and not node.value.isdigit()
    return [node.value] if is_item else _selectors(node)


def _fields(node: Node) -> Iterator[tuple[str, str]]:
    """The values by which a list's item, a document or an nginx block can be picked."""
    if node.name is not None and node.style != "braces":
        return
    for child in node.children:
        if child.kind == "value":
            words = child.value.split() if node.style == "braces" else []
            yield from ((child.name or "", value) for value in (*words, child.value))
        for field in child.children if node.name is None else ():
            if field.kind == "value" and field.name:
                yield f"{child.name}.{field.name}", field.value
                if (child.name, field.name) == ("metadata", "name") and not node.child("name"):
                    yield "name", field.value


def _selectors(node: Node) -> list[str]:
    return [f"{field}={value}" for field, value in _fields(node)]


def _rank(field: str) -> int:
    return (*_IDENTIFYING, field).index(field)


def _is_on_a_line(node: Node) -> bool:
    """Whether it is written as a setting of the file itself, not inherited and not embedded."""
    inherited = node.origin and (node.merged or (node.parent and node.parent.origin))
    if node.name is None or inherited or node.style in ("header", "implied"):
        return False
    return not node.format.holder or isinstance(node.format, Assignments)


def _plainest(nodes: Sequence[Node]) -> list[Node]:
    """Without the longer keys, where a real key has that name; and without items that are flags."""
    nodes = list(dict.fromkeys(nodes))
    nodes = [node for node in nodes if node.style not in ("longer key", "parameter")] or nodes
    viewed = {member for node in nodes for member in node.members}
    return [node for node in nodes if node not in viewed]


def _ends(reached: Sequence[tuple[Node, Path]]) -> list[Node]:
    return _plainest([node for node, rest in reached if not rest.pieces])
