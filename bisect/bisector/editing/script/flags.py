"""Edits the flags of a command, in all of its variants at once.

A flag is edited where it stands if every run passes it there. Otherwise it moves to the end of the
command, where it is always passed.
"""

import re
from collections.abc import Mapping, Sequence

from bisector.editing.document import EditError, Splices
from bisector.editing.script.command_line import CommandLine
from bisector.editing.script.uses import FlagUses, Use, is_number
from bisector.editing.script.words import Home, Word, delete, is_flag
from bisector.editing.script.wrappers import ENGINES

_NUMBERS = re.compile(r"\d+(?: \d+)+")
_STARTS_ANOTHER_DEFINITION = (*ENGINES, "docker-compose", "systemctl", "kubectl", "supervisorctl")


class Flags:
    """The flags of the commands that may start one server."""

    def __init__(self, lines: Sequence[CommandLine]) -> None:
        self.commands = [FlagUses(line) for line in lines]

    def set(self, name: str, value: str | None, move: bool = False) -> Splices:
        """Gives the flag a value, or adds it with none. `move` forbids an edit in place."""
        uses = {each: _editable(each, name, bare=value is None) for each in self.commands}
        in_place = {
            each: None if move else _in_place(each, uses[each], name, value) for each in uses
        }
        moving = _moving([each for each in uses if in_place[each] is None], uses)
        splices = [splice for each in uses if each not in moving for splice in in_place[each] or ()]
        if moving:  # in one style, so that variants which share their end add the same text
            is_list = any(use.is_list for each in moving for use in uses[each])
            items = [] if value is None else _items(moving[0], value, is_list)
            joins = not move and all(each.joins_values for each in moving)
            joined = joins and len(items) == 1 and name.startswith("--")
            for each in moving:
                words = [each.line.written[-1].quoting(item, "") for item in (name, *items)]
                text = (" " if move else _gap(each)) + ("=" if joined else " ").join(words)
                splices += _move_to_end(each, uses[each], name, text)
        return tuple(splices)

    def remove(self, name: str) -> Splices:
        """Removes the flag, with its value, wherever it is given."""
        anywhere = any(each.of(name) for each in self.commands)
        return tuple(splice for each in self.commands for splice in _remove(each, name, anywhere))


def fits(command: FlagUses, name: str, value: str | None) -> bool:
    """Whether the flag can be given this value where it stands."""
    return _in_place(command, _editable(command, name, value is None), name, value) is not None


def _editable(command: FlagUses, name: str, bare: bool | None) -> list[Use]:
    """The flag's uses, once it is sure that they are all there are and where each ends.

    `bare` says whether the flag is to have no value. It is None for a removal.
    """
    if not name.strip() or name != name.strip():
        raise EditError(f"{name!r} is not a flag's name. Write it like --max-size.")
    hidden = command.hidden_in(name)
    if hidden and (bare is None or not command.server.last_wins):
        raise command.refuse(hidden, f"{name} may come from {hidden.source}")
    uses = command.of(name, bare)
    if not uses and not hidden:
        command.check_spelling(name)
    for use in uses:
        if use.is_list and not all(map(is_number, use.values)):
            raise command.refuse(use.flag, f"{name} is followed by several values")
    return uses


def _moving(first: list[FlagUses], uses: Mapping[FlagUses, list[Use]]) -> list[FlagUses]:
    """Commands that share their end, or a use of the flag, must move it if one of them does."""
    marks = {
        command: {command.line.written[-1].end, *(-use.flag.start for use in uses[command])}
        for command in uses
    }
    moving = list(first)
    for command in moving:  # grows as it goes
        moving += [other for other in uses if other not in moving and marks[other] & marks[command]]
    return moving


def _in_place(command: FlagUses, uses: list[Use], name: str, value: str | None) -> Splices | None:
    """None if the flag has to go to the end of the command instead."""
    sure = [use for use in uses if all(word.certain for word in use.words)]
    if value is None:
        return () if sure else None
    different = len({use.value for use in sure}) > 1
    if different or (sure and len(uses) > len(sure) and not command.server.last_wins):
        raise command.refuse(uses[-1].flag, f"{name} is given more than once")
    if not uses or (len(sure) < len(uses) and not uses[0].owner) or command.hidden_in(name):
        return None
    edits = [_set_value(command, use, value) for use in uses]
    return None if None in edits else tuple(splice for edit in edits for splice in edit or ())


