"""Follows a command's words into the arrays and variables that hold them.

A variable that is set in several branches has several values, so words expand to a list of
variants: one for each way in which the script may run.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, product
from typing import TypeVar

from bisector.editing.embedded import Embedded, Escape, Piece
from bisector.editing.script import quoting
from bisector.editing.script.scope import ARGUMENTS, Part, Scope
from bisector.editing.script.syntax import Syntax, descendants
from bisector.editing.script.words import (
    NAME,
    Home,
    Word,
    command_words,
    is_flag,
    listed_words,
    word_end,
)

_LIST = re.compile(
    rf"""("?)(?:\$\{{(?P<array>{NAME})\[[@*]\](?::?-)?\}}|\$\{{?(?P<all>[@*])\}}?)\1"""
    rf"""|"?\$\{{(?P<guarded>{NAME})\[@\]:?\+"?\$\{{(?P=guarded)\[@\]\}}"?\}}"?"""
)
_VARIABLE = re.compile(rf"\$({NAME})|\$\{{({NAME})(?::?-(?:\"\"|'')?|:?\?[^}}]*)?\}}")
_CONDITIONAL = re.compile(rf"\$\{{({NAME}|\d):?([-+=])(.+)\}}", re.DOTALL)
_ALL_ARGUMENTS = re.compile(r"\$\{?[@*]|\[[@*]\]|\$\{\w+:?\+")
_NAMED_AS_A_LIST = re.compile(
    r"\$\{?\w*(ARGS|OPTS|OPTIONS|FLAGS|PARAMS|EXTRA|_(ARG|OPT|OPTION|FLAG)\b)", re.IGNORECASE
)
_HOLDS_A_FLAG = re.compile(r"""(?:=|:-|\b(?:echo|printf) )[("' ]*--?[A-Za-z]""")
_HAS_A_FLAG = re.compile(r"""(?:^|[\s"'])--?[A-Za-z]""")
_MOST_VARIANTS = 32

T = TypeVar("T", Word, Piece)


def combine(parts: Sequence[list[list[T]]]) -> list[list[T]]:
    """The variants of a sequence, from the variants of its parts.

    Past a limit, each variant of a part is taken just once, and nothing in it is then certain.
    """
    if math.prod(map(len, parts)) <= _MOST_VARIANTS:
        return [list(chain(*choice)) for choice in product(*parts)]
    return [
        [
            replace(item, certain=item.certain and len(part) == 1)
            for part in parts
            for item in part[index % len(part)]
        ]
        for index in range(max(map(len, parts)))
    ]


