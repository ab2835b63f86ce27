"""Works out what a key and a value ask for, as changes to a file's tree."""

import json
import re
from dataclasses import dataclass, field

from bisector.editing.config import lists, values
from bisector.editing.config.formats.typed import TypedFormat
from bisector.editing.config.formats.words import Assignments, Command
from bisector.editing.config.lists import FLAG
from bisector.editing.config.paths import Path, Paths, shown
from bisector.editing.config.tree import Changes, Key, Node
from bisector.editing.document import USE_FIND, EditError

# Top-level YAML keys that exist only to hold an anchor.
_ANCHOR_HOLDER = re.compile(r"x-|[._]|.*(?:default|common|base|shared|anchor|template)", re.I)


@dataclass
class Planned:
    """The changes that one key and value come to."""

    changes: Changes = field(default_factory=Changes)
    doubts: list[str] = field(default_factory=list)
    added: tuple[Node, tuple[str, ...]] | None = None  # the parent, and the new path below it


def typed_in_plan(key: Key) -> str:
    """A key as it is written in a plan."""
    return key if isinstance(key, str) else json.dumps(list(key), ensure_ascii=False)


def only(paths: Paths, key: Key, append: bool = False) -> Node | None:
    """The node that the key names, or None. Raises EditError if it names several."""
    found = paths.find(key, append)
    if len(found) > 1:
        raise _ambiguous(paths, f"{shown(key)} is set more than once", found)
    return found[0] if found else None


def _ambiguous(paths: Paths, what: str, found: list[Node], rest: tuple[str, ...] = ()) -> EditError:
    found = sorted(found, key=lambda node: node.line)
    lines = ", ".join(str(node.line) for node in found[:8])
    keys = [key for node in found[:4] if (key := paths.shortest(node))]
    longer = [".".join((key, *rest)) if isinstance(key, str) else (*key, *rest) for key in keys]
    advice = f"Give a path: {' or '.join(map(typed_in_plan, longer))}." if longer else USE_FIND
    return EditError(
        f"{what} (lines {lines}), so it is unclear which is meant. {advice}", found[1].line
    )


def plan(paths: Paths, key: Key, value: str | None, append: bool) -> Planned:
    """Sets the key, removes it if `value` is None, or adds it. Raises EditError."""
    node = only(paths, key, append and value is not None)
    planned = Planned()
    if node and node.refusal:
        raise EditError(f"{shown(key)} {node.refusal}. {USE_FIND}", node.line)
    if node and value is None and node.style == "parameter":
        line = node.members[0]
        before = node.format.text[line.value_start : node.start].rstrip()
        planned.changes.sets[line] = (before + node.suffix).strip()
    elif node and value is None:
        is_variable = len(node.members) == 2 and node.members[1].parent is node.members[0]
        planned.changes.removes.update(node.members[: 1 if is_variable else 2] or [node])
    elif node and value is not None:
        _set(planned, key, node, value)
    elif value is not None and append:
        _add(planned, paths, key, value)
    elif value is not None:
        hint = _suggested(paths, key)
        raise EditError(f"no live line sets {shown(key)!r}. {hint}To add one, give `append: true`.")
    elif close := _suggested(paths, key):
        planned.doubts.append(f"{shown(key)} is not set, so nothing is removed. {close}".strip())
    for changed in planned.changes.nodes[:1]:
        doubts = [each.warning for each in (changed, *changed.ancestors()) if each.warning]
        planned.doubts += [f"{shown(key)} {doubt}." for doubt in doubts[:1]]
    merge = node.parent.child("<<") if node and node.parent and value is None else None
    if node and merge and any(each.child(node.name or "") for each in (merge, *merge.children)):
        planned.doubts.append(f"With {shown(key)} removed, the value from `<<` applies.")
    _check_anchors(planned, paths, key)
    return planned


def _suggested(paths: Paths, key: Key) -> str:
    close = " or ".join(repr(typed_in_plan(each)) for each in paths.suggestions(key))
    return f"Did you mean {close}? " if close else ""


