"""What every kind of host offers: a way to start a program and talk to it."""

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


def open_host(spec: HostSpec) -> Host:
    if spec.ssh is None:
        from bisector.hosts.local import LocalHost

        return LocalHost(spec)
    from bisector.hosts.ssh import SshHost  # Fabric is slow to import

    return SshHost(spec)
