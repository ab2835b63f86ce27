"""The campaign folder's custody.json, which says where each lease is held.

It exists while any host may hold one. A restore needs nothing else from the folder.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from bisector.model.errors import NotAsFound, Stop
from bisector.model.place import HostSpec
from bisector.remote.keeper import disk

FORMAT = 2  # from which a keeper that finishes leaves a receipt
_OF_REPLICAS = 3  # the file holds an index for each replica
_WRITING = threading.Lock()


@dataclass(frozen=True)
class HostLease:
    """One host's entry in an index: how to reach it, and what its keeper holds."""

    spec: HostSpec
    custody: str  # the keeper's folder
    files: Mapping[str, str | None]  # each one's hash as found
    orders: Mapping[str, int]  # each undo's
    links: Mapping[str, str] = field(default_factory=dict)  # the file that each path led to


@dataclass(frozen=True)
class LeaseIndex:
    """Where one lease is held."""

    format: int
    epoch: str  # the lease's id
    holdings: Mapping[str, HostLease]
    max_down: int = 1


@dataclass(frozen=True)
class _File:
    """The file as replicas have it. A single index has no `replicas`."""

    format: int
    replicas: Mapping[str, LeaseIndex] = field(default_factory=dict)


def read_indexes(path: Path) -> dict[str, LeaseIndex]:
    """The index of each replica that may hold a lease. Without replicas, its name is empty."""
    data = disk.read(str(path))
    if data is None:
        return {}
    try:
        file = msgspec.json.decode(data, type=_File)
        if file.format > _OF_REPLICAS:
            raise ValueError("a newer bisect wrote it")
        if file.format == _OF_REPLICAS:
            return dict(file.replicas)
        return {"": msgspec.json.decode(data, type=LeaseIndex)}
    except ValueError as error:
        raise NotAsFound(
            f"{path} cannot be read ({error}). Each host restores itself when its lease runs out. "
            "To be sure, run `python3 custody/*/keeper.py restore` in the keeper's folder on each "
            "(/var/lib/bisect, or ~/.local/state/bisect), and then delete this file."
        ) from error


def add_index(path: Path, replica: str, index: LeaseIndex) -> None:
    """Records a replica's lease. Raises Stop if that cannot be written."""
    try:
        with _WRITING:
            _write(path, {**(read_indexes(path) if replica else {}), replica: index})
    except OSError as error:
        raise Stop("disk", f"{path} cannot be written ({error.strerror}).") from error


def drop_index(path: Path, replica: str) -> None:
    """Forgets a replica's lease. Raises OSError if that cannot be written."""
    with _WRITING:
        held = read_indexes(path) if replica else {}
        _write(path, {name: index for name, index in held.items() if name != replica})


def _write(path: Path, indexes: Mapping[str, LeaseIndex]) -> None:
    name = str(path.absolute())
    if not indexes:
        disk.unmark(name)
    else:
        content = indexes[""] if list(indexes) == [""] else _File(_OF_REPLICAS, indexes)
        disk.replace(name, msgspec.json.encode(content))
