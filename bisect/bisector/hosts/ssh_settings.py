"""The user's SSH settings, as OpenSSH itself resolves them.

paramiko's own parser ignores Include, IdentitiesOnly and UserKnownHostsFile.
"""

import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from bisector.model.errors import HostError

DEFAULT_TIMEOUT = 15.0
USE_OPENSSH = "set `client: openssh` on this host, to log in with the system's ssh"


@dataclass(frozen=True)
class SshSettings:
    """One destination's SSH settings: those that Fabric uses, and those that it ignores."""

    hostname: str
    port: int
    user: str
    known_as: str  # its name in known_hosts
    known_hosts: tuple[str, ...]
    identities: tuple[str, ...]
    identities_only: bool
    agent: str | None  # the socket
    timeout: float
    proxy_command: str | None
    jump: "SshSettings | None"
    has_certificate: bool
    has_master: bool  # a ControlMaster connection is open
    accepts_new_hosts: bool  # by StrictHostKeyChecking


def resolve(destination: str, config: str | None) -> SshSettings:
    """Reads a destination's settings. `destination` is what one would type after `ssh`."""
    return _resolve(words_of(destination), config, depth=0)


def words_of(destination: str) -> list[str]:
    """A host's `ssh`, as arguments for ssh."""
    try:
        return shlex.split(destination)
    except ValueError as error:
        raise HostError(f"`ssh: {destination}` cannot be read: {error}.") from error


def openssh(*argv: str) -> subprocess.CompletedProcess[str]:
    """Runs one of OpenSSH's programs on this machine. Raises HostError if it cannot."""
    try:
        return subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=30
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise HostError(f"SSH hosts need OpenSSH's client on this machine: {error}") from error


def shown_options(words: Sequence[str], config: str | None) -> list[tuple[str, str]]:
    """Each option and its value, as `ssh -G` shows them for this destination."""
    shown = openssh("ssh", "-G", *(["-F", config] if config else []), *words)
    if shown.returncode:
        said = shown.stderr.strip().partition("\n")[0]
        raise HostError(f"ssh cannot resolve `{shlex.join(words)}`: {said}")
    return [line.partition(" ")[::2] for line in shown.stdout.splitlines()]


def _resolve(words: Sequence[str], config: str | None, depth: int) -> SshSettings:
    if depth > 8:
        raise HostError(f"The ProxyJump settings for {words[-1]} go round in a loop.")
    pairs = shown_options(words, config)
    one = {key: value for key, value in pairs if value != "none"}
    hostname, port, user = one["hostname"], int(one["port"]), one["user"]

    def expand(text: str) -> str:
        tokens = {"h": hostname, "p": str(port), "r": user, "d": "~", "n": one.get("host", "")}
        for token, value in tokens.items():
            text = text.replace(f"%{token}", value)
        return os.path.expanduser(text.replace("%%", "%"))

    jump = None
    if "proxyjump" in one:
        *earlier, last = one["proxyjump"].split(",")
        via = ["-J", ",".join(earlier)] if earlier else []
        target = last if "://" in last or ":" not in last else f"ssh://{last}"
        config = words[words.index("-F") + 1] if "-F" in words[:-1] else config
        jump = _resolve([*via, target], config, depth + 1)
    agent = one.get("identityagent", "SSH_AUTH_SOCK")
    files = f"{one.get('userknownhostsfile', '')} {one.get('globalknownhostsfile', '')}"
    return SshSettings(
        hostname=hostname,
        port=port,
        user=user,
        known_as=one.get("hostkeyalias") or (hostname if port == 22 else f"[{hostname}]:{port}"),
        known_hosts=_existing([expand(word) for word in files.split()]),
        identities=tuple(expand(value) for key, value in pairs if key == "identityfile"),
        identities_only=one.get("identitiesonly") == "yes",
        agent=None
        if ("identityagent", "none") in pairs
        else (expand(agent) if "/" in agent else os.environ.get(agent.lstrip("$"))),
        timeout=float(one.get("connecttimeout", 0)) or DEFAULT_TIMEOUT,
        proxy_command=expand(one["proxycommand"]) if "proxycommand" in one else None,
        jump=jump,
        has_certificate="certificatefile" in one,
        has_master=os.path.exists(one.get("controlpath", "")),
        accepts_new_hosts=one.get("stricthostkeychecking") in ("false", "no", "accept-new"),
    )


def _existing(words: Sequence[str]) -> tuple[str, ...]:
    """`ssh -G` joins these paths by spaces and does not quote the spaces inside them."""
    spans = (" ".join(words[a:b]) for a in range(len(words)) for b in range(a + 1, len(words) + 1))
    return tuple(span for span in spans if os.path.isfile(span))
