"""Reads what a systemd unit runs, and with which variables."""

import posixpath
import re
import shlex
from dataclasses import dataclass

from bisector.plan.starter.machine import File, Machine

_SYSTEM_UNITS = "/etc/systemd/system"


@dataclass(frozen=True)
class Unit:
    name: str
    user: bool
    command: list[str]
    folder: str | None
    environment: dict[str, str]
    environment_files: list[str]

    @classmethod
    def parse(cls, name: str, text: str, user: bool = False) -> "Unit":
        """`text` is the unit, followed by its drop-ins."""
        live = re.sub(r"(?m)^[ \t]*[#;].*\n?", "", text.replace("\r\n", "\n")).replace("\\\n", " ")
        values: dict[str, list[str]] = {}
        for key, value in re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(.*?)[ \t]*$", live):
            values[key] = [*values.get(key, ()), value] if value else []  # an empty one resets
        pairs = (word for value in values.get("Environment", ()) for word in _split(value))
        start, folder = (values.get(key) or [""] for key in ("ExecStart", "WorkingDirectory"))
        return cls(
            name.removesuffix(".service"),
            user,
            _split(start[-1].lstrip("-@+!:")),
            folder[-1].lstrip("-") if folder[-1].lstrip("-").startswith("/") else None,
            dict(pair.split("=", 1) for pair in pairs if re.match(r"[A-Za-z_]\w*=", pair)),
            [path.lstrip("-") for path in values.get("EnvironmentFile", ())],
        )


def is_unit(file: File) -> bool:
    text = file.document.text
    return re.search(r"(?m)^\[Service\]", text) is not None and "ExecStart" in text


def from_file(machine: Machine, file: File) -> Unit:
    paths = machine.output("find", f"{file.path}.d", "-name", "*.conf").splitlines()
    parts = [file, *filter(None, map(machine.read_if_text, sorted(paths)))]
    text = "\n".join(part.document.text for part in parts)
    return Unit.parse(file.name, text, user="/systemd/user/" in file.path)


def find_file(machine: Machine, name: str) -> tuple[File, Unit] | None:
    """The system or user unit of this name, as systemd has it."""
    for scope in ("--system", "--user"):
        text = machine.output("systemctl", scope, "cat", "--", name)
        heading = re.match(r"# (/.*)", text)
        if heading and (file := machine.read(heading[1])):
            return file, Unit.parse(name, text, user=scope == "--user")
    return None


def running(machine: Machine, script: File) -> Unit | None:
    """The one system unit that starts this script."""
    paths = machine.output("grep", "-rlF", "--include=*.service", "--", script.path, _SYSTEM_UNITS)
    files = filter(None, map(machine.read_if_text, paths.splitlines()))
    units = [from_file(machine, file) for file in files]
    starting = [unit for unit in units if script.path in map(posixpath.normpath, unit.command)]
    return starting[0] if len(starting) == 1 else None


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        return text.split()
