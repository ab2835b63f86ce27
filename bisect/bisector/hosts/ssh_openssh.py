"""A host over the system's own `ssh`, which brings all of its configuration (`client: openssh`).

Each stream is one ssh process. A stream serves many requests, so logins stay few.
"""

import os
import re
import select
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from bisector.hosts.host import python_command
from bisector.hosts.ssh_settings import DEFAULT_TIMEOUT, shown_options, words_of
from bisector.model.errors import HostError, LinkLost
from bisector.model.place import HostSpec

# What would prompt, put something between us and the keeper, or hide why a login failed.
_ALWAYS = {
    "BatchMode": "yes",
    "RequestTTY": "no",
    "RemoteCommand": "none",
    "ClearAllForwardings": "yes",
    "LogLevel": "ERROR",
    # An open master is used, but we never become one: the user's sessions would end with ours.
    "ControlMaster": "no",
}
# Older clients reject these names, so they are given only to a client that shows them.
_IF_KNOWN = {"sessiontype": "default", "stdinnull": "no", "forkafterauthentication": "no"}
# A jump host's ssh does not inherit BatchMode. It has no terminal either, and this bars a dialog.
_NO_DIALOG = {"SSH_ASKPASS_REQUIRE": "never", "SSH_ASKPASS": "false"}

_LOGGED_IN = "bisect-logged-in"
_SSH_FAILED = 255
_KEY_ADVICE = "Confirm the host's key with its owner, and put it in known_hosts."
_LOGIN_ADVICE = (
    "bisect never prompts: put the key in the agent, renew the certificate, "
    "or open a ControlMaster connection first."
)
_REFUSALS = {
    r"Host key verification failed|REVOKED HOST KEY": _KEY_ADVICE,
    r"Permission denied \(|Too many authentication failures": _LOGIN_ADVICE,
    r"Unable to negotiate": "Allow one of the host's algorithms in your ssh_config.",
}


class OpenSshClient:
    """Starts programs on a host by running `ssh`, which is never allowed to prompt."""

    def __init__(self, spec: HostSpec) -> None:
        self._spec = spec
        self._options: dict[str, str] = {}
        self._sessions: list[SshProcess] = []
        self._lock = threading.Lock()
        self._master_hung = False

    def start_python(self, arguments: Sequence[str]) -> "SshProcess":
        """Starts Python on the host, and returns once the login is made."""
        self._options = self._options or dict(
            shown_options(words_of(self._spec.ssh or ""), self._spec.ssh_config)
        )
        command = f"echo {_LOGGED_IN}; {python_command(self._spec, arguments)}"
        if not self._master_hung:
            try:
                return self._log_in(command, {})
            except LinkLost:
                if not os.path.exists(self._options.get("controlpath", "")):
                    raise
                self._master_hung = True
        # A master whose link went silent takes new sessions, and never answers them.
        try:
            return self._log_in(command, {"ControlPath": "none"})
        except HostError as error:
            self._master_hung = False  # it may be the only way in, and may come back
            raise LinkLost(f"The ControlMaster connection does not answer. {error}") from error

    def close(self) -> None:
        """Ends every ssh process, which wakes whoever waits on one."""
        with self._lock:
            sessions, self._sessions = self._sessions, []
        for session in sessions:
            session.hang_up()

    def _log_in(self, command: str, more: dict[str, str]) -> "SshProcess":
        spec, shown = self._spec, self._options
        timeout = int(shown.get("connecttimeout", "0").replace("none", "0")) or DEFAULT_TIMEOUT
        options = {**more, **_ALWAYS, "ConnectTimeout": f"{timeout:.0f}"}
        options |= {name: value for name, value in _IF_KNOWN.items() if name in shown}
        if shown.get("serveraliveinterval", "0") == "0":
            options["ServerAliveInterval"] = "30"  # ends an ssh that outlives us on a dead link
        argv = ["ssh", *(f"-o{name}={value}" for name, value in options.items())]
        argv += ["-F", spec.ssh_config] if spec.ssh_config else []
        session = SshProcess([*argv, *words_of(spec.ssh or ""), command])
        with self._lock:
            self._sessions = [*(each for each in self._sessions if each.is_running), session]
        try:
            answered = session.skip_to(f"{_LOGGED_IN}\n".encode(), 3 * timeout)
            if not answered and session.status() in (None, _SSH_FAILED):
                raise self._failure(session.errors() or "no answer in time")
        except BaseException:
            session.close()
            raise
        return session

    def _failure(self, said: str) -> HostError:
        """Tells a refusal, which trying again would not mend, from a host out of reach."""
        name, typed = self._spec.name, shlex.join(["ssh", *words_of(self._spec.ssh or "")])
        last = " ".join(said.strip().splitlines()[-3:])[-400:]
        for pattern, advice in _REFUSALS.items():
            if re.search(pattern, said):
                return HostError(f"`{typed}` cannot log in to {name} ({last}). {advice}")
        return LinkLost(f"{name} cannot be reached ({last}). Check that `{typed}` works.")


