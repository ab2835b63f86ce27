"""A file's text as found, and edits to it that leave every other byte alone."""

import codecs
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

USE_FIND = "Use a find/replace toggle for this edit."

# The mark, the codec, and the error handler under which damaged text round-trips.
_MARKED = (
    (codecs.BOM_UTF8, "utf-8", "surrogateescape"),
    (codecs.BOM_UTF16_LE, "utf-16-le", "surrogatepass"),
    (codecs.BOM_UTF16_BE, "utf-16-be", "surrogatepass"),
)
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_DECODED_NON_ASCII = re.compile("[^\x00-\x7f\udc80-\udcff]")
_LINE_END = re.compile(r"\r?\n")


class EditError(Exception):
    """An edit that cannot be made safely. `line` counts from 1."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line


class Joinable(Protocol):
    """An edit whose splices depend on the edits made with it, as with the commas of a list."""

    def clashes(self, other: Any) -> bool:
        """Whether the two cannot both be made."""

    def joined(self, others: Sequence[Any]) -> Sequence["Splice"]:
        """The splices that make this edit and the others at once."""


@dataclass(frozen=True)
class Splice:
    """Puts `text` in place of the as-found characters from `start` up to `end`."""

    start: int
    end: int
    text: str
    edit: Joinable | None = field(default=None, compare=False, repr=False)  # that it is part of


Splices = tuple[Splice, ...]


@dataclass(frozen=True)
class Document:
    """Decoded text that remembers how to become the same bytes again."""

    text: str
    encoding: str = "utf-8"
    errors: str = "surrogateescape"
    bom: bytes = b""

    @classmethod
    def decode(cls, data: bytes) -> "Document":
        """Decodes a file's bytes, by its byte-order mark or else as UTF-8 or Windows-1252."""
        for bom, encoding, errors in _MARKED:
            if data.startswith(bom):
                try:
                    return cls(data[len(bom) :].decode(encoding, errors), encoding, errors, bom)
                except UnicodeDecodeError:
                    break  # UTF-16 cut short: still carried byte for byte below
        text = data.decode("utf-8", "surrogateescape")
        if _UNDECODED_BYTE.search(text) and not _DECODED_NON_ASCII.search(text):
            return cls(data.decode("cp1252", "surrogateescape"), "cp1252")
        return cls(text)

    @property
    def newline(self) -> str:
        """The line end that most lines have."""
        return "\r\n" if 2 * self.text.count("\r\n") > self.text.count("\n") else "\n"

    def line_of(self, offset: int) -> int:
        """The number of the line that holds this offset, counting from 1."""
        return self.text.count("\n", 0, offset) + 1

    def line_start(self, offset: int) -> int:
        """Where the line that holds this offset begins."""
        return self.text.rfind("\n", 0, offset) + 1

    def change(self, start: int, end: int, text: str) -> Splices:
        """The splice, or none if it changes nothing. Refuses text that the file cannot hold."""
        if self.text[start:end] == text:
            return ()
        self._encode(text, start)
        return (Splice(start, end, text),)

    def render(self, splices: Iterable[Splice]) -> bytes:
        """The file's bytes with the splices made.

        Identical splices count once, and insertions at one point keep their order.
        """
        pieces = [self.bom]
        done = 0
        for splice in sorted(dict.fromkeys(_joined(list(splices))), key=lambda s: (s.start, s.end)):
            if splice.start < done:
                raise EditError(
                    "two edits change the same text. List each toggle in the other's `conflicts`.",
                    self.line_of(splice.start),
                )
            pieces.append(self._encode(self.text[done : splice.start] + splice.text, splice.start))
            done = splice.end
        pieces.append(self._encode(self.text[done:], done))
        return b"".join(pieces)

    def _encode(self, text: str, offset: int) -> bytes:
        try:
            return text.encode(self.encoding, self.errors)
        except UnicodeEncodeError as error:
            raise EditError(
                f"{text[error.start]!r} cannot be written in this file's encoding "
                f"({self.encoding}). Convert the file to UTF-8, or use another value.",
                self.line_of(offset),
            ) from None


def refusal(document: Document, offset: int, reason: str) -> EditError:
    """The error for an edit that cannot be made at this offset."""
    return EditError(f"{reason}. {USE_FIND}", document.line_of(offset))


def _joined(splices: list[Splice]) -> list[Splice]:
    edits = list(dict.fromkeys(splice.edit for splice in splices if splice.edit))
    if len(edits) < 2:
        return splices
    return [*edits[0].joined(edits[1:]), *(splice for splice in splices if not splice.edit)]


def overlap(a: Sequence[Splice], b: Sequence[Splice]) -> bool:
    """Whether the two edits cannot both be made."""
    return any(
        x.edit.clashes(y.edit)
        if x.edit and y.edit
        else x.start < y.end and y.start < x.end and x != y
        for x in a
        for y in b
    )


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """The text with the splices made."""
    return Document(text, errors="surrogatepass").render(splices).decode(errors="surrogatepass")


def replace_once(document: Document, find: str, replace: str) -> Splices:
    """Replaces literal text that occurs exactly once. A line end matches either kind."""
    if not find:
        raise EditError("`find` is empty. Give the text to be replaced.")
    lines = _LINE_END.split(find)
    pattern = re.compile(r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, lines)))
    found = pattern.search(document.text)
    if not found:
        raise EditError(
            f"{find!r} does not occur in the file. Copy the text exactly, with its spaces and tabs."
        )
    if again := pattern.search(document.text, found.start() + 1):
        first, second = document.line_of(found.start()), document.line_of(again.start())
        raise EditError(
            f"{find!r} occurs more than once (lines {first} and {second}). "
            "Add some of the text around it to `find` and `replace`.",
            second,
        )
    new_lines = _LINE_END.split(replace)
    if new_lines == lines:
        return ()
    own_end = _LINE_END.search(found[0])
    newline = own_end[0] if own_end else document.newline
    return document.change(found.start(), found.end(), newline.join(new_lines))
