"""A service of a Docker Compose project. `remote/compose` is the program that it sends."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, Self

from bisector.editing.document import Document
from bisector.hosts.bundle import program
from bisector.hosts.reader import Reader
from bisector.model.command import DEFAULT_TIMEOUT
from bisector.model.container import Container, ContainerEdit
from bisector.model.errors import HostError
from bisector.model.place import Place
from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.schema import Keys
from bisector.remote.compose.restart import Boot
from bisector.remote.keeper.actions import Action, Exec, Probe
from bisector.services.container import ContainerManager, ContainerRestart
from bisector.services.service import Environment, Instance, Service, ServiceContext

_PULL_TIMEOUT = 3600.0  # the image of an LLM server has tens of gigabytes
_INSPECT = (
    "docker",
    "container",
    "inspect",
    '--format={"Id": "{{.Id}}", "State": {{json .State}}}',
)


@dataclass(frozen=True)
class Compose(ContainerManager):
    """The manager `compose: {service: NAME}`."""

    keys: ClassVar[Keys] = {
        "compose": schema.mapping(
            "The service of a running Docker Compose project.",
            {
                "service": schema.text("Its name in the Compose file."),
                "file": schema.text(
                    "A Compose file that it was started from. Default: any in the service's `dir`."
                ),
                "project": schema.text("The project's name, if the file does not settle it."),
            },
            required=["service"],
        )
    }

    name: str  # the plan's for it
    service: str
    dir: str
    file: str = ""
    project: str = ""
    timeout: float | None = None
    restart: ContainerRestart | None = None
    _latest: list[str] = field(default_factory=list, compare=False, repr=False)  # container seen

    @classmethod
    def read(cls, entry: Field, context: ServiceContext) -> Self:
        own = entry["compose"]
        return cls(
            context.name,
            own["service"].parsed(_name) or "",
            context.dir,
            own["file"].filled() or "",
            own["project"].parsed(_name) or "",
            context.timeout,
        )

    def _program(self, verb: str, label: str, **more: object) -> Exec:
        address = {"service": self.service, "project": self.project, "file": self.file}
        request = {"do": verb, **address, **more}
        timeout = self.timeout or (_PULL_TIMEOUT if verb == "prepare" else DEFAULT_TIMEOUT)
        return program("bisector.remote.compose", request, self.dir, timeout, label)

    def _ask(self, reader: Reader, verb: str, **more: object) -> str:
        seen = reader.examine(self._program(verb, f"look at {self.service}", **more), keep=16 << 20)
        if seen.code != 0:
            raise HostError(f"On {reader.name}, {seen.problem or seen.errors.strip()}")
        return seen.text.strip()

    def _step(self, verb: str, label: str) -> Exec:
        restart = self.restart
        assert restart is not None
        boot = restart.edit and asdict(_boot(restart, restart.edit))
        found = restart.found.details
        return self._program(verb, label, found=found, boot=boot, targets=restart.targets)

    def survey(self, reader: Reader) -> Container:
        seen: dict[str, Any] = json.loads(self._ask(reader, "survey"))
        meaning = json.dumps([seen["settings"], seen["image_id"]], sort_keys=True)
        return Container(
            seen["image"],
            seen["image_id"],
            tuple(seen["entrypoint"]),
            tuple(seen["command"]),
            seen["environment"],
            seen["folder"],
            seen["mounts"],
            tuple(seen["files"]),
            hashlib.sha256(meaning.encode()).hexdigest(),
            tuple(seen["warnings"]),
            tuple(seen["placeholders"]),
            seen["found"],
        )

    def facts(self, reader: Reader) -> Mapping[str, str]:
        return {"image": self.survey(reader).image}

    def for_restart(self, restart: ContainerRestart) -> Self:
        return replace(self, restart=restart)

    def image_id(self, reader: Reader, image: str) -> str:
        return self._ask(reader, "image", image=image)

    def edited_files(
        self, files: Mapping[str, Document], found: Container, edit: ContainerEdit
    ) -> Mapping[str, bytes]:
        from bisector.editing.compose import ComposeFiles

        return ComposeFiles(files, self.service).edited(found, edit)

    def execute(self, program: Exec) -> Exec:
        sent = self._program("exec", program.label, argv=program.argv, variables=[*program.env])
        return replace(sent, env=program.env, timeout=program.timeout)

    def describe(self) -> tuple[str, ...]:
        return (
            "docker pull, for an image that the host lacks",
            f"docker compose stop {self.service}",
            f"docker compose up --detach --no-deps --force-recreate {self.service}",
        )

    def observes(self, service: Service) -> str:
        return (
            f"Docker is asked which container of {self.service} runs. The last one is compared "
            "with the one that was found: its image's id, command, environment and volumes."
        )

    def caveats(self, service: Service) -> tuple[str, ...]:
        return (
            f"What {service.name} has written outside its volumes, and its log: each restart makes "
            "a new container. An image that is fetched stays.",
        )

    def lock(self, reader: Reader, place: Place) -> str:
        return f"the Compose service {self.service} of {self._ask(reader, 'name')}"

    def load(self) -> tuple[Exec, ...]:
        is_boot = self.restart is not None and self.restart.edit is not None
        return (self._step("prepare", f"prepare the restart of {self.service}"),) * is_boot

    def stop(self, service: Service, ready: tuple[Probe, ...]) -> tuple[Action, ...]:
        return (self._step("stop", f"docker compose stop {self.service}"),)

    def start(
        self, service: Service, ready: tuple[Probe, ...], env: Environment
    ) -> tuple[Action, ...]:
        return (self._step("start", f"docker compose up {self.service}"),)

    def comparison(self) -> Exec:
        return self._step("compare", f"compare the container of {self.service}")

    def alive(self) -> tuple[Probe, ...]:
        name = f"the container of {self.service} is healthy"
        return (Probe(name, self._program("healthy", name)),)

    def instance(self, reader: Reader, custody: str | None) -> Instance:
        # This is asked after every run, and one call of the client is five times as fast.
        for known in list(self._latest):
            seen = reader.examine(Exec((*_INSPECT, known), "/", timeout=60.0))
            if seen.code == 0 and (instance := _instance(json.loads(seen.text))).alive:
                return instance
        instance = _instance(json.loads(self._ask(reader, "state")))
        self._latest[:] = filter(None, [instance.container])
        return instance

    def log(self, custody: str | None) -> Exec:
        return self._program("log", f"the log of {self.service}")

    def log_gap(self) -> Exec:
        return self._program("gap", f"the gaps in the log of {self.service}", name=self.name)


def _boot(restart: ContainerRestart, edit: ContainerEdit) -> Boot:
    return Boot(
        edit.image,
        None if edit.entrypoint is None else [*edit.entrypoint],
        None if edit.command is None else [*edit.command],
        dict(edit.environment),
        edit.is_in_files,
        [*restart.written],
        restart.has_commands,
        [*restart.images],
    )


def _instance(shown: Mapping[str, Any]) -> Instance:
    if not shown:
        return Instance(False)
    state = shown["State"]
    health = (state.get("Health") or {}).get("Status", "none")
    unready = "" if health in ("healthy", "none") else f"its health check says {health}"
    return Instance(
        state["Running"] and not state["Restarting"],
        f"{shown['Id']} {state['StartedAt']}",
        unready="it is paused" if state["Paused"] else unready,
        container=shown["Id"],
    )


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.][A-Za-z0-9_.-]*", text):
        raise ValueError("Give the name alone, as `docker compose ps` or `ls` shows it.")
    return text
