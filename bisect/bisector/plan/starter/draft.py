"""What is known about a service, on its way to becoming a plan."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from bisector.journal.redaction import Redactor
from bisector.model.secrets import looks_secret

Form = Mapping[str, str]

# Issued keys, and long runs of mixed letters and digits, whatever the setting is called.
_CREDENTIAL = re.compile(
    r"\b(?:hf_|sk-|gh[pos]_|xox[abp]-|AKIA|eyJ)[\w-]{8,}|PRIVATE KEY"
    r"|(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{32,}|\buser \S+ .*[ \t]>\S"
)


@dataclass(frozen=True)
class Offer:
    """One toggle. With `withheld`, it is written commented out, and that is the reason."""

    label: str
    form: Form
    found: str = ""
    withheld: str = ""


@dataclass
class Draft:
    name: str
    source: str = ""
    folder: str = "."
    manager: dict[str, str | Form] = field(default_factory=dict)
    manager_doubt: str = ""  # what the user must check about it
    launch: Form | None = None
    validate: str = ""
    port: str = ""
    offers: list[Offer] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # why a setting is not among the offers
    remarks: list[str] = field(default_factory=list)

    @property
    def toggles(self) -> list[Offer]:
        return [offer for offer in self.offers if not offer.withheld]

    @property
    def notes(self) -> list[str]:
        """Safe to print, whatever the files held."""
        return [printable(note) for note in (*self.remarks, *self.left_out)]


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _holds_secret(text: str) -> bool:
    return Redactor()(text) != text or _CREDENTIAL.search(text) is not None


def names_secret(text: str) -> bool:
    """For a stretch of a file, whose settings are not known apart."""
    return _holds_secret(text) or any(map(looks_secret, re.findall(r"[\w-]+", text)))


def is_secret(name: str, *values: str | None) -> bool:
    return looks_secret(name) or any(_holds_secret(value) for value in (name, *values) if value)


def unfilled(key: str) -> str:
    """A command that stands in for one of the user's. 127 is never read as a verdict."""
    return f"echo Fill in {key} in the plan. >&2; exit 127"
