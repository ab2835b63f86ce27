"""Reads one place in a plan as what it should be, and reports it if it is not.

Every reader gives None, or nothing, for a field that is absent or wrong. So reading goes on, and
finds the other mistakes too. A wrong shape is passed over in silence: the schema reports it.
"""

import math
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

from bisector.model.command import DEFAULT_TIMEOUT, Command
from bisector.model.durations import parse_duration
from bisector.model.level import Level
from bisector.model.secrets import looks_secret
from bisector.model.template import Template
from bisector.parsing import limits
from bisector.parsing.node import Spot, YamlNode
from bisector.parsing.problems import (
    CURLY_QUOTES,
    ODD_SPACES,
    Problems,
    listed,
    quoted,
    suggestion,
)
from bisector.parsing.variables import Variables

T = TypeVar("T")
Choice = TypeVar("Choice", bound=str)

MISSING = Command(Template(""))  # stands in for a bad command while other mistakes are found

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_PASTED = re.compile(f"^[{CURLY_QUOTES}]|[{ODD_SPACES}]")
_PASTED_IN_COMMAND = re.compile(f"(^|[ =])[{CURLY_QUOTES}]")


@dataclass(frozen=True)
class Field:
    """One key of a plan and its value, if it has one. `field[key]` is a key inside it."""

    key: str
    node: YamlNode | None  # None if it is absent
    key_spot: Spot  # its parent's, if it is absent
    variables: Variables
    problems: Problems

    def __bool__(self) -> bool:
        return self.node is not None

    def __getitem__(self, key: str) -> "Field":
        if self.node and key in self.node.entries:
            return self._child(key, self.node.entries[key], self.node.keys[key])
        return self._child(key, None, self.key_spot)

    def _child(self, key: str, node: YamlNode | None, spot: Spot) -> "Field":
        return Field(key, node, spot, self.variables, self.problems)

    @property
    def spot(self) -> Spot:
        """Where a message about it points: at a single value, or else at the key."""
        is_scalar = self.node is not None and isinstance(self.node.value, str)
        return self.node.spot if self.node and is_scalar else self.key_spot

    @property
    def typed(self) -> str:
        """A scalar as it was typed, with its references."""
        return self.node.value if self.node and isinstance(self.node.value, str) else ""

    @property
    def is_mapping(self) -> bool:
        """Whether its value is a mapping."""
        return self.node is not None and isinstance(self.node.value, dict)

    @property
    def declared(self) -> Collection[str]:
        """The keys of a mapping."""
        return self.node.entries.keys() if self.node else ()

    def entries(self) -> list["Field"]:
        """The fields of a mapping, in order."""
        return [self[key] for key in self.declared]

    def scalars(self) -> Iterator["Field"]:
        """Every single value in it, however deep."""
        if self.node and isinstance(self.node.value, str):
            yield self
        else:
            for inner in self.entries() if self.is_mapping else self.each():
                yield from inner.scalars()

    def named(self) -> Iterator["Field"]:
        """The entries of a mapping whose keys are the names of things."""
        for entry in self.entries():
            if not limits.is_safe_name(entry.key):
                self.problems.error(
                    entry.key_spot, f"{quoted(entry.key)} cannot be a name. {limits.NAME_RULE}"
                )
            yield entry

    def each(self) -> list["Field"]:
        """The items of a list. A single value stands for a list of one."""
        if self.node is None or self.node.value is None:
            return []
        if isinstance(self.node.value, list):
            return [self._child(self.key, item, item.spot) for item in self.node.value]
        return [self]

    def error(self, message: str) -> None:
        """Reports a mistake here."""
        self.problems.error(self.spot, message)

    def warn(self, message: str) -> None:
        """Reports a warning here."""
        self.problems.warn(self.spot, message)

    def lacks(self, message: str) -> None:
        """Reports a missing key, unless a misspelt one or a wrong shape already explains it."""
        if self.node and self.is_mapping and not self.node.has_stray_key:
            self.error(message)

    def refuse(self, keys: Sequence[str], why: str) -> None:
        """Reports each of these keys that it has. `why` follows the key in the message."""
        for key in keys:
            if key in self.declared:
                self.problems.error(self[key].key_spot, f"`{key}` {why}. Remove it.")

    def one_of(self, keys: Sequence[str], owner: str, required: bool = True) -> str | None:
        """Which of `keys`, that exclude each other, this mapping has."""
        found = [key for key in self.declared if key in keys]
        if len(found) > 1:
            self.problems.error(
                self[found[1]].key_spot, f"{owner} has {listed(found, 'and')}. Keep only one."
            )
        elif required and not found:
            self.lacks(f"{owner} needs one of {listed(keys)}. Add it.")
        return found[0] if len(found) == 1 else None

    def prose(self) -> str:
        """Reads text for people, which may hold curly quotes and the like."""
        template = self._template()
        return template.shown().strip() if template else ""

    def template(self, bound: Collection[str] = ()) -> Template | None:
        """Reads text, with its references kept. `bound` are names that get a value later."""
        return self._template(bound) if self._is_plainly_typed() else None

    def _is_plainly_typed(self) -> bool:
        """Curly quotes and odd spaces parse, and would end up in the value unnoticed."""
        if self.node and self.node.unquoted and _PASTED.search(self.typed):
            self.error(f"`{self.key}` is not what it looks like. If it is meant so, quote it.")
            return False
        return True

    def _template(self, bound: Collection[str] = ()) -> Template | None:
        if self.node is None or not isinstance(self.node.value, str):
            return None
        template = self.variables.template(self.node.value, self.spot, bound)
        texts = (
            (template.text, *template.values.values(), *template.derived.values())
            if template
            else ()
        )
        if any("\0" in text for text in texts):
            self.error(f"`{self.key}` holds a NUL character, which no program can take. Remove it.")
            return None
        return template

    def text(self) -> str | None:
        """Reads text, with its variables filled in."""
        template = self.template()
        return template.plain() if template else None

    def texts(self) -> dict[str, str]:
        """Reads a mapping from names to texts."""
        return {entry.key: entry.text() or "" for entry in self.entries()}

    def headers(self) -> dict[str, Template]:
        """A mapping of HTTP headers. The values of those named like a secret are hidden."""
        headers = {}
        for entry in self.entries():
            headers[entry.key] = entry.template() or Template("")
            value, name = headers[entry.key].plain(), quoted(entry.key)
            if looks_secret(entry.key):
                self.problems.hide(value)
                self.problems.hide(value.partition(" ")[2])  # the token after `Bearer`
            if not _HEADER.fullmatch(entry.key):
                entry.error(f"{name} cannot name a header. Use letters, digits and -.")
            if "\n" in value or "\r" in value:
                entry.error(f"The header {name} holds a line break. Remove it.")
        return headers

    def parsed(self, parse: Callable[[str], T]) -> T | None:
        """Reads a value with `parse`, which refuses one by a ValueError with the next step."""
        template = self.template()
        if template is None:
            return None
        try:
            return parse(template.plain())
        except ValueError as error:
            self.error(f"`{self.key}` cannot be {quoted(template.shown())}. {error}")
            return None

    def filled(self) -> str | None:
        """Reads text that must not be empty."""
        return self.parsed(_filled)

    def boolean(self) -> bool | None:
        """Reads true or false."""
        return self.parsed(_boolean)

    def whole(self, least: int = 0, most: int = 10**9) -> int | None:
        """Reads a whole number within these bounds."""
        return self.parsed(lambda text: _whole(text, least, most))

    def duration(self, may_be_zero: bool = False) -> float | None:
        """Reads a duration, in seconds."""
        return self.parsed(lambda text: _duration(text, may_be_zero))

    def regex(self) -> str | None:
        """Reads a regular expression."""
        return self.parsed(_regex)

    def url(self) -> str | None:
        """Reads an http or https URL."""
        return self.parsed(_url)

    def choice(self, options: Sequence[Choice]) -> Choice | None:
        """Reads one of these words."""

        def pick(text: str) -> Choice:
            if text not in options:
                raise ValueError(suggestion(text, options, f"Use {listed(options)}."))
            return options[options.index(text)]

        return self.parsed(pick)

    def level(self, least: Level = Level.read_only, what: str = "") -> Level | None:
        """Reads a disruption level. `what` names the thing that needs at least `least`."""
        name = self.choice(list(Level.__members__))
        if name and Level[name] < least:
            self.error(f"`{self.key}` is {name}, but {what} needs {least}. Write {least} or above.")
            return None
        return Level[name] if name else None

    def name(self, known: Collection[str], kind: str) -> str | None:
        """Reads the name of something that is declared elsewhere."""
        text = self.text()
        if text is None or text in known:
            return text
        advice = suggestion(text, known, "Declare it, or remove it here.")
        if "," in text:
            advice = "Put [ and ] round a list of names."
        self.error(f"`{self.key}` names the {kind} {quoted(text)}, which is not declared. {advice}")
        return None

    def names(self, known: Collection[str], kind: str) -> tuple[str, ...]:
        """Reads a list of such names, each once."""
        found = (item.name(known, kind) for item in self.each())
        return tuple(dict.fromkeys(name for name in found if name is not None))

    def command(self, timeout: float | None = None, bound: Collection[str] = ()) -> Command | None:
        """Reads a shell command. `bound` are names that get a value later."""
        template = self.template(bound)
        if template is None:
            return None
        if not template.text.strip():
            self.error(f"`{self.key}` is empty. Give it a command.")
        elif _PASTED_IN_COMMAND.search(template.text):
            self.warn("The shell does not read curly (smart) quotes as quotes. Type straight ones.")
        return Command(template, timeout or DEFAULT_TIMEOUT)


def _whole(text: str, least: int, most: int) -> int:
    if not re.fullmatch(r"[0-9][0-9_]{0,20}", text):
        raise ValueError("Give a whole number.")
    value = int(text.replace("_", ""))
    if not least <= value <= most:
        raise ValueError(f"Give at least {least}." if value < least else f"Give at most {most:,}.")
    return value


def number(text: str) -> float:
    """A finite number. 80% is 0.8."""
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("Give a number, with a point for decimals and no unit.")
    return value


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("Give it a value.")
    return text


def _boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise ValueError("Write true or false.")
    return _BOOLEANS[text.lower()]


def _duration(text: str, may_be_zero: bool) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError:
        raise ValueError("Give a duration with a unit, as in 500ms, 80s, 5m or 1h30m.") from None
    if not seconds and not may_be_zero:
        raise ValueError("Give a duration above zero.")
    return seconds


def _regex(text: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(text, re.MULTILINE)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(
            f"It is not a regular expression ({error}). Put \\ before a literal ( [ * + or ?."
        ) from None
    return text


def _url(text: str) -> str:
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("Give a whole URL, as in http://127.0.0.1:8000/health.")
    return text