def _set_value(command: FlagUses, use: Use, value: str) -> Splices | None:
    """None if the place that holds the flag cannot hold this value."""
    document = command.line.document
    if all(word.literal for word in use.words) and use.value == value and not use.is_bare:
        return ()
    if any(word.pinned for word in use.words[-max(1, len(use.values)) :]):
        return None
    if use.joined is not None:
        text = use.flag.with_value(use.name + use.joined, value)
        return None if text is None else document.change(use.flag.start, use.flag.end, text)
    word = use.values[0] if use.values else use.flag
    items = _items(command, value, use.is_list)
    spelled = [word.spell(item, word.source if use.values else "") for item in items]
    if None in spelled:
        return None
    text = word.space.join(item or "" for item in spelled)
    if use.values:
        return (*document.change(word.start, word.end, text), *_delete(command, use.values[1:]))
    following = use.following[:1]
    if following and following[0].spreads and command.adjacent(word, following[0]):
        raise command.refuse(word, f"{use.name} may take its value from {following[0].source}")
    return document.change(word.start, word.end, word.source + word.space + text)


def _items(command: FlagUses, value: str, is_list: bool) -> list[str]:
    """`to: 1 2 4` is three words for a flag that takes a list of numbers."""
    known = command.server.name and _NUMBERS.fullmatch(value)
    return (value.split() or [value]) if is_list or known else [value]


def _gap(command: FlagUses) -> str:
    """What goes before a new flag: a continued line, if the last flag has one of its own."""
    written = command.line.written
    model = next((word for word in reversed(written) if is_flag(word)), written[-1])
    gap = re.search(r"\r?\n[ \t]*\Z", command.line.document.text[model.gap : model.start])
    return f" \\{gap[0]}" if gap else " "


def _move_to_end(command: FlagUses, uses: list[Use], name: str, text: str) -> Splices:
    line = command.line
    if line.call.name in _STARTS_ANOTHER_DEFINITION:
        reason = f"{line.call.name} starts a server whose flags are written elsewhere"
        raise command.refuse(line.call.program, reason)
    if uses and uses[0].owner:
        reason = uses[0].flag.pinned or f"{name} is an option of {uses[0].owner}, in a variable"
        raise command.refuse(uses[0].flag, reason)
    position = line.written[-1].end
    if command.after_dashes:
        dashes = command.after_dashes[0]
        if dashes.home is not Home.COMMAND:
            raise command.refuse(dashes, "a new flag would have to go before this --")
        position = dashes.gap
    if command.server.last_wins:  # so a use that another program shares can stay
        uses = [use for use in uses if not any(word.pinned for word in use.words)]
    return (
        *(splice for use in uses for splice in _delete(command, use.words)),
        *line.document.change(position, position, text),
    )


def _remove(command: FlagUses, name: str, found_anywhere: bool) -> Splices:
    uses = _editable(command, name, bare=None)
    unseen = [w for w in command.words if w.spreads and not re.search(r"\$\{?[@*]", w.source)]
    if unseen and not found_anywhere:
        reason = f"{name} is not written here, but {unseen[0].source} may hold it"
        raise command.refuse(unseen[0], reason)
    for use in uses:
        if use.values and not _is_surely_value(command, use):
            word = use.values[0]
            raise command.refuse(word, f"it is unclear whether {word.source} belongs to {name}")
    return tuple(splice for use in uses for splice in _delete(command, use.words))


def _is_surely_value(command: FlagUses, use: Use) -> bool:
    """A bare flag can be followed by an operand, or by a variable with more flags."""
    word = use.values[0]
    namesake = _is_named_after(word, use.name)
    if not command.adjacent(use.flag, word):
        own_line = word.home is Home.ARRAY and use.flag.home is Home.ARRAY and not use.following[1:]
        looks_like_one = is_number(word) or (word.likely or word.known).startswith("{")
        if looks_like_one or (namesake and not word.literal) or use.owner:
            return True
        return _one_word_a_line(command) and not own_line
    if word.known or word.literal or word.source.startswith(('"', "$(", "`")):
        return True
    return bool(word.origin != word.source or re.search(r":?-[^}]", word.source) or namesake)


def _is_named_after(variable: Word, flag: str) -> bool:
    """As $SIZE, $MAX_BATCH and $MBS are after --max-batch-size."""
    parts = re.findall("[a-z]+", flag.lower())
    initials = "".join(part[0] for part in parts)
    names = re.findall("[a-z]{2,}", variable.source.lower())
    return any(initials.startswith(n) or any(p.startswith(n) for p in parts) for n in names)


def _one_word_a_line(command: FlagUses) -> bool:
    """In that layout, a line break before a word says nothing about it."""
    pairs = list(zip(command.words, command.words[1:], strict=False))
    return len(pairs) > 2 and not any(command.adjacent(*pair) for pair in pairs[1:])


def _delete(command: FlagUses, words: Sequence[Word]) -> Splices:
    for word in words:
        if word.pinned:
            raise command.refuse(word, word.pinned)
    return delete(command.line.document, words) if words else ()
