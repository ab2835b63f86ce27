"""Replaces a service's container: by a flipped one for a boot, or by one as found."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from . import docker
from .docker import Container, Json, Refusal
from .merging import merged
from .project import UP, Project, Replacing, literal, verbatim
from .survey import Found

_ENGINE_STARTS_WITHIN = 60.0  # after a reboot, a restore may come before the engine
_HALF_MADE = re.compile(r"[0-9a-f]{12}_")  # how Compose names a container until it has swapped it


@dataclass(frozen=True)
class Boot:
    """How a boot's container is to differ from the one that was found."""

    image: str | None = None
    entrypoint: list[str] | None = None
    command: list[str] | None = None
    environment: dict[str, str | None] = field(default_factory=dict)
    is_in_files: bool = False  # the project's own files have been edited to say all that
    written: list[str] = field(default_factory=list)  # the files that the boot has edited
    has_commands: bool = False  # and it has run some, which may have edited any
    images: list[str] = field(default_factory=list)  # that later boots are sure to need


class Restart:
    """The steps of one restart. With no `boot`, it is that of the restore."""

    def __init__(self, found: Found, boot: Boot | None, targets: list[str]) -> None:
        """`targets` are all the files that the lease may edit."""
        self._found, self._boot, self._project = found, boot, found.project
        self._may_edit_project = bool(found.digests.keys() & targets)

    def prepare(self) -> None:
        """Does all that can fail while the old container still serves."""
        found, boot, project = self._found, self._boot or Boot(), self._project
        model = project.model()
        edited = [p for p, now in project.digests().items() if now != found.digests.get(p)]
        is_explained = boot.has_commands or (boot.written and {*edited} <= {*boot.written})
        if not is_explained and not found.is_defined_by(model):
            raise Refusal(
                f"someone changed {project.service} in {' and '.join(edited) or 'its files'} "
                "during the campaign. Undo that, or bring it up and run again with --amend."
            )
        if any(map(self._is_someone_elses, found.containers())):
            raise Refusal(f"someone else has deployed {project.service} anew. Run again.")
        boot, changes = self._on_top_of(model), self._changes(model)
        if changes:
            model = project.model(project.override(changes))
        name = project.image_name(model)
        image = _fetched(name)
        for later in boot.images:
            _fetched(later)
        if lacking := list(_lacking(boot, project.settings(model), image)):
            raise Refusal(
                f"Compose would not give {project.service} the new {', '.join(lacking)}: "
                "something else in its files decides that. Make the change by hand."
            )
        found.refuse_losses(project.settings(model), name, image)
        for redefined in redefinitions(found.definition, project.definition(model)):
            raise Refusal(
                f"this boot changes {redefined}, which Compose would remove and make anew. "
                "That is not supported: take that toggle out of the plan."
            )

    def stop(self) -> None:
        """Stops the container, and leaves it there, for its volumes."""
        found = self._found
        running = [c.id for c in found.containers(_ENGINE_STARTS_WITHIN) if c.state["Running"]]
        # Only Compose knows of these, but it needs files that can be read.
        is_told = (
            "stop_grace_period" not in found.settings or "StopTimeout" in found.shown["Config"]
        )
        if running and ("pre_stop" in found.settings or not is_told):
            self._project.run("stop")
        if running:
            docker.docker("stop", *running)

    def start(self) -> None:
        """Makes a new container, with the volumes of the old one, and starts it."""
        found, old = self._found, self._only_container()
        if old and not self._boot and (self._is_someone_elses(old) or self._is_an_upgrade(old)):
            # Going back could undo an upgrade, under data that it has already migrated.
            docker.docker("start", old.id)
            return
        project, override = self._source()
        volumes = found.anonymous_volumes
        if volumes and not (old and volumes.items() <= old.volumes.items()):
            self._attach(volumes)
        project.output(*UP, "--force-recreate", override=override)

    def _only_container(self) -> Container | None:
        """Clears away what a restart that was cut short has left."""
        containers = self._found.containers()
        containers.sort(key=lambda each: bool(_HALF_MADE.match(each.name)))
        for each in containers[1:]:
            if _HALF_MADE.match(each.name):
                docker.docker("rm", "--force", each.id)
        return next(iter(containers), None)

    def _source(self) -> tuple[Project, str]:
        """The files to start from, and the text of one more."""
        found, project = self._found, self._project
        if self._boot:
            model = project.model()
            changes = self._changes(model)
            # Even an empty override shows that the container is ours.
            is_marked = not self._may_edit_project and not found.is_defined_by(model)
            return project, project.override(changes) if changes or is_marked else ""
        with suppress(Refusal):
            if found.is_defined_by(project.model()):
                pin = self._pin(found.model)
                return project, project.override(pin) if pin else ""
        return self._from_saved(self._pin(found.model))

    def _from_saved(self, changes: Json, **sections: Json) -> tuple[Project, str]:
        """Starts from what the files came to as found, whatever they hold now."""
        found, service = self._found, self._project.service
        model = {**found.model, **sections}
        model["services"] = {**model["services"], service: {**found.settings, **changes}}
        # With no env file named, Compose would read `.env`, which may be half typed.
        alone = replace(self._project, files=[], env_files=[os.devnull], variables=found.copied)
        return alone, verbatim(model)

    def _attach(self, volumes: dict[str, str]) -> None:
        """Makes a container that holds these volumes, for the next to take them over from."""
        found = self._found
        mounts = [e for e in found.settings.get("volumes", ()) if e["target"] not in volumes]
        mounts += [{"type": "volume", "source": v, "target": path} for path, v in volumes.items()]
        external = {name: {"name": name, "external": True} for name in volumes.values()}
        project, model = self._from_saved(
            {**self._pin(found.model), "volumes": mounts},
            volumes={**found.model.get("volumes", {}), **external},
        )
        # If they have been deleted, the service must start all the same. `differences` will tell.
        project.run(*(w for w in UP if w != "--detach"), "--no-start", override=model)

    def _is_someone_elses(self, container: Container) -> bool:
        was = self._found.container
        is_alike = container.image_id == was.image_id and (
            container.label("config-hash") == was.label("config-hash") or was.has_override
        )
        return not (is_alike or container.has_override or self._may_edit_project)

    def _is_an_upgrade(self, container: Container) -> bool:
        """Whether someone made it from files that, with every flip taken back, are not as found.

        This tells theirs from ours where a lease edits those files, and so leaves no mark.
        """
        found, project = self._found, self._project
        if container.has_override or not self._may_edit_project:
            return False
        with suppress(Refusal):
            model = project.model()
            if container.image_id != found.container.image_id:
                return bool(container.config["Image"] == project.image_name(model))
            if project.settings(model) != found.settings:
                hashed = project.output("config", "--hash").split()[-1]
                return hashed == container.label("config-hash")
        return False

    def _pin(self, model: Json) -> Json:
        """Names the image as found by its id, if its name has come to mean another."""
        found, wanted = self._found, self._found.container.image_id
        if self._project.image_name(model) != found.image_name:
            return {}
        return (
            {} if (docker.image(found.image_name) or {}).get("Id") == wanted else {"image": wanted}
        )

    def _on_top_of(self, model: Json) -> Boot:
        """The boot, such that its override hides nothing that a flipped file has changed."""
        boot, found = self._boot or Boot(), self._found
        was, now = found.settings, self._project.settings(model)
        words, clashes = {}, []
        for key, own in (("entrypoint", "Entrypoint"), ("command", "Cmd")):
            words[key] = getattr(boot, key)
            if words[key] is not None and now.get(key) != was.get(key):
                theirs = [literal(word) for word in now.get(key) or ()]
                words[key] = merged(found.container.config[own] or [], words[key], theirs)
                clashes += [key] if words[key] is None else []
        if not boot.is_in_files:
            old, new = (each.get("environment", {}) for each in (was, now))
            clashes += [name for name in boot.environment if old.get(name) != new.get(name)]
            clashes += ["image"] if boot.image and now.get("image") != was.get("image") else []
        if clashes:
            raise Refusal(
                f"two toggles change the {' and '.join(clashes)} of {self._project.service}, "
                "one of them through a file. List each in the other's `conflicts`."
            )
        return replace(boot, entrypoint=words["entrypoint"], command=words["command"])

    def _changes(self, model: Json) -> Json:
        """What a boot's override says of the service."""
        boot = self._on_top_of(model)
        changes = {} if boot.image else self._pin(model)
        if boot.is_in_files:
            return changes
        given = {"image": boot.image, "entrypoint": boot.entrypoint, "command": boot.command}
        changes.update((key, value) for key, value in given.items() if value is not None)
        settings = self._project.settings(model)
        if boot.image:  # an image that does not declare them would not be handed them
            listed = {each["target"].rstrip("/") for each in settings.get("volumes", ())}
            paths = sorted(self._found.anonymous_volumes.keys() - listed)
            changes["volumes"] = [{"type": "volume", "target": path} for path in paths]
        if None in boot.environment.values():
            own = {k: v and literal(v) for k, v in settings.get("environment", {}).items()}
            # With no value, a variable of the image is unset, but one of `.env` is passed on.
            built_in = _variables_of(
                _fetched(changes.get("image", self._project.image_name(model)))
            )
            kept = {**own, **boot.environment}.items()
            changes["environment"] = Replacing(
                {name: value for name, value in kept if value is not None or name in built_in}
            )
            changes["env_file"] = Replacing([])
        elif boot.environment:
            changes["environment"] = boot.environment
        return changes


