"""What YAML, JSON, TOML and Python share: values have types, and lists may hold flags."""

import json
import re
from abc import abstractmethod
from collections.abc import Sequence

from bisector.editing.config import values
from bisector.editing.config.tree import Format, New, Node
from bisector.editing.document import USE_FIND, EditError

FLAG = re.compile(r"--?[A-Za-z][\w.:-]*")
_ASSIGNMENT = re.compile(r"(--?[A-Za-z][\w.:-]*|[A-Za-z_][\w.-]*)=")


class TypedFormat(Format):
    """A format in which `1` and `"1"` differ."""

    typed = True
    true, false, null = "true", "false", "null"
    colon = ": "

    @abstractmethod
    def is_value(self, text: str, place: Node) -> bool:
        """Whether `text`, written as it is at or in `place`, is one whole value."""

    def string(self, text: str, place: Node, quote: str = '"') -> str:
        """`text` as a string, in that kind of quotes if they can hold it."""
        return json.dumps(text, ensure_ascii=False)

    def key(self, name: str, parent: Node) -> str:
        """A new key, as it is written."""
        return json.dumps(name, ensure_ascii=False)

    def spell(self, node: Node, value: str) -> str:
        if node.quote and value == node.value:
            return node.raw
        if node.quote and (values.keeps_quotes(node.value, value) or _is_env_value(node)):
            return self.as_text(node, value)
        meant = values.truth(value)
        was_boolean = values.is_boolean(node.value) and not node.quote
        if was_boolean and meant is not None and not self.is_value(value, node):
            return self.true if meant else self.false
        return self.as_text(node, value) if _is_env_value(node) else self.bare(value, node)

    def bare(self, value: str, place: Node) -> str:
        """The value as typed if the format can read that, and otherwise as a string."""
        if self.is_value(value, place):
            return value
        if values.is_boolean(value):
            return self.true if values.truth(value) else self.false
        if values.is_null(value) and self.null:
            return self.null
        return self.string(values.unquoted(value), place)

    def as_text(self, node: Node, value: str) -> str:
        """Spells a value that must be a string, such as an argument, in the node's style."""
        if values.quote_of(value):
            return self.bare(value, node)
        if not node.quote and values.is_literal(node.value) and values.is_literal(value):
            return self.bare(value, node)
        return self.string(value, node, node.quote)

    def new(self, parent: Node, names: Sequence[str], value: str) -> New:
        if len(names) > 1:
            return New(names[0], children=[self.new(parent, names[1:], value)])
        return New(names[0], self.bare(value, parent))

    def new_items(self, parent: Node, names: Sequence[str], value: str) -> list[New]:
        """The items that add a setting to a list, in the form that its other items have."""
        name, items, views = ".".join(names), parent.children, self.views(parent)
        style = next((i.quote for i in reversed(items) if i.kind == "value"), '"').strip("|>")

        def text(content: str, quote: str = style) -> str:
            return self.string(values.unquoted(content), parent, quote)

        if FLAG.fullmatch(name):
            if any(item.value == "--" for item in items):
                raise EditError(f"a flag after the list's `--` would be no flag. {USE_FIND}")
            flags = [view for view in views if view.value and FLAG.fullmatch(view.name or "")]
            if value and flags and flags[-1].prefix:
                return [New(None, text(f"{name}={values.unquoted(value)}"))]
            return [New(None, text(word)) for word in (name, value) if word]
        if name == str(len(items)):
            return [New(None, self.bare(value, parent))]
        field, picks, picked = names[0].partition("=")
        if parent.name == "env" and all(item.child("name") for item in items):
            if list(names[1:]) == (["value"] if picks else []):
                pair = [New("name", text(picked or name, "")), New("value", text(value, '"'))]
                return [New(None, children=pair)]
        elif picks and names[1:] and all(item.kind == "map" for item in items):
            fields = [self.new(parent, [field], picked), self.new(parent, names[1:], value)]
            return [New(None, children=fields)]
        elif not picks and (any(v.prefix for v in views) or parent.name == "environment"):
            return [New(None, text(f"{name}={values.unquoted(value)}"))]
        raise EditError(
            f"{parent.name or 'the path'} is a list, and has no item {names[0]!r}. Pick one by "
            f"FIELD=VALUE or by its index, or add one as index {len(items)}.",
            parent.line,
        )

    def is_one_name(self, parent: Node, pieces: Sequence[str]) -> bool:
        """It is beside other names with dots, as in elasticsearch.yml, and among labels."""
        example = rf"(?m)^[ \t#]*{re.escape(pieces[0])}\.[\w./-]+:"
        return (
            any("." in (child.name or "") for child in parent.children)
            or any("/" in piece for piece in pieces)
            or (parent.name or "").lower().endswith(("labels", "annotations"))
            or bool(re.search(example, self.text))
        )

    def inline(self, entry: New, parent: Node) -> str:
        """An entry as it is written between brackets."""
        inside = ", ".join(self.inline(child, parent) for child in entry.children)
        is_list = any(child.name is None for child in entry.children)
        value = f"[{inside}]" if is_list else f"{{{inside}}}" if entry.children else entry.raw
        return value if entry.name is None else self.key(entry.name, parent) + self.colon + value

    def views(self, node: Node) -> list[Node]:
        """In a list: `--flag`, `--flag VALUE`, `NAME=VALUE` and `{name: NAME, value: VALUE}`."""
        if node.kind != "list":
            return []
        found = []
        for index, item in enumerate(node.children):
            name, held = item.child("name"), item.child("value")
            if name and held and held.kind == "value":
                found.append(_view(name.value, (item, held)))
            elif item.kind != "value":
                continue
            elif assigned := _ASSIGNMENT.match(item.value):
                found.append(_view(assigned[1], (item,), assigned[0]))
            elif FLAG.fullmatch(item.value):
                found.append(_flag(item, node.children[index + 1 : index + 3]))
        return found


def _flag(item: Node, following: Sequence[Node]) -> Node:
    words = [each.kind == "value" and not FLAG.match(each.value) for each in following]
    if not words or not words[0] or following[0].value == "--":
        return _view(item.value, (item,), item.value + "=")
    view = _view(item.value, (item, following[0]))
    if words[1:] == [True] and following[1].value != "--":
        view.refusal = "is followed by several words, so it is unclear which are its value"
    return view


def _view(name: str, members: tuple[Node, ...], prefix: str = "") -> Node:
    first, last = members[0], members[-1]
    view = Node(first.format, name, first.start, first.end, last.value_start, last.value_end, 0)
    view.end, view.parent, view.origin = last.end, first.parent, first.origin
    view.members, view.prefix = members, prefix
    view.value, view.quote = last.value[len(prefix) :], "" if prefix else last.quote
    view.aliases = spellings(name)
    return view


def spellings(name: str) -> tuple[str, ...]:
    """A long flag with dashes, and with underscores. Programs that take both read them as one."""
    rest = name.removeprefix("--")
    return () if rest == name else ("--" + rest.replace("_", "-"), "--" + rest.replace("-", "_"))


def _is_env_value(node: Node) -> bool:
    """Kubernetes takes only a string as the value of a variable."""
    item = node.parent
    return bool(node.name == "value" and item and item.parent and item.parent.name == "env")
