"""What a boot changes, what there is to put back, and the diffs between the two."""

import difflib
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bisector.editing.document import Document
from bisector.model.container import Container, ContainerEdit
from bisector.model.level import Activation
from bisector.model.secrets import may_hold_secret
from bisector.model.template import Template
from bisector.remote.keeper.actions import Exec
from bisector.remote.keeper.disk import digest
from bisector.services.container import ContainerManager, ContainerRestart
from bisector.services.service import Environment, Manager, Service
from bisector.targets.containers import described
from bisector.toggles.toggle import Delivery, FileId, Reversible


@dataclass(frozen=True)
class Patch:
    """All the ways in which one boot differs from as found. `Patch()` is as found."""

    files: Mapping[FileId, bytes | None] = field(default_factory=dict)
    env: Mapping[str | None, Environment] = field(default_factory=dict)  # by service; None: repro
    commands: Mapping[str, Reversible] = field(default_factory=dict)  # by the name of their undo
    variables: Mapping[str, str] = field(default_factory=dict)
    deliveries: tuple[tuple[str, str, Delivery], ...] = ()  # toggle, service, what it should get
    services: Mapping[str, Activation] = field(default_factory=dict)  # what each needs to take it
    trees: tuple[FileId, ...] = ()  # folders that a checkout has rewritten
    starts: Mapping[str, Template] = field(default_factory=dict)  # by service: its edited `process`
    early_files: Mapping[FileId, bytes | None] | None = None  # without the `at_once` flips
    containers: Mapping[str, ContainerEdit] = field(default_factory=dict)  # by service

    def started(self, service: Service) -> Service:
        """The service with the command that starts it in this boot."""
        if service.name not in self.starts:
            return service
        manager = service.manager.with_command_line(self.starts[service.name])
        return replace(service, manager=manager)


@dataclass(frozen=True)
class Snapshot:
    """All that a campaign may change, as found."""

    files: Mapping[FileId, bytes | None]
    reads: Mapping[str, frozenset[FileId]]  # by service; one that no toggle touches is left out
    commands: Mapping[str, Reversible]
    locks: Mapping[str, tuple[str, ...]]  # by host
    followers: Mapping[str, tuple[Exec, ...]]  # by service: what to start again after it
    deliveries: Mapping[str, Sequence[Delivery]]  # by service: the variables and flags that flip
    computed: Mapping[str, tuple[str, ...]]  # and those of them that are expansions as found
    links: Mapping[tuple[str, str], FileId]  # where each path leads, by host and path
    at_once: Mapping[str, frozenset[str]]  # the `commands` that act on running services, and those
    containers: Mapping[str, Container] = field(default_factory=dict)  # by service
    images: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # that its full flips name

    def manager(self, service: Service, patch: Patch | None = None) -> Manager:
        """The service's manager, made to start it on a patch or, with none, as found."""
        if not isinstance(service.manager, ContainerManager):
            return (patch.started(service) if patch else service).manager

        def paths(files: Iterable[FileId]) -> tuple[str, ...]:
            return tuple(file.path for file in files if file.host == service.place.host)

        restart = ContainerRestart(self.containers[service.name], paths(self.files))
        if patch:
            restart = replace(
                restart,
                edit=patch.containers.get(service.name, ContainerEdit()),
                written=paths(patch.files),
                has_commands=bool(patch.commands),
                images=self.images.get(service.name, ()),
            )
        return service.manager.for_restart(restart)

    def early(self, patch: Patch) -> Patch:
        """The part of a patch that is in place before a restart or a reload."""
        files = patch.files if patch.early_files is None else patch.early_files
        commands = {name: each for name, each in patch.commands.items() if name not in self.at_once}
        return replace(patch, files=files, commands=commands)

    def hashes(self, patch: Patch) -> dict[str, dict[str, str | None]]:
        """By host, what each file should hold while `patch` is in place."""
        hashes: dict[str, dict[str, str | None]] = defaultdict(dict)
        for file, found in self.files.items():
            if not any(within(file, tree) for tree in patch.trees):
                hashes[file.host][file.path] = digest(patch.files.get(file, found))
        return hashes


def within(file: FileId, tree: FileId) -> bool:
    """Whether the file lies in that folder."""
    return file.host == tree.host and file.path.startswith(tree.path.rstrip("/") + "/")


def _lines(data: bytes | None) -> list[str]:
    return Document.decode(data or b"").text.splitlines()


def diff_of(snapshot: Snapshot, patch: Patch) -> str:
    """A unified diff of the files and containers that `patch` changes."""
    lines: list[str] = []
    for file, data in sorted(patch.files.items()):
        before, after = _lines(snapshot.files[file]), _lines(data)
        diff = _diff(file.path, before, after, context=1)
        # A neighbouring line may hold a secret in a form that the redactor does not know.
        if any(may_hold_secret(line) for line in diff if line.startswith(" ")):
            diff = _diff(file.path, before, after, context=0)
        lines += diff
    for name, edit in patch.containers.items():
        if not edit.is_in_files:
            before, after = described(snapshot.containers[name], edit)
            lines += _diff(f"the container of {name}", before, after, context=0)
        for document, text in edit.documents.items():
            found = snapshot.containers[name].documents[document]
            lines += _diff(
                f"{document} of {name}", found.splitlines(), text.splitlines(), context=0
            )
    return "".join(f"{line}\n" for line in lines)


def _diff(path: str, before: list[str], after: list[str], context: int) -> list[str]:
    return list(difflib.unified_diff(before, after, path, path, lineterm="", n=context))


def line_prints(data: bytes | None) -> list[str]:
    """A short hash of each line: enough to tell later which changed, but not what they held."""
    return [_print(line) for line in _lines(data)]


def changed_lines(prints: Sequence[str], data: bytes | None) -> str:
    """A diff of a file against its earlier `line_prints`."""
    now = _lines(data)
    matcher = difflib.SequenceMatcher(None, prints, list(map(_print, now)), autojunk=False)
    lines = []
    for tag, old, old_end, new, new_end in matcher.get_opcodes():
        if tag != "equal":
            lines += [f"-(line {number + 1} as found)" for number in range(old, old_end)]
            lines += [f"+{line}" for line in now[new:new_end]]
    return "\n".join(lines[:100])


def _print(line: str) -> str:
    return hashlib.sha256(line.encode("utf-8", "replace")).hexdigest()[:4]
