"""Logs in with the keys that OpenSSH would offer, and never prompts."""

import os
import socket
from collections.abc import Iterator
from contextlib import suppress

import paramiko
from paramiko.agent import AgentSSH
from paramiko.pkey import UnknownKeyType

from bisector.hosts.ssh_settings import USE_OPENSSH, SshSettings, openssh
from bisector.model.errors import HostError


class _Agent(AgentSSH):
    """A client of the SSH agent at any socket. paramiko's own ignores IdentityAgent."""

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
        self._unreadable: list[str] = []  # key files
        self._also_wanted: list[str] = []  # the methods that the host asks for besides a key

    def authenticate(self, transport: paramiko.Transport) -> None:
        """Offers each key in turn. If none will do, the error says what Fabric lacks."""
        agent = _Agent(self._settings.agent, self._settings.timeout)
        try:
            for key in self._keys(agent):
                try:
                    self._also_wanted += transport.auth_publickey(self._settings.user, key)
                except paramiko.BadAuthenticationType as refusal:
                    self._also_wanted += refusal.allowed_types
                except paramiko.AuthenticationException:
                    continue
                if transport.is_authenticated():
                    return
        finally:
            agent.close()
        if not transport.is_active():
            raise ConnectionError("the host hung up during the login")
        raise HostError(self._refusal())

    def _refusal(self) -> str:
        settings = self._settings
        refused = f"{settings.hostname} accepts none of your keys for {settings.user}"
        if self._also_wanted:
            methods = " or ".join(dict.fromkeys(self._also_wanted))
            refused = f"{settings.hostname} wants more than a key for {settings.user}: {methods}"
        lacks = [f"read the key {path}" for path in self._unreadable]
        lacks += ["use a CertificateFile"] * settings.has_certificate
        lacks += ["use your open ControlMaster connection"] * settings.has_master
        if lacks:
            advice = f"Fabric cannot {' or '.join(lacks)}: {USE_OPENSSH}."
        else:
            advice = (
                "Check that ssh logs in with no prompt; a key with a passphrase must be in the "
                f"agent. If it does, {USE_OPENSSH}."
            )
        return f"{refused} (permission denied). {advice}"

    def _keys(self, agent: _Agent) -> Iterator[paramiko.PKey]:
        files = [path for path in self._settings.identities if os.path.isfile(path)]
        listed = {word for path in self._settings.identities for word in _public_words(path)}
        yield from (key for key in agent.get_keys() if key.get_base64() in listed)
        for path in files:
            try:
                yield paramiko.PKey.from_path(path)
            except (OSError, ValueError, TypeError, paramiko.SSHException, UnknownKeyType):
                if _opens_for_ssh(path):  # else it needs a passphrase, or only points to the agent
                    self._unreadable.append(path)
        if not self._settings.identities_only:
            yield from (key for key in agent.get_keys() if key.get_base64() not in listed)


def _opens_for_ssh(path: str) -> bool:
    return openssh("ssh-keygen", "-y", "-P", "", "-f", path).returncode == 0


def _public_words(identity: str) -> list[str]:
    path = identity if identity.endswith(".pub") else f"{identity}.pub"
    with suppress(OSError), open(path, errors="replace") as file:
        return file.read().split()
    return []
