"""Gathers a boot's flips of a container into one edit, and shows that as a diff."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bisector.editing.document import Splice, spliced
from bisector.model.container import Container, ContainerEdit
from bisector.services.service import Environment
from bisector.toggles.launch import container_command
from bisector.toggles.toggle import Effect


def container_edit(found: Container, effects: Sequence[Effect], env: Environment) -> ContainerEdit:
    """What these effects and variables come to."""
    image = next((effect.image for effect in effects if effect.image), None)
    splices: dict[str | None, list[Splice]] = defaultdict(list)
    for effect in effects:
        splices[effect.document] += effect.splices
    documents = {name: spliced(found.documents[name], its) for name, its in splices.items() if name}
    edit = ContainerEdit(image, environment=env, documents=documents)
    if not splices[None]:
        return edit
    entrypoint, command = container_command(found).edited_parts(splices[None])
    if entrypoint == found.entrypoint:
        return replace(edit, command=command)
    # A new entry point drops the image's command, so that is given again.
    return replace(edit, entrypoint=entrypoint, command=command)


def described(found: Container, edit: ContainerEdit) -> tuple[list[str], list[str]]:
    """The container before and after, as lines to compare. No other variables are among them."""
    before = ContainerEdit(
        found.image,
        found.entrypoint,
        found.command,
        {name: found.environment.get(name) for name in edit.environment},
    )
    after = ContainerEdit(
        edit.image or found.image,
        found.entrypoint if edit.entrypoint is None else edit.entrypoint,
        found.command if edit.command is None else edit.command,
        edit.environment,
    )
    return _lines(before), _lines(after)


def _lines(edit: ContainerEdit) -> list[str]:
    return [
        f"image: {edit.image}",
        *(f"entrypoint: {part}" for part in _by_flag(edit.entrypoint or ())),
        *(f"command: {part}" for part in _by_flag(edit.command or ())),
        *(
            f"environment: {k}={shlex.quote(v)}"
            for k, v in edit.environment.items()
            if v is not None
        ),
    ]


def _by_flag(words: Sequence[str]) -> list[str]:
    """Each flag with its value, which is how the redactor knows a secret."""
    parts: list[list[str]] = []
    for word in words:
        if word.startswith("-") or not parts:
            parts.append([])
        parts[-1].append(word)
    return [line.strip() for part in parts for line in shlex.join(part).splitlines()]
