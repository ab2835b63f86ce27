"""Sets, removes or adds one setting of a config file."""

from dataclasses import dataclass

from bisector.editing.config.file import ConfigFile
from bisector.editing.config.paths import shown as shown_key
from bisector.editing.config.tree import Key
from bisector.toggles.toggle import Effect, FileId, Originals, Setting, Target, shown


@dataclass(frozen=True)
class KeyChange:
    """The change that `{file: F, key: K}` makes. `key` is a dotted path, or a path's parts."""

    target: Target
    file: str
    key: Key
    to: str | None
    append: bool = False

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
