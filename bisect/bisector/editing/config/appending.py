"""Works out where a key that is not in the file goes."""

import re

from bisector.editing.config import lists, values
from bisector.editing.config.formats.typed import TypedFormat
from bisector.editing.config.formats.words import Assignments, Command
from bisector.editing.config.paths import Path, Paths, shown
from bisector.editing.config.tree import Changes, Key, New, Node, Planned
from bisector.editing.document import EditError

_ARGUMENTS = re.compile(r"(?:command|cmd|args|arguments|flags|options)$", re.IGNORECASE)
_OTHER_PROGRAM = re.compile(r"health|probe|lifecycle|^init", re.IGNORECASE)
_BLOCK_OPENING = re.compile(r"^[^#;\n]*\{\s*$|^\s*<\w", re.MULTILINE)


def plan_addition(paths: Paths, key: Key, value: str) -> Planned:
    """Adds the key where its path says, or a bare key at the end. Raises EditError."""
    parent, names, is_bare = _place(paths, key)
    entries = _entries(parent, names, value)
    doubt = None
    if entries[0].children and entries[0].name:
        doubt = f"{shown(key)} adds {names[0]}, which the file does not have."
    elif is_bare and not (parent.format.typed and "." in shown(key)):
        doubt = _where_bare_key_lands(paths, shown(key), parent)
    elif "." in shown(key) and names == (key,) and parent.name:
        doubt = f"{key} is added to [{parent.name}] as one name, like the file's other such keys."
    elif deeper := [n for n in parent.walk() if n.name == names[-1] and n.kind == "value"]:
        doubt = f"{shown(key)} is added, and {shown(paths.parts(deeper[0]))} stays as it is."
    return Planned(Changes(adds={parent: entries}), [doubt] if doubt else [], (parent, names))


def _place(paths: Paths, key: Key) -> tuple[Node, tuple[str, ...], bool]:
    """The parent of a new key, its path from there, and whether the key named no place."""
    root = paths.root
    parents, names = paths.parents(key)
    if isinstance(key, str) and _is_written_with_dots(root, key):
        names = (key,)
    parents = [each.members[-1] if each.members else each for each in parents]
    if lists.FLAG.fullmatch(shown(names)) and root.format.typed:
        parents = [each for start in parents or [root] for each in _flag_holders(start)] or parents
    if parents and isinstance((parents[0].inner or root).format, Assignments):
        parents, names = [each.parent or root for each in parents], ("Environment", *names)
    # A section that is opened twice is still one section.
    if len({(p.name, p.parent) if p.style == "header" and p.name else p for p in parents}) > 1:
        raise paths.ambiguous(f"{shown(key)} has several places to go", parents, names)
    parent = (parents[-1].inner or parents[-1]) if parents else root
    if isinstance(key, str) and parent.kind != "list" and parent.format.is_one_name(parent, names):
        names = (shown(names),)
    is_bare = not parents and len(names) == 1 and not Path.of(key).rooted
    if is_bare or (parent.format.holder and parent is parent.format.root and len(names) == 1):
        parent = parent.format.last_section()
    return parent, names, is_bare


def _entries(parent: Node, names: tuple[str, ...], value: str) -> list[New]:
    format = parent.format
    if parent.style == "documents":
        raise EditError(
            "the file has several documents, and the path does not say which is meant. "
            "Begin it with an index or with FIELD=VALUE, as in kind=Deployment."
        )
    if parent.kind == "value" and parent.raw and not values.is_null(parent.raw):
        raise EditError(f"{parent.name} is a value, with no keys. Check the path.", parent.line)
    if not isinstance(format, TypedFormat):
        return [format.new(parent, names, value)]
    is_flag = names[0].startswith("--")
    if parent.kind == "list" or (parent.kind == "value" and is_flag):
        return format.new_items(parent, names, value)
    if is_flag and parent.children and not _has_flags_as_keys(parent):
        raise EditError(
            f"no command line was found there. Name its key too, as in args.{names[0]}.",
            parent.line,
        )
    picks = [name for name in names[:-1] if "=" in name or name.isdigit()]
    if picks and names[0] != "env":
        raise EditError(f"nothing is picked by {picks[0]!r}. Check the path.", parent.line)
    return [format.new(parent, names, value)]


def _is_written_with_dots(root: Node, key: str) -> bool:
    """Whether a line, live or not, shows that the key's first dot is part of its name.

    php.ini has both a section `[opcache]` and keys such as `opcache.enable`.
    """
    first = re.escape(key.partition(".")[0])
    example = rf"(?m)^[ \t#;]*{first}\.[\w.-]+\s*="
    return "." in key and not root.format.typed and bool(re.search(example, root.format.text))


def _has_flags_as_keys(node: Node) -> bool:
    return node.format.typed and any((each.name or "").startswith("--") for each in node.children)


def _flag_holders(start: Node) -> list[Node]:
    """The argument lists and command lines, at or below a node, to which a flag could be added."""
    node = start.inner or start
    if scripts := [child for child in node.children if child.inner and lists.is_script(child)]:
        return _flag_holders(scripts[0])
    has_flags = node.kind == "list" and any(item.value.startswith("--") for item in node.children)
    if has_flags or isinstance(node.format, Command) or _has_flags_as_keys(node):
        return [node]
    # A probe's `curl --fail` has flags too, but is not the server.
    return [
        holder
        for child in node.children
        if not child.origin and not _OTHER_PROGRAM.search(child.name or "")
        for holder in _flag_holders(child)
        if holder not in (child, child.inner) or _ARGUMENTS.search(child.name or "")
    ]


def _where_bare_key_lands(paths: Paths, name: str, parent: Node) -> str | None:
    """The warning for a bare key, if the file has other places that it could be meant for."""
    top = parent if parent.name is None else paths.root
    sections = [n for n in top.children if n.kind == "map" and n.name and n.style != "function"]
    if parent is paths.root and not sections:
        has_blocks = not parent.format.typed and _BLOCK_OPENING.search(parent.format.text)
        return (
            f"{name} is added at the end of the file, outside every block." if has_blocks else None
        )
    if sections == [parent]:
        return None
    if parent is paths.root:
        place = "at the top level, outside every section or block"
    elif paths.root.style == "documents":
        place = "at the top level of the last document"
    else:
        place = f"at the end of the file, in [{shown(paths.parts(parent))}]"
    others = [node for node in sections if node is not parent]
    largest = max(others, key=lambda node: len(node.children), default=parent)
    example = shown((*paths.parts(largest), name))
    return f"{name} is added {place}. To choose its place, give a path, as in `key: {example}`."
