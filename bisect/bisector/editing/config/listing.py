"""Lists a config file's settings, and the edits that turn one file's settings into another's."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from bisector.editing.config import values
from bisector.editing.config.file import ConfigFile, written
from bisector.editing.config.formats.sections import Haproxy
from bisector.editing.config.formats.typed import TypedFormat
from bisector.editing.config.layout import line_start, next_line
from bisector.editing.config.paths import Paths, shown
from bisector.editing.config.tree import Key, New, Node
from bisector.editing.document import EditError, Splice, overlap

# HAProxy's keywords that mean nothing without their second word.
_TWO_WORDS = ("timeout", "option", "stats", "server", "errorfile", "acl", "compression", "no")


@dataclass(frozen=True)
class Entry:
    """One setting of a file."""

    key: Key  # the shortest that names only this setting
    path: tuple[str, ...]  # from the top of the file
    name: str  # its own name, or for a list's item that of the list
    value: str  # without quotes; empty for a bare flag
    written: str  # with them
    quoted: bool
    line: int
    is_item: bool  # it is a plain item of a list, so its path ends in an index


@dataclass(frozen=True)
class Difference:
    """One toggle's worth of change from a file to another."""

    key: Key
    name: str
    found: str | None  # as written; None if it is absent, so that the toggle needs `append`
    to: str | None  # None removes it


def settings(file: ConfigFile) -> list[Entry]:
    """Every setting that is written in the file and that a key can name, in order."""
    paths, found = file.paths, []
    for node in _leaves(paths, paths.root):
        if not (node.origin and node.style != "alias") and (key := paths.shortest(node)):
            name = next((each.name for each in (node, *node.ancestors()) if each.name), "")
            value, text = values.unquoted(node.value) if node.prefix else node.value, written(node)
            is_quoted = text != value and text.endswith(('"', "'"))
            path = paths.parts(node)
            found.append(Entry(key, path, name, value, text, is_quoted, node.line, not node.name))
    return sorted(found, key=lambda entry: entry.line)


def _parts(paths: Paths, node: Node) -> list[Node]:
    """What a node is made of, each thing once and by its best name."""
    below = [each for each in paths.below[node] if paths.above[each] is node]
    counts = Counter(each.name for each in below)
    chosen: list[Node] = []
    covered: set[Node] = set()
    for view in below:
        if view.members and view.members[0] not in covered and _is_best_name(view, counts):
            chosen.append(view)
            covered.update(view.members)
    # Where a string's flags count as its list's own, they stand for the string.
    covered.update(holder for each in below if (holder := each.format.holder))
    chosen += [
        each
        for each in below
        if not each.members
        and each not in covered
        and each.name != "<<"
        and each.style not in ("word", "function")
    ]
    return sorted(chosen, key=lambda each: each.line)


def _is_best_name(view: Node, counts: Counter[str | None]) -> bool:
    first, inner = view.members[0], view.members[-1].inner
    if view.style == "parameter":
        return False
    if view.style != "longer key":
        return not (inner and inner.format.drops_empty_holder and len(view.members) > 1)
    is_keyword = isinstance(view.format, Haproxy) and first.name in _TWO_WORDS
    is_repeated = counts[first.name] > 1 and bool(view.raw)
    return counts[view.name] == 1 and (is_keyword or is_repeated) and view.name != "no option"


def _leaves(paths: Paths, node: Node) -> Iterator[Node]:
    for part in _parts(paths, node):
        if part.kind != "value" or _parts(paths, part):
            yield from _leaves(paths, part)
        elif not part.refusal:
            yield part


def differences(bad: ConfigFile, good: ConfigFile) -> list[Difference]:
    """Edits of `bad` that can all be made together, and give it the settings of `good`.

    A difference that no key can make is left out; `same_settings` tells whether any is left.
    """
    found: list[Difference] = []
    edits: list[tuple[Splice, ...]] = []
    for difference in _compare(bad.paths, good.paths, bad.paths.root, good.paths.root):
        with suppress(EditError):
            edit = bad.edit(difference.key, difference.to, append=difference.found is None)
            if edit.splices and not any(overlap(edit.splices, other) for other in edits):
                found.append(difference)
                edits.append(edit.splices)
    return found


def same_settings(a: ConfigFile, b: ConfigFile) -> bool:
    """Whether two files differ at most in comments, layout and the order of named settings."""
    same = _meaning(a.paths, a.paths.root) == _meaning(b.paths, b.paths.root)
    return same and _other_lines(a.paths.root) == _other_lines(b.paths.root)


def _other_lines(root: Node) -> list[list[str]]:
    """The live lines that hold no setting: code, includes, a template's tags."""
    text = root.format.text
    is_taken = bytearray(len(text))
    for node in root.walk():
        is_code = any(each.style == "function" for each in (node, *node.ancestors()))
        is_copy = node.origin and node.style != "alias"
        if (node.parent or node.style == "brackets") and not (is_copy or is_code):
            is_whole = (node.kind == "value" or node.style == "brackets") and not node.refusal
            end = next_line(text, node.end if is_whole else node.start)
            start = line_start(text, node.start)
            is_taken[start:end] = b"\1" * (end - start)
    lines = re.finditer(r"(?m)^[ \t]*+(?![#;]|/[/*]|\*).*\w.*", text)
    return [line[0].split() for line in lines if not is_taken[line.start()]]


