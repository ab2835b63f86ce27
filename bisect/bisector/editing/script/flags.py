"""Reads and edits the flags of one launch."""

import re
from dataclasses import dataclass
from functools import cached_property

from bisector.editing.document import Document, EditError, Splice
from bisector.editing.script.arguments import is_flag
from bisector.editing.script.picking import Launch
from bisector.editing.script.words import Home, Word, delete, meaning, quote, refusal

_NUMBER = re.compile(r"-?[\d.]+")


@dataclass(frozen=True)
class _Use:
    """One place where a flag is given."""

    flag: Word
    joined: str | None  # what stands between name and value in one word: "=", or "" in -j4
    operands: tuple[Word, ...]  # the words after it, up to the next flag
    name: str

    @property
    def value(self) -> str:
        if self.joined is None:
            return self.operands[0].value if self.operands else ""
        head = self.name + self.joined
        if self.flag.literal:
            return self.flag.known.removeprefix(head)
        return meaning(self.flag.source.replace(head, "", 1))

    @property
    def words(self) -> list[Word]:
        return [self.flag, *self.operands[:1]]


class Flags:
    def __init__(self, document: Document, launch: Launch) -> None:
        self._document = document
        self._launch = launch
        arguments = launch.call.arguments
        ends = (at for at, word in enumerate(arguments) if word.value == "--")
        end = next(ends, len(arguments))
        self._words, self._after_dashes = arguments[:end], arguments[end:]

    def names(self) -> list[str]:
        flags = (word for word in self._words if is_flag(word))
        return [word.known.partition("=")[0] for word in flags if word.literal or "=" in word.known]

    def read(self, name: str) -> str | None:
        uses = self._uses(name)
        return uses[-1].value if uses else None

    def add(self, name: str) -> tuple[Splice, ...]:
        uses = self._editable(name)
        if any(use.flag.certain for use in uses):
            return ()
        return self._move_to_end(uses, quote(name))

    def set(self, name: str, value: str) -> tuple[Splice, ...]:
        uses = self._editable(name)
        if len(uses) > 1 and any(use.flag.certain for use in uses):
            raise self._refuse(uses[-1].flag, f"{name} is given more than once")
        if len(uses) == 1 and all(word.certain for word in uses[0].words):
            in_place = self._set_in_place(uses[0], value)
            if in_place is not None:
                return in_place
        separator = "=" if name.startswith("--") and self._joins_values else " "
        return self._move_to_end(uses, quote(name) + separator + quote(value))

    def remove(self, name: str) -> tuple[Splice, ...]:
        uses = self._editable(name)
        unseen = [word for word in self._words if word.spreads and "$@" not in word.source]
        if unseen and not uses:
            reason = f"{name} is not in the script, but {unseen[0].source} may hold it"
            raise self._refuse(unseen[0], reason)
        for use in uses:
            if use.operands and not self._is_surely_value(use):
                word = use.operands[0]
                raise self._refuse(word, f"it is unclear whether {word.source} belongs to {name}")
        return self._delete(uses)

    def _uses(self, name: str) -> list[_Use]:
        uses = []
        for index, word in enumerate(self._words):
            if word.literal and word.known == name:
                uses.append(_Use(word, None, self._operands(index), name))
            elif word.known.startswith(name + "="):
                uses.append(_Use(word, "=", (), name))
            elif not name.startswith("--") and re.match(re.escape(name) + r"\d", word.known):
                uses.append(_Use(word, "", (), name))
        return uses

    def _operands(self, index: int) -> tuple[Word, ...]:
        end = index + 1
        while end < len(self._words) and not (is_flag(word := self._words[end]) or word.spreads):
            end += 1
        return self._words[index + 1 : end]

    def _editable(self, name: str) -> list[_Use]:
        """The flag's uses, once it is sure that they are all there are and where each ends."""
        if not name.strip() or name != name.strip():
            raise EditError(f"{name!r} is not a flag's name. Write it like --max-size.")
        mention = re.compile(rf"(?<![\w.])(?<![^:]-){re.escape(name)}(?![\w-])")
        for word in self._words:
            if word.origin and not word.known and mention.search(word.origin):
                raise self._refuse(word, f"{name} may come from {word.source}")
        uses = self._uses(name)
        if not uses and name.startswith("--"):
            for word in (*self._launch.call.leading, *self._after_dashes):
                if word.known.partition("=")[0] == name:
                    raise self._refuse(word, f"{name} is here, but not among the server's flags")
        for use in uses:
            if self._takes_a_list(use):
                raise self._refuse(use.flag, f"{name} is followed by several values")
        return uses

    def _takes_a_list(self, use: _Use) -> bool:
        """`--sizes 1 2 4` does; `--workers 4 app:main` does not."""
        if len(use.operands) < 2:
            return False
        first, second = use.operands[:2]
        if self._adjacent(use.flag, first) and not self._adjacent(first, second):
            return bool(_NUMBER.fullmatch(first.value) and _NUMBER.fullmatch(second.value))
        return bool(_NUMBER.fullmatch(second.value) or not _NUMBER.fullmatch(first.value))

    def _adjacent(self, first: Word, second: Word) -> bool:
        gap = self._document.text[second.gap : second.start]
        return second.gap == first.end and "\n" not in gap

    def _is_surely_value(self, use: _Use) -> bool:
        """A bare flag can be followed by an operand, or by a variable with more flags."""
        word = use.operands[0]
        if not self._adjacent(use.flag, word):
            return bool(_NUMBER.fullmatch(word.value) or word.known.startswith("{"))
        if word.known or word.literal or word.source.startswith('"'):
            return True
        has_value = word.origin != word.source or re.search(r":?-[^}]", word.source)
        namesake = use.name.split("-")[-1].lower() in word.source.lower()
        return bool(has_value or namesake)

    def _set_in_place(self, use: _Use, value: str) -> tuple[Splice, ...] | None:
        """None if the place that holds the flag cannot hold this value."""
        word = use.words[-1]
        bare = use.joined is None and not use.operands
        if word.literal and use.value == value and not bare:
            return ()
        self._check_unpinned(word)
        if word.home is Home.STRING and quote(value) != value:
            return None
        if use.operands:
            return self._document.change(word.start, word.end, quote(value, like=word.source))
        if bare:
            following = self._words[self._words.index(word) + 1 :][:1]
            if following and following[0].spreads and self._adjacent(word, following[0]):
                raise self._refuse(
                    word, f"{use.name} may take its value from {following[0].source}"
                )
            text = f"{word.source} {quote(value)}"
        elif word.source.startswith(head := f"{use.name}{use.joined}"):
            text = head + quote(value, like=word.source[len(head) :])
        else:
            text = quote(head + value, like=word.source)
        return self._document.change(word.start, word.end, text)

    @cached_property
    def _joins_values(self) -> bool:
        uses = [use for name in self.names() if name[:2] == "--" for use in self._uses(name)]
        return any(use.joined for use in uses) and not any(use.operands for use in uses)

    def _move_to_end(self, uses: list[_Use], text: str) -> tuple[Splice, ...]:
        """Writes the flag last in the command itself, where it is always passed, and wins."""
        written = self._launch.written
        position = written[-1].end
        if self._after_dashes:
            dashes = self._after_dashes[0]
            if dashes.home is not Home.COMMAND:
                raise self._refuse(dashes, "a new flag would have to go before this --")
            position = dashes.gap
        model = next((word for word in reversed(written) if is_flag(word)), written[-1])
        gap = self._document.text[model.gap : model.start]
        gap = " \\" + gap[gap.rindex("\n") :] if "\n" in gap else " "
        return (*self._delete(uses), *self._document.change(position, position, gap + text))

    def _delete(self, uses: list[_Use]) -> tuple[Splice, ...]:
        for use in uses:
            for word in use.words:
                self._check_unpinned(word)
        return tuple(splice for use in uses for splice in delete(self._document, use.words))

    def _check_unpinned(self, word: Word) -> None:
        if word.pinned:
            raise self._refuse(word, word.pinned)

    def _refuse(self, word: Word, reason: str) -> EditError:
        return refusal(self._document, word.start, reason)
