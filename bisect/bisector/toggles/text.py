"""Replaces literal text that occurs exactly once in a file."""

from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.editing.document import replace_once
from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.schema import Keys
from bisector.toggles.toggle import (
    FILE,
    PLACE,
    REMOVE,
    Change,
    Effect,
    Originals,
    Setting,
    Target,
    ToggleContext,
)


@dataclass(frozen=True)
class TextChange(Change):
    """The change that `{file: F, find: TEXT, replace: TEXT}` makes."""

    keys: ClassVar[Keys] = {
        "find": schema.text("Literal text that occurs exactly once in `file`."),
        "file": FILE,
        "replace": {
            "description": "The text that takes the place of `find`.",
            "type": [*schema.SCALAR, "null"],
        },
        "remove": REMOVE,
        **PLACE,
    }
    required = ("file",)
    value_key = "replace"
    hides_found = True

    target: Target
    file: str
    find: str
    to: str  # `replace`

    @classmethod
    def read(cls, entry: Field, context: ToggleContext) -> Self:
        file, find = entry["file"].filled() or "", entry["find"].filled() or ""
        return cls(context.target, file, find, entry["replace"].text() or "")

    def setting(self, originals: Originals) -> Setting:
        return Setting(self.file, _one_line(self.find), _one_line(self.to), is_name=False)

    def effect(self, originals: Originals, value: str | None) -> Effect:
        file, document = originals.file(self.target.place, self.file)
        return Effect(file, replace_once(document, self.find, value or ""))


def _one_line(text: str) -> str:
    return " ".join(text.split()) or "(nothing)"