def redefinitions(was: Json, now: Json) -> Iterator[str]:
    """The networks and volumes that have the same name in two definitions, and other settings."""
    for kind in ("network", "volume"):
        before = {each["name"]: each for each in was[f"{kind}s"].values()}
        for each in now[f"{kind}s"].values():
            if before.get(each["name"], each) != each:
                yield f"the {kind} {each['name']}"


def _fetched(name: str) -> Json:
    image = docker.image(name)
    if image is None:
        done = docker.run(["docker", "pull", "--quiet", "--", name])
        image = docker.image(name)
        if image is None:
            raise Refusal(
                f"the image {name} could not be fetched ({docker.complaint(done)}). No container "
                "was stopped for it. Check its name, or pull it yourself, and run again."
            )
    return image


def _variables_of(image: Json) -> dict[str, str]:
    return dict(each.partition("=")[::2] for each in image["Config"].get("Env") or ())


def _lacking(boot: Boot, settings: Json, image: Json) -> Iterator[str]:
    """The parts of a boot's change that a container with these settings would not have."""
    if boot.image not in (None, settings.get("image")):
        yield "image"
    for key, wanted in (("entrypoint", boot.entrypoint), ("command", boot.command)):
        if wanted is not None and wanted != [literal(word) for word in settings.get(key) or ()]:
            yield key
    given = {**_variables_of(image)}
    given.update((k, v and literal(v)) for k, v in settings.get("environment", {}).items())
    yield from (name for name, value in boot.environment.items() if given.get(name) != value)


