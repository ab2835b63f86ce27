"""Runs Docker's client, and finds a service's container by the labels that Compose gives it."""

from __future__ import annotations

import json
import os
import subprocess
import time
from typing import Any, Dict, Mapping, NamedTuple, Sequence

Json = Dict[str, Any]

STANDARD_INPUT = "-"  # among a container's Compose files, this is an override of bisect's
_LABEL = "com.docker.compose."


class Refusal(Exception):
    """Why something cannot be done, in sentences for people."""


def run(
    argv: Sequence[str], text: str = "", variables: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a program to its end, with `text` as its input and `variables` added to ours."""
    env = {**os.environ, **(variables or {})}
    try:
        return subprocess.run(
            argv, input=text, env=env, capture_output=True, encoding="utf-8", errors="replace"
        )
    except FileNotFoundError:
        raise Refusal(f"`{argv[0]}` is not on the PATH. Install Docker's client.") from None


def complaint(done: subprocess.CompletedProcess[str]) -> str:
    """The end of what a failed program said."""
    lines = (done.stderr.strip() or done.stdout).strip().splitlines()
    return " ".join(line.strip() for line in lines[-3:]) or f"exit {done.returncode}"


def docker(*words: str) -> str:
    """What `docker` prints. Raises Refusal if it fails."""
    done = run(["docker", *words])
    if done.returncode:
        raise Refusal(f"`docker {words[0]}` failed: {complaint(done)}")
    return done.stdout


def _inspect(kind: str, names: Sequence[str]) -> list[Json]:
    """Leaves out what does not exist, or no longer does."""
    done = run(["docker", kind, "inspect", "--", *names])
    if done.returncode and "no such" not in done.stderr.lower().replace("no such file", ""):
        raise Refusal(f"`docker {kind} inspect` failed: {complaint(done)}")
    return list(json.loads(done.stdout or "[]") or ())


def image(name: str) -> Json | None:
    """The image of this name or id, if the engine has it."""
    return next(iter(_inspect("image", [name])), None)


class Container:
    """One container, as `docker inspect` showed it."""

    def __init__(self, shown: Json) -> None:
        self.shown = shown
        self.id: str = shown["Id"]
        self.name: str = shown["Name"].lstrip("/")
        self.image_id: str = shown["Image"]
        self.config: Json = shown["Config"]
        self.state: Json = shown["State"]
        self.mounts: list[Json] = shown["Mounts"] or []

    def label(self, name: str) -> str:
        """One of Compose's labels, or nothing."""
        return str(self.config["Labels"].get(_LABEL + name, ""))

    def paths(self, label: str) -> list[str]:
        """The files that one of Compose's labels lists."""
        names = (name for name in self.label(label).split(",") if name not in ("", STANDARD_INPUT))
        return [os.path.join(self.label("project.working_dir"), name) for name in names]

    @property
    def number(self) -> str:
        """Which of its service's containers it is."""
        return self.label("container-number")

    @property
    def has_override(self) -> bool:
        """Whether it was made from more than the project's own files."""
        return STANDARD_INPUT in self.label("project.config_files").split(",")

    @property
    def runs(self) -> bool:
        """Whether its program is there. It is not while it waits to be started again."""
        return bool(self.state["Running"] and not self.state["Restarting"])

    @property
    def environment(self) -> dict[str, str]:
        """Its variables, with those of its image."""
        pairs = (each.partition("=") for each in self.config["Env"] or ())
        return {name: value for name, equals, value in pairs if equals}

    @property
    def volumes(self) -> dict[str, str]:
        """The name of each of its volumes, by where it is mounted."""
        return {m["Destination"]: m["Name"] for m in self.mounts if m["Type"] == "volume"}

    @property
    def ports(self) -> dict[str, list[str]]:
        """The host's ports that lead to each of its own."""
        published = self.shown["NetworkSettings"].get("Ports") or {}
        return {own: sorted({e["HostPort"] for e in on}) for own, on in published.items() if on}


def existing(ids: Sequence[str]) -> list[Container]:
    """Those of these containers that are still there."""
    return [Container(shown) for shown in (_inspect("container", ids) if ids else ())]


def labelled(labels: Mapping[str, str], patience: float = 0.0) -> list[Container]:
    """The containers that `docker compose up` made with these labels, those that run first.

    An engine that does not answer is waited for, for `patience` seconds.
    """
    wanted = {**labels, "oneoff": "False"}
    filters = [f"--filter=label={_LABEL}{name}={value}" for name, value in wanted.items()]
    deadline = time.monotonic() + patience
    while True:
        try:
            ids = docker("ps", "--all", "--quiet", *filters).split()
            return sorted(existing(ids), key=lambda each: not each.runs)
        except Refusal:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.5)


class Address(NamedTuple):
    """What a plan says of a service's container."""

    service: str
    project: str
    file: str
    folder: str

    def containers(self, patience: float = 0.0) -> list[Container]:
        """Those that fit. Raises Refusal if they are of several projects."""
        if self.project:
            return labelled({"service": self.service, "project": self.project}, patience)
        everywhere = labelled({"service": self.service}, patience)
        found = [each for each in everywhere if self.fits(each)]
        projects = sorted({each.label("project") for each in found})
        if len(projects) > 1:
            raise Refusal(
                f"the projects {' and '.join(projects)} each have a service {self.service}. "
                "Name one, under `project`."
            )
        return found

    def fits(self, container: Container) -> bool:
        """Whether the container was started from this file or, with none, in this folder."""
        files = [os.path.realpath(path) for path in container.paths("project.config_files")]
        home = os.path.realpath(container.label("project.working_dir"))
        if not self.file:
            return os.path.realpath(self.folder) in (home, *map(os.path.dirname, files))
        file = os.path.realpath(self.file)
        return file in files if files else os.path.dirname(file) == home

    def container(self, patience: float = 0.0) -> Container:
        """The service's container. Raises Refusal if it has none."""
        for found in self.containers(patience):
            return found
        where = f"the project {self.project}" if self.project else self.file or self.folder
        others = sorted({each.label("project") for each in labelled({"service": self.service})})
        hint = f" Or name its `project`: there is one in {', '.join(others)}." if others else ""
        raise Refusal(
            f"there is no container of the service {self.service} from {where}. Check the name, "
            f"and start it with `docker compose up -d`.{hint}"
        )
