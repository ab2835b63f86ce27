"""A trigger: changes one of the repro's variables, not the service."""

from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.schema import Keys
from bisector.toggles.toggle import (
    TO,
    Change,
    Effect,
    Originals,
    Setting,
    Target,
    ToggleContext,
    shown,
)


@dataclass(frozen=True)
class VariableChange(Change):
    """The change that `{var: NAME, to: V}` makes."""

    keys: ClassVar[Keys] = {
        "var": schema.text("A variable of the repro. It makes the toggle a trigger."),
        "to": TO,
    }
    required = ("to",)
    is_trigger = True

    target: Target
    name: str
    found: str
    to: str

    @classmethod
    def read(cls, entry: Field, context: ToggleContext) -> Self:
        name = entry["var"].filled()
        if name is None:
            return cls(context.target, "", "", "")
        to, *_ = [
            context.repro_value(name, entry["var"].spot, value)
            for value in (entry["to"], *entry["through"].each())
        ]
        return cls(context.target, name, entry.variables.value_of(name), to)

    def setting(self, originals: Originals) -> Setting:
        return Setting(self.name, shown(self.found), shown(self.to))

    def effect(self, originals: Originals, value: str | None) -> Effect:
        return Effect() if value == self.found else Effect(variables={self.name: value or ""})