def differences(found: Found, now: Container) -> Iterator[str]:
    """How a container differs from the one that was found."""
    was = found.container
    if now.image_id != was.image_id:
        yield f"runs the image {now.image_id[7:19]}, and was found on {was.image_id[7:19]}"
    if now.name != was.name:
        yield f"is named {now.name}, and was found as {was.name}"
    if any(now.config[key] != was.config[key] for key in ("Entrypoint", "Cmd")):
        yield "has another command"
    names = {*now.environment, *was.environment}
    if other := sorted(n for n in names if now.environment.get(n) != was.environment.get(n)):
        yield f"has other values of {', '.join(other)}"
    for path, name in was.volumes.items():
        if now.volumes.get(path) != name:
            yield f"no longer has the volume {name} at {path}"
    is_comparable = not (now.has_override or was.has_override or _joins_another(found))
    if is_comparable and now.label("config-hash") != was.label("config-hash"):
        yield "was made from other settings"


def _joins_another(found: Found) -> bool:
    """Then its hash covers the id of that other container, which may have been made anew."""
    modes = (found.settings.get(key, "") for key in ("network_mode", "ipc", "pid"))
    return "volumes_from" in found.settings or any(m.startswith("service:") for m in modes)


def notes(found: Found, now: Container) -> Iterator[str]:
    """What a person should know of a container that is otherwise as found."""
    if not now.paths("project.config_files"):
        yield (
            f"The files of {found.project.service} were edited during the campaign. They are left "
            f"as they are, and {now.name} runs as it was found, without that edit."
        )
    if now.config["Image"] == now.image_id != found.image_name:
        yield f"{found.image_name} has moved, so {now.name} was given its image by id."
    for own, was in found.container.ports.items():
        if (ports := now.ports.get(own, was)) != was:
            yield (
                f"{own} of {now.name} is now on the host's port {' and '.join(ports)}, and was "
                f"found on {' and '.join(was)}."
            )
