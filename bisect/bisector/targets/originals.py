"""Reads the targets as found, each once."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from bisector.editing.document import Document, EditError
from bisector.editing.unit.files import Unit, UnitFile
from bisector.hosts.fleet import Fleet
from bisector.model.container import Container
from bisector.model.errors import Declined
from bisector.model.place import Place
from bisector.model.template import Template
from bisector.plan.plan import Plan
from bisector.remote.keeper.actions import Exec
from bisector.services.container import ContainerManager
from bisector.toggles.toggle import FileId, Target


class HostOriginals:
    """The plan's hosts as `Originals`. `files` are those that some toggle may change."""

    def __init__(self, plan: Plan, fleet: Fleet, instead: Mapping[FileId, bytes | None]) -> None:
        """`instead` stands in for what some files hold now, as a backup does in a rollback."""
        self._plan = plan
        self._fleet = fleet
        self._instead = instead
        self._ids: dict[tuple[str, str], FileId] = {}
        self._documents: dict[FileId, Document] = {}
        self._outputs: dict[tuple[str, str], str] = {}
        self._environment: dict[tuple[Target, str], str | None] = {}
        self._peeked: dict[tuple[str, str], tuple[FileId, Document | None]] = {}
        self._units: dict[str, Unit | None] = {}
        self._images: dict[tuple[str | None, str], str] = {}
        self.containers: dict[str, Container] = {}  # by service
        self.files: dict[FileId, bytes | None] = {}
        self.latest: FileId | None = None  # the file that an EditError is about

    @property
    def links(self) -> dict[tuple[str, str], FileId]:
        """The target files that the plan names by another path, by host and that path."""
        return {key: file for key, file in self._ids.items() if key[1] != file.path}

    def locate(self, place: Place, name: str) -> FileId:
        """Reads a file that may be changed, or may not exist yet, and gives its real path."""
        key = (place.host, place.path(name))
        if key not in self._ids:
            seen = self._fleet.reader(place.host).file(key[1])
            file = self._ids[key] = FileId(place.host, seen.path)
            self.files.setdefault(file, self._instead.get(file, seen.data))
        return self._ids[key]

    def file(self, place: Place, name: str) -> tuple[FileId, Document]:
        """A target file and its text. Raises EditError if there is none."""
        self.latest = file = self.locate(place, name)
        if self.files[file] is None:
            raise EditError("there is no such file. Check the name, and the service's `dir`.")
        return file, self.document(file)

    def document(self, file: FileId) -> Document:
        """The text of a file that has been located."""
        if file not in self._documents:
            self._documents[file] = Document.decode(self.files[file] or b"")
        return self._documents[file]

    def peek(self, place: Place, name: str) -> tuple[FileId, Document | None]:
        """Reads a file that is not to be changed. It has no text if it cannot be read."""
        key = (place.host, place.path(name))
        if key not in self._peeked:
            self._peeked[key] = FileId(*key), None
            with suppress(Declined):
                seen = self._fleet.reader(place.host).file(key[1])
                file = FileId(place.host, seen.path)
                data = self._instead.get(file, seen.data)
                self._peeked[key] = file, None if data is None else Document.decode(data)
        return self._peeked[key]

    def command(self, target: Target) -> Template | None:
        """The service's command line, if its manager has that."""
        manager = self._plan.services[target.service].manager if target.service else None
        return manager.command_line() if manager else None

    def survey_containers(self) -> None:
        """Reads each service's container. Raises HostError if one could not be brought back."""
        for name, service in self._plan.services.items():
            if isinstance(service.manager, ContainerManager):
                reader = self._fleet.reader(service.place.host)
                self.containers[name] = service.manager.survey(reader)

    def container(self, target: Target) -> Container | None:
        """The service's container, if its manager runs one."""
        return self.containers.get(target.service or "")

    def image_id(self, target: Target, image: str) -> str:
        """The id of an image on the container's host. Empty if it has yet to be fetched."""
        if (target.service, image) not in self._images:
            service = self._plan.services[str(target.service)]
            assert isinstance(service.manager, ContainerManager)
            reader = self._fleet.reader(service.place.host)
            self._images[target.service, image] = service.manager.image_id(reader, image)
        return self._images[target.service, image]

    def unit(self, target: Target, file: FileId | None = None) -> Unit | None:
        """The service's unit, or the one in `file`. Raises EditError if systemd reads another."""
        unit = self.loaded_unit(target)
        if file and unit is None:
            unit = self._load(target.place, posixpath.basename(file.path), [file.path])
        if unit is None:
            return None
        if not unit.files:
            raise EditError(f"the files of {unit.name} cannot be read. Set `sudo` on its host.")
        if file and file.path not in (each.path for each in unit.files):
            loaded = " and ".join(each.path for each in unit.files if not each.is_environment)
            raise EditError(
                f"systemd loads {loaded} for {unit.name} (its FragmentPath), and not "
                "this file, so an edit would change nothing. Remove `launch`: a unit needs none."
            )
        for start in unit.in_force("ExecStart")[-1:]:
            self.latest = FileId(target.place.host, unit.file_at(start.start)[0].path)
        return unit

    def loaded_unit(self, target: Target) -> Unit | None:
        """The unit that systemd has for the service, if systemd manages it."""
        service = self._plan.services.get(target.service or "")
        if service and service.name not in self._units:
            files = service.manager.unit_files(self._fleet.reader(service.place.host))
            self._units[service.name] = self._load(service.place, *files) if files else None
        return self._units.get(target.service or "")

    def _load(self, place: Place, name: str, paths: Sequence[str]) -> Unit:
        read = partial(self._unit_file, place)
        return Unit.load(name, list(filter(None, map(read, paths))), read)

    @property
    def texts(self) -> list[str]:
        """Everything that was read, for the secrets in it."""
        peeked = [document.text for _, document in self._peeked.values() if document]
        for each in self.containers.values():
            peeked += [f"{name}={shlex.quote(value)}" for name, value in each.environment.items()]
            words = each.entrypoint + each.command
            peeked += [shlex.join(words), *words, *each.documents.values()]
        return [*(self.document(file).text for file in self.files), *peeked]

    def _unit_file(self, place: Place, path: str) -> UnitFile | None:
        file, document = self.peek(place, path)
        return UnitFile(file.path, document) if document else None

    def script(self, target: Target, program: str) -> Document | None:
        """The text of a program that starts the service, if it is a shell script."""
        if "/" not in program and not program.endswith(".sh"):
            return None  # it is looked for along a PATH that is not known here
        place, unit = target.place, self.loaded_unit(target)
        if container := self.container(target):
            if not (mounted := container.on_host(program)):
                return None
            program = mounted
        if unit:
            folders = [unit.value(each).lstrip("-") for each in unit.in_force("WorkingDirectory")]
            place = Place(place.host, folders[-1] if folders else "/")
        head = Exec(("head", "-c", "100", "--", place.path(program)), "/")
        seen = self._fleet.reader(place.host).examine(head)
        is_shell = re.match(r"#!.*\b(?:ba|da)?sh\b", seen.text) or program.endswith(".sh")
        return self.peek(place, program)[1] if is_shell else None

    def environment(self, target: Target, name: str) -> str | None:
        """A variable's value in the running service, or else in the keeper."""
        if container := self.container(target):
            return container.environment.get(name)
        if (target, name) not in self._environment:
            reader = self._fleet.reader(target.place.host)
            manager = self._plan.services[target.service].manager if target.service else None
            # With no process to look at, it is the keeper's own environment that will be passed on.
            pid = manager.instance(reader, None).pid if manager else None
            known = [p.env for p in reader.tree(pid, [name]) if p.env is not None]
            self._environment[target, name] = known[-1].get(name) if known else "(not readable)"
        return self._environment[target, name]

    def output(self, host: str, program: Exec) -> str:
        """What a read-only command prints. It is run once. Raises EditError if it fails."""
        key = (host, repr(program))
        if key not in self._outputs:
            seen = self._fleet.reader(host).examine(program, keep=16 << 20)
            if seen.code != 0:
                raise EditError(seen.problem or seen.errors.strip())
            self._outputs[key] = seen.text
        return self._outputs[key]
