"""What every kind of host offers: a way to start a program and talk to it."""

import shlex
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from bisector.model.errors import HostError, Stop
from bisector.model.place import HostSpec
from bisector.parsing.field import Field
from bisector.registry import Kind, KindError, Registry


class Stream(Protocol):
    """A program's standard input and output. Failures raise OSError."""

    def send(self, data: bytes, timeout: float) -> None:
        """Writes to the program's standard input."""

    def receive(self, timeout: float) -> bytes | None:
        """Reads some of its output. None if nothing came in time, and empty at the end."""

    def complaint(self) -> str:
        """What an ended program wrote to standard error."""

    def close(self) -> None:
        """Closes the program's input, which ends it."""


@dataclass(frozen=True)
class HostContext:
    """What the reader of a host is told, besides its own keys."""

    spec: HostSpec  # with the name, `dir` and `sudo`
    folder: Path  # the plan's
    home: Path  # the folder of the file that declares the host: the plan's or the site's


class Host(Kind, ABC):
    """A way to start Python on a machine. Each kind of host is a subclass.

    A restore makes it from the stored `HostSpec` alone, with no plan.
    """

    def __init__(self, spec: HostSpec) -> None:
        self.spec = spec

    @classmethod
    def read(cls, entry: Field, context: HostContext) -> HostSpec:
        """Reads a host's entry. By default, each of its keys goes into `settings` as text."""
        settings = {key: entry[key].filled() or "" for key in cls.keys if entry[key]}
        return replace(context.spec, plugin=cls.marker(), settings=settings)

    @abstractmethod
    def start_python(self, arguments: Sequence[str]) -> Stream:
        """Starts Python there. Raises LinkLost if trying again might help, and HostError if not."""

    def close(self) -> None:
        """Drops the connection, if there is one. The next start makes a new one."""


HOSTS = Registry[Host]("host", "bisector.hosts", Host, {"ssh": "bisector.hosts.ssh:SshHost"})


class _PluginHost(Host):
    """A plugin's host, whose faults become HostError so that other hosts can still be restored."""

    def __init__(self, spec: HostSpec, marker: str) -> None:
        super().__init__(spec)
        self._marker = marker
        self._host: Host | None = None
        self._lock = threading.Lock()

    def start_python(self, arguments: Sequence[str]) -> Stream:
        try:
            with self._lock:
                self._host = self._host or HOSTS.load(self._marker)(self.spec)
            return self._host.start_python(arguments)
        except (Stop, OSError):
            raise
        except KindError as error:
            raise HostError(f"{self.spec.name} cannot be reached. {error}") from error
        except Exception as error:
            why = HOSTS.blame(self._marker, "failed", error)
            raise HostError(f"{self.spec.name} cannot be reached. {why}") from error

    def close(self) -> None:
        if self._host:
            with suppress(Exception):  # the connection is not used again either way
                self._host.close()


def python_words(spec: HostSpec) -> list[str]:
    """The command that starts Python on another machine, through sudo if the plan says so."""
    return ["sudo", "-n", "-H", "python3"] if spec.sudo else ["python3"]


def python_command(spec: HostSpec, arguments: Sequence[str]) -> str:
    """`python_words` with these arguments, quoted for a shell."""
    return shlex.join([*python_words(spec), *arguments])


def open_host(spec: HostSpec) -> Host:
    """The host that `spec` describes. Nothing connects until it is first used."""
    if spec.is_local or spec.prefix:
        from bisector.hosts.local import LocalHost

        return LocalHost(spec)
    return _PluginHost(spec, spec.plugin) if spec.plugin else HOSTS.load("ssh")(spec)
