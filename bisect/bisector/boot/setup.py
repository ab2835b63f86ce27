"""What a boot puts in place, and what there is to put back."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bisector.model.template import Template
from bisector.remote.keeper.actions import Exec
from bisector.remote.keeper.disk import digest
from bisector.services.process import Process
from bisector.services.service import Environment, Service
from bisector.toggles.toggle import Delivery, FileId, Reversible


@dataclass(frozen=True)
class Setup:
    """All the ways in which one boot differs from as found. `Setup()` is as found."""

    files: Mapping[FileId, bytes | None] = field(default_factory=dict)
    env: Mapping[str | None, Environment] = field(default_factory=dict)  # by service; None: repro
    commands: Mapping[str, Reversible] = field(default_factory=dict)  # by the name of their undo
    variables: Mapping[str, str] = field(default_factory=dict)
    deliveries: tuple[tuple[str, str, Delivery], ...] = ()  # toggle, service, what it should get
    services: frozenset[str] = frozenset()  # those that it affects
    trees: tuple[FileId, ...] = ()  # folders that a checkout has rewritten
    starts: Mapping[str, Template] = field(default_factory=dict)  # by service: its edited `process`

    def started(self, service: Service) -> Service:
        """The service with the command that starts it in this boot."""
        manager = service.manager
        if service.name not in self.starts or not isinstance(manager, Process):
            return service
        command = replace(manager.command, template=self.starts[service.name])
        return replace(service, manager=replace(manager, command=command))


@dataclass(frozen=True)
class Estate:
    """All that a campaign may change, as found."""

    files: Mapping[FileId, bytes | None]
    reads: Mapping[str, frozenset[FileId]]  # by service; one that no toggle touches is left out
    commands: Mapping[str, Reversible]
    locks: Mapping[str, tuple[str, ...]]  # by host
    followers: Mapping[str, tuple[Exec, ...]]  # by service: what to start again after it
    deliveries: Mapping[str, Sequence[Delivery]]  # by service: the variables and flags that flip
    computed: Mapping[str, tuple[str, ...]]  # and those of them that are expansions as found
    links: Mapping[tuple[str, str], FileId]  # where each path leads, by host and path

    def hashes(self, setup: Setup) -> dict[str, dict[str, str | None]]:
        """By host, what each file should hold while `setup` is in place."""
        hashes: dict[str, dict[str, str | None]] = defaultdict(dict)
        for file, found in self.files.items():
            if not any(within(file, tree) for tree in setup.trees):
                hashes[file.host][file.path] = digest(setup.files.get(file, found))
        return hashes


def within(file: FileId, tree: FileId) -> bool:
    return file.host == tree.host and file.path.startswith(tree.path.rstrip("/") + "/")
