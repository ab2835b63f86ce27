"""Reads `hosts`, and the `host` and `dir` of whatever runs on one."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from bisector.hosts.host import Host, HostContext
from bisector.model.place import LOCAL, HostSpec, Place
from bisector.parsing.field import Field
from bisector.registry import Kinds

Hosts = Mapping[str, HostSpec]


def read_hosts(
    section: Field,
    kinds: Kinds[Host],
    folder: Path,
    homes: Mapping[str, Path],
    name_of: Callable[[Field], str],
) -> Hosts:
    """Reads `hosts`, by the names that the plan uses and by those that `name_of` gives them.

    `homes` gives the folder that stands for each file that may declare one.
    """
    hosts = {LOCAL: HostSpec(LOCAL, str(folder))}
    for entry in section.named():
        written, sudo = entry["dir"].filled() or ".", bool(entry["sudo"].boolean())
        if kind := kinds.pick(entry, f"The host {entry.key}", required=False):
            name, home = name_of(entry), homes[entry.spot.source.name]
            context = HostContext(HostSpec(name, written, sudo=sudo), folder, home)
            hosts[entry.key] = hosts[name] = kinds.read(kind, entry, context)
        else:
            here = folder / os.path.expanduser(written)
            hosts[entry.key] = HostSpec(entry.key, str(here), sudo=sudo)
    return hosts


def read_host(owner: Field, hosts: Hosts) -> str | None:
    """The host that `owner` names, if it names one."""
    written = owner["host"].name(hosts, "host")
    return hosts[written].name if written else None


def read_place(owner: Field, hosts: Hosts, default: Place | None = None) -> Place:
    """Where `owner` runs. `default` is the place that it inherits, if any."""
    host = read_host(owner, hosts) or (default.host if default else LOCAL)
    base, written = Place(host, hosts[host].dir), owner["dir"].filled()
    if written:
        return Place(host, base.path(written))
    return default if default and default.host == host else base


def read_checkpoints(section: Field, hosts: Hosts) -> tuple[Place, ...]:
    """Reads `checkpoints`: the git work trees whose uncommitted work is saved."""
    trees = []
    for entry in section.each():
        place = read_place(entry, hosts)
        repo = (entry["repo"] if entry.is_mapping else entry).filled()
        trees.append(Place(place.host, place.path(repo or ".")))
    return tuple(dict.fromkeys(trees))
