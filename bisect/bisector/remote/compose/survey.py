"""Reads a container as found, and refuses one that a new container would not bring back."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from . import docker
from .contents import copied_paths, stale_copies, stale_mounts
from .docker import Address, Container, Json, Refusal
from .project import UP, Project, literal

_NOT_DATA = re.compile(
    r"/(?:tmp|run|var/(?:run|tmp|log|cache)|dev|proc)(?:/|$)|__pycache__|/docker-init$|/\.cache"
)
_MOST_NAMED = 5


@dataclass(frozen=True)
class Found:
    """All that is needed to make the container again. Undos hold it, so fields need defaults."""

    project: Project
    shown: Json  # by `docker inspect`
    model: Json  # what its files came to
    digests: dict[str, str]  # of those files
    copied: dict[str, str] = field(default_factory=dict)  # see `Project.copied_variables`
    borrowed: list[str] = field(default_factory=list)  # the volumes that `volumes_from` gives it

    @classmethod
    def of(cls, stored: Json) -> Found:
        """From the form in which it travels."""
        return cls(**{**stored, "project": Project(**stored["project"])})

    @property
    def container(self) -> Container:
        """The container as it was."""
        return Container(self.shown)

    @property
    def settings(self) -> Json:
        """The service's part of the model."""
        return self.project.settings(self.model)

    @property
    def definition(self) -> Json:
        """Those settings, with the parts of the model that they refer to."""
        return self.project.definition(self.model)

    def is_defined_by(self, model: Json) -> bool:
        """Whether the files, which now come to `model`, still give the service as it was."""
        project = self.project
        is_alike = project.definition(model) == self.definition
        return is_alike and project.copied_variables(model) == self.copied

    @property
    def image_name(self) -> str:
        """The name by which the files call its image."""
        return self.project.image_name(self.model)

    @property
    def anonymous_volumes(self) -> dict[str, str]:
        """The volumes that only the container knows the names of, by where they are mounted."""
        listed = self.settings.get("volumes", ())
        named = {os.path.normpath(each["target"]) for each in listed if each.get("source")}
        volumes = self.container.volumes.items()
        return {at: name for at, name in volumes if at not in named and name not in self.borrowed}

    def refuse_losses(self, settings: Json, name: str, image: Json) -> None:
        """Raises Refusal unless Compose would make one container, with the anonymous volumes."""
        service = self.project.service
        count = settings.get("scale", settings.get("deploy", {}).get("replicas", 1))
        if count != 1:
            raise Refusal(
                f"the files ask for {count} containers of {service}, and only a service with one "
                "is supported. Make them say 1."
            )
        # Compose goes by the spelling, so an image's `VOLUME /data/` does not count.
        declared = {*(image.get("Config", {}).get("Volumes") or ())}
        declared |= {each["target"] for each in settings.get("volumes", ())}
        for path in sorted(self.anonymous_volumes.keys() - declared):
            raise Refusal(
                f"{name} declares no volume at exactly {path}, so a new container of {service} "
                f"would lose the one that it has there. List {path} under its `volumes`, and run "
                "`docker compose up -d`."
            )

    def containers(self, patience: float = 0.0) -> list[Container]:
        """The service's containers now."""
        labels = {"project": self.project.name, "service": self.project.service}
        return docker.labelled(labels, patience)


