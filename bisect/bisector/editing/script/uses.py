"""Finds where one command gives a flag, and which of the words after it are its value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bisector.editing.document import EditError, refusal
from bisector.editing.script.command_line import CommandLine
from bisector.editing.script.words import Word, is_flag, meaning
from bisector.editing.script.wrappers import LAUNCHERS

_NUMBER = re.compile(r"-?[\d.]+")
_SWITCH = re.compile(
    r"--(?:(?:enable|disable|no|skip)[-_].*|trust[-_]remote[-_]code|enforce[-_]eager|jinja|mlock)"
)
_TRUTH = re.compile(r"[01]|true|false|on|off|yes|no|auto", re.IGNORECASE)


@dataclass(frozen=True)
class Use:
    """One place where a flag is given."""

    flag: Word
    name: str  # as it is spelled here
    joined: str | None  # what stands between name and value in one word: "=", or "" in -j4
    values: tuple[Word, ...] = ()  # the words that are its value
    following: tuple[Word, ...] = ()  # all the words after it
    owner: str = ""  # the wrapper whose option it is, if it is not the server's

    @property
    def value(self) -> str:
        """The flag's value here. Several words are joined with spaces."""
        if self.joined is None:
            return " ".join(word.value for word in self.values)
        head = self.name + self.joined
        if self.flag.literal:
            return self.flag.known.removeprefix(head)
        return meaning(self.flag.source.replace(head, "", 1))

    @property
    def words(self) -> list[Word]:
        """The flag's own word, and those of its value."""
        return [self.flag, *self.values]

    @property
    def is_bare(self) -> bool:
        """Whether it has no value."""
        return self.joined is None and not self.values

    @property
    def is_list(self) -> bool:
        """Whether its value is several words."""
        return len(self.values) > 1


class FlagUses:
    """The flags of one command."""

    def __init__(self, line: CommandLine) -> None:
        self.line = line
        self.server = line.call.server
        arguments = line.call.arguments
        end = next((at for at, word in enumerate(arguments) if word.value == "--"), len(arguments))
        self.words, self.after_dashes = arguments[:end], arguments[end:]

    def names(self) -> list[str]:
        """The server's own flags, as they are spelled."""
        flags = (word for word in self.words if is_flag(word))
        return [word.known.partition("=")[0] for word in flags if word.literal or "=" in word.known]

    def of(self, name: str, bare: bool | None = None) -> list[Use]:
        """The server's uses of the flag. Failing those, a wrapper's: `bare` or not, if given."""
        if (uses := self._among(self.words, name)) or self.server.has(name):
            return uses
        for layer in reversed(self.line.call.layers):
            if name.startswith("--") or layer.name in LAUNCHERS:
                uses = self._among(layer.options, name, layer.name)
                if uses := [use for use in uses if bare in (None, use.is_bare)]:
                    return uses
        return []

    def values(self, name: str) -> list[str | None]:
        """What the flag may come to. None stands for absent, and "" for a flag with no value."""
        values: list[str | None] = [None]
        for use in self.of(name):
            values = [use.value] if use.flag.certain else [*values, use.value]
        return values

    def _among(self, words: Sequence[Word], name: str, owner: str = "") -> list[Use]:
        usual = str if owner else self.server.usual
        uses = []
        for index, word in enumerate(words):
            spelled, equals, _ = word.known.partition("=")
            following = tuple(words[index + 1 :])
            if word.literal and usual(word.known) == usual(name):
                values = self._value_words(word, following)
                uses.append(Use(word, word.known, None, values, following, owner))
            elif equals and usual(spelled) == usual(name):
                uses.append(Use(word, spelled, "=", owner=owner))
            elif not name.startswith("--") and re.match(re.escape(name) + r"\d", word.known):
                uses.append(Use(word, name, "", owner=owner))
        return uses

    def _value_words(self, flag: Word, following: Sequence[Word]) -> tuple[Word, ...]:
        """`--sizes 1 2 4` has three, `--workers 4 app:main` one, and `--no-cache model` none."""
        ends = (at for at, word in enumerate(following) if is_flag(word) or word.spreads)
        operands = tuple(following[: next(ends, len(following))])
        if not operands:
            return ()
        first = operands[0]
        switch = self.server.name and _SWITCH.fullmatch(flag.known)
        if switch and not (_TRUTH.fullmatch(first.likely or first.value) or is_number(first)):
            return ()
        if len(operands) == 1 or not (operands[1].literal or is_number(operands[1])):
            return operands[:1]
        if is_number(first):
            ends = (at for at, word in enumerate(operands) if not is_number(word))
            return operands[: next(ends, len(operands))]
        on_a_later_line = self.adjacent(flag, first) and not self.adjacent(first, operands[1])
        return operands[:1] if on_a_later_line else operands

    def adjacent(self, first: Word, second: Word) -> bool:
        """Whether the two are written side by side, on one line."""
        between = self.line.document.text[first.end : second.start]
        return first.end <= second.start and not between.strip("\"' \t")

    def hidden_in(self, name: str) -> Word | None:
        """A word whose text holds the flag, in a place that cannot be edited."""
        spellings = "|".join(re.escape(each) for each in self.server.spellings(name))
        if self.server.folds_underscores:
            spellings = re.sub(r"(?<=\w)(?:\\-|_)", "[-_]", spellings)
        mention = re.compile(rf"(?<![\w.])(?<![^:]-)(?:{spellings})(?![\w-])")
        # A short name turns up in any text, such as the -c of a command that works out a value.
        everything = (self.line.call.program, *self.words)
        words = (w for w in everything if w.spreads or (name.startswith("--") and not w.likely))
        return next((w for w in words if not w.known and mention.search(w.origin)), None)

    def check_spelling(self, name: str) -> None:
        """Refuses a flag that is absent, but seems to be here in another form or place."""
        for word in self.words:
            spelled = word.known.partition("=")[0]
            if is_flag(word) and spelled.replace("_", "-") == name.replace("_", "-"):
                raise EditError(
                    f"the command has {spelled}, and this program is not known to take {name} for "
                    f"the same flag. Write {spelled} in the toggle.",
                    self.line.document.line_of(word.start),
                )
        if not name.startswith("--"):
            return
        for word in self.after_dashes:
            if word.known.partition("=")[0] == name:
                raise self.refuse(word, f"{name} comes after --, so not among the server's flags")
        for word in self.words:
            if re.search(rf"\s{re.escape(name)}(?![\w-])|^{re.escape(name)}\s", word.value):
                program = self.line.call.name
                raise self.refuse(word, f"{name} is inside text that is handed to {program}")

    @cached_property
    def joins_values(self) -> bool:
        """Whether every long flag with a value is written `--name=value`."""
        uses = [use for name in self.names() if name[:2] == "--" for use in self.of(name)]
        return any(use.joined for use in uses) and not any(use.values for use in uses)

    def refuse(self, word: Word, reason: str) -> EditError:
        """The error for an edit that `word` stands in the way of."""
        return refusal(self.line.document, word.start, reason)


def is_number(word: Word) -> bool:
    """Whether the word is a number, or a variable that is seen to hold one."""
    return _NUMBER.fullmatch(word.likely or word.value) is not None