class Expander:
    """Expands words. `why_pinned` says why a variable must not be edited, if it must not."""

    def __init__(self, syntax: Syntax, why_pinned: Callable[[str], str]) -> None:
        self._syntax = syntax
        self._document = syntax.document
        self._why_pinned = why_pinned

    def expand(self, words: Sequence[Word], scope: Scope) -> list[list[Word]]:
        """The words that the program may get."""
        return combine([self._expand_word(self._placed(word, scope), scope) for word in words])

    def _placed(self, word: Word, scope: Scope) -> Word:
        """The word, with what is known of it from outside this script."""
        if word.home is not Home.STRING:
            word = replace(word, texts=partial(self.texts, word.start, word.end, scope))
        if not isinstance(self._document, Embedded):
            return word
        pieces = self._document.between(word.start, word.end)
        return replace(
            word,
            certain=word.certain and all(piece.certain for piece in pieces),
            origin="\n".join(piece.origin for piece in pieces if piece.origin),
            pinned=word.pinned or next((piece.pinned for piece in pieces if piece.pinned), ""),
        )

    def _expand_word(self, word: Word, scope: Scope) -> list[list[Word]]:
        if word.literal:
            return [[word]]
        quoted = word.source.startswith('"') and word.home is not Home.STRING and not word.splits
        inside = word.source[1:-1] if word.source[0] == word.source[-1] == '"' else word.source
        origin = "\n".join(filter(None, [self._origin(word.source, scope), word.origin]))
        opaque = replace(word, origin=origin, spreads=_may_spread(word, origin))
        if listed := _LIST.fullmatch(word.source):
            name = listed["array"] or listed["guarded"] or ARGUMENTS
            if quoted and "*" in word.source:
                return [[replace(opaque, spreads=False)]]
            splits = word.splits or '"' not in word.source
            return self._within(word, name, self._words_in(name, scope, splits)) or [[opaque]]
        if variable := _VARIABLE.fullmatch(inside):
            name = variable[1] or variable[2]
            held = self._words_in(name, scope, True)
            if held is None:
                return [[opaque]]
            if all(len(words) <= 1 and not any(map(_is_more, words)) for words in held):
                # A plain value such as $PORT is replaced where it is used.
                likely = next((w.likely or w.value for words in held for w in words), "")
                if likely or quoted:
                    return [[replace(opaque, spreads=False, likely=likely)]]
            if not quoted:
                return self._within(word, name, held)
            if len(held) == 1 and len(held[0]) == 1 and is_flag(flag := held[0][0]):
                return [[replace(word, known=flag.known, literal=flag.literal, origin=origin)]]
            return [[replace(opaque, spreads=any(w and is_flag(w[0]) for w in held))]]
        if conditional := _CONDITIONAL.fullmatch(inside):
            if not quoted and _HAS_A_FLAG.search(conditional[3]):
                return self._conditional(word, conditional, scope)
            return [[replace(opaque, likely=conditional[3].strip("\"'"))]]
        return [[opaque]]

    def _conditional(self, word: Word, found: re.Match[str], scope: Scope) -> list[list[Word]]:
        """The flags in `${DEBUG:+--verbose}` or `${OPTS:---fast}`, which may not be passed."""
        start = word.start + word.source.index(found[0]) + found.start(3)
        end = start + len(found[3])
        if word.splits:
            escape = quoting.in_double_quotes if word.source[0] == '"' else quoting.escape_at(word)
            pieces = quoting.read_pieces(self._document, start, end, escape)
            written = quoting.split_words(self._document, pieces, start)
        else:
            written = listed_words(self._document, start, end)
        doubtful = [replace(each, certain=False, pinned=word.pinned) for each in written]
        parts = [self.expand(doubtful, scope)]
        if found[2] != "+":
            held = self._within(word, found[1], self._words_in(found[1], scope, True))
            own = [[replace(each, certain=False) for each in words] for words in held]
            parts.append(own or [[replace(word, spreads=True)]])
        return combine(parts)

    def _within(self, word: Word, name: str, held: list[list[Word]] | None) -> list[list[Word]]:
        """The words of a variable, as `word` passes them on."""
        pinned = word.pinned or (self._why_pinned(name) if held else "")
        return [
            [
                replace(each, certain=each.certain and word.certain, pinned=each.pinned or pinned)
                for each in words
            ]
            for words in held or ()
        ]

    def _words_in(self, name: str, scope: Scope, splits: bool) -> list[list[Word]] | None:
        """The variable's words, or None unless every write to it is understood."""
        held = scope.get(name)
        if held.values is None or held.values == ((),):
            return None
        if splits and scope.get("IFS").values != ((),):
            return None
        variants: list[list[Word]] = []
        for value in held.values:
            parts: list[list[list[Word]]] = []
            for part in value:
                words = self._written(part, splits, follows=bool(parts))
                if words is None:
                    return None
                certain = part.certain and not held.doubted
                parts.append(self.expand([replace(w, certain=certain) for w in words], part.scope))
            variants += combine(parts)
        return variants

    def _elements(self, part: Part) -> list[Word] | None:
        """The words of a part that is a list, or None if it is a string."""
        node, value = part.node, part.node.child_by_field_name("value")
        if node.type == "command":
            words = command_words(self._document, node.start_byte)
            first = next(at for at, w in enumerate(words) if w.value == self._syntax.name(node))
            words = words[first + (2 if words[first].value == "set" else 1) :]
        elif value is not None and value.type == "array":
            words = listed_words(self._document, value.start_byte + 1, value.end_byte)
        else:
            return None
        return [word for word in words if word.start >= node.start_byte + part.skip]

    def _string(self, part: Part) -> list[Piece]:
        """The text of a part that is a string."""
        start = part.node.start_byte
        if part.node.type == "expansion":
            source = self._syntax.text(part.node)
            quoted = part.node.parent is not None and part.node.parent.type == "string"
            escape = quoting.in_double_quotes if quoted else quoting.bare
            return [Piece(source, start, part.node.end_byte, escape, expands=True)]
        equals = self._document.text.index("=", start)
        pieces = quoting.read_pieces(self._document, equals + 1, word_end(self._document, equals))
        return [piece for piece in pieces if piece.start >= start + part.skip]

    def _written(self, part: Part, splits: bool, follows: bool) -> list[Word] | None:
        elements = self._elements(part)
        if elements is not None:
            return [w for each in elements for w in self._split(each)] if splits else elements
        pieces = self._string(part)
        text = "".join(piece.text for piece in pieces)
        if not splits or (follows and text[:1].strip() and not text.startswith("\\\n")):
            return None
        return quoting.split_words(self._document, pieces, part.node.start_byte + part.skip)

    def _split(self, element: Word) -> list[Word]:
        """An element of an array that is expanded without quotes."""
        pieces = quoting.read_pieces(self._document, element.start, element.end)
        if any(piece.text.isspace() for piece in pieces):
            return quoting.split_words(self._document, pieces, element.start)
        return [replace(element, splits=True)] if any(piece.text for piece in pieces) else []

    def texts(
        self,
        start: int,
        end: int,
        scope: Scope,
        wanted: re.Pattern[str],
        escape: Escape = quoting.bare,
    ) -> list[list[Piece]]:
        """What is written there as text, with the variables filled in whose text is `wanted`."""
        pieces = quoting.read_pieces(self._document, start, end, escape)
        return self._filled(pieces, scope, wanted)

    def _filled(
        self, pieces: Sequence[Piece], scope: Scope, wanted: re.Pattern[str]
    ) -> list[list[Piece]]:
        return combine([self._fill(p, scope, wanted) if p.expands else [[p]] for p in pieces])

    def _fill(self, piece: Piece, scope: Scope, wanted: re.Pattern[str]) -> list[list[Piece]]:
        name, variants = "", None
        if listed := _LIST.fullmatch(piece.text):
            name = listed["array"] or listed["guarded"] or ARGUMENTS
        elif variable := _VARIABLE.fullmatch(piece.text):
            name = variable[1] or variable[2]
        elif (found := _CONDITIONAL.fullmatch(piece.text)) and not self._is_set(found, scope):
            start = piece.start + found.start(3)
            texts = self.texts(start, start + len(found[3]), scope, wanted, piece.escape)
            variants = [[replace(each, certain=False) for each in text] for text in texts]
        variants = self._text_in(name, scope, wanted) if name else variants
        plain = ("".join("x" if p.expands else p.text for p in text) for text in variants or ())
        if not any(map(wanted.search, plain)):
            return [[replace(piece, origin=self._origin(piece.text, scope))]]
        pinned = self._why_pinned(name) if name else ""
        before = Piece("", piece.start, piece.start, piece.escape)
        after = Piece("", piece.end, piece.end, piece.escape, closes=True)
        return [
            [
                before,
                *(replace(p, depth=p.depth + 1, pinned=p.pinned or pinned) for p in text),
                after,
            ]
            for text in variants or ()
        ]

    def _is_set(self, conditional: re.Match[str], scope: Scope) -> bool:
        """Whether the script gives the variable a value that may stand in place of the default."""
        return conditional[2] != "+" and scope.get(conditional[1]).values != ((),)

    def _text_in(self, name: str, scope: Scope, wanted: re.Pattern[str]) -> list[list[Piece]]:
        held = scope.get(name)
        variants: list[list[Piece]] = []
        for value in held.values or ():
            parts: list[list[list[Piece]]] = []
            for part in value:
                certain = part.certain and not held.doubted
                pieces = list(self._part_text(part, follows=bool(parts)))
                texts = self._filled(pieces, part.scope, wanted)
                parts.append(
                    [[replace(p, certain=p.certain and certain) for p in t] for t in texts]
                )
            variants += combine(parts)
        return variants

    def _part_text(self, part: Part, follows: bool) -> Iterator[Piece]:
        elements = self._elements(part)
        if elements is None:
            yield from self._string(part)
        for index, word in enumerate(elements or ()):
            if index or follows:
                yield quoting.blank_before(self._document, word)
            yield from quoting.read_pieces(self._document, word.start, word.end, quoting.as_words)

    def _origin(self, source: str, scope: Scope) -> str:
        """The source, and every assignment and function that it may draw on."""
        texts, seen = {source: None}, set[tuple[str, Scope]]()
        pending = [(source, scope)]
        while pending:
            text, scope = pending.pop()
            for name in re.findall(rf"\$\(\s*({NAME})", text):
                texts |= dict.fromkeys(map(self._syntax.text, self._syntax.functions.get(name, ())))
            for name in re.findall(rf"\$\{{?({NAME})", text):
                if (name, scope) not in seen:
                    seen.add((name, scope))
                    found = self._sources(name, scope)
                    texts |= dict.fromkeys(text for text, _ in found)
                    pending += found
        return "\n".join(texts)

    def _sources(self, name: str, scope: Scope) -> list[tuple[str, Scope]]:
        values = scope.get(name).values
        if values is not None:
            parts = dict.fromkeys(part for value in values for part in value)
            return [(self._syntax.text(part.node), part.scope) for part in parts]
        return [
            (self._syntax.text(node), scope)
            for node in descendants(self._syntax.nodes[0])
            if node.type in ("variable_assignment", "command", "redirected_statement")
            and self._syntax.name(node) not in self._syntax.functions
            and name in self._syntax.effects(node).writes
        ]


def _is_more(word: Word) -> bool:
    """Whether the word is more than a plain value."""
    return is_flag(word) or word.spreads or re.match(rf"{NAME}=", word.known) is not None


def _may_spread(word: Word, origin: str) -> bool:
    """Whether an expansion that cannot be followed looks like flags rather than one value."""
    if word.known:
        return False
    if _ALL_ARGUMENTS.search(word.source):
        return True
    if word.source.startswith('"') and not word.splits:
        return False
    return bool(_HOLDS_A_FLAG.search(origin) or _NAMED_AS_A_LIST.match(word.source))
