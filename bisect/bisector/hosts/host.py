"""What every kind of host offers: a way to start a program and talk to it."""

import shlex
from collections.abc import Sequence
from typing import Protocol

from bisector.model.place import HostSpec


class Stream(Protocol):
    """A program's standard input and output. Failures raise OSError."""

    def send(self, data: bytes, timeout: float) -> None: ...

    def receive(self, timeout: float) -> bytes | None:
        """None if nothing came in time, and empty at the end."""

    def complaint(self) -> str:
        """What an ended program wrote to standard error."""

    def close(self) -> None: ...


class Host(Protocol):
    def start_python(self, arguments: Sequence[str]) -> Stream:
        """Raises LinkLost if trying again might help, and HostError if not."""

    def close(self) -> None:
        """Drops the connection. The next start makes a new one."""


def python_command(spec: HostSpec, arguments: Sequence[str]) -> str:
    """The shell command that starts Python on a host reached over SSH."""
    sudo = ["sudo", "-n", "-H"] if spec.sudo else []
    return shlex.join([*sudo, "python3", *arguments])


def open_host(spec: HostSpec) -> Host:
    """The kind of host that `spec` asks for. Nothing connects until it is first used."""
    if spec.ssh is None:
        from bisector.hosts.local import LocalHost

        return LocalHost(spec)
    if spec.client == "openssh":
        from bisector.hosts.ssh_system import OpenSshHost

        return OpenSshHost(spec)
    from bisector.hosts.ssh import SshHost  # Fabric is slow to import

    return SshHost(spec)
