"""Sets, removes or adds one setting of a config file."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.editing.config.file import ConfigFile
from bisector.editing.config.paths import shown as shown_key
from bisector.editing.config.tree import Key
from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.schema import Keys
from bisector.toggles.toggle import (
    FILE,
    PLACE,
    REMOVE,
    TO,
    Change,
    Effect,
    FileId,
    Originals,
    Setting,
    Target,
    ToggleContext,
    shown,
)

KEY = {
    "description": "The setting to change, as a dotted path or a list of its parts: in `file`, or "
    "in the JSON value of `flag`.",
    "type": [*schema.SCALAR, "array"],
    "items": {"$ref": "#/$defs/text"},
}
APPEND = schema.boolean("Add the key's line if `file` has none.")


@dataclass(frozen=True)
class KeyChange(Change):
    """The change that `{file: F, key: K}` makes. `key` is a dotted path, or a path's parts."""

    keys: ClassVar[Keys] = {
        "key": KEY,
        "file": FILE,
        "to": TO,
        "remove": REMOVE,
        "append": APPEND,
        **PLACE,
    }
    required = ("file",)

    target: Target
    file: str
    key: Key
    to: str | None
    append: bool = False

    @classmethod
    def read(cls, entry: Field, context: ToggleContext) -> Self:
        file, key = entry["file"].filled() or "", read_key(entry["key"])
        return cls(context.target, file, key, entry["to"].text(), bool(entry["append"].boolean()))

    def subject(self) -> Hashable:
        return self.target.place, self.file, self.key

    def _config(self, originals: Originals) -> tuple[FileId, ConfigFile]:
        file, document = originals.file(self.target.place, self.file)
        return file, ConfigFile.of(document, file.path)

    def setting(self, originals: Originals) -> Setting:
        _, config = self._config(originals)
        warning = config.edit(self.key, self.to, append=self.append).warning
        found = config.read(self.key, append=self.append and self.to is not None)
        # A block is not shown: it may hold secrets that its own name does not give away.
        found = "(several lines)" if "\n" in (found or "") else found
        return Setting(shown_key(self.key), shown(found), shown(self.to), warning=warning)

    def effect(self, originals: Originals, value: str | None) -> Effect:
        file, config = self._config(originals)
        return Effect(file, config.edit(self.key, value, append=self.append).splices)


def read_key(field: Field) -> str | tuple[str, ...]:
    """Reads `key`: a dotted path as typed, or the parts of one that was given as a list."""
    if not (field.node and isinstance(field.node.value, list)):
        return field.filled() or ""
    if not field.each():
        field.error("The path is empty. List its parts, outermost first.")
    return tuple(part.filled() or "" for part in field.each())
