"""Any other change, made and undone by the user's own commands."""

from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.model.command import Command
from bisector.model.template import REFERENCE
from bisector.parsing import schema
from bisector.parsing.field import MISSING, Field
from bisector.parsing.schema import Keys
from bisector.toggles.toggle import (
    PLACE,
    TO,
    Change,
    Effect,
    Originals,
    Reversible,
    Setting,
    Target,
    ToggleContext,
)


@dataclass(frozen=True)
class CommandChange(Change):
    """The change that `{apply: CMD, revert: CMD}` makes."""

    keys: ClassVar[Keys] = {
        "apply": schema.command(
            "A command that makes the change. It reads the value as ${{ value }}."
        ),
        "revert": schema.command("A command that undoes `apply`, even one that stopped halfway."),
        "to": TO,
        **PLACE,
    }
    required = ("revert",)
    hides_found = True

    target: Target
    name: str  # the toggle's
    apply: Command  # both see `${{ value }}`
    revert: Command
    to: str | None = None

    @classmethod
    def read(cls, entry: Field, context: ToggleContext) -> Self:
        apply, revert = (
            entry[key].command(context.timeout, bound=["value"]) or MISSING
            for key in ("apply", "revert")
        )
        reads_value = "value" in REFERENCE.findall(apply.template.text + revert.template.text)
        if reads_value and not entry["to"]:
            entry.lacks(f"The toggle {context.name} reads ${{{{ value }}}} but has none. Add `to`.")
        return cls(context.target, context.name, apply, revert, entry["to"].text())

    def setting(self, originals: Originals) -> Setting:
        return Setting(self.name, "as found", self.to or "applied")

    def effect(self, originals: Originals, value: str | None) -> Effect:
        place = self.target.place
        apply, revert = (
            c.bind({"value": value or ""}).at(place) for c in (self.apply, self.revert)
        )
        return Effect(commands=Reversible(place.host, (apply,), (revert,)))
