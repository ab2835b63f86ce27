"""Settings that are kept in lists: flags, `NAME=VALUE`, and `{name: NAME, value: VALUE}`."""

import re
from collections.abc import Sequence

from bisector.editing.config import values
from bisector.editing.config.tree import Node

FLAG = re.compile(r"--?[A-Za-z][\w.:-]*")
SEVERAL_WORDS = "is followed by several words, so it is unclear which are its value"
_SWITCH = re.compile(r"--(?:enable|disable|no|enforce|trust|skip)[-_]")
_ASSIGNMENT = re.compile(r"(--?[A-Za-z][\w.:-]*|[A-Za-z_][\w.-]*)=")
_SHELL_CALL = re.compile(r"(?:^|[\s/])(?:ba|da|z|a)?sh(?: -\S+| pipefail)* -[a-z]*c[a-z]*(?: --)?$")


def views(node: Node) -> list[Node]:
    """A node for each setting that a list's items spell."""
    found = []
    for index, item in enumerate(node.children if node.kind == "list" else ()):
        name, held = item.child("name"), item.child("value")
        if name and held and held.kind == "value":
            found.append(_view(name.value, (item, held)))
        elif name and item.child("valueFrom"):
            found.append(_view(name.value, (item,)))
            found[-1].refusal = "takes its value from `valueFrom`"
        elif item.kind != "value":
            continue
        elif assigned := _ASSIGNMENT.match(item.value):
            found += [] if is_script(item) else [_view(assigned[1], (item,), assigned[0])]
        elif FLAG.fullmatch(item.value):
            found.append(_flag(item, node.children[index + 1 : index + 3]))
        elif node.name == "environment" and item.value.isidentifier():
            found.append(_view(item.value, (item,), item.value + "="))
    return found


def _words_before(node: Node, parent: Node) -> str:
    """The last few arguments before a list's item, or before a command's word."""
    if parent.kind != "list":
        return " ".join(parent.format.text[: node.value_start][-200:].split())
    earlier = parent.children[max(0, node.index - 8) : node.index]
    lead = lead_of(parent) if node.index < 8 else []
    return " ".join(each.value for each in (*lead, *earlier))


def lead_of(arguments: Node) -> list[Node]:
    """What a container runs before this list: its `command`, or in Compose its `entrypoint`."""
    name = {"args": "command", "command": "entrypoint"}.get(arguments.name or "")
    lead = arguments.parent.child(name) if name and arguments.parent else None
    return (lead.children or [lead]) if lead else []


def is_script(node: Node) -> bool:
    """Whether the value is the text that `sh -c` runs."""
    parent = node.parent
    if parent is None or (parent.kind != "list" and node.format.typed):
        return False
    return ends_in_shell(_words_before(node, parent))


def ends_in_shell(words: str) -> bool:
    """Whether the next word after these would be a shell's script."""
    return _SHELL_CALL.search(words) is not None


def may_be_value(flag: str, word: str) -> bool:
    """Whether the word after a flag is taken for its value. `--enable-x model` has none."""
    is_switch = _SWITCH.match(flag) and values.truth(word) is None and not word.isdigit()
    return word not in ("--", "$@", '"$@"') and not is_switch


def _flag(item: Node, following: Sequence[Node]) -> Node:
    words = [each.kind == "value" and not FLAG.match(each.value) for each in following]
    if not words or not words[0] or not may_be_value(item.value, following[0].value):
        return _view(item.value, (item,), item.value + "=")
    view = _view(item.value, (item, following[0]))
    if words[1:] == [True] and following[1].value != "--":
        view.refusal = SEVERAL_WORDS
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
