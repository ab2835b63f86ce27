"""Checks a host's key. paramiko checks none by default, and cannot read every known_hosts."""

from dataclasses import dataclass

import paramiko

from bisector.hosts.ssh_settings import USE_OPENSSH, SshSettings, openssh
from bisector.model.errors import HostError

_RSA_ALGORITHMS = ("rsa-sha2-512", "rsa-sha2-256", "ssh-rsa")


@dataclass(frozen=True)
class _Entry:
    """One line of a known_hosts file."""

    marker: str
    kind: str
    key: str


class KnownHosts(paramiko.MissingHostKeyPolicy):
    """The policy that checks a host's key against OpenSSH's known_hosts files.

    No keys are loaded into paramiko, so it asks this policy about every host.
    """

    def __init__(self, settings: SshSettings) -> None:
        self._settings = settings
        self._entries = []
        for file in settings.known_hosts:
            # ssh-keygen understands hashed names, wildcards and markers.
            for line in openssh("ssh-keygen", "-F", settings.known_as, "-f", file).stdout.split(
                "\n"
            ):
                words = line.split()
                marker = words.pop(0) if line.startswith("@") else ""
                if len(words) >= 3 and not line.startswith("#"):
                    self._entries.append(_Entry(marker, words[1], words[2]))

    def prefer_known(self, transport: paramiko.Transport) -> None:
        """Makes the connection ask for a type of key that is on record.

        A host has several keys, and must be asked for a kind that we can check.
        """
        known = {entry.kind for entry in self._entries if not entry.marker}
        if "ssh-rsa" in known:
            known.update(_RSA_ALGORITHMS)
        options = transport.get_security_options()
        options.key_types = sorted(options.key_types, key=lambda kind: kind not in known)

    def missing_host_key(
        self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey
    ) -> None:
        """Accepts the key that a host offers, or raises HostError."""
        name, offered = self._settings.known_as, key.get_base64()
        markers = {entry.marker for entry in self._entries if entry.key == offered}
        seen = f"The host key of {name} ({key.fingerprint})"
        if "@revoked" in markers:
            raise HostError(f"{seen} is revoked in known_hosts. Ask the host's owner.")
        if "" in markers:
            return
        if any(entry.marker == "@cert-authority" for entry in self._entries):
            raise HostError(
                f"{seen} is not in known_hosts, which trusts a @cert-authority for this host. "
                f"Fabric cannot check host certificates: {USE_OPENSSH}."
            )
        if any(not entry.marker for entry in self._entries):
            raise HostError(
                f"{seen} is not the one in known_hosts. Someone may be in between: confirm the key "
                "with the host's owner before you update known_hosts."
            )
        advice = "Confirm the key and add it, for example by connecting once with ssh"
        if self._settings.accepts_new_hosts:
            advice = f"Fabric does not follow StrictHostKeyChecking. Add the key, or {USE_OPENSSH}"
        elif self._settings.has_master:
            advice = f"Fabric cannot use your open ControlMaster connection: {USE_OPENSSH}"
        raise HostError(f"{seen} is not in known_hosts. {advice}.")
