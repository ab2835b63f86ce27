"""Reads `hosts`, and the `host` and `dir` of whatever runs on one."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from bisector.model.place import LOCAL, SSH_CLIENTS, HostSpec, Place
from bisector.plan.field import Field

Hosts = Mapping[str, HostSpec]


def read_hosts(section: Field, folder: Path, homes: Mapping[str, Path]) -> Hosts:
    """`homes` gives the folder that stands for each file that may declare a host."""
    hosts = {LOCAL: HostSpec(LOCAL, str(folder))}
    for host in section.named():
        written, sudo = host["dir"].filled(), bool(host["sudo"].boolean())
        if host["ssh"]:
            config = _ssh_config(host["ssh_config"], homes[host.spot.source.name], folder)
            ssh = host["ssh"].parsed(_ssh) or ""
            client = host["client"].choice(SSH_CLIENTS) or "fabric"
            hosts[host.key] = HostSpec(host.key, written or ".", ssh, config, sudo, client)
        else:
            host.refuse(["ssh_config", "client"], "has no use without `ssh`")
            here = folder / os.path.expanduser(written or ".")
            hosts[host.key] = HostSpec(host.key, str(here), sudo=sudo)
    return hosts


def read_place(owner: Field, hosts: Hosts, default: Place | None = None) -> Place:
    """Where `owner` runs. `default` is the place that it inherits, if any."""
    host = owner["host"].name(hosts, "host") or (default.host if default else LOCAL)
    base, written = Place(host, hosts[host].dir), owner["dir"].filled()
    if written:
        return Place(host, base.path(written))
    return default if default and default.host == host else base


def read_checkpoints(section: Field, hosts: Hosts) -> tuple[Place, ...]:
    trees = []
    for entry in section.each():
        place = read_place(entry, hosts)
        repo = (entry["repo"] if entry.is_mapping else entry).filled()
        trees.append(Place(place.host, place.path(repo or ".")))
    return tuple(dict.fromkeys(trees))


def _ssh(text: str) -> str:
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
