"""Runs a service's container from another image."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar, Self

from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.schema import Keys
from bisector.toggles.toggle import Change, Effect, Originals, Setting, Target, ToggleContext


@dataclass(frozen=True)
class ImageChange(Change):
    """The change that `{image: NAME}` makes. `through` lists the images on the way to it."""

    keys: ClassVar[Keys] = {
        "image": schema.text("Another image for the service's container, with its tag or digest."),
    }
    value_key = "image"
    needs_restart = True

    target: Target
    to: str
    through: tuple[str, ...] = ()

    @classmethod
    def read(cls, entry: Field, context: ToggleContext) -> Self:
        if not context.is_container:
            entry["image"].error(
                f"{context.target.service or 'The repro'} is not a container that bisect manages, "
                "so it has no image to change. Use a service with `compose` or `kubernetes`."
            )
        entry.refuse(["by"], "steps through numbers. List the images under `through`")
        through = tuple(item.parsed(_image_name) or "" for item in entry["through"].each())
        return cls(context.target, entry["image"].parsed(_image_name) or "", through)

    def subject(self) -> Hashable:
        return self.target

    def setting(self, originals: Originals) -> Setting:
        found = originals.container(self.target)
        assert found is not None
        names = (*self.through, self.to)
        absent = ", ".join(name for name in names if not originals.image_id(self.target, name))
        warning = f"the host lacks {absent}, which bisect will fetch." if absent else None
        return Setting("image", found.image, self.to, warning=warning, identity="the image")

    def effect(self, originals: Originals, value: str | None) -> Effect:
        found = originals.container(self.target)
        assert found is not None and value is not None
        is_same = originals.image_id(self.target, value) == found.image_id
        return Effect() if is_same else Effect(image=value)


def _image_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w./:@-]*", text, re.ASCII):
        raise ValueError("Give the image's whole name, as in redis:7.2.")
    return text
