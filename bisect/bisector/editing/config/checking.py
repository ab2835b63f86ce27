"""Makes changes to a text, and proves by parsing the result that nothing else differs."""

from collections.abc import Sequence

from bisector.editing.config import embedding, templates
from bisector.editing.config.tree import Changes, Format, New, Node, ParseError
from bisector.editing.document import USE_FIND, EditError, Splice, spliced


def checked_splices(format: Format, changes: Changes) -> list[Splice]:
    """The splices for changes to the format's text and to the texts inside it. Raises EditError."""
    own = changes.where(lambda node: node.format is format)
    for holder in dict.fromkeys(_holder_in(format, node) for node in changes.nodes):
        if holder and holder.inner:
            inner = holder.inner.format
            inside = changes.where(lambda node, holder=holder: holder in node.ancestors())  # type: ignore[misc]
            text = spliced(inner.text, checked_splices(inner, inside))
            if inner.drops_empty_holder and not text.strip():
                own.removes.add(holder)
            else:
                own.sets[holder] = embedding.wrap(holder, text)
    splices = format.splices(own)
    text = spliced(format.text, splices)
    line = own.nodes[0].line if own.nodes else None
    cuts = (format.text[each.start : each.end] for each in splices)
    loses_tags = templates.branching(text) != templates.branching(format.text)
    if format.source != format.text and loses_tags and not all(map(templates.is_whole, cuts)):
        raise EditError(f"the edit would take part of a template's `if` away. {USE_FIND}", line)
    try:
        result = format.again(
            text, None if format.source == format.text else templates.masked(text)
        )
    except ParseError as error:
        cause = f"the result would not be valid as {format.title}: {error.message}"
        raise EditError(f"{cause}. Check the value. {USE_FIND}", line) from None
    if fault := _difference(format.root, result.root, own):
        raise EditError(f"after the edit, {fault}. Check the value. {USE_FIND}", line)
    return splices


def _holder_in(format: Format, node: Node) -> Node | None:
    """The format's node in whose text this one lies."""
    if node.format is format:
        return None
    return next(each for each in node.ancestors() if each.format is format)


def _difference(old: Node, new: Node, changes: Changes) -> str | None:
    """How `new` is other than `old` with the changes made."""
    name = old.name or "an item"
    if old in changes.sets:
        is_open = bool(new.refusal) and not old.refusal  # as after a last backslash
        is_written = new.raw == changes.sets[old] and not (new.origin or is_open)
        return None if is_written else f"{name} would not be read as the value that was given"
    if new.origin and not _is_touched(old, changes):
        # What an alias stands for is checked where that is written.
        return None if old.origin else f"{name} would be inherited"
    if old.kind == "value" and old not in changes.adds:
        # A block scalar at the very end gains a line end when a line is added after it.
        is_last = old.value_end >= len(old.format.text.rstrip("\r"))
        same = new.kind == "value" and new.value in (old.value, old.value + "\n" * is_last)
        same = same or bool(old.origin and not old.raw and new.raw == "null")
        return None if same else f"{name} would change too"
    is_copied = bool(old.origin)
    wanted: list[Node | New] = [
        child
        for child in old.children
        if not _is_gone(child, changes) and not (is_copied and child.name == "<<")
        if is_copied or not child.merged or _is_touched(child, changes)
    ]
    wanted += changes.adds.get(old, ())
    if wanted and old.kind != "value" and old.kind != new.kind:
        return f"{name} would no longer be a {'list' if old.kind == 'list' else 'section'}"
    return _children_difference(wanted, new, changes)


def _children_difference(wanted: Sequence[Node | New], new: Node, changes: Changes) -> str | None:
    found = [child for child in new.children if not child.merged]
    expected, actual = (sorted(each, key=lambda e: e.name or "") for each in (wanted, found))
    if [entry.name for entry in expected] != [entry.name for entry in actual]:
        odd = {entry.name or "an item" for entry in expected} ^ {
            e.name or "an item" for e in actual
        }
        return f"other settings would differ too ({', '.join(sorted(odd)[:3]) or 'their number'})"
    for entry, node in zip(expected, actual, strict=True):
        assert isinstance(node, Node)
        if isinstance(entry, Node):
            fault = _difference(entry, node, changes)
        elif entry.children:
            fault = _children_difference(entry.children, node, changes)
        else:
            fault = None if node.raw == entry.raw else f"{entry.name} would not be read as given"
        if fault:
            return fault
    return None


def _is_touched(node: Node, changes: Changes) -> bool:
    return any(each is node or node in each.ancestors() for each in changes.nodes)


def _is_gone(node: Node, changes: Changes) -> bool:
    """Whether it is removed, or was only implied by what is."""
    if node.style == "implied" and node not in changes.adds:
        return node in changes.removes or all(_is_gone(child, changes) for child in node.children)
    return node in changes.removes
