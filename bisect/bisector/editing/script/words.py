"""Shell words: where each begins and ends, what it means, and how to write one.

tree-sitter gives a script's structure, but it splits words differently from a shell around
redirections and continued lines, so the words that get edited are read here.
"""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise

from bisector.editing.document import Document, EditError, Splice, Splices, refusal
from bisector.editing.embedded import Piece

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_FLAG = re.compile(r"-(?!\.?\d).", re.DOTALL)
_BLANKS = re.compile(r"(?:[ \t]|\\\n)*")
_ARRAY_BLANKS = re.compile(r"(?:\s|\\\n|#.*)*")
_REDIRECT = re.compile(r"(?:\d*(?:<<<|<<-?|>>|[<>]&|>\||<>|[<>])|&>>?)(?!\()")
_ANSI_QUOTED = re.compile(r"\$'(?:[^'\\]|\\.)*'", re.DOTALL)
_CLOSERS = {"$(": ")", "<(": ")", ">(": ")", "${": "}", '"': '"', "`": "`", "(": ")"}
_LITERAL_PIECE = re.compile(
    r"""'(?P<single>[^']*)'|\\\n|\\(?P<escaped>.)|(?P<plain>[^'"\\$`*?\[{~<>(]|\{\})""", re.DOTALL
)
_QUOTED_PIECE = re.compile(r'\\\n|\\(?P<escaped>[$`"\\])|(?P<plain>[^"$`])', re.DOTALL)


class Home(Enum):
    """Where a word is written, which decides how it may be quoted and removed."""

    COMMAND = "command"
    ARRAY = "array"
    STRING = "string"


def quote(value: str, like: str = "") -> str:
    """One word that means exactly `value`, in the quotes of `like` where they can hold it."""
    if "\0" in value:
        raise EditError("the value holds a NUL character, which no program can be given.")
    if like.startswith('"') and not re.search(r'["$`\\]', value):
        return f'"{value}"'
    if like.startswith("'") and "'" not in value:
        return f"'{value}'"
    return shlex.quote(value)


# A word's text in each way that the script may run. Variables whose text matches are filled in.
Texts = Callable[[re.Pattern[str]], list[list[Piece]]]


@dataclass(frozen=True)
class Word:
    """One word of a command, and where it is written."""

    start: int
    end: int
    source: str
    gap: int  # where the blanks before it begin
    known: str  # what the program gets, up to the first expansion
    literal: bool  # `known` is all of it
    home: Home = Home.COMMAND
    certain: bool = True  # False if only some runs of the script pass it
    spreads: bool = False  # it may stand for any number of unseen words
    splits: bool = False  # what is written here is split at blanks on its way
    origin: str = ""  # the script's text that its expansions draw on
    likely: str = ""  # what a variable is seen to hold, for telling which program it names
    pinned: str = ""  # why it may not be edited, if so
    quoting: Callable[[str, str], str] = field(default=quote, compare=False)
    texts: Texts | None = field(default=None, compare=False)

    @property
    def value(self) -> str:
        """What the program gets if the word is literal, and otherwise its source text."""
        return self.known if self.literal else self.source

    @property
    def name(self) -> str:
        """The program that it names, without the folder."""
        return (self.likely or self.value).strip('"').rpartition("/")[2]

    @property
    def space(self) -> str:
        """What separates two words that are written in this one's place."""
        return self.quoting(" ", "") if self.home is Home.STRING and self.splits else " "

    def spell(self, value: str, like: str = "") -> str | None:
        """`value` as one word in this one's place, or None if that place cannot hold it."""
        if self.splits and (not value or re.search(r"[\s*?\[\0]", value)):
            return None
        try:
            return self.quoting(value, like)
        except ValueError:
            return None

    def with_value(self, head: str, value: str) -> str | None:
        """This word, which starts with `head` (such as `--size=`), with `value` after that."""
        if not self.source.startswith(head):
            return self.spell(head + value, self.source)
        spelled = self.spell(value, self.source[len(head) :])
        return None if spelled is None else head + spelled


def is_flag(word: Word) -> bool:
    """Whether the word starts with a dash and is no negative number."""
    return _FLAG.match(word.known) is not None


