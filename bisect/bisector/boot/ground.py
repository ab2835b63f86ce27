"""Reads the targets as found, each once."""

from collections.abc import Mapping

from bisector.editing.document import Document, EditError
from bisector.hosts.fleet import Fleet
from bisector.keeper.actions import Exec
from bisector.model.place import Place
from bisector.plan.plan import Plan
from bisector.toggles.toggle import FileId, Target


class HostGround:
    def __init__(self, plan: Plan, fleet: Fleet, instead: Mapping[FileId, bytes | None]) -> None:
        """`instead` stands in for what some files hold now, as a backup does in a rollback."""
        self._plan = plan
        self._fleet = fleet
        self._instead = instead
        self._ids: dict[tuple[str, str], FileId] = {}
        self._documents: dict[FileId, Document] = {}
        self._outputs: dict[tuple[str, str], str] = {}
        self._environment: dict[tuple[Target, str], str | None] = {}
        self.files: dict[FileId, bytes | None] = {}
        self.latest: FileId | None = None  # the file that an EditError is about

    def locate(self, place: Place, name: str) -> FileId:
        key = (place.host, place.path(name))
        if key not in self._ids:
            seen = self._fleet.reader(place.host).file(key[1])
            file = self._ids[key] = FileId(place.host, seen.path)
            self.files.setdefault(file, self._instead.get(file, seen.data))
        return self._ids[key]

    def file(self, place: Place, name: str) -> tuple[FileId, Document]:
        self.latest = file = self.locate(place, name)
        if self.files[file] is None:
            raise EditError("there is no such file. Check the name, and the service's `dir`.")
        return file, self.document(file)

    def document(self, file: FileId) -> Document:
        if file not in self._documents:
            self._documents[file] = Document.decode(self.files[file] or b"")
        return self._documents[file]

    def environment(self, target: Target, name: str) -> str | None:
        if (target, name) not in self._environment:
            reader = self._fleet.reader(target.place.host)
            manager = self._plan.services[target.service].manager if target.service else None
            # With no process to look at, it is the keeper's own environment that will be passed on.
            pid = manager.instance(reader, None).pid if manager else None
            known = [p.env for p in reader.tree(pid, [name]) if p.env is not None]
            self._environment[target, name] = known[-1].get(name) if known else "(not readable)"
        return self._environment[target, name]

    def output(self, host: str, program: Exec) -> str:
        key = (host, repr(program))
        if key not in self._outputs:
            seen = self._fleet.reader(host).examine(program, keep=16 << 20)
            if seen.code != 0:
                raise EditError(seen.problem or seen.errors.strip())
            self._outputs[key] = seen.text
        return self._outputs[key]
