"""Finds a systemd unit's files, and what it runs."""

import posixpath
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from bisector.editing.unit.files import Unit, UnitFile
from bisector.plan.starter.machine import File, Machine

_SYSTEM_UNITS = "/etc/systemd/system"


@dataclass(frozen=True)
class FoundUnit:
    """A unit's own file, and the whole of it with its drop-ins and environment files."""

    file: File
    whole: Unit
    user: bool

    @property
    def name(self) -> str:
        """The unit's name, without its ending."""
        return self.whole.name.removesuffix(".service")

    @property
    def command(self) -> list[str]:
        """The words of its `ExecStart`, roughly: good for telling which files it names."""
        text = self._last("ExecStart").lstrip("-@+!:").replace("\\\r\n", " ").replace("\\\n", " ")
        try:
            return shlex.split(text)
        except ValueError:
            return text.split()

    @property
    def folder(self) -> str | None:
        """Its working folder, if it names one."""
        path = self._last("WorkingDirectory").lstrip("-")
        return path if path.startswith("/") else None

    @property
    def variables(self) -> dict[str, str]:
        """All that it sets, by `Environment=` or in a file."""
        return {name: each.value for name, each in self.whole.assignments.items()}

    @property
    def environment_files(self) -> list[File]:
        """Its environment files that could be read."""
        return [File(each.path, each.document) for each in self.whole.files if each.is_environment]

    def _last(self, key: str) -> str:
        directives = self.whole.in_force(key)
        return self.whole.value(directives[-1]).strip() if directives else ""


def from_file(machine: Machine, file: File) -> FoundUnit:
    """The unit in this file, with the drop-ins beside it."""
    drop_ins = sorted(machine.output("find", f"{file.path}.d", "-name", "*.conf").splitlines())
    return _load(machine, file.name, file, drop_ins, user="/systemd/user/" in file.path)


def named(machine: Machine, name: str) -> FoundUnit | None:
    """The system or user unit of this name, as systemd has it."""
    for scope in ("--system", "--user"):
        text = machine.output("systemctl", scope, "cat", "--", name)
        heading = re.match(r"# (/.*)", text)
        if heading and (file := machine.read(heading[1])):
            drop_ins = re.findall(r"(?m)^# (/.*\.d/[^/\n]*\.conf)$", text)
            return _load(machine, name, file, drop_ins, user=scope == "--user")
    return None


def loaded_from(machine: Machine, unit: FoundUnit) -> str | None:
    """The file from which systemd has this unit: empty if it has none, and None if it won't say."""
    scope = "--user" if unit.user else "--system"
    shown = machine.output("systemctl", scope, "show", "-p", "FragmentPath", "--", unit.whole.name)
    found = re.search(r"(?m)^FragmentPath=(.*)", shown)
    return found[1] if found else None


def running(machine: Machine, script: File) -> FoundUnit | None:
    """The one system unit that starts this script."""
    paths = machine.output("grep", "-rlF", "--include=*.service", "--", script.path, _SYSTEM_UNITS)
    files = filter(None, map(machine.read_if_text, paths.splitlines()))
    units = [from_file(machine, file) for file in files]
    starting = [unit for unit in units if script.path in map(posixpath.normpath, unit.command)]
    return starting[0] if len(starting) == 1 else None


def _load(
    machine: Machine, name: str, file: File, drop_ins: Iterable[str], user: bool
) -> FoundUnit:
    def read(path: str) -> UnitFile | None:
        found = machine.read_if_text(path)
        return UnitFile(found.path, found.document) if found else None

    files = [UnitFile(file.path, file.document), *filter(None, map(read, drop_ins))]
    return FoundUnit(file, Unit.load(f"{name.removesuffix('.service')}.service", files, read), user)
