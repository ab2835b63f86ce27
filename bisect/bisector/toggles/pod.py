"""Changes what only a copy of a pod has: a field of its spec, or one of its ConfigMaps."""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.editing.config.file import ConfigFile
from bisector.editing.config.paths import shown as shown_key
from bisector.editing.config.tree import Key
from bisector.editing.document import Document, EditError, spliced
from bisector.model.container import POD_SPEC, configmap_file
from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.problems import listed
from bisector.parsing.schema import Keys
from bisector.toggles.key import APPEND, KEY, read_key
from bisector.toggles.toggle import (
    FILE,
    REMOVE,
    TO,
    Change,
    Delivery,
    Effect,
    FileId,
    Originals,
    Setting,
    Target,
    ToggleContext,
    shown,
)


@dataclass(frozen=True)
class _DocumentChange(Change):
    """An edit of one of the documents that define a copy. With no `key`, it replaces the whole."""

    needs_restart = True

    target: Target
    document: str
    key: Key | None
    to: str | None
    append: bool = False

    @classmethod
    def _check_target(cls, entry: Field, context: ToggleContext) -> None:
        if not context.is_copy:
            entry[cls.marker()].error(
                f"`{cls.marker()}` changes a copy of a pod. Use a service with `kubernetes`."
            )

    def subject(self) -> Hashable:
        return self.target, self.document, self.key

    @abstractmethod
    def _config(self, text: Document) -> ConfigFile:
        """The document, parsed."""

    def _text(self, originals: Originals) -> Document:
        container = originals.container(self.target)
        assert container is not None
        if self.document not in container.documents:
            others = [name for name in container.documents if name != POD_SPEC]
            has = f"It has {listed(others[:10], 'and')}." if others else "It names no ConfigMap."
            raise EditError(f"the workload has no {self.document}. {has}")
        return Document(container.documents[self.document], errors="surrogatepass")

    def setting(self, originals: Originals) -> Setting:
        text, warning = self._text(originals), None
        label, found = self.document.rpartition("/")[2], text.text
        if self.key is not None:
            config, label = self._config(text), shown_key(self.key)
            warning = config.edit(self.key, self.to, append=self.append).warning
            found = config.read(self.key, append=self.append and self.to is not None) or "unset"
        found = "(several lines)" if "\n" in found else found
        return Setting(label, shown(found), shown(self.to), warning=warning)

    def effect(self, originals: Originals, value: str | None) -> Effect:
        text = self._text(originals)
        if self.key is None:
            splices = text.change(0, len(text.text), value or "")
        else:
            splices = self._config(text).edit(self.key, value, append=self.append).splices
        file = FileId(self.target.place.host, f"{self.document} of {self.target.service}")
        edited = spliced(text.text, splices)
        delivery = Delivery(self.document, edited, is_document=True) if splices else None
        return Effect(file, splices, delivery=delivery, by_manager=True, document=self.document)


@dataclass(frozen=True)
class ConfigMapChange(_DocumentChange):
    """The change that `{configmap: NAME, file: F, key: K}` makes. Without `file`, K is its own."""

    keys: ClassVar[Keys] = {
        "configmap": schema.text("A ConfigMap of the workload's. A boot has a private copy of it."),
        "file": FILE,
        "key": KEY,
        "to": TO,
        "remove": REMOVE,
        "append": APPEND,
    }
    required = ("key",)

    @classmethod
    def read(cls, entry: Field, context: ToggleContext) -> Self:
        cls._check_target(entry, context)
        name, file, to = (
            entry["configmap"].filled() or "",
            entry["file"].filled(),
            entry["to"].text(),
        )
        if file:
            key, append = read_key(entry["key"]), bool(entry["append"].boolean())
            return cls(context.target, configmap_file(name, file), key, to, append)
        entry.refuse(["remove", "append"], "is for a key inside a `file` of the ConfigMap")
        return cls(context.target, configmap_file(name, entry["key"].filled() or ""), None, to)

    def _config(self, text: Document) -> ConfigFile:
        return ConfigFile.of(text, self.document)


@dataclass(frozen=True)
class FieldChange(_DocumentChange):
    """The change that `{field: PATH}` makes to the pod's spec. A missing field is added."""

    keys: ClassVar[Keys] = {
        "field": {
            **KEY,
            "description": "A path in the pod's spec, as in volumes.name=shm.emptyDir.",
        },
        "to": TO,
        "remove": REMOVE,
    }

    @classmethod
    def read(cls, entry: Field, context: ToggleContext) -> Self:
        cls._check_target(entry, context)
        key, to = read_key(entry["field"]), entry["to"].text()
        if isinstance(key, str):
            key = key.removeprefix("spec.").removeprefix("template.spec.")
        return cls(context.target, POD_SPEC, key, to, append=to is not None)

    def _config(self, text: Document) -> ConfigFile:
        return ConfigFile.of(text, "pod.yaml")
