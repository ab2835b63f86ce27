"""What is known about a service, on its way to becoming a plan."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from bisector.journal.redaction import Redactor
from bisector.model.secrets import looks_secret

Value: TypeAlias = "str | Sequence[Value] | Form"
Form: TypeAlias = Mapping[str, Value]  # a mapping, as the plan will hold it

# Issued keys, and long runs of mixed letters and digits, whatever the setting is called.
_CREDENTIAL = re.compile(
    r"\b(?:hf_|sk-|gh[pos]_|xox[abp]-|AKIA|eyJ)[\w-]{8,}|PRIVATE KEY"
    r"|(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{32,}|\buser \S+ .*[ \t]>\S"
)


@dataclass(frozen=True)
class Offer:
    """One toggle. With `withheld`, it is written commented out, and that is the reason."""

    label: str  # the setting's name
    form: Form
    found: str = ""
    withheld: str = ""
    name: str = ""  # what the toggle is named after, if not the label
    applied_if: Form | None = None  # a check
    hypothesis: str = ""


@dataclass
class Draft:
    """All that `init` has found out. What is left empty becomes a TODO."""

    name: str
    source: str = ""
    folder: str = "."
    manager: dict[str, Value] = field(default_factory=dict)
    manager_doubt: str = ""  # what the user must check about it
    launch: dict[str, str] | None = None
    validate: str = ""
    port: str = ""
    ready: Form | None = None  # a check
    ready_doubt: str = ""
    ready_within: str = ""
    chat: Form | None = None  # the repro
    chat_doubt: str = ""
    requests: str = ""  # the text of the file of requests that `chat` needs, if any
    offers: list[Offer] = field(default_factory=list)
    hypotheses: Mapping[str, str] = field(default_factory=dict)  # their claims, in order
    left_out: list[str] = field(default_factory=list)  # why a setting is not among the offers
    remarks: list[str] = field(default_factory=list)

    @property
    def toggles(self) -> list[Offer]:
        """The offers that are not commented out."""
        return [offer for offer in self.offers if not offer.withheld]

    @property
    def notes(self) -> list[str]:
        """The notes for the user, safe to print whatever the files held."""
        return [printable(note) for note in (*self.remarks, *self.left_out)]


def printable(text: str) -> str:
    """The text with a space for each character that could act on a terminal or end a comment."""
    return "".join(char if char.isprintable() else " " for char in text)


def fits_a_plan(text: str) -> bool:
    """Whether a plan can hold this text and give it back unchanged."""
    return not re.search("\\$\\{\\{|[\ud800-\udfff]", text)


def _holds_secret(text: str) -> bool:
    return Redactor()(text) != text or _CREDENTIAL.search(text) is not None


def names_secret(text: str) -> bool:
    """Whether a stretch of a file's text seems to name a secret."""
    return _holds_secret(text) or any(map(looks_secret, re.findall(r"[\w-]+", text)))


def is_secret(name: str, *values: str | None) -> bool:
    """Whether a setting looks like a secret, by its name or by a value."""
    return looks_secret(name) or any(_holds_secret(value) for value in (name, *values) if value)