def _set(planned: Planned, key: Key, node: Node, value: str) -> None:
    format, holder = node.format, node.members[-1] if node.members else node
    if node.kind != "value":
        _check_block_value(key, node, value)
    elif value == node.value and (value or node.quote or not format.typed or node.members):
        return
    if not node.members:
        raw = format.spell(node, value)
    elif not isinstance(format, TypedFormat):
        raw = (node.prefix + format.spell(node, value) + node.suffix).rstrip()
    elif node.prefix:
        quote = values.quote_of(node.value)
        inside = quote + value + quote if quote and not values.quote_of(value) else value
        raw = format.string(node.prefix + inside, holder, holder.quote)
    else:
        raw = format.as_text(holder, value)
    if raw == holder.raw:
        return
    planned.changes.sets[holder] = raw
    was_literal = not node.quote and (values.is_number(node.value) or values.is_boolean(node.value))
    gains_quotes = values.quote_of(raw) and not values.quote_of(value)
    if format.typed and was_literal and gains_quotes and not node.members:
        planned.doubts.append(f"{shown(key)} is {node.value} now, and becomes a string.")


def _check_block_value(key: Key, node: Node, value: str) -> None:
    """A word in place of a whole block is far more likely a path that stops too early."""
    is_whole = node.format.typed and (value.startswith(("[", "{", "(")) or values.is_null(value))
    is_call = not node.raw.startswith(("[", "{", "("))
    is_small = node.style == "brackets" and ("\n" not in node.raw or is_call)
    if node.style in ("header", "implied") or not (is_whole or is_small):
        raise EditError(
            f"{shown(key)} opens a block, which cannot be set to that value. Add the key inside "
            "it to the path.",
            node.line,
        )


def _add(planned: Planned, paths: Paths, key: Key, value: str) -> None:
    parent, names, is_bare = _place(paths, key)
    format = parent.format
    if parent.style == "documents":
        raise EditError(
            f"the file has several documents, and {shown(key)} does not say which is meant. "
            "Begin the path with an index or with FIELD=VALUE, as in kind=Deployment."
        )
    if parent.kind == "value" and parent.raw and not values.is_null(parent.raw):
        raise EditError(f"{parent.name} is a value, with no keys. Check the path.", parent.line)
    starts_flags = parent.kind == "value" and names[0].startswith("--")
    if isinstance(format, TypedFormat) and (parent.kind == "list" or starts_flags):
        entries = format.new_items(parent, names, value)
    else:
        if (
            format.typed
            and any("=" in name or name.isdigit() for name in names[:-1])
            and names[0] != "env"
        ):
            raise EditError(f"nothing is picked by {names[0]!r}. Check the path.", parent.line)
        entries = [format.new(parent, names, value)]
    planned.changes.adds[parent], planned.added = entries, (parent, names)
    if entries[0].children and entries[0].name:
        planned.doubts.append(f"{shown(key)} adds {names[0]}, which the file does not have.")
    elif is_bare and not (format.typed and "." in shown(key)):
        _warn_of_bare_key(planned, paths, shown(key), parent)
    elif deeper := [n for n in parent.walk() if n.name == names[-1] and n.kind == "value"]:
        other = ".".join(paths.parts(deeper[0]))
        planned.doubts.append(f"{shown(key)} is added, and {other} stays as it is.")


def _place(paths: Paths, key: Key) -> tuple[Node, tuple[str, ...], bool]:
    """The parent of a new key, its path from there, and whether the key named no place."""
    root = paths.root
    parents, names = paths.parents(key)
    if isinstance(key, str) and _is_written_with_dots(root, key):
        parents, names = [], (key,)
    if FLAG.fullmatch(shown(names)) and root.format.typed:
        starts = [each.members[-1] if each.members else each for each in parents or [root]]
        holders = [each for start in starts for each in _flag_holders(start)]
        with_flags = [each for each in holders if "--" in each.raw]
        parents = with_flags or holders or parents
    if parents and isinstance((parents[0].inner or root).format, Assignments):
        parents, names = [each.parent or root for each in parents], ("Environment", *names)
    # A section that is opened twice is still one section.
    if len({(p.name, p.parent) if p.style == "header" and p.name else p for p in parents}) > 1:
        raise _ambiguous(paths, f"{shown(key)} has several places to go", parents, names)
    parent = parents[-1] if parents else root
    parent = parent.members[-1] if parent.members else parent
    parent = parent.inner or parent
    if isinstance(key, str) and parent.kind != "list" and parent.format.is_one_name(parent, names):
        names = (shown(names),)
    is_bare = not parents and len(names) == 1 and not Path.of(key).rooted
    if parent is parent.format.root and len(names) == 1:
        parent = parent.format.last_section() if is_bare or parent.format.host else parent
    return parent, names, is_bare


