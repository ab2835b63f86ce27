"""Shows how files differ."""

import difflib
import hashlib
from collections.abc import Sequence

from bisector.boot.setup import Estate, Setup
from bisector.editing.document import Document
from bisector.model.secrets import may_hold_secret


def _lines(data: bytes | None) -> list[str]:
    return Document.decode(data or b"").text.splitlines()


def diff_of(estate: Estate, setup: Setup) -> str:
    """A unified diff of the files that `setup` changes."""
    lines: list[str] = []
    for file, data in sorted(setup.files.items()):
        before, after = _lines(estate.files[file]), _lines(data)
        diff = _diff(file.path, before, after, context=1)
        # A neighbouring line may hold a secret in a form that the redactor does not know.
        if any(may_hold_secret(line) for line in diff if line.startswith(" ")):
            diff = _diff(file.path, before, after, context=0)
        lines += diff
    return "".join(f"{line}\n" for line in lines)


def _diff(path: str, before: list[str], after: list[str], context: int) -> list[str]:
    return list(difflib.unified_diff(before, after, path, path, lineterm="", n=context))


def line_prints(data: bytes | None) -> list[str]:
    """Enough to tell later which lines changed, and too little to tell what they held."""
    return [_print(line) for line in _lines(data)]


def changed_lines(prints: Sequence[str], data: bytes | None) -> str:
    now = _lines(data)
    matcher = difflib.SequenceMatcher(None, prints, list(map(_print, now)), autojunk=False)
    lines = []
    for tag, old, old_end, new, new_end in matcher.get_opcodes():
        if tag != "equal":
            lines += [f"-(line {number + 1} as found)" for number in range(old, old_end)]
            lines += [f"+{line}" for line in now[new:new_end]]
    return "\n".join(lines[:100])


def _print(line: str) -> str:
    return hashlib.sha256(line.encode("utf-8", "replace")).hexdigest()[:4]
