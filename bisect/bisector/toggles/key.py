"""Sets or removes one key's line in a config file."""

from dataclasses import dataclass

from bisector.toggles.keyfile import read_key, set_key
from bisector.toggles.toggle import Effect, Ground, Setting, Target, shown


@dataclass(frozen=True)
class KeyChange:
    target: Target
    file: str
    key: str
    to: str | None
    append: bool = False

    def setting(self, ground: Ground) -> Setting:
        _, document = ground.file(self.target.place, self.file)
        return Setting(self.key, shown(read_key(document, self.key)), shown(self.to))

    def effect(self, ground: Ground, value: str | None) -> Effect:
        file, document = ground.file(self.target.place, self.file)
        return Effect(file, set_key(document, self.key, value, append=self.append))
