"""Shows a plan's mistakes as a compiler does: place, message, source line and caret."""

import unicodedata
from collections.abc import Iterable

from bisector.model.errors import Diagnostic
from bisector.views.document import harmless

_WIDTH = 72  # of the source that is shown, so that it fits 80 columns with its margin


def render_diagnostics(diagnostics: Iterable[Diagnostic], label: str = "") -> str:
    """`label`, such as `warning`, goes before each message."""
    return "\n".join(_render(diagnostic, label) for diagnostic in diagnostics)


def _render(diagnostic: Diagnostic, label: str) -> str:
    position, source = diagnostic.position, diagnostic.source
    head = _harmless(": ".join(filter(None, (str(position), label, diagnostic.message))))
    if not source.strip():
        return head
    at = position.column - 1
    start = max(0, min(at - _WIDTH // 2, len(source) - _WIDTH))
    end = start + _WIDTH
    before = ("..." if start else "") + _harmless(source[start:at])
    after = _harmless(source[at:end]) + ("..." if source[end:] else "")
    return f"{head}\n  {before}{after}\n  {' ' * _cells(before)}^"


def _harmless(text: str) -> str:
    return harmless(text.replace("\t", " "))  # a tab would put the caret out of line


def _cells(text: str) -> int:
    return sum(
        2 if unicodedata.east_asian_width(char) in "WF" else 1
        for char in text
        if not unicodedata.combining(char)
    )
