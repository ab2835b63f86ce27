"""Where a command runs or a file lives."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

LOCAL = "local"

SshClient = Literal["fabric", "openssh"]
SSH_CLIENTS: tuple[SshClient, ...] = ("fabric", "openssh")


@dataclass(frozen=True)
class HostSpec:
    """A machine, and how to log in to it. `custody.json` stores it, so new fields need defaults."""

    name: str
    dir: str  # absolute on this machine; over SSH it may be relative to the login folder
    ssh: str | None = None
    ssh_config: str | None = None  # an absolute path on this machine
    sudo: bool = False
    client: SshClient = "fabric"
    plugin: str | None = None  # the marker of its kind, if a plugin brings that
    settings: Mapping[str, str] = field(default_factory=dict, hash=False)  # for that kind
    prefix: tuple[str, ...] = ()  # a local command that runs its arguments there

    @property
    def is_local(self) -> bool:
        """True if the host is the machine that bisect runs on."""
        return self.ssh is None and self.plugin is None

    @property
    def machine(self) -> tuple[object, ...]:
        """The same for two hosts that are reached in the same way."""
        return self.ssh, self.ssh_config, self.plugin, self.prefix, *sorted(self.settings.items())

    def describe(self) -> str:
        """How the host is reached, for people."""
        if self.plugin:
            return f"{self.plugin} {self.settings.get(self.plugin, '')}".strip()
        return "this machine" if self.is_local else f"ssh {self.ssh}"


@dataclass(frozen=True)
class Place:
    """A folder on one of the plan's hosts."""

    host: str
    dir: str

    def path(self, name: str) -> str:
        """`name` as the host resolves it. The host expands a leading `~`."""
        return name if name.startswith("~") else posixpath.join(self.dir, name)
