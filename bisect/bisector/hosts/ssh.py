"""A host that is reached over SSH, by either of two clients."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from bisector.hosts.host import Host, HostContext, Stream
from bisector.model.place import SSH_CLIENTS, HostSpec
from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.schema import Keys

if TYPE_CHECKING:
    from bisector.hosts.ssh_fabric import FabricClient
    from bisector.hosts.ssh_openssh import OpenSshClient


class SshHost(Host):
    """The host `ssh: DESTINATION`."""

    keys: ClassVar[Keys] = {
        "ssh": schema.text(
            "What one would type after `ssh`. Without it, the host is this machine."
        ),
        "client": schema.choice(
            "What logs in: `fabric` (the default), or `openssh` for the system's own ssh.",
            SSH_CLIENTS,
        ),
        "ssh_config": schema.text("An ssh_config file to use in place of the user's own."),
    }

    def __init__(self, spec: HostSpec) -> None:
        super().__init__(spec)
        self._client = _client(spec)

    @classmethod
    def read(cls, entry: Field, context: HostContext) -> HostSpec:
        return replace(
            context.spec,
            ssh=entry["ssh"].parsed(_destination) or "",
            ssh_config=_ssh_config(entry["ssh_config"], context.home, context.folder),
            client=entry["client"].choice(SSH_CLIENTS) or "fabric",
        )

    def start_python(self, arguments: Sequence[str]) -> Stream:
        return self._client.start_python(arguments)

    def close(self) -> None:
        self._client.close()


def _client(spec: HostSpec) -> "FabricClient | OpenSshClient":
    if spec.client == "openssh":
        from bisector.hosts.ssh_openssh import OpenSshClient

        return OpenSshClient(spec)
    from bisector.hosts.ssh_fabric import FabricClient  # Fabric is slow to import

    return FabricClient(spec)


def _destination(text: str) -> str:
    advice = "Write what you would type after `ssh`, as in ops@gpu1.example."
    try:
        words = shlex.split(text)
    except ValueError:
        raise ValueError(f"A quote is not closed. {advice}") from None
    if all(word.startswith("-") for word in words) or (words[0] == "ssh" and words[1:]):
        raise ValueError(advice)
    return text


def _ssh_config(field: Field, home: Path, folder: Path) -> str | None:
    written = field.filled()
    if written is None:
        return None
    candidates = [str(base / os.path.expanduser(written)) for base in (home, folder)]
    found = next(filter(os.path.exists, candidates), None)
    if found is None:
        field.warn(f"There is no file {candidates[0]}. Create it before a run, or mend the path.")
    return found or candidates[-1]
