"""Sets or removes one key's line in a config file."""

from dataclasses import dataclass

from bisector.editing.keyfile import read_key, set_key
from bisector.toggles.toggle import Effect, Ground, Setting, Target, shown


@dataclass(frozen=True)
class KeyChange:
    target: Target
    file: str
    key: str | tuple[str, ...]
    to: str | None
    append: bool = False

    @property
    def _dotted(self) -> str:
        return self.key if isinstance(self.key, str) else ".".join(self.key)

    def setting(self, ground: Ground) -> Setting:
        _, document = ground.file(self.target.place, self.file)
        return Setting(self._dotted, shown(read_key(document, self._dotted)), shown(self.to))

    def effect(self, ground: Ground, value: str | None) -> Effect:
        file, document = ground.file(self.target.place, self.file)
        return Effect(file, set_key(document, self._dotted, value, append=self.append))
