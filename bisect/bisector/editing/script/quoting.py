"""Takes the shell's quoting off a stretch of a script, piece by piece, and puts it on new text."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from bisector.editing.document import Document
from bisector.editing.embedded import Escape, Piece
from bisector.editing.script.words import NAME, Home, Word, blanks_before, piece_end

_SIMPLE_EXPANSION = re.compile(rf"\$(?:{NAME}|[\d@*#?$!-])")
_NEW_LINE_OF_COMMAND = re.compile(r" \\\n[ \t]*")
_LONE_SPACE = re.compile(r"(?<!\s)( )(?=\S)")


def bare(text: str) -> str:
    """`text` as part of a word, outside any quotes."""
    return shlex.quote(text)


def in_single_quotes(text: str) -> str:
    """`text` as it is written between single quotes."""
    return text.replace("'", "'\\''")


def in_double_quotes(text: str) -> str:
    """`text` as it is written between double quotes."""
    gap = _NEW_LINE_OF_COMMAND.match(text)  # either shell may join these lines
    kept = gap[0] if gap else ""
    return kept + re.sub(r'(["$`\\])', r"\\\1", text[len(kept) :])


def in_heredoc(text: str) -> str:
    """`text` as it is written in a here-document whose variables are expanded."""
    return in_double_quotes(text).replace('\\"', '"')


def as_words(text: str) -> str:
    """`text` among words that are joined with spaces again, as `eval` and `ssh` do."""
    parts = _LONE_SPACE.split(text)
    return "".join(part if at % 2 or not part else bare(part) for at, part in enumerate(parts))


def read_pieces(document: Document, start: int, end: int, escape: Escape = bare) -> list[Piece]:
    """What is written from `start` up to `end`. `escape` says in which quoting it begins."""
    text, pieces, at = document.text, list[Piece](), start
    outside = bare if escape is in_double_quotes else escape
    while at < end:
        char, after = text[at], at + 1
        quoted = escape in (in_double_quotes, in_heredoc)
        if char == "'" and not quoted:
            escape = outside if escape is in_single_quotes else in_single_quotes
            pieces.append(Piece("", after, after, escape))
        elif escape is in_single_quotes:
            pieces.append(Piece(char, at, after, escape))
        elif char == '"' and escape is not in_heredoc:
            escape = outside if quoted else in_double_quotes
            pieces.append(Piece("", after, after, escape))
        elif text.startswith("\\\n", at):
            after += 1
            if quoted and _reads_as_continuation(pieces):
                pieces.append(Piece("\\\n", at, after, escape))
        elif char == "\\" and after < end and (not quoted or _is_escapable(text[after], escape)):
            after += 1
            pieces.append(Piece(text[at + 1], at, after, escape))
        elif simple := _SIMPLE_EXPANSION.match(text, at):
            after = simple.end()
            pieces.append(Piece(simple[0], at, after, escape, expands=True))
        elif text.startswith(("$(", "${", "`") if quoted else ("$(", "${", "`", "$'"), at):
            after = piece_end(document, at, inside="")
            pieces.append(Piece(text[at:after], at, after, escape, expands=True))
        else:
            pieces.append(Piece(char, at, after, escape))
        at = after
    return pieces


def _is_escapable(char: str, escape: Escape) -> bool:
    return char in "$`\\" or (char == '"' and escape is in_double_quotes)


def _reads_as_continuation(before: Sequence[Piece]) -> bool:
    """Whether an inner shell would join the lines too. Keeping the break keeps the layout."""
    text = "".join(piece.text for piece in before)
    line = text.replace("\\\n", "").rpartition("\n")[2]
    return text.endswith((" ", "\t")) and not text.count("'") % 2 and "#" not in line


def split_words(document: Document, pieces: Sequence[Piece], start: int) -> list[Word]:
    """The words that the pieces come to when they are split at blanks, as those of `$OPTS` are."""
    words: list[Word] = []
    seen = [piece for piece in pieces if piece.text not in ("", "\\\n")]
    for blank, group in groupby(seen, key=lambda piece: piece.text.isspace()):
        if not blank:
            words.append(_word_of(document, list(group), words[-1].end if words else start))
    return words


def _word_of(document: Document, pieces: list[Piece], gap: int) -> Word:
    start, end = pieces[0].start, pieces[-1].end
    expansions = [at for at, piece in enumerate(pieces) if piece.expands]
    known = "".join(piece.text for piece in pieces[: min(expansions, default=len(pieces))])
    source = document.text[start:end]
    whole = pieces[0].escape is pieces[-1].escape or all(
        a.end == b.start for a, b in pairwise(pieces)
    )
    kept = [replace(piece, escape=unsplit(piece.escape)) for piece in pieces]
    return Word(
        *(start, end, source, gap, known, not expansions, Home.STRING),
        splits=True,
        pinned="" if whole else f"{source} begins and ends in different quotes",
        quoting=_Quoting(pieces[0].escape),
        texts=lambda _: [kept],
    )


class _Quoting:
    """Writes a word inside a string, which has its quotes already."""

    def __init__(self, escape: Escape) -> None:
        self.escape = escape

    def __call__(self, value: str, like: str) -> str:
        return self.escape(value)


def escape_at(word: Word) -> Escape:
    """The quoting in force where the word begins."""
    return word.quoting.escape if isinstance(word.quoting, _Quoting) else bare


def unsplit(escape: Escape) -> Escape:
    """`escape`, for a place whose text is split at blanks and then joined again."""

    def checked(text: str) -> str:
        if re.search(r"\s\s|[\t\n]", text):
            raise ValueError("the value has blanks that the variable which holds it would lose")
        return escape(text)

    return checked


def blank_before(document: Document, word: Word) -> Piece:
    """The space that joins the word to the one before it."""
    escape = unsplit(escape_at(word)) if word.home is Home.STRING else as_words
    return Piece(" ", blanks_before(document, word), word.start, escape)
