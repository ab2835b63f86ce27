"""Reads the services of a Compose file as far as its text tells. Docker is not asked."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

from bisector.editing.argv import Argv
from bisector.editing.compose import plain
from bisector.editing.document import Splice
from bisector.model.container import Container
from bisector.model.errors import UsageError
from bisector.parsing.problems import listed, quoted, suggestion
from bisector.plan.starter.command import ServerCommand
from bisector.plan.starter.draft import Form
from bisector.plan.starter.machine import File, Machine
from bisector.plan.starter.profile import ProfileChoice

_REFERENCE = re.compile(r"\$\$|\$(\w+)|\$\{(\w+)(?:(:?[-?+])([^{}]*))?\}")
_ASSIGNMENT = re.compile(r"""(?m)^(?:export )?(\w+)=(?:"(.*)"|'(.*)'|(.*?))(?:[ \t]+#.*)?\r?$""")
_USUAL_NAME = re.compile(r"((?:docker-)?compose)(\.ya?ml)")


@dataclass(frozen=True)
class ContainerService:
    """One service. Its container is as the file has it, without what the image adds."""

    name: str
    container: Container
    ports: Mapping[str, str] | None  # the host's, by its own. None if it is on the host's network

    def published(self, port: str) -> str | None:
        """The host's port that leads to this one."""
        return port if self.ports is None else self.ports.get(port)


class ServiceCommand(ServerCommand):
    """The command of a Compose service. The name of its image counts as the first word."""

    def __init__(self, service: ContainerService) -> None:
        """Raises EditError if the command cannot be followed."""
        found = service.container
        entrypoint = found.entrypoint or ("vllm", "serve") * ("vllm-openai" in found.image)
        words = [*entrypoint, *found.command]
        has_program = words and not words[0].startswith("-")
        editor = Argv(words, entry_point="" if has_program else found.image or service.name)
        super().__init__(editor, found.environment)
        self.words = [found.image, *self.words]

    def edit(self, form: Form) -> tuple[Splice, ...]:
        is_outside = "env" in form and not self._editor.overrides_env(str(form["env"]))
        return () if is_outside else super().edit(form)


def services_in(machine: Machine, file: File) -> list[ContainerService]:
    """The services of a Compose file, with its override file. Any other file has none."""
    written = _services(file)
    if not any({"image", "build"} & each.keys() for each in written.values()):
        return []
    usual = _USUAL_NAME.fullmatch(file.name)
    override = usual and machine.read_if_text(f"{file.folder}/{usual[1]}.override{usual[2]}")
    variables = _variables_in(machine, file.folder, ".env")
    more = _services(override) if override else {}
    return [
        _service(
            machine, file.folder, name, [_filled(e, variables) for e in (own, more.get(name, {}))]
        )
        for name, own in written.items()
    ]


def choose(
    services: list[ContainerService], name: str | None, choice: ProfileChoice
) -> ContainerService:
    """The one of this name, or else the likeliest: an LLM server, or the one with most settings."""
    by_name = {each.name: each for each in services}
    if name is not None and name not in by_name:
        advice = suggestion(name, by_name, f"It has {listed(list(by_name), 'and')}.")
        raise UsageError(f"The Compose file has no service {quoted(name)}. {advice}")

    def likeness(service: ContainerService) -> tuple[bool, int]:
        found = service.container
        words = " ".join([found.image, *found.entrypoint, *found.command])
        is_known = any(profile.command.search(words) for profile in choice.profiles)
        return is_known or "vllm-openai" in words, len(words.split()) + len(found.environment)

    return by_name[name] if name is not None else max(services, key=likeness)


def _services(file: File) -> dict[str, dict[str, Any]]:
    try:
        top = plain(yaml.compose(file.document.text, yaml.SafeLoader))
    except (yaml.YAMLError, RecursionError):
        return {}
    services = top.get("services") if isinstance(top, dict) else None
    entries = services.items() if isinstance(services, dict) else ()
    return {name: entry for name, entry in entries if isinstance(entry, dict)}


def _variables_in(machine: Machine, folder: str, name: str) -> dict[str, str]:
    file = machine.read_if_text(posixpath.join(folder, name))
    found = _ASSIGNMENT.findall(file.document.text) if file else []
    return {variable: "".join(value) for variable, *value in found}


def _filled(value: Any, variables: Mapping[str, str]) -> Any:
    """With the variables filled in. One that only the user's shell knows is left as it is."""

    def meaning(reference: re.Match[str]) -> str:
        known, sign = variables.get(reference[1] or reference[2]), reference[3] or ""
        if reference[0] == "$$":
            return "$"
        if sign.endswith("+"):
            return reference[4] if known else ""
        if sign.endswith("-") and (known is None or (sign == ":-" and not known)):
            return reference[4]
        return reference[0] if known is None else known

    if isinstance(value, dict):
        return {key: _filled(each, variables) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, variables) for each in value]
    return _REFERENCE.sub(meaning, value)


def _service(
    machine: Machine, folder: str, name: str, entries: list[dict[str, Any]]
) -> ContainerService:
    last = {key: value for entry in entries for key, value in entry.items()}

    def items(key: str) -> Iterator[Any]:
        for value in (entry[key] for entry in entries if entry.get(key)):
            yield from value if isinstance(value, list) else [value]

    environment: dict[str, str] = {}
    for each in items("env_file"):
        path = each.get("path", "") if isinstance(each, dict) else each
        environment |= _variables_in(machine, folder, str(path))
    for each in items("environment"):
        pairs = each.items() if isinstance(each, dict) else [str(each).partition("=")[::2]]
        environment |= {variable: str(value) for variable, value in pairs if value}
    container = Container(
        _tagged(str(last.get("image", ""))),
        entrypoint=_words(last.get("entrypoint")),
        command=_words(last.get("command")),
        environment=environment,
        folder=str(last.get("working_dir") or "/"),
        mounts=dict(pair for each in items("volumes") for pair in _mount(each, folder)),
    )
    ports = dict(pair for each in items("ports") for pair in _port(each))
    return ContainerService(name, container, None if last.get("network_mode") == "host" else ports)


def _tagged(image: str) -> str:
    return f"{image}:latest" if image and ":" not in posixpath.basename(image) else image


def _words(value: Any) -> tuple[str, ...]:
    if isinstance(value, list):
        return tuple(map(str, value))
    try:
        return tuple(shlex.split(value)) if isinstance(value, str) and value != "null" else ()
    except ValueError as error:
        raise UsageError(f"A command of the Compose file cannot be read: {error}.") from None


def _mount(entry: Any, folder: str) -> Iterator[tuple[str, str]]:
    parts = (
        [entry.get("source"), entry.get("target")]
        if isinstance(entry, dict)
        else str(entry).split(":")
    )
    source, target, *_ = (str(part or "") for part in (*parts, ""))
    if target and source.startswith((".", "/")):
        yield target, posixpath.normpath(posixpath.join(folder, source))


def _port(entry: Any) -> Iterator[tuple[str, str]]:
    parts = (
        [entry.get("published"), entry.get("target")]
        if isinstance(entry, dict)
        else str(entry).split(":")
    )
    *_, outer, inner = (str(part).removesuffix("/tcp") for part in ("", *parts))
    if outer.isdigit() and inner.isdigit():
        yield inner, outer
