"""Opens the place where a service's start is written: a script, unit, command or container."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from bisector.editing.document import Document, EditError, Splice, spliced
from bisector.editing.script.launch import LaunchEditor, LaunchScript
from bisector.editing.unit.files import Unit, is_unit
from bisector.model.container import Container
from bisector.model.template import REFERENCE, Template
from bisector.toggles.toggle import Delivery, Effect, FileId, Originals, Target

if TYPE_CHECKING:
    from bisector.editing.argv import ContainerCommand
    from bisector.editing.unit.launch import UnitLaunch


@dataclass(frozen=True)
class EditableLaunch:
    """A launch that is ready to be edited."""

    editor: LaunchEditor
    originals: Originals
    target: Target
    file: FileId | None = None  # None for a unit, which has several

    def effect(self, splices: Sequence[Splice], delivery: Delivery | None) -> Effect:
        """What the editor's splices come to. Only a file that the plan names is edited in place."""
        file, in_place = self.file, self.target.launch is not None
        unit = self.editor.document
        if isinstance(unit, Unit) and splices:
            edited, splices = unit.own_splices(splices)
            file = FileId(self.target.place.host, edited.path)
            in_place |= edited.is_environment  # a drop-in cannot override one
            if in_place:
                self.originals.file(self.target.place, edited.path)
        return Effect(file, tuple(splices), delivery=delivery, by_manager=not in_place)

    def shown(self, found: str | None) -> str | None:
        """A value for people, with the plan's variables filled in if the command is the plan's."""
        command = None if self.target.launch else self.originals.command(self.target)
        if found is None or command is None:
            return found
        for reference in REFERENCE.finditer(command.text):
            value = Template(reference[0], command.values, command.derived).shown()
            found = re.sub(rf'("?){re.escape(_stand_in(reference))}\1', lambda _: value, found)  # noqa: B023
        return found


def open_launch(originals: Originals, target: Target) -> EditableLaunch:
    """The service's `launch` file, or else the command that its manager runs."""
    if target.launch:
        file, document = originals.file(target.place, target.launch.file)
        if not is_unit(document):
            return EditableLaunch(_script(document, target.launch.command), originals, target, file)
        unit = originals.unit(target, file)
        assert unit is not None
        return EditableLaunch(_unit(unit, target.launch.command), originals, target)
    if command := originals.command(target):
        document = Document(REFERENCE.sub(_stand_in, command.text))
        file = FileId(target.place.host, f"the command of {target.service}")
        return EditableLaunch(_script(document, None), originals, target, file)
    if container := originals.container(target):
        file = FileId(target.place.host, f"the command of {target.service}")
        return EditableLaunch(container_command(container), originals, target, file)
    if unit := originals.unit(target):
        return EditableLaunch(_unit(unit, None), originals, target)
    raise EditError(
        f"the command line of {target.service} is not known. Give it `launch: {{file: SCRIPT}}`."
    )


def container_command(container: Container) -> "ContainerCommand":
    """The editor of a container's entry point and command."""
    return _container_command(container.entrypoint, container.command, container.image)


def edited_command(command: Template, splices: Sequence[Splice]) -> Template:
    """A `process` command after the splices of its flips."""
    if any(REFERENCE.search(splice.text) for splice in splices):
        raise EditError("the value holds ${{, which would be filled in as part of the command.")
    return Template(spliced(command.text, splices), command.values, command.derived)


def _stand_in(reference: re.Match[str]) -> str:
    """A shell variable of the same length, so that splices fit the command as it is written."""
    return "${" + re.sub(r"\W", "_", reference[0][2:-1], flags=re.ASCII) + "}"


@lru_cache(maxsize=32)
def _script(document: Document, command: str | None) -> LaunchScript:
    return LaunchScript(document, command)


@lru_cache(maxsize=32)
def _container_command(
    entrypoint: tuple[str, ...], command: tuple[str, ...], image: str
) -> "ContainerCommand":
    from bisector.editing.argv import ContainerCommand  # it loads tree-sitter

    return ContainerCommand(entrypoint, command, image)


@lru_cache(maxsize=32)
def _unit(unit: Unit, command: str | None) -> "UnitLaunch":
    from bisector.editing.unit.launch import UnitLaunch  # it loads tree-sitter

    return UnitLaunch(unit, command)
