"""This machine, and hosts that a command on this machine reaches."""

import os
import select
import subprocess
import sys
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from bisector.hosts.host import Host, HostContext, Stream, python_words
from bisector.model.errors import HostError
from bisector.model.place import HostSpec
from bisector.parsing.field import Field


class LocalHost(Host):
    """Starts Python as a child process: on this machine, or through the host's stored prefix."""

    def __init__(self, spec: HostSpec) -> None:
        super().__init__(spec)
        self._python = ["sudo", "-n", sys.executable] if spec.sudo else [sys.executable]
        if spec.prefix:
            self._python = [*spec.prefix, *python_words(spec)]

    def start_python(self, arguments: Sequence[str]) -> "Pipes":
        try:
            return Pipes([*self._python, *arguments])
        except OSError as error:
            raise HostError(f"{self._python[0]} could not be started: {error.strerror}.") from error


class PrefixHost(LocalHost):
    """The base of a kind of host that a command reaches, as `docker exec -i NAME` does.

    The command is stored with the campaign, so a restore does not need the plugin.
    """

    @classmethod
    @abstractmethod
    def prefix(cls, settings: Mapping[str, str]) -> Sequence[str]:
        """The command that runs the words after it on the host, and passes standard input on."""

    @classmethod
    def read(cls, entry: Field, context: HostContext) -> HostSpec:
        spec = super().read(entry, context)
        prefix = tuple(cls.prefix(spec.settings))
        if not prefix:  # the host would silently be this machine
            raise ValueError("`prefix` gave no command")
        return replace(spec, prefix=prefix)


class Pipes(Stream):
    """Starts a child process, and is the stream to it."""

    def __init__(self, argv: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        # In a session of its own, Ctrl-C and a closed terminal do not reach it.
        self._process = subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._in, self._out = self._process.stdin, self._process.stdout
        self._errors = self._process.stderr

    def send(self, data: bytes, timeout: float) -> None:
        self._in.write(data)
        self._in.flush()

    def receive(self, timeout: float) -> bytes | None:
        if not select.select([self._out], [], [], timeout)[0]:
            return None
        return os.read(self._out.fileno(), 1 << 20)

    def complaint(self) -> str:
        if not select.select([self._errors], [], [], 1)[0]:
            return ""
        return os.read(self._errors.fileno(), 4096).decode(errors="replace")

    def close(self) -> None:
        with suppress(OSError):
            self._in.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)  # it first ends the job that it was running
        self._out.close()
        self._errors.close()
