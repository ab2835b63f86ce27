"""The tree that every config file is parsed into, and what each format must do with it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from bisector.editing.config.values import unquoted
from bisector.editing.document import Document, EditError, Splice

Key = str | tuple[str, ...]  # a dotted path, or its parts
Kind = Literal["value", "map", "list"]


@dataclass(eq=False, repr=False)
class Node:
    """A setting, a section or a list's item. Offsets are into the text of its `format`."""

    format: "Format"
    name: str | None  # None for a list's item
    start: int  # of the whole entry, with its key
    key_end: int
    value_start: int
    value_end: int
    end: int
    kind: Kind = "value"
    value: str = ""  # without its quotes
    quote: str = ""  # the quote that opens it, or a YAML block's `|` or `>`
    # How it is written. A section or list: brackets, block, braces, header, implied, documents,
    # class or function. A value: alias, switch, word, or target for a name like `A["b"]`. A view:
    # longer key, or parameter. One of a unit's variables: the quote round `NAME=value`.
    style: str = ""
    children: list["Node"] = field(default_factory=list)
    parent: "Node | None" = None
    index: int = 0  # among its parent's children
    aliases: tuple[str, ...] = ()  # other names that a path may use
    line_key: str | None = None  # the key that its own line shows, where that is not `name`
    refusal: str = ""  # why it cannot be changed
    warning: str = ""  # a doubt about changing it

    # YAML: a node seen through an alias is a copy of `origin`. A merged one came by `<<`.
    origin: "Node | None" = None
    merged: bool = False

    # A view names what other nodes hold, as `--slots` does the items `--slots` and `4`.
    members: tuple["Node", ...] = ()  # they go when it is removed; the last holds the value
    prefix: str = ""  # what stands before the value in that last member
    suffix: str = ""  # and after it

    inner: "Node | None" = None  # the root of what its text holds: flags, JSON or a whole file

    @property
    def raw(self) -> str:
        """The value as it is written."""
        return self.format.text[self.value_start : self.value_end]

    @property
    def line(self) -> int:
        """Its line in the file, counting from 1."""
        before = self.format.text.count("\n", 0, self.start)
        holder = self.format.holder
        if holder is None:
            return before + 1
        lead = holder.format.text.count("\n", holder.start, holder.value_start)
        return holder.line + lead + before + (holder.quote in ("|", ">"))

    @property
    def outer(self) -> "Node | None":
        """Its parent or, for the root of an embedded text, the node that holds the text."""
        return self.parent or self.format.holder

    def adopt(self, child: "Node") -> "Node":
        """Adds a last child, and returns it."""
        child.parent, child.index = self, len(self.children)
        self.children.append(child)
        return child

    def child(self, name: str) -> "Node | None":
        """The first child of that name."""
        return next((child for child in self.children if child.name == name), None)

    def walk(self) -> Iterator["Node"]:
        """Itself and all below it, in order."""
        yield self
        for child in self.children:
            yield from child.walk()

    def origins(self) -> Iterator["Node"]:
        """The node that it is a copy of, the one that that is a copy of, and so on."""
        node = self.origin
        while node:
            yield node
            node = node.origin

    def ancestors(self) -> Iterator["Node"]:
        """All that hold it, innermost first."""
        node = self.outer
        while node:
            yield node
            node = node.outer


@dataclass
class New:
    """An entry to be added: a value as it will be written, or a section with more in it."""

    name: str | None  # None for a list's item
    raw: str = ""
    children: list["New"] = field(default_factory=list)
    line: str = ""  # the whole entry, in formats that have one on each line


@dataclass
class Changes:
    """What is to differ in a tree."""

    sets: dict[Node, str] = field(default_factory=dict)  # to the value as it will be written
    removes: set[Node] = field(default_factory=set)
    adds: dict[Node, list[New]] = field(default_factory=dict)  # by parent

    @property
    def nodes(self) -> list[Node]:
        """Every node that is set, removed or added to."""
        return [*self.sets, *self.removes, *self.adds]

    def update(self, other: "Changes") -> None:
        """Takes in more changes. New sections of one name become one."""
        self.sets.update(other.sets)
        self.removes.update(other.removes)
        for parent, entries in other.adds.items():
            self.adds[parent] = _merged([*self.adds.get(parent, ()), *entries])

    def where(self, wanted: Callable[[Node], bool]) -> "Changes":
        """The changes that are made to the wanted nodes."""
        return Changes(
            {node: raw for node, raw in self.sets.items() if wanted(node)},
            set(filter(wanted, self.removes)),
            {node: entries for node, entries in self.adds.items() if wanted(node)},
        )