def unquote(source: str) -> tuple[str, bool]:
    """The word's text up to its first expansion, and whether that is all of it."""
    known: list[str] = []
    position, quoted = 0, False
    while position < len(source):
        if source[position] == '"':
            position, quoted = position + 1, not quoted
            continue
        piece = (_QUOTED_PIECE if quoted else _LITERAL_PIECE).match(source, position)
        if not piece:
            return "".join(known), False
        known.extend(filter(None, piece.groups()))
        position = piece.end()
    return "".join(known), True


def meaning(source: str) -> str:
    """The value as the program sees it if it is literal, else the source text."""
    known, literal = unquote(source)
    return known if literal else source


def command_words(document: Document, start: int) -> list[Word]:
    """The words of the simple command at `start`, without its redirections."""
    words: list[Word] = []
    text, position = document.text, start
    while True:
        gap, position = position, _skip(_BLANKS, text, position)
        if redirect := _REDIRECT.match(text, position):
            position = word_end(document, _skip(_BLANKS, text, redirect.end()))
            continue
        end = word_end(document, position)
        if end == position or text[position] == "#":
            return words
        if not text.startswith("`#", position):  # the idiom for a comment in a continued command
            words.append(_word(text, position, end, gap, Home.COMMAND))
        position = end


def listed_words(document: Document, start: int, limit: int) -> list[Word]:
    """The words from `start` up to `limit`: an array's elements, or those in `${X:+...}`."""
    words: list[Word] = []
    text, position = document.text, start
    while True:
        gap, position = position, _skip(_ARRAY_BLANKS, text, position)
        end = min(limit, word_end(document, position))
        if end <= position:
            return words
        words.append(_word(text, position, end, gap, Home.ARRAY))
        position = end


def word_end(document: Document, position: int) -> int:
    """Where the word that starts at `position` ends."""
    text = document.text
    end = position
    while position < len(text):
        if text[position] in " \t\n;&|()<>" and not text.startswith(("<(", ">("), position):
            break
        continuation = text.startswith("\\\n", position)
        position = piece_end(document, position, inside="")
        if not continuation:
            end = position
    return end


def delete(document: Document, words: Sequence[Word]) -> Splices:
    """Removes words. Each takes only blanks before it, so any set of removals composes."""
    text, first, last = document.text, words[0], words[-1]
    line_start = document.line_start(first.start)
    if (
        first.home is Home.ARRAY
        and all(word.gap == before.end for before, word in pairwise(words))
        and not text[line_start : first.start].strip()
        and text.startswith("\n", last.end)
        and not text.endswith("\\\n", 0, line_start)
    ):
        return (Splice(line_start, last.end + 1, ""),)
    return tuple(Splice(blanks_before(document, word), word.end, "") for word in words)


def blanks_before(document: Document, word: Word) -> int:
    """Where the blanks begin that go when the word is removed."""
    if word.home is Home.COMMAND:
        return word.gap
    return word.gap + len(document.text[word.gap : word.start].rstrip(" \t"))


def _word(text: str, start: int, end: int, gap: int, home: Home) -> Word:
    return Word(start, end, text[start:end], gap, *unquote(text[start:end]), home)


def _skip(blanks: re.Pattern[str], text: str, position: int) -> int:
    found = blanks.match(text, position)
    return found.end() if found else position


def piece_end(document: Document, start: int, inside: str) -> int:
    """The end of the character, quotation or substitution at `start`."""
    text = document.text
    if text[start] == "\\":
        return min(start + 2, len(text))
    if inside == "`":
        return start + 1
    if inside != '"':
        if ansi := _ANSI_QUOTED.match(text, start):
            return ansi.end()
        if text[start] == "'" and (closing := text.find("'", start + 1)) >= 0:
            return closing + 1
    openers = ("$(", "${", "`") if inside == '"' else _CLOSERS
    opener = next((mark for mark in openers if text.startswith(mark, start)), None)
    if opener is None or (inside == "}" and opener.endswith("(") and opener != "$("):
        return start + 1
    closer, position = _CLOSERS[opener], start + len(opener)
    while position < len(text):
        if text[position] == closer:
            return position + 1
        position = piece_end(document, position, inside=closer)
    raise refusal(document, start, f"the {opener} here is never closed")
