"""Works out what a key and a value ask for, as changes to a file's tree."""

import re

from bisector.editing.config import values
from bisector.editing.config.appending import plan_addition
from bisector.editing.config.formats.typed import TypedFormat
from bisector.editing.config.paths import Paths, shown, typed_in_plan
from bisector.editing.config.tree import Key, Node, Planned
from bisector.editing.document import USE_FIND, EditError

# Top-level YAML keys that exist only to hold an anchor.
_ANCHOR_HOLDER = re.compile(
    r"^(?:x-|[._])|(?:^|[-_]|(?=[A-Z]))(?i:default|common|base|shared|anchor|template)s?(?![a-z])"
)


def plan(paths: Paths, key: Key, value: str | None, append: bool) -> Planned:
    """Sets the key, removes it if `value` is None, or adds it. Raises EditError."""
    node = paths.only(key, append and value is not None)
    planned = Planned()
    if node and node.refusal:
        raise EditError(f"{shown(key)} {node.refusal}. {USE_FIND}", node.line)
    if node and value is None:
        _remove(planned, key, node)
    elif node and value is not None:
        _set(planned, key, node, value)
    elif value is not None and append:
        planned = plan_addition(paths, key, value)
    elif value is not None:
        hint = _suggested(paths, key)
        raise EditError(f"no live line sets {shown(key)!r}. {hint}To add one, give `append: true`.")
    elif close := _suggested(paths, key):
        planned.doubts.append(f"{shown(key)} is not set, so nothing is removed. {close}".strip())
    for changed in planned.changes.nodes[:1]:
        doubts = [each.warning for each in (changed, *changed.ancestors()) if each.warning]
        planned.doubts += [f"{shown(key)} {doubt}." for doubt in doubts[:1]]
    _check_anchors(planned, paths, key)
    return planned


def _remove(planned: Planned, key: Key, node: Node) -> None:
    if node.style == "parameter":
        line = node.members[0]
        before = node.format.text[line.value_start : node.start].rstrip()
        planned.changes.sets[line] = (before + node.suffix).strip()
        return
    # The value of `{name: A, value: B}` goes with its item.
    items = {each for each in node.members if each.parent is node.parent}
    planned.changes.removes = items or {node}
    merge = node.parent.child("<<") if node.parent else None
    if merge and any(each.child(node.name or "") for each in (merge, *merge.children)):
        planned.doubts.append(f"With {shown(key)} removed, the value from `<<` applies.")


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


def _check_anchors(planned: Planned, paths: Paths, key: Key) -> None:
    """What an anchor holds changes in every place that uses it, which must be what was meant."""
    touched = [
        next(each for each in (node, *node.ancestors()) if not each.format.holder)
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
    if not (paths.names_one_line(key) or _ANCHOR_HOLDER.search(top)):
        raise EditError(
            f"{shown(key)} is shared through an anchor, so {named} would change too. Name one of "
            "those to change it alone, or use a find/replace toggle to change them all.",
            touched[0].line,
        )
    planned.doubts.append(f"{shown(key)} is shared through an anchor, so {named} will change too.")