def survey(address: Address) -> Json:
    """The container as found, for the controller. Raises Refusal if it must not be replaced."""
    container = address.container()
    if address.file and not address.fits(container):
        files = " and ".join(container.paths("project.config_files"))
        raise Refusal(f"{container.name} was started from {files}. Name that under `file`.")
    if not container.paths("project.config_files"):
        raise Refusal(f"{container.name} was not started from a file. Run `docker compose up -d`.")
    project, model = Project.of(container)
    lenders = [each.split(":")[0] for each in container.shown["HostConfig"]["VolumesFrom"] or ()]
    borrowed = [name for each in docker.existing(lenders) for name in each.volumes.values()]
    copied = project.copied_variables(model)
    found = Found(project, container.shown, model, project.digests(), copied, borrowed)
    _refuse_unsupported(found)
    has_moved = (docker.image(found.image_name) or {}).get("Id") != container.image_id
    if differences := list(_differences(found, has_moved)):
        raise Refusal(
            f"{container.name} differs from its files ({'; '.join(differences)}), so making it "
            "anew would not bring it back. Nothing was changed. Make the files say what runs, or "
            "run `docker compose up -d --force-recreate`. If the files read variables of your "
            "shell, put those in `.env`."
        )
    return {
        "found": dataclasses.asdict(found),
        "image": found.image_name,
        "image_id": container.image_id,
        "entrypoint": container.config["Entrypoint"] or [],
        "command": container.config["Cmd"] or [],
        "environment": container.environment,
        "folder": container.config["WorkingDir"] or "/",
        "mounts": {
            each["Destination"]: os.path.realpath(each["Source"])
            for each in container.mounts
            if each.get("Source")
        },
        "settings": found.settings,
        "files": [os.path.realpath(path) for path in project.files],
        "placeholders": project.placeholders(),
        "warnings": list(_warnings(found, has_moved)),
    }


def _refuse_unsupported(found: Found) -> None:
    container, service = found.container, found.project.service
    if len(found.containers()) > 1:
        raise Refusal(
            f"{service} has several containers, and only a service with one is supported. Scale "
            "it to 1, or make each a service of its own."
        )
    if container.state["Paused"]:
        raise Refusal(f"{container.name} is paused. Unpause it.")
    found.refuse_losses(found.settings, found.image_name, docker.image(container.image_id) or {})
    ids = docker.docker("ps", "--all", "--quiet").split()
    for other in docker.existing(ids):
        host = other.shown["HostConfig"]
        shared = [host.get(key) or "" for key in ("NetworkMode", "PidMode", "IpcMode")]
        names = {each[10:] for each in shared if each.startswith("container:")}
        if other.runs and any(container.id.startswith(n) or n == container.name for n in names):
            raise Refusal(
                f"{other.name} shares a namespace of {container.name}, and would lose it when "
                "that is made anew. That is not supported: use `commands` that restart both."
            )


def _differences(found: Found, has_moved: bool) -> Iterator[str]:
    container, project = found.container, found.project
    is_pinned = container.has_override and container.config["Image"] == container.image_id
    pin = project.override({"image": container.image_id}) if is_pinned else ""
    hashed = project.output("config", "--hash", override=pin).split()[-1]
    rehearsal = project.run("--dry-run", *UP, override=pin)
    steps = rehearsal.stdout + rehearsal.stderr
    # For some settings `config` prints another hash than the one that `up` goes by.
    is_kept = rehearsal.returncode == 0 and container.name in steps and "Recreate" not in steps
    if hashed != container.label("config-hash") and not is_kept:
        named = list(_settings_changed(found))
        if has_moved and not named:
            named = ["its image, and perhaps more"]
        yield from named or ["Compose would recreate it"]
    for kind, name in dict.fromkeys(
        re.findall(r'(Network|Volume) "?([\w.-]+)"? +(?:Remov|Creat)', steps)
    ):
        yield f"Compose would make the {kind.lower()} {name} anew"
    yield from changed_by_hand(found)
    yield from stale_copies(container, found.definition, found.copied)
    yield from stale_mounts(container)


def _settings_changed(found: Found) -> Iterator[str]:
    """Names, and no values, which may be secrets."""
    container, settings = found.container, found.settings
    if container.config["Image"] not in (found.image_name, container.image_id):
        yield f"its image is {container.config['Image']}"
    for key, own in (("entrypoint", "Entrypoint"), ("command", "Cmd")):
        if settings.get(key) and list(map(literal, settings[key])) != container.config[own]:
            yield f"its {key}"
    built_in = (docker.image(container.image_id) or {}).get("Config", {}).get("Env") or ()
    wanted = dict(each.partition("=")[::2] for each in built_in)
    wanted.update((k, v and literal(v)) for k, v in settings.get("environment", {}).items())
    has = container.environment
    if names := sorted(name for name in {*wanted, *has} if wanted.get(name) != has.get(name)):
        yield f"its {', '.join(names[:_MOST_NAMED])}"


