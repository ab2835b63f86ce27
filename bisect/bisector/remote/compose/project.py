"""Runs Compose on one service, with the files that its container was started with."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from .docker import STANDARD_INPUT, Container, Json, Refusal, complaint, run

UP = ("up", "--detach", "--no-deps", "--no-build", "--pull", "never")


class Replacing(NamedTuple):
    """A value of an override that takes the place of the files' own, and is not merged with it."""

    value: Any


def yaml_of(value: Any) -> str:
    """An override as Compose reads it. Text stays text: nothing in it is filled in."""
    if isinstance(value, Replacing):
        return f"!override {yaml_of(value.value)}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)}: {yaml_of(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(yaml_of, value)) + "]"
    return verbatim(value).replace("$", "$$")


def verbatim(value: Any) -> str:
    """A value as YAML, in which Compose will fill in variables."""
    # YAML has no surrogate pairs, in which JSON writes the rarer characters.
    pieces = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in pieces)


def literal(text: str) -> str:
    """A value that `docker compose config` printed, as the container gets it."""
    return text.replace("$$", "$")


@dataclass(frozen=True)
class Project:
    """How Compose is called for one service."""

    program: list[str]
    name: str
    service: str
    folder: str
    files: list[str]
    env_files: list[str]
    profiles: list[str]
    separator: str = "-"  # in the names that Compose makes up. `--compatibility` has another
    service_env_files: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)  # more of Compose's own environment

    @classmethod
    def of(cls, container: Container) -> tuple[Project, Json]:
        """The project as the container's labels have it, and its `model`."""
        name, service = container.label("project"), container.label("service")
        project = cls(
            _program(),
            name,
            service,
            container.label("project.working_dir"),
            container.paths("project.config_files"),
            container.paths("project.environment_file"),
            [],
            "_" if container.name == f"{name}_{service}_{container.number}" else "-",
        )
        try:
            model = project.model()
        except Refusal:
            # No label has the profiles. They only choose services, and no other one is touched.
            project = replace(project, profiles=["*"])
            model = project.model()
        return replace(project, service_env_files=project._service_env_files()), model

    def _service_env_files(self) -> list[str]:
        if any("env_file" in text for text in self._texts()):
            with suppress(Refusal):  # an older Compose does not tell
                model = json.loads(self.output("config", "--format=json", "--no-env-resolution"))
                listed = self.settings(model).get("env_file", ())
                return [each if isinstance(each, str) else each["path"] for each in listed]
        return []

    def run(self, *words: str, override: str = "") -> subprocess.CompletedProcess[str]:
        """Runs a command of Compose on the service. `override` is one more file's text."""
        argv = [*self.program, "--ansi=never", f"--project-name={self.name}"]
        argv += [f"--project-directory={self.folder}"]
        argv += [f"--file={path}" for path in (*self.files, *[STANDARD_INPUT] * bool(override))]
        argv += [f"--env-file={path}" for path in self.env_files]
        argv += [f"--profile={name}" for name in self.profiles]
        # `.env` may ask for it, and to a run on fewer files any other service is an orphan.
        variables = {**self.variables, "COMPOSE_REMOVE_ORPHANS": "false"}
        # Not as the option, with which `config` leaves out the default network.
        variables["COMPOSE_COMPATIBILITY"] = json.dumps(self.separator == "_")
        return run([*argv, *words, self.service], override, variables)

    def output(self, *words: str, override: str = "") -> str:
        """What that command prints. Raises Refusal if it fails."""
        done = self.run(*words, override=override)
        if done.returncode:
            raise Refusal(f"`docker compose {words[0]}` failed: {complaint(done)}")
        return done.stdout

    def override(self, changes: Json, **sections: Json) -> str:
        """The text of an override file with these changes of the service."""
        return yaml_of({"services": {self.service: changes}, **sections})

    def model(self, override: str = "") -> Json:
        """The project as its files now have it, merged and filled in."""
        return dict(json.loads(self.output("config", "--format=json", override=override)))

    def settings(self, model: Json) -> Json:
        """The service's own part of a model."""
        return dict(model["services"][self.service])

    def definition(self, model: Json) -> Json:
        """The service's settings, and the project's networks, volumes and so on that it uses."""
        settings = self.settings(model)
        parts = {"service": settings}
        for kind in ("networks", "volumes", "configs", "secrets"):
            used = [e if isinstance(e, str) else e.get("source") for e in settings.get(kind, ())]
            parts[kind] = {key: its for key, its in model.get(kind, {}).items() if key in used}
        return parts

    def copied_variables(self, model: Json) -> dict[str, str]:
        """The variables that Compose writes into configs and secrets, which no model holds."""
        used = self.definition(model)
        entries = (*used["configs"].values(), *used["secrets"].values())
        asked = {n: f"${{{n}:-}}" for n in (each.get("environment") for each in entries) if n}
        if not asked:
            return {}
        filled = self.model(verbatim({"services": {self.service: {"labels": asked}}}))
        return {name: literal(self.settings(filled)["labels"][name]) for name in asked}

    def image_name(self, model: Json) -> str:
        """The image that a model gives the service. Compose names one that it builds."""
        return str(self.settings(model).get("image") or self.name + self.separator + self.service)

    def placeholders(self) -> list[str]:
        """The variables that Compose fills into its files."""
        return sorted({*re.findall(r"\$\{?(\w+)", "\n".join(self._texts()).replace("$$", ""))})

    def _texts(self) -> Iterator[str]:
        for path in self.files:
            with open(path, encoding="utf-8", errors="replace") as file:
                yield file.read()

    def digests(self) -> dict[str, str]:
        """A hash of each file that Compose is known to read, by its real path."""
        found = {}
        env_files = self.env_files or [os.path.join(self.folder, ".env")]
        for path in (*self.files, *env_files, *self.service_env_files):
            data = b""
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    data = file.read()
            found[os.path.realpath(path)] = hashlib.sha256(data).hexdigest()
        return found


def _program() -> list[str]:
    for program in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(program[0]):
            done = run([*program, "version", "--short"])
            if done.returncode == 0 and not done.stdout.lstrip("v").startswith("1."):
                return program
    raise Refusal("Docker Compose 2 or later is not installed. Install its plugin for `docker`.")
