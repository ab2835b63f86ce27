"""This machine."""

import os
import select
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from bisector.hosts.host import Host
from bisector.model.errors import HostError
from bisector.model.place import HostSpec


class LocalHost(Host):
    """The machine that bisect runs on: a host whose entry has the key of no other kind."""

    def __init__(self, spec: HostSpec) -> None:
        super().__init__(spec)
        self._python = ["sudo", "-n", sys.executable] if spec.sudo else [sys.executable]

    def start_python(self, arguments: Sequence[str]) -> "Pipes":
        try:
            return Pipes([*self._python, *arguments])
        except OSError as error:
            raise HostError(f"{self._python[0]} could not be started: {error.strerror}.") from error


class Pipes:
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