@dataclass
class Planned:
    """The changes that one key and value come to, and what a person should know of them."""

    changes: Changes = field(default_factory=Changes)
    doubts: list[str] = field(default_factory=list)
    added: tuple[Node, tuple[str, ...]] | None = None  # the parent, and the new path below it


def _merged(entries: list[New]) -> list[New]:
    merged: list[New] = []
    for entry in entries:
        section = next((e for e in merged if e.children and e.name == entry.name), None)
        if section and entry.children and entry.name is not None:
            section.children = _merged([*section.children, *entry.children])
        else:
            merged.append(New(entry.name, entry.raw, list(entry.children), entry.line))
    return merged


class ParseError(EditError):
    """Text that is not in the format that it was read as."""


class Format(ABC):
    """A text, parsed. Each subclass knows one kind of file."""

    title: str  # for messages
    typed = False  # numbers and strings are told apart, and sections nest to any depth
    holder: Node | None = None  # the node whose value this text is, if it is not a whole file
    drops_empty_holder = False  # with nothing left in this text, its holder is removed too

    def __init__(self, text: str, file: str = "", source: str | None = None) -> None:
        """`source` is parsed in place of `text`: the same, but with template tags blanked.

        `file` is the file's name, which a few formats take hints from.
        """
        self.text = text
        self.file = file
        self.source = text if source is None else source
        self.newline = Document(text).newline
        self.root = self.parse()
        for node in self.root.walk() if self.source != text else ():
            if node.kind == "value" and node.raw != self.source[node.value_start : node.value_end]:
                node.value = unquoted(node.raw)

    @abstractmethod
    def parse(self) -> Node:
        """The tree of `self.source`. Raises ParseError."""

    @abstractmethod
    def spell(self, node: Node, value: str) -> str:
        """How `value` is written in place of the node's."""

    @abstractmethod
    def new(self, parent: Node, names: Sequence[str], value: str) -> New:
        """The entry that puts `value` at `names` below `parent`."""

    @abstractmethod
    def rewrite(self, parent: Node, removed: Sequence[Node], added: Sequence[New]) -> list[Splice]:
        """Removes some of a parent's children, and adds others."""

    def assign(self, node: Node, raw: str) -> list[Splice]:
        """Writes a value that is already spelled."""
        return [Splice(node.value_start, node.value_end, raw)]

    def splices(self, changes: Changes) -> list[Splice]:
        """Makes all the changes at once."""
        made = [splice for node, raw in changes.sets.items() for splice in self.assign(node, raw)]
        parents = {node.parent for node in changes.removes if node.parent} | set(changes.adds)
        # Where two insertions meet at one point, the inner section's must come first.
        for parent in sorted(parents, key=lambda n: (-len(list(n.ancestors())), n.start)):
            removed = [child for child in parent.children if child in changes.removes]
            made += self.rewrite(parent, removed, changes.adds.get(parent, ()))
        return made

    def last_section(self) -> Node:
        """Where a line at the end of the text belongs."""
        return self.root

    def is_one_name(self, parent: Node, pieces: Sequence[str]) -> bool:
        """Whether what is left of a dotted key is a new name with dots in it, and not a path."""
        return True

    def fold(self, name: str) -> str:
        """A name's canonical form, which is the same for all spellings that mean one setting."""
        return name

    def views(self, node: Node) -> list[Node]:
        """Other ways to name what the node's children hold."""
        return []

    def again(self, text: str, source: str | None) -> Self:
        """Another text, parsed in the same way."""
        return type(self)(text, self.file, source)

    def whole(self, kind: Kind = "map") -> Node:
        """An empty root node that spans the text."""
        size = len(self.text)
        return Node(self, None, 0, 0, 0, size, size, kind)

    def error(self, message: str, offset: int) -> ParseError:
        """The error for a fault at that offset."""
        return ParseError(message, self.text.count("\n", 0, offset) + 1)
