"""Replaces literal text that occurs exactly once in a file."""

from dataclasses import dataclass

from bisector.editing.document import replace_once
from bisector.toggles.toggle import Effect, Originals, Setting, Target


@dataclass(frozen=True)
class TextChange:
    target: Target
    file: str
    find: str
    to: str  # `replace`

    def setting(self, originals: Originals) -> Setting:
        return Setting(self.file, _one_line(self.find), _one_line(self.to), is_name=False)

    def effect(self, originals: Originals, value: str | None) -> Effect:
        file, document = originals.file(self.target.place, self.file)
        return Effect(file, replace_once(document, self.find, value or ""))


def _one_line(text: str) -> str:
    return " ".join(text.split()) or "(nothing)"