def _is_written_with_dots(root: Node, key: str) -> bool:
    """Whether a line, live or not, shows that the key's first dot is part of its name.

    php.ini has both a section `[opcache]` and keys such as `opcache.enable`.
    """
    first = re.escape(key.partition(".")[0])
    example = rf"(?m)^[ \t#;]*{first}\.[\w.-]+\s*="
    return "." in key and not root.format.typed and bool(re.search(example, root.format.text))


def _flag_holders(start: Node) -> list[Node]:
    """The lists and command lines, at or below a node, to which a flag could be added."""
    node = start.inner or start
    if scripts := [child for child in node.children if child.inner and lists.is_script(child)]:
        return _flag_holders(scripts[0])
    is_command = isinstance(node.format, Command)
    if is_command or any((view.name or "").startswith("--") for view in lists.views(node)):
        return [node]
    if node.kind == "list" and any(re.match(r"--\S+ ", item.value) for item in node.children):
        return [node]
    own = (child for child in node.children if not child.origin)
    return [holder for child in own for holder in _flag_holders(child)]


def _warn_of_bare_key(planned: Planned, paths: Paths, name: str, parent: Node) -> None:
    top = parent if parent.name is None else paths.root
    sections = [
        node
        for node in top.children
        if node.kind == "map" and node.name and node.style != "function"
    ]
    if parent is paths.root and not sections:
        if (
            re.search(r"(?m)^[^#;\n]*\{\s*$|^\s*<\w", parent.format.text)
            and not parent.format.typed
        ):
            planned.doubts.append(f"{name} is added at the end of the file, outside every block.")
        return
    if sections == [parent]:
        return
    others = [node for node in sections if node is not parent]
    others.sort(key=lambda node: -sum(child.kind == "value" for child in node.children))
    if parent is paths.root:
        place = "at the top level, outside every section or block"
    elif parent.name is None and paths.root.style == "documents":
        place = "at the top level of the last document"
    else:
        place = f"at the end of the file, in [{'.'.join(paths.parts(parent))}]"
    example = ".".join((*paths.parts(others[0] if others else parent), name))
    planned.doubts.append(
        f"{name} is added {place}. To choose its place, give a path, as in `key: {example}`."
    )


def _check_anchors(planned: Planned, paths: Paths, key: Key) -> None:
    """What an anchor holds changes in every place that uses it, which must be what was meant."""
    touched = [
        next(each for each in (node, *node.ancestors()) if not each.format.host)
        for node in planned.changes.nodes
    ]
    # A change below an alias is made in a copy, which whatever uses that place then sees.
    users = [
        node
        for node in paths.above
        if not node.members and any(origin in touched for origin in node.origins())
        if not any(each.name == "<<" for each in node.ancestors())
    ]
    if not users:
        return
    places = [user.parent if user.name == "<<" and user.parent else user for user in users]
    named = ", ".join(".".join(paths.parts(node)) for node in places[:3])
    named += f" and {len(places) - 3} more" if len(places) > 3 else ""
    top = next((part for part in paths.parts(touched[0]) if not part.isdigit()), "")
    if not (paths.names_one_line(key) or _ANCHOR_HOLDER.match(top)):
        raise EditError(
            f"{shown(key)} is shared through an anchor, so {named} would change too. Name one of "
            "those to change it alone, or use a find/replace toggle to change them all.",
            touched[0].line,
        )
    planned.doubts.append(f"{shown(key)} is shared through an anchor, so {named} will change too.")
