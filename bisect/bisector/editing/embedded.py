"""Text that is written inside other text, such as the script in `sh -c '...'` or a flag's JSON.

It is read with its quoting taken off, and edited like any document. Each character remembers where
it is written and how text must be escaped there, so an edit goes back to the right bytes.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from bisector.editing.document import Document, Splice, Splices, refusal

Escape = Callable[[str], str]
_OPEN_NAME = re.compile(r"\$[A-Za-z_]\w*\Z")


@dataclass(frozen=True)
class Piece:
    """One character, a whole expansion, or (with no text) a place where text can be added."""

    text: str
    start: int
    end: int
    escape: Escape  # writes text so that it stands for itself at this place
    expands: bool = False  # `text` is the source of an expansion, such as $PORT
    certain: bool = True  # False if only some runs have it
    pinned: str = ""  # why it may not be edited, if so
    origin: str = ""  # the text that an expansion draws on
    depth: int = 0  # through how many variables it arrives
    closes: bool = False  # it marks the end of a variable's text


@dataclass(frozen=True)
class Embedded(Document):
    """The pieces as one document. Its line numbers are those of the document around it."""

    around: Document = field(kw_only=True)
    pieces: Sequence[Piece] = field(kw_only=True)

    @classmethod
    def of(cls, around: Document, pieces: Sequence[Piece]) -> "Embedded":
        """The text that `pieces`, which are written in `around`, come to."""
        return cls("".join(piece.text for piece in pieces), around=around, pieces=pieces)

    @cached_property
    def _offsets(self) -> list[int]:
        return list(accumulate((len(piece.text) for piece in self.pieces), initial=0))

    def line_of(self, offset: int) -> int:
        index = min(bisect_right(self._offsets, offset), len(self.pieces)) - 1
        return self.around.line_of(self.pieces[index].start if self.pieces else 0)

    def between(self, start: int, end: int) -> list[Piece]:
        """The pieces that give the text from `start` up to `end`."""
        first = bisect_right(self._offsets, start) - 1
        last = bisect_right(self._offsets, end - 1)
        return [piece for piece in self.pieces[first:last] if piece.text]

    def outward(self, splices: Iterable[Splice]) -> Splices:
        """The same edit, as splices of the document around."""
        return tuple(each for splice in splices for each in self._outward(splice))

    def _outward(self, splice: Splice) -> Iterator[Splice]:
        if splice.start not in self._offsets or splice.end not in self._offsets:
            raise refusal(self, splice.start, "the edit would fall inside an expansion")
        if splice.start == splice.end:
            position, piece = self._place(splice)
            pieces, spans = [piece], [(position, position)]
        else:
            pieces = self.between(splice.start, splice.end)
            spans = self._spans(pieces)
        if pinned := next((piece.pinned for piece in pieces if piece.pinned), None):
            raise refusal(self, splice.start, pinned)
        try:
            text = pieces[0].escape(splice.text) if splice.text else ""
        except ValueError as error:
            raise refusal(self, splice.start, str(error)) from None
        runs_on = _OPEN_NAME.search(self.around.text, max(0, spans[0][0] - 80), spans[0][0])
        if runs_on and re.match(r"\w", text):
            text = '""' + text  # or it would lengthen the variable's name
        for start, end in spans:
            yield from self.around.change(start, end, text)
            text = ""

    def _spans(self, pieces: Sequence[Piece]) -> list[tuple[int, int]]:
        """Where the pieces are written. The quotes between them stay, and so stay balanced."""
        spans: list[tuple[int, int]] = []
        for piece in pieces:
            follows = spans and spans[-1][1] <= piece.start
            if follows and self.around.text[spans[-1][1] : piece.start] in ("", "\\\n"):
                spans[-1] = (spans[-1][0], piece.end)
            else:
                spans.append((piece.start, piece.end))
        return spans

    def _place(self, added: Splice) -> tuple[int, Piece]:
        """Where to write added text: outside any variable, so that all variants share it."""
        offset, rest = added.start, self.text[added.start :]
        if added.text.startswith(" "):  # a new word may as well follow the blanks that come next
            reach = range(offset, len(self.text) - len(rest.lstrip(" \t")) + 1)
            pairs = zip(self.pieces, self._offsets, strict=False)
            if ends := [piece for piece, start in pairs if piece.closes and start in reach]:
                end = min(reversed(ends), key=lambda piece: piece.depth)
                return end.start, end
        places = [
            (piece.end if start < offset else piece.start, piece)
            for piece, start in zip(self.pieces, self._offsets, strict=False)
            if offset in (start, start + len(piece.text))
        ]
        return min(places, key=lambda place: (place[1].depth, not place[1].certain))
