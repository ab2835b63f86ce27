"""A trigger: changes one of the repro's variables, not the service."""

from dataclasses import dataclass

from bisector.toggles.toggle import Effect, Ground, Setting, Target, shown


@dataclass(frozen=True)
class VariableChange:
    target: Target
    name: str
    found: str
    to: str

    def setting(self, ground: Ground) -> Setting:
        return Setting(self.name, shown(self.found), shown(self.to))

    def effect(self, ground: Ground, value: str | None) -> Effect:
        return Effect() if value == self.found else Effect(variables={self.name: value or ""})
