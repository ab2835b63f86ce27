"""Follows a command's words into the arrays and variables that hold them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tree_sitter import Node

from bisector.editing.script.route import Step
from bisector.editing.script.syntax import NAME, Syntax, ancestors, descendants
from bisector.editing.script.words import Home, Word, array_words, unquote

_ARRAY = re.compile(
    rf'"\$\{{({NAME})\[@\]\}}"|\$\{{({NAME})\[@\]\+"\$\{{\2\[@\]\}}"\}}|\$\{{({NAME})\[[@*]\]\}}'
)
_VARIABLE = re.compile(rf"\$({NAME})|\$\{{({NAME})(?::?-)?\}}")
_ALL_ARGUMENTS = re.compile(r"\$\{?[@*]|\[[@*]\]|\$\{\w+:?\+")
_NAMED_AS_A_LIST = re.compile(r"\$\{?\w*(ARGS|OPTS|OPTIONS|FLAGS|PARAMS|EXTRA)", re.IGNORECASE)
_STRING_WORD = re.compile(r"(?:\$\{[^}]*\}|\$\([^)]*\)|[^\s\\])+")
_FLAG = re.compile(r"-(?!\.?\d).", re.DOTALL)
_HOLDS_A_FLAG = re.compile(r"""(?:=|:-)[("' ]*--?[A-Za-z]""")
_ONLY_PRINTS = {"echo", "printf", "logger"}


def is_flag(word: Word) -> bool:
    return _FLAG.match(word.known) is not None


class Expander:
    """Expands the words of one command, given the steps that lead to it."""

    def __init__(self, syntax: Syntax, steps: Sequence[Step], launches: Sequence[Node]) -> None:
        self._syntax = syntax
        self._steps = steps
        self._launches = launches

    def expand(self, words: Sequence[Word], upto: int | None = None) -> list[Word]:
        """`upto` is the number of steps that have run when the words are expanded."""
        upto = len(self._steps) - 1 if upto is None else upto
        return [part for word in words for part in self._expand_word(word, upto)]

    def _expand_word(self, word: Word, upto: int) -> list[Word]:
        if word.literal:
            return [word]
        array = _ARRAY.fullmatch(word.source)
        reference = array or _VARIABLE.fullmatch(word.source)
        held = None
        if reference:
            name = next(filter(None, reference.groups()))
            held = self._held_in(name, upto, bool(array))
        if held is None:
            origin = self._origin(word.source, upto)
            return [replace(word, origin=origin, spreads=_may_spread(word, origin))]
        if not array and len(held) == 1 and not is_flag(held[0]) and not held[0].spreads:
            # A plain value such as $PORT is replaced where it is used.
            return [replace(word, origin=self._origin(word.source, upto))]
        pinned = word.pinned or self._why_pinned(name)
        if array and array[3]:
            pinned = f"{word.source} has no quotes, so the shell splits its elements again"
        return [
            replace(part, certain=part.certain and word.certain, pinned=part.pinned or pinned)
            for part in held
        ]

    def _held_in(self, name: str, upto: int, array: bool) -> list[Word] | None:
        """The variable's words, or None unless every write to it is understood."""
        held: list[Word] | None = None
        for index, step in enumerate(self._steps[:upto]):
            if "IFS" in step.effects.writes and not array:
                return None
            if step.effects.unseen and held is not None:
                held = [replace(word, certain=False) for word in held]
            if name not in step.effects.writes:
                continue
            assignments = self._assignments(step.node, name) if step.node else None
            if not assignments:
                held = None
            for assignment in assignments or ():
                certain = step.certain and step.node in (assignment, assignment.parent)
                certain &= step.node is not None and step.node.type != "list"
                held = self._after(assignment, held, index, array, certain)
        return held

    def _after(
        self, assignment: Node, held: list[Word] | None, index: int, array: bool, certain: bool
    ) -> list[Word] | None:
        """What the variable holds after one more assignment."""
        name, value = self._syntax.name(assignment), assignment.child_by_field_name("value")
        appends = self._syntax.text(assignment).startswith(f"{name}+=")
        words = self._written(value, array, appends)
        if words is None:
            return None
        own = (f"${name}", f"${{{name}}}", f'"${{{name}[@]}}"')
        if words and words[0].source in own:
            words, appends = words[1:], True
        added = self.expand([replace(word, certain=certain) for word in words], index)
        if certain and not appends:
            return added
        if held is None:
            return None
        return [replace(word, certain=word.certain and appends) for word in held] + added

    def _written(self, value: Node | None, array: bool, appends: bool) -> list[Word] | None:
        document = self._syntax.document
        if array:
            listed = value is not None and value.type == "array"
            return array_words(document, value.start_byte) if value and listed else None
        if value is None:
            return []
        quoted = value.type in ("string", "raw_string")
        start, end = value.start_byte + quoted, value.end_byte - quoted
        inside = document.text[start:end]
        unclear = r"""[\\'"`*?$]""" if value.type == "raw_string" else r"""\\.|\S\\\n\S|['"`*?]"""
        if value.type == "array" or re.search(unclear, inside):
            return None
        if appends and not inside[:1].isspace():
            return None
        words, gap = [], start
        for found in _STRING_WORD.finditer(document.text, start, end):
            words.append(Word(*found.span(), found[0], gap, *unquote(found[0]), Home.STRING))
            gap = found.end()
        return words

    def _assignments(self, statement: Node, name: str) -> list[Node] | None:
        """The statement's plain assignments to `name`, or None if it may write it another way."""
        found = []
        for node in descendants(statement):
            if node.type == "variable_assignment" and self._syntax.name(node) == name:
                found.append(node)
            elif (
                node.type in ("command", "unset_command", "variable_assignment", "do_group")
                and name in self._syntax.effects(node).writes
            ):
                return None
        return found

    def _origin(self, source: str, upto: int) -> str:
        """The source, and every assignment that it may draw on."""
        names = set(re.findall(rf"\$\{{?({NAME})", source))
        texts = [source]
        for step in reversed(self._steps[:upto]):
            if step.node and names & step.effects.writes:
                called = [
                    function
                    for node in descendants(step.node)
                    for function in self._syntax.functions.get(self._syntax.name(node), ())
                ]
                texts.extend(map(self._syntax.text, [step.node, *called]))
                names |= step.effects.reads
        return "\n".join(texts)

    def _why_pinned(self, name: str) -> str:
        """Editing a variable that something else uses would change that too."""
        for node in self._syntax.nodes:
            if node.type != "variable_name" or self._syntax.text(node) != name:
                continue
            for user in ancestors(node):
                if user.type == "declaration_command" and self._syntax.text(user)[:6] == "export":
                    return f"{name} is exported, so editing it would change the environment too"
                if user.type == "command":
                    if user in self._launches or self._syntax.name(user) in _ONLY_PRINTS:
                        break
                    line = self._syntax.document.line_of(user.start_byte)
                    return f"{name} is also used by the command on line {line}"
        return ""


def _may_spread(word: Word, origin: str) -> bool:
    """Whether an expansion that cannot be followed looks like flags rather than one value."""
    if word.known:
        return False
    if _ALL_ARGUMENTS.search(word.source) or _HOLDS_A_FLAG.search(origin):
        return True
    return not word.source.startswith('"') and bool(_NAMED_AS_A_LIST.match(word.source))
