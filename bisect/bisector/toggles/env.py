"""Sets or unsets an environment variable."""

import re
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.editing.document import EditError
from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.schema import Keys
from bisector.toggles.launch import EditableLaunch, open_launch
from bisector.toggles.toggle import (
    REMOVE,
    TO,
    Change,
    Delivery,
    Effect,
    Originals,
    Setting,
    Target,
    ToggleContext,
    shown,
)


@dataclass(frozen=True)
class EnvChange(Change):
    """The change that `{env: NAME}` makes. A `to` of None unsets the variable."""

    keys: ClassVar[Keys] = {
        "env": schema.text("An environment variable to set or remove."),
        "to": TO,
        "remove": REMOVE,
    }
    needs_restart = True

    target: Target
    name: str
    to: str | None

    @classmethod
    def read(cls, entry: Field, context: ToggleContext) -> Self:
        return cls(context.target, entry["env"].parsed(_env_name) or "", entry["to"].text())

    def subject(self) -> Hashable:
        return self.target, self.name

    def setting(self, originals: Originals) -> Setting:
        if launch := self._launch(originals):
            found = launch.shown(launch.editor.read_env(self.name))
            if found and launch.editor.is_idle(self.name):
                found += " (not exported)"
        else:
            found = originals.environment(self.target, self.name)
        container, warning = originals.container(self.target), None
        if container and found is None and self.name in container.placeholders:
            warning = (
                f"{self.name} fills in {container.files[0]}, and this sets it only inside the "
                "container. To change what it fills in, use `file: .env` with `key`."
            )
        return Setting(self.name, shown(found), shown(self.to), warning=warning)

    def effect(self, originals: Originals, value: str | None) -> Effect:
        if launch := self._launch(originals):
            command = self.target.launch.command if self.target.launch else None
            delivery = Delivery(self.name, value, command=command, program=launch.editor.runs)
            splices = launch.editor.set_env(self.name, value)
            return launch.effect(
                splices, None if launch.editor.stays_outside(self.name) else delivery
            )
        if originals.environment(self.target, self.name) == value:
            return Effect()
        return Effect(env={self.name: value}, delivery=Delivery(self.name, value))

    def _launch(self, originals: Originals) -> EditableLaunch | None:
        """The launch to edit. None if it is enough for the manager to set the variable."""
        if self.target.launch:
            return open_launch(originals, self.target)
        with suppress(EditError):  # what cannot be followed is left to the read-back
            launch = open_launch(originals, self.target)
            if launch.editor.overrides_env(self.name):
                return launch
        return None


def _env_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise ValueError("Give the variable's name alone, and its value under `to`.")
    return text
