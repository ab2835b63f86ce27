"""Any other change, made and undone by the user's own commands."""

from dataclasses import dataclass

from bisector.model.command import Command
from bisector.toggles.toggle import Effect, Originals, Reversible, Setting, Target


@dataclass(frozen=True)
class CommandChange:
    target: Target
    name: str  # the toggle's
    apply: Command  # both see `${{ value }}`
    revert: Command
    to: str | None = None

    def setting(self, originals: Originals) -> Setting:
        return Setting(self.name, "as found", self.to or "applied")

    def effect(self, originals: Originals, value: str | None) -> Effect:
        place = self.target.place
        apply, revert = (
            c.bind({"value": value or ""}).at(place) for c in (self.apply, self.revert)
        )
        return Effect(commands=Reversible(place.host, (apply,), (revert,)))