def changed_by_hand(found: Found) -> Iterator[str]:
    """What `docker update`, `rename` and `network connect` do, of which the hash shows nothing."""
    settings, host, project = found.settings, found.shown["HostConfig"], found.project
    made_up = project.separator.join([project.name, project.service, found.container.number])
    if found.container.name != settings.get("container_name", made_up):
        yield "its name"
    deploy = settings.get("deploy", {})
    limits = deploy.get("resources", {}).get("limits", {})
    reserved = deploy.get("resources", {}).get("reservations", {}).get("memory")

    def number(own: str, limit: str = "") -> float:
        return max(0.0, float(limits.get(limit) or settings.get(own) or 0))

    pairs = {
        "memory limit": (number("mem_limit", "memory"), host["Memory"]),
        "CPU limit": (round(number("cpus", "cpus"), 3), round(host["NanoCpus"] / 1e9, 3)),
        "CPU shares": (number("cpu_shares"), host["CpuShares"]),
        "CPU quota": (number("cpu_quota"), max(0, host["CpuQuota"])),
        "CPU period": (number("cpu_period"), host["CpuPeriod"]),
        "real-time period": (number("cpu_rt_period"), host["CpuRealtimePeriod"]),
        "real-time share": (number("cpu_rt_runtime"), host["CpuRealtimeRuntime"]),
        "memory reservation": (
            float(reserved or number("mem_reservation")),
            host["MemoryReservation"],
        ),
        # Unless it is told, the engine allows as much swap as memory, or notes that it cannot.
        "swap limit": (number("memswap_limit") or 2 * host["Memory"], max(0, host["MemorySwap"])),
        "I/O weight": (settings.get("blkio_config", {}).get("weight"), host["BlkioWeight"]),
        "set of memory nodes": ("", host["CpusetMems"]),
        "set of CPUs": (settings.get("cpuset", ""), host["CpusetCpus"]),
        "limit of processes": (number("pids_limit", "pids"), max(0, host["PidsLimit"] or 0)),
    }
    # An engine drops a limit that its kernel lacks, so one that is absent shows nothing.
    yield from (f"its {what}" for what, (wanted, has) in pairs.items() if has and has != wanted)
    policy, _, tries = (settings.get("restart") or "no").partition(":")
    if "restart_policy" in deploy:
        policy, tries = (deploy["restart_policy"].get(key) for key in ("condition", "max_attempts"))
    policy = {"any": "always", "none": "no"}.get(policy, policy or "no")
    has = host["RestartPolicy"]
    if (policy, int(tries or 0)) != (has["Name"] or "no", has["MaximumRetryCount"]):
        yield "its restart policy"
    if "network_mode" not in settings:
        wanted = {found.model["networks"][key]["name"] for key in settings.get("networks", ())}
        for name in sorted(wanted ^ {*found.shown["NetworkSettings"]["Networks"]}):
            yield f"it is {'not ' * (name in wanted)}on the network {name}"


def _warnings(found: Found, has_moved: bool) -> Iterator[str]:
    container = found.container
    if has_moved:
        yield (
            f"{found.image_name} is no longer the image that {container.name} runs. bisect keeps "
            f"to the one that runs ({container.image_id[7:19]}), and your next `docker compose "
            "up` will not."
        )
    asked = found.shown["HostConfig"]["PortBindings"] or {}
    for own, on_host in container.ports.items():
        if {*on_host} - {each["HostPort"] for each in asked.get(own) or ()}:
            yield (
                f"Docker chose the host's port {on_host[0]} for {own} of {container.name}, and "
                "chooses anew at each restart. To keep it, name it under `ports`."
            )
    changes = docker.run(["docker", "diff", container.id]).stdout.splitlines()
    paths = {line[2:] for line in changes}
    mounted = {each["Destination"] for each in container.mounts}
    mounted.update(found.shown["HostConfig"].get("Tmpfs") or ())
    mounted.update(copied_paths(found.definition))
    leaves = paths - {os.path.dirname(path) for path in paths} - mounted
    if lost := sorted(path for path in leaves if not _NOT_DATA.search(path)):
        more = f" and {len(lost) - _MOST_NAMED} more" if lost[_MOST_NAMED:] else ""
        yield (
            f"{container.name} has changed files outside its volumes, which the first restart "
            f"loses for good: {', '.join(lost[:_MOST_NAMED])}{more}."
        )