class SshProcess:
    """One ssh process, as the stream of the program that it runs."""

    def __init__(self, argv: Sequence[str]) -> None:
        # A file, because a full pipe that nobody reads would stall ssh.
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            # In a session of its own it has no terminal to prompt on, and Ctrl-C does not reach it.
            self._process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                bufsize=0,
                env={**os.environ, **_NO_DIALOG},
                start_new_session=True,
            )
        except OSError as error:
            self._errors.close()
            raise HostError(f"ssh could not be started: {error.strerror}.") from error
        assert self._process.stdin and self._process.stdout
        self._in, self._out = self._process.stdin, self._process.stdout
        os.set_blocking(self._in.fileno(), False)

    @property
    def is_running(self) -> bool:
        """Whether ssh has yet to exit."""
        return self._process.poll() is None

    def skip_to(self, mark: bytes, timeout: float) -> bool:
        """Drops the output until `mark` has come. False if it ends, or time runs out, first."""
        deadline, seen = time.monotonic() + timeout, b""
        while mark not in seen:
            left = deadline - time.monotonic()
            data = self.receive(left) if left > 0 else None
            if not data:
                return False
            seen = seen[-len(mark) :] + data
        return True

    def send(self, data: bytes, timeout: float) -> None:
        """Writes to the program's input. Gives up when ssh has taken nothing for `timeout`."""
        left = memoryview(data)
        while left:
            if not _ready(self._in.fileno(), select.POLLOUT, timeout):
                raise TimeoutError("the link takes no data")
            with suppress(BlockingIOError):
                left = left[os.write(self._in.fileno(), left) :]

    def receive(self, timeout: float) -> bytes | None:
        """Reads some of its output. None if nothing came in time, and empty at the end."""
        out = self._out.fileno()
        return os.read(out, 1 << 20) if _ready(out, select.POLLIN, timeout) else None

    def status(self) -> int | None:
        """The exit status, if ssh ends by itself within a second."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        code = self._process.returncode
        return None if code is None or code < 0 else code

    def errors(self) -> str:
        """The end of what ssh and the program wrote to standard error."""
        file = self._errors.fileno()
        return os.pread(file, 8192, max(0, os.fstat(file).st_size - 8192)).decode(errors="replace")

    def complaint(self) -> str:
        """What the program wrote as it failed. Empty if only the link was lost."""
        status = self.status()
        return "" if status in (None, 0, _SSH_FAILED) else self.errors() or f"exit {status}"

    def hang_up(self) -> None:
        """Ends ssh and its proxies. The keeper then sees its input close."""
        if self.is_running:
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def close(self) -> None:
        """Hangs up, and frees the pipes."""
        self.hang_up()
        for file in (self._in, self._out, self._errors):
            file.close()


def _ready(descriptor: int, event: int, timeout: float) -> bool:
    poller = select.poll()
    poller.register(descriptor, event)
    return bool(poller.poll(timeout * 1000))