def _meaning(paths: Paths, node: Node) -> object:
    if node.kind == "value" and not paths.below[node]:
        has_type = node.format.typed and not node.members
        is_string = has_type and bool(node.quote) and values.is_literal(node.value)
        return (node.value if node.format.typed else " ".join(node.value.split()), is_string)
    parts = sorted(_parts(paths, node), key=lambda each: each.name or "")
    return [node.kind, _words(paths, node), *((part.name, _meaning(paths, part)) for part in parts)]


def _words(paths: Paths, node: Node) -> list[str]:
    """The words of a command line that belong to no flag."""
    return [each.value for each in paths.below[node] if each.style == "word"]


def _compare(bad: Paths, good: Paths, old: Node, new: Node) -> Iterator[Difference]:
    if _meaning(bad, old) == _meaning(good, new):
        return
    if old.origin and new.origin and _meaning(bad, old.origin) != _meaning(good, new.origin):
        return  # it differs where the anchor is
    pairs, gone, added = _paired(bad, good, old, new)
    is_whole = _words(bad, old) != _words(good, new) or _needs_whole_value(
        old, new, pairs, gone, added
    )
    if is_whole and old is not bad.root:
        if key := bad.shortest(old):
            yield Difference(key, old.name or "", written(old), _value_for(old, new))
        return
    for pair in pairs:
        yield from _compare(bad, good, *pair)
    for part in gone:
        if key := bad.shortest(part):
            yield Difference(key, part.name or old.name or "", written(part), None)
    for part in added:
        step = str(len(old.children)) if part.name is None else part.name
        yield from _additions(bad, good, (*bad.parts(old), step), part)


def _paired(
    bad: Paths, good: Paths, old: Node, new: Node
) -> tuple[list[tuple[Node, Node]], list[Node], list[Node]]:
    """The parts that both have, those that only `old` has, and those that only `new` has."""
    before, after = _by_step(bad, old), _by_step(good, new)
    pairs = [(part, after.pop(step)) for step, part in before.items() if step in after]
    paired = {part for part, _ in pairs}
    gone, added = [part for part in before.values() if part not in paired], [*after.values()]
    # Items with no name to go by, or whose name is what differs, are paired in order.
    for part in [part for part in gone if part.name is None]:
        if twin := next((each for each in added if each.name is None), None):
            pairs.append((part, twin))
            gone.remove(part)
            added.remove(twin)
    return pairs, gone, added


def _by_step(paths: Paths, node: Node) -> dict[object, Node]:
    depth = len(paths.parts(node))
    steps = ((paths.parts(part)[depth:], part) for part in _parts(paths, node))
    return {part if step[0].isdigit() and not part.name else step: part for step, part in steps}


def _needs_whole_value(
    old: Node, new: Node, pairs: list[tuple[Node, Node]], gone: list[Node], added: list[Node]
) -> bool:
    """Whether edits of single parts cannot turn one into the other."""
    if old.kind != new.kind or (old.kind == "value" and not pairs):
        return True
    items = sorted((a.start, b.start) for a, b in pairs if a.name is None)
    new_items = [part for part in added if part.name is None]
    order = [start for _, start in items] + [part.start for part in new_items]
    is_plain = any(part.name is None and part.kind == "value" for part in (*gone, *added))
    shifts = is_plain and any(a.value != b.value for a, b in pairs if a.name is None)
    return old.style != "implied" and (order != sorted(order) or len(new_items) > 1 or shifts)


def _additions(bad: Paths, good: Paths, path: tuple[str, ...], new: Node) -> Iterator[Difference]:
    if new.kind == "map" and new.name is not None and new.children:
        for part in _parts(good, new):
            yield from _additions(bad, good, (*path, part.name or ""), part)
    else:
        yield Difference(_new_key(bad, path), new.name or "", None, _value_for(None, new))


def _new_key(paths: Paths, path: tuple[str, ...]) -> Key:
    """The plainest key that adds a setting at that path, and nowhere else."""
    rooted = (".", *path)
    is_bare_elsewhere = len(path) == 1 and paths.root.format.last_section() is not paths.root
    if (
        paths.find(path, append=True)
        or paths.parents(path) != paths.parents(rooted)
        or is_bare_elsewhere
    ):
        path = rooted
    is_flat = len(path) == 1 and not paths.root.format.typed
    return shown(path) if is_flat or not any("." in part for part in path if part != ".") else path


def _value_for(old: Node | None, new: Node) -> str:
    """The `to` that writes the new node's value, with its type."""
    if new.kind != "value":
        return _flow(new) if new.style in ("block", "alias", "header", "implied") else new.raw
    stays_quoted = old and old.quote and new.quote and values.keeps_quotes(old.value, new.value)
    return new.value if stays_quoted or new.members else written(new)


def _flow(node: Node) -> str:
    """A block on one line, in brackets."""
    format = node.format
    if not isinstance(format, TypedFormat):
        return node.raw
    if node.kind == "value":
        is_plain = not node.quote and not re.search(r"[,\[\]{}\n]", node.value)
        return node.value or "null" if is_plain else json.dumps(node.value, ensure_ascii=False)
    entries = (New(child.name, _flow(child)) for child in node.children if child.name != "<<")
    inside = ", ".join(format.inline(entry, node) for entry in entries)
    return f"[{inside}]" if node.kind == "list" else f"{{{inside}}}"
