"""Hides secrets in a line of a plan. The line keeps its length, so that a caret still fits."""

import re

from bisector.journal.redaction import HIDDEN, Redactor
from bisector.model.secrets import looks_secret

_SETTING = re.compile(r"""\b(?:env|flag|key|var): *["']?([\w.-]+)""")
_NEW_VALUE = re.compile(r"""(?<=\bto: )(?:"[^"]*"|'[^']*'|[^,}]+)""")


def mask_line(line: str, redact: Redactor) -> str:
    masked, *kept = redact(line).split(HIDDEN)
    for count, piece in enumerate(kept, 1):
        is_last = count == len(kept)
        start = len(line) - len(piece) if is_last else line.find(piece, len(masked) + 1)
        masked += "*" * max(start - len(masked), 1) + piece
    # The redactor looks for a name beside its value. A toggle writes them apart.
    if any(map(looks_secret, _SETTING.findall(line))):
        return _NEW_VALUE.sub(lambda found: "*" * len(found[0]), masked)
    return masked
