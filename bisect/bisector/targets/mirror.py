"""Moves a replica's plan and patches into a private mirror of its services' folders."""

import posixpath
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import PurePosixPath

from bisector.hosts.fleet import Fleet
from bisector.model.place import Place
from bisector.plan.plan import Plan
from bisector.remote.keeper import messages as m
from bisector.remote.keeper.actions import Exec
from bisector.remote.keeper.layout import mirror_of
from bisector.services.service import Service
from bisector.targets.patch import Patch, Snapshot
from bisector.toggles.toggle import FileId, Reversible


def _inside(path: str, folder: str) -> str | None:
    """`path` relative to a folder, if it lies in it."""
    whole, base = (PurePosixPath(posixpath.normpath(each)) for each in (path, folder))
    rest = whole.relative_to(base) if whole.is_relative_to(base) else None
    return None if rest is None or rest.is_absolute() or ".." in rest.parts else str(rest)


class Mirror:
    """Which of a replica's folders and files are mirrored, and where they are then."""

    def __init__(
        self, plan: Plan, snapshot: Snapshot, fleet: Fleet, custodies: Mapping[str, str] = {}
    ) -> None:
        """Without `custodies`, which hold the mirrors, it can only say what they would have."""
        self._plan, self._snapshot, self._custodies = plan, snapshot, custodies
        self._fleet = fleet
        self._real = cache(lambda place: fleet.reader(place.host).real_folder(place.dir))
        services = plan.services.values() if plan.replica else ()
        self.services = [each for each in services if each.manager.is_mirrored]

    @cached_property
    def copies(self) -> Mapping[FileId, tuple[str, ...]]:
        """The files that are copied, each with the paths at which the services see it."""
        snapshot, mirrored = self._snapshot, {each.name for each in self.services}
        theirs = {f for name, read in snapshot.reads.items() if name not in mirrored for f in read}
        found = {file: self._paths(file) for file in snapshot.files if file not in theirs}
        return {file: paths for file, paths in found.items() if paths}

    def _paths(self, file: FileId) -> tuple[str, ...]:
        names = [file.path, *(name for (_, name), it in self._snapshot.links.items() if it == file)]
        found = (
            self._within(service, name)
            for service in self.services
            for name in names
            if service.place.host == file.host
        )
        return tuple(dict.fromkeys(filter(None, found)))

    def _within(self, service: Service, name: str) -> str | None:
        """The path under the service's real folder, whichever name for that folder it uses."""
        real = self._real(service.place)
        rest = _inside(name, real) or _inside(name, service.place.dir)
        return posixpath.join(real, rest) if rest else None

    def on(self, host: str) -> m.Mirror | None:
        """What a host's keeper has to build."""
        here = [each for each in self.services if each.place.host == host]
        logs = (self._within(each, each.place.path(each.log)) for each in here if each.log)
        folders = tuple(dict.fromkeys(self._real(each.place) for each in here))
        copies = {file.path: paths for file, paths in self.copies.items() if file.host == host}
        return m.Mirror(folders, copies, tuple(filter(None, logs))) if here else None

    def holds(self, place: Place) -> Service | None:
        """The mirrored service in whose folder a place lies."""
        hosts = self._plan.hosts
        for service in sorted(self.services, key=lambda each: each.place.host != place.host):
            is_near = hosts[service.place.host].machine == hosts[place.host].machine
            if is_near and _inside(self._real(place), self._real(service.place)):
                return service
        return None

    def _place(self, place: Place) -> Place:
        service = self.holds(place)
        if service is None or place.dir.startswith(self._root(service.place.host)):
            return place
        return Place(place.host, self._root(service.place.host) + self._real(place))

    def _root(self, host: str) -> str:
        return mirror_of(self._custodies[host])

    def _file(self, file: FileId) -> FileId:
        paths = self.copies.get(file)
        return FileId(file.host, self._root(file.host) + paths[0]) if paths else file

    def _files(self, files: Mapping[FileId, bytes | None]) -> dict[FileId, bytes | None]:
        return {self._file(file): data for file, data in files.items()}

    def _commands(self, commands: Mapping[str, Reversible]) -> dict[str, Reversible]:
        def moved(host: str, steps: tuple[Exec, ...]) -> tuple[Exec, ...]:
            return tuple(replace(s, dir=self._place(Place(host, s.dir)).dir) for s in steps)

        return {
            name: replace(
                each,
                prepare=moved(each.host, each.prepare),
                apply=moved(each.host, each.apply),
                always=moved(each.host, each.always),
                revert=moved(each.host, each.revert),
            )
            for name, each in commands.items()
        }

    def plan(self) -> Plan:
        """The plan, with the services and whatever else runs in their folders in the mirror."""
        plan, repro = self._plan, self._plan.repro
        moved = {each.name: replace(each, place=self._place(each.place)) for each in self.services}
        return replace(
            plan,
            services={**plan.services, **moved},
            repro=repro and replace(repro, place=self._place(repro.place)),
            moved=self._place,
        )

    def snapshot(self) -> Snapshot:
        """The snapshot of the copies. Nobody else can reach a mirror, so it needs no locks."""
        snapshot, reader = self._snapshot, self._fleet.reader
        private = {each.manager.lock(reader(each.place.host), each.place) for each in self.services}
        private |= {file.path for file in self.copies}
        return replace(
            snapshot,
            files=self._files(snapshot.files),
            reads={name: frozenset(map(self._file, its)) for name, its in snapshot.reads.items()},
            commands=self._commands(snapshot.commands),
            locks={
                host: tuple(name for name in names if name not in private)
                for host, names in snapshot.locks.items()
            },
            links={key: file for key, file in snapshot.links.items() if file not in self.copies},
        )

    def patch(self, patch: Patch) -> Patch:
        """The same patch, on the copies."""
        early = patch.early_files
        return replace(
            patch,
            files=self._files(patch.files),
            commands=self._commands(patch.commands),
            early_files=None if early is None else self._files(early),
        )
