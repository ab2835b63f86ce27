"""One command that starts a server, wherever it is written: in a script, a unit or a list."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

from bisector.editing.document import Document, Splices
from bisector.editing.embedded import Embedded, Piece
from bisector.editing.script.arguments import combine
from bisector.editing.script.quoting import as_words, blank_before
from bisector.editing.script.words import NAME, Home, Texts, Word
from bisector.editing.script.wrappers import Invocation

_MORE_THAN_A_VALUE = re.compile(r"\s|^--?[A-Za-z]")


class Variable(Protocol):
    """A variable that the command inherits."""

    @property
    def is_used(self) -> bool:
        """Whether the command, or what leads to it, reads the variable."""

    @property
    def is_decided(self) -> bool:
        """Whether a value given from outside would be overridden."""

    @property
    def is_unset(self) -> bool:
        """Whether a value given from outside would be dropped."""

    @property
    def is_local(self) -> bool:
        """Whether it is set, and not exported."""

    def read(self) -> list[str | None]:
        """The values that it may have. None stands for not set here."""

    def set(self, value: str) -> Splices:
        """The splices that give it this value."""

    def remove(self, *, always: bool = False) -> Splices:
        """The splices that unset it. With `always`, even if nothing here is seen to set it."""


class Variables(Protocol):
    """The variables that the command inherits."""

    def names(self) -> list[str]:
        """The names of those that are set here."""

    def get(self, name: str) -> Variable:
        """The variable of this name, whether or not it is set here."""


@dataclass(frozen=True, eq=False)
class CommandLine:
    """The words of a command as one run of it has them, and what surrounds them."""

    document: Document
    written: Sequence[Word]  # as they stand, before any expansion
    call: Invocation
    variables: Variables
    heredoc: Texts | None = field(default=None, kw_only=True)  # a script that it is fed

    @property
    def words(self) -> tuple[Word, ...]:
        """All of its words, wrappers included."""
        return self.call.words

    @cached_property
    def inner_scripts(self) -> list[Embedded]:
        """The text that it has a shell read, as in `sh -c TEXT`: one for each variant."""
        texts = self.heredoc(_MORE_THAN_A_VALUE) if self.heredoc else self._texts()
        return [Embedded.of(self.document, self._with_origins(text)) for text in texts]

    def _texts(self) -> list[list[Piece]]:
        text = self.call.text
        parts: list[list[list[Piece]]] = []
        for word in text:
            if parts:
                parts.append([[_as_part_of(word, blank_before(self.document, word))]])
            parts.append(word_texts(word, _MORE_THAN_A_VALUE))
        last = self.written[-1]
        if text and self.call.program.name in ("eval", "ssh") and text[-1].home is not Home.COMMAND:
            parts.append([[Piece("", last.end, last.end, as_words, closes=True)]])
        return combine(parts) if text else []

    def _with_origins(self, pieces: list[Piece]) -> list[Piece]:
        """Notes what is known here of each variable that the inner shell expands for itself."""
        noted = list(pieces)
        for at in (at for at, piece in enumerate(pieces) if piece.text == "$"):
            if named := re.match(rf"\$\{{?({NAME})", "".join(p.text for p in pieces[at : at + 99])):
                given = [w.value for w in self.call.leading if f"{named[1]}=" in w.known]
                inherited = [f"={value}" for value in self.variables.get(named[1]).read() if value]
                noted[at] = replace(pieces[at], origin="\n".join([*given, *inherited]))
        return noted


def word_texts(word: Word, wanted: re.Pattern[str]) -> list[list[Piece]]:
    """The word's text in each variant, with the variables filled in whose text is `wanted`."""
    assert word.texts is not None
    return [[_as_part_of(word, piece) for piece in text] for text in word.texts(wanted)]


def _as_part_of(word: Word, piece: Piece) -> Piece:
    return replace(
        piece,
        certain=piece.certain and word.certain,
        pinned=piece.pinned or word.pinned,
        origin=piece.origin or (word.origin if piece.expands and word.home is Home.STRING else ""),
        depth=piece.depth + (word.home is not Home.COMMAND),
    )
