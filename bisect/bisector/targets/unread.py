"""Catches an edit of a file, or of a line, that the service does not read."""

import posixpath
import re
from collections.abc import Iterator

from bisector.editing.document import Document, EditError, spliced
from bisector.editing.unit.files import Unit, is_unit
from bisector.model.container import Container
from bisector.model.level import Activation
from bisector.services.service import Service
from bisector.targets.originals import HostOriginals
from bisector.toggles.toggle import Effect, FileId, Target, Toggle

_COPIES = re.compile(r"\b(?:cp|install|rsync|ln|envsubst|sed|make)\b")
_COMMENT = re.compile(r"\s*(?:#(?!SBATCH|PBS|BSUB|!|include|define|if|pragma|undef).*)?")


def check_read(
    originals: HostOriginals, service: Service, target: Target, effect: Effect
) -> str | None:
    """Raises EditError if nothing reads the edit. Returns a warning if that is only likely."""
    file = effect.file
    if not file or not effect.splices or effect.by_manager or file.host != service.place.host:
        return None
    originals.latest, document = file, originals.document(file)
    if service.validate and _COPIES.search(str(service.validate)):
        return None  # it may put the file in its place
    target = Target(target.service, service.place, target.launch)
    unit = originals.loaded_unit(target)
    if unit and unit.files and is_unit(document):
        return _check_unit(target, unit, effect)
    container = originals.container(target)
    if container and not _reaches(container, file.path):
        return f"{file.path} is not mounted in {service.name}. Check that the service reads it."
    if other := _namesake(originals, target, unit, file):
        said = f"{service.name} is started with {other}, and this is another file"
        if target.launch and originals.peek(target.place, target.launch.file)[0] == file:
            raise EditError(f"{said}, so the edit would change nothing. Name that one in `launch`.")
        return f"{said} ({file.path}). Check that the service reads it."
    if _only_comments(document, effect):
        return "it changes only a comment, which the service may not read."
    return None


def _reaches(container: Container, path: str) -> bool:
    """Whether a file is mounted, or may be one of those that define the container."""
    is_mounted = any(
        f"{path}/".startswith(f"{at.rstrip('/')}/") for at in container.mounts.values()
    )
    return is_mounted or path in container.files or "env" in posixpath.basename(path)


def check_seen_running(container: Container | None, toggle: Toggle, effect: Effect) -> None:
    """Raises EditError if a container that is not restarted would never see the edit."""
    is_alone = container and effect.file and effect.file.path in container.mounts.values()
    if is_alone and toggle.takes_effect < Activation.restart:
        raise EditError(
            "this file is mounted by itself, so the running container keeps the old one when it is "
            "replaced. Mount its folder instead, or remove `takes_effect`."
        )


def _check_unit(target: Target, unit: Unit, effect: Effect) -> str | None:
    assert effect.file is not None
    path, loaded = effect.file.path, [file.path for file in unit.files if not file.is_environment]
    if path not in loaded:
        names = {posixpath.basename(path), posixpath.basename(posixpath.dirname(path))[:-2]}
        said = f"systemd loads {' and '.join(loaded)} for {target.service}, and not this file"
        if names & {posixpath.basename(loaded[0]), unit.name}:
            raise EditError(
                f"{said}, so the edit would change nothing. Name the file that systemd loads "
                "(its FragmentPath), or use a `flag` or `env` toggle with no `launch`."
            )
        return f"{said} ({path})."
    edited = unit.edited(lambda file: effect.splices if file.path == path else ())
    before, after = (_own_lines(each, path) for each in (unit, edited))
    changed = {key for key, _ in before ^ after}
    if changed and changed <= {"ExecStart", "Environment"} and _starts(unit) == _starts(edited):
        later = [file.path for file in unit.files][loaded.index(path) + 1 :]
        if later:
            raise EditError(
                f"this {' and '.join(sorted(changed))} is overridden by {' or '.join(later)}, so "
                "the edit would change nothing. Use a `flag` or `env` toggle."
            )
    return None


def _own_lines(unit: Unit, path: str) -> set[tuple[str, str]]:
    own = (each for each in unit.directives if unit.file_at(each.start)[0].path == path)
    return {(each.key, unit.value(each)) for each in own}


def _starts(unit: Unit) -> object:
    values = {name: given.value for name, given in unit.assignments.items()}
    return [unit.value(each) for each in unit.in_force("ExecStart")], values


def _namesake(
    originals: HostOriginals, target: Target, unit: Unit | None, file: FileId
) -> str | None:
    """A file of the same name that the start command names in place of this one."""
    command = originals.command(target)
    text = command.shown() if command else ""
    if unit:
        text = " ".join(unit.value(each) for each in unit.in_force("ExecStart"))
        if any(file.path in unit.value(each) for each in unit.directives):
            return None
    named = list(_existing(originals, target, text, file))
    return named[0].path if named and file not in named else None


def _existing(
    originals: HostOriginals, target: Target, text: str, file: FileId
) -> Iterator[FileId]:
    name = posixpath.basename(file.path)
    for path in re.findall(
        rf"""(?<![^\s=:"'@+!-])/(?:[\w.+@-]+/)*{re.escape(name)}(?![\w.-])""", text
    ):
        found, document = originals.peek(target.place, path)
        if document is not None and (found == file or file.path not in document.text):
            yield found  # one that names the edited file may run or include it


def _only_comments(document: Document, effect: Effect) -> bool:
    before, after = (
        [line for line in text.splitlines() if not _COMMENT.fullmatch(line)]
        for text in (document.text, spliced(document.text, effect.splices))
    )
    return before == after
