"""Logs in with the keys that OpenSSH would offer, and never prompts."""

import os
import socket
from collections.abc import Iterator
from contextlib import suppress

import paramiko
from paramiko.agent import AgentSSH
from paramiko.pkey import UnknownKeyType

from bisector.hosts.ssh_settings import SshSettings
from bisector.model.errors import HostError


class _Agent(AgentSSH):
    """paramiko's own only knows SSH_AUTH_SOCK, not IdentityAgent."""

    def __init__(self, path: str | None, timeout: float) -> None:
        super().__init__()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(timeout)
        if path:
            with suppress(OSError, paramiko.SSHException):
                self._socket.connect(path)
                self._connect(self._socket)  # type: ignore[attr-defined]

    def close(self) -> None:
        self._socket.close()


class Login:
    """An authentication strategy, as paramiko's client takes one."""

    def __init__(self, settings: SshSettings) -> None:
        self._settings = settings

    def authenticate(self, transport: paramiko.Transport) -> None:
        agent = _Agent(self._settings.agent, self._settings.timeout)
        try:
            for key in self._keys(agent):
                with suppress(paramiko.AuthenticationException):
                    transport.auth_publickey(self._settings.user, key)
                if transport.is_authenticated():
                    return
        finally:
            agent.close()
        if not transport.is_active():
            raise ConnectionError("the host hung up during the login")
        raise HostError(
            f"{self._settings.hostname} accepts none of your keys for {self._settings.user} "
            "(permission denied). Check that ssh logs in with no prompt; a key with a passphrase "
            "must be in the agent."
        )

    def _keys(self, agent: _Agent) -> Iterator[paramiko.PKey]:
        files = [path for path in self._settings.identities if os.path.isfile(path)]
        listed = {word for path in self._settings.identities for word in _public_words(path)}
        yield from (key for key in agent.get_keys() if key.get_base64() in listed)
        for path in files:
            try:
                yield paramiko.PKey.from_path(path)
            except (OSError, ValueError, TypeError, paramiko.SSHException, UnknownKeyType):
                continue  # it needs a passphrase, or is a public key that points to the agent
        if not self._settings.identities_only:
            yield from (key for key in agent.get_keys() if key.get_base64() not in listed)


def _public_words(identity: str) -> list[str]:
    path = identity if identity.endswith(".pub") else f"{identity}.pub"
    with suppress(OSError), open(path, errors="replace") as file:
        return file.read().split()
    return []
