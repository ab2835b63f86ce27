"""Collects a plan's mistakes, so that all are shown at once and none shows a secret."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from typing import NoReturn

from bisector.journal.redaction import HIDDEN, Redactor
from bisector.model.errors import Diagnostic, PlanError
from bisector.model.secrets import looks_secret
from bisector.parsing import limits
from bisector.parsing.node import Spot
from bisector.remote.keeper import excerpts

CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e"
ODD_SPACES = "\u00a0\u2002\u2003\u2007\u2009\u200b\u202f\u2060\u3000\ufeff"
_LOOKALIKE = re.compile(f"[{CURLY_QUOTES}{ODD_SPACES}]")
_SETTING = re.compile(r"""\b(?:env|flag|key|var): *["']?([\w.-]+)""")
_NEW_VALUE = re.compile(r"""(?<=\bto: )(?:"[^"]*"|'[^']*'|[^,}]+)""")
_SHOWN = 60
_NEARBY = 100  # among thousands of names, comparing with all would take seconds


class Problems:
    """The mistakes and warnings that have been found in a plan so far."""

    def __init__(self) -> None:
        self._errors: dict[Diagnostic, None] = {}  # an aliased value is read more than once
        self._warnings: dict[Diagnostic, None] = {}
        self.secrets: dict[str, None] = {}

    def hide(self, secret: str) -> None:
        """Keeps this text out of every message."""
        if secret:
            self.secrets[secret] = None

    def error(self, spot: Spot, message: str) -> None:
        """Records a mistake. Raises PlanError once there are too many."""
        self._errors[Diagnostic(spot.position, message + _lookalike(spot.text), spot.text)] = None
        if len(self._errors) == limits.DIAGNOSTICS:
            self.fatal(spot, f"Stopped after {limits.DIAGNOSTICS} mistakes. Mend those first.")

    def warn(self, spot: Spot, message: str) -> None:
        """Records a warning."""
        if len(self._warnings) < limits.DIAGNOSTICS:
            self._warnings[Diagnostic(spot.position, message, spot.text)] = None

    def fatal(self, spot: Spot, message: str) -> NoReturn:
        """Records a mistake after which nothing more can be read, and raises PlanError."""
        last = Diagnostic(spot.position, message + _lookalike(spot.text), spot.text)
        raise PlanError(self._shown([*self._errors, last]))

    def raise_errors(self) -> None:
        """Raises PlanError with all the mistakes, if there are any."""
        if self._errors:
            raise PlanError(self._shown(self._errors))

    def warnings(self) -> tuple[Diagnostic, ...]:
        """The warnings, with secrets hidden."""
        return self._shown(self._warnings)

    def _shown(self, diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
        redact = Redactor(self.secrets)
        return tuple(
            Diagnostic(
                found.position,
                redact(found.message),
                # Nothing far past the position is ever shown, and a line can be a whole file.
                _masked(found.source[: found.position.column + 500], redact),
            )
            for found in sorted(diagnostics, key=lambda found: found.position)
        )


def quoted(text: str) -> str:
    """A user's value, for a message."""
    return repr(excerpts.start_of(text, _SHOWN))


def listed(words: Iterable[str], joint: str = "or") -> str:
    """The words as a list in a sentence, such as "`a`, `b` or `c`"."""
    *most, last = [f"`{word}`" for word in words]
    return f"{', '.join(most)} {joint} {last}" if most else last


def suggestion(written: str, known: Iterable[str], otherwise: str) -> str:
    """`Did you mean ...?` if one of `known` is close to what was written."""
    by_folded = {name.casefold(): name for name in known}
    word, ordered = written[: limits.NAME_CHARACTERS].casefold(), sorted(by_folded)
    at = sum(name < word for name in ordered)
    close = difflib.get_close_matches(word, ordered[max(at - _NEARBY, 0) : at + _NEARBY], 1)
    return f"Did you mean {by_folded[close[0]]!r}?" if close else otherwise


def _lookalike(line: str) -> str:
    """Word processors and web pages put these in, and nobody can see that they are the cause."""
    found = _LOOKALIKE.search(line)
    if not found:
        return ""
    char = found[0]
    if char in CURLY_QUOTES:
        what, cure = f"a curly (smart) quote, {char}", "Type a straight quote in its place."
    else:
        what = f"a non-breaking or invisible space ({unicodedata.name(char)})"
        cure = "Type a plain space in its place, or delete it."
    return f" Column {found.start() + 1} holds {what}. {cure}"


def _masked(line: str, redact: Redactor) -> str:
    """A line of a plan without its secrets. It keeps its length, so that a caret still fits."""
    masked, *kept = redact(line).split(HIDDEN)
    for count, piece in enumerate(kept, 1):
        is_last = count == len(kept)
        start = len(line) - len(piece) if is_last else line.find(piece, len(masked) + 1)
        masked += "*" * max(start - len(masked), 1) + piece
    # The redactor looks for a name beside its value. A toggle writes them apart.
    if any(map(looks_secret, _SETTING.findall(line))):
        return _NEW_VALUE.sub(lambda found: "*" * len(found[0]), masked)
    return masked
