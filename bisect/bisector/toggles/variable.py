"""A trigger: changes one of the repro's variables, not the service."""

from dataclasses import dataclass

from bisector.toggles.toggle import Effect, Originals, Setting, Target, shown


@dataclass(frozen=True)
class VariableChange:
    target: Target
    name: str
    found: str
    to: str

    def setting(self, originals: Originals) -> Setting:
        return Setting(self.name, shown(self.found), shown(self.to))

    def effect(self, originals: Originals, value: str | None) -> Effect:
        return Effect() if value == self.found else Effect(variables={self.name: value or ""})
