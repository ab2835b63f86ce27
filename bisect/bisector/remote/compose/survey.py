"""Reads a container as found, and refuses one that a new container would not bring back."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from . import docker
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
    def image_name(self) -> str:
        """The name by which the files call its image."""
        return self.project.image_name(self.model)

    @property
    def anonymous_volumes(self) -> dict[str, str]:
        """The volumes that only the container knows the names of, by where they are mounted."""
        listed = self.settings.get("volumes", ())
        named = {os.path.normpath(each["target"]) for each in listed if each.get("source")}
        volumes = {} if self.settings.get("volumes_from") else self.container.volumes
        return {path: name for path, name in volumes.items() if path not in named}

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
    found = Found(project, container.shown, model, project.digests())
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
    yield from _changed_by_hand(found)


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


def _changed_by_hand(found: Found) -> Iterator[str]:
    """What `docker update` and `docker network connect` do, of which the hash shows nothing."""
    settings, host = found.settings, found.shown["HostConfig"]
    deploy = settings.get("deploy", {})
    limits = deploy.get("resources", {}).get("limits", {})

    def number(own: str, limit: str = "") -> float:
        return max(0.0, float(limits.get(limit) or settings.get(own) or 0))

    pairs = {
        "memory limit": (number("mem_limit", "memory"), host["Memory"]),
        "CPU limit": (round(number("cpus", "cpus"), 3), round(host["NanoCpus"] / 1e9, 3)),
        "CPU shares": (number("cpu_shares"), host["CpuShares"]),
        "CPU quota": (number("cpu_quota"), max(0, host["CpuQuota"])),
        "set of CPUs": (settings.get("cpuset", ""), host["CpusetCpus"]),
        "limit of processes": (number("pids_limit", "pids"), max(0, host["PidsLimit"] or 0)),
    }
    # An engine drops a limit that its kernel lacks, so one that is absent shows nothing.
    yield from (f"its {what}" for what, (wanted, has) in pairs.items() if has and has != wanted)
    policy = (settings.get("restart") or "no").partition(":")[0]
    if "restart_policy" not in deploy and policy != (host["RestartPolicy"]["Name"] or "no"):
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
    changes = docker.run(["docker", "diff", container.id]).stdout.splitlines()
    paths = {line[2:] for line in changes}
    mounted = {each["Destination"] for each in container.mounts}
    mounted.update(found.shown["HostConfig"].get("Tmpfs") or ())
    own = paths - {os.path.dirname(path) for path in paths} - mounted
    if lost := sorted(path for path in own if not _NOT_DATA.search(path)):
        more = f" and {len(lost) - _MOST_NAMED} more" if lost[_MOST_NAMED:] else ""
        yield (
            f"{container.name} has changed files outside its volumes, which the first restart "
            f"loses for good: {', '.join(lost[:_MOST_NAMED])}{more}."
        )
