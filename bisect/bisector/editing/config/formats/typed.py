"""What YAML, JSON, TOML and Python share: values have types, and lists may hold flags."""

import json
import re
from abc import abstractmethod
from collections.abc import Sequence

from bisector.editing.config import lists, values
from bisector.editing.config.lists import FLAG
from bisector.editing.config.tree import Format, New, Node
from bisector.editing.document import USE_FIND, EditError

_CONTAINERS = ("containers", "initContainers")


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
        is_word = value == "None" != self.null  # as in `sameSite`; it is null only to Python
        if node.quote and (values.keeps_quotes(node.value, value) or is_word or _takes_text(node)):
            return self.as_text(node, value)
        meant = values.truth(value)
        was_boolean = values.is_boolean(node.value) and not node.quote
        if was_boolean and meant is not None and not self.is_value(value, node):
            return self.true if meant else self.false
        return self.as_text(node, value) if _takes_text(node) else self.bare(value, node)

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
        is_container = bool(parent.parent and parent.parent.name in _CONTAINERS)
        starts_list = len(names) > 1 and (
            names[1].startswith("--") or (names[0] == "env" and (is_container or "=" in names[1]))
        )
        if starts_list:
            empty = Node(self, names[0], 0, 0, 0, 0, 0, "list", style=parent.style)
            return New(names[0], children=self.new_items(empty, names[1:], value))
        if len(names) > 1:
            return New(names[0], children=[self.new(parent, names[1:], value)])
        if _holds_text(parent) and not values.quote_of(value):
            return New(names[0], self.string(value, parent, ""))
        return New(names[0], self.bare(value, parent))

    def new_items(self, parent: Node, names: Sequence[str], value: str) -> list[New]:
        """The items that add a setting to a list, in the form that its other items have."""
        name, items, views = ".".join(names), parent.children, self.views(parent)
        style = next((i.quote for i in reversed(items) if i.kind == "value"), '"').strip("|>")

        def text(content: str, quote: str = style) -> str:
            return self.string(values.unquoted(content), parent, quote)

        if FLAG.fullmatch(name):
            _check_takes_flag(parent, name)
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
        """Whether a dotted key is one name, as beside other dotted names or among labels."""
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
        return lists.views(node)


def _check_takes_flag(arguments: Node, flag: str) -> None:
    """Refuses a flag that the program would not get from the end of that list, or get twice."""
    words = [each.value for each in (*lists.lead_of(arguments), *arguments.children)]
    if any(lists.ends_in_shell(" ".join(words[:size])) for size in range(len(words) + 1)):
        raise EditError(f"{flag} would go to the shell, and not to its script. {USE_FIND}")
    if "--" in words:
        raise EditError(f"after the list's `--`, {flag} would be no flag. {USE_FIND}")
    halves = arguments.parent.children if arguments.parent else []
    for other in halves if arguments.name in ("command", "args") else ():
        names = [name for view in lists.views(other) for name in (view.name, *view.aliases)]
        if other.name in ("command", "args") and flag in names:
            raise EditError(
                f"{flag} is already set, under {other.name}. Name it there.", other.line
            )


def _takes_text(node: Node) -> bool:
    """Whether Kubernetes takes only a string here, as it does for the value of a variable."""
    item = node.parent
    if item is None or node.kind != "value":
        return False
    is_variable = node.name == "value" and item.parent and item.parent.name == "env"
    return bool(is_variable) or _holds_text(item)


def _holds_text(section: Node) -> bool:
    """Whether it is a ConfigMap's data, or an object's labels or annotations."""
    owner = section.parent
    if owner is None:
        return False
    if section.name in ("labels", "annotations"):
        return owner.name == "metadata"
    kind = owner.child("kind")
    return section.name in ("data", "stringData") and bool(
        kind and kind.value in ("ConfigMap", "Secret")
    )
