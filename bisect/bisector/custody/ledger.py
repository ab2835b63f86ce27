"""Which hosts hold something of this campaign. A restore needs this, and nothing else of ours."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from bisector.model.errors import NotAsFound
from bisector.model.place import HostSpec
from bisector.remote.keeper import disk

FORMAT = 2  # from which a keeper that finishes leaves a receipt


@dataclass(frozen=True)
class Holding:
    spec: HostSpec
    custody: str  # the keeper's folder
    files: Mapping[str, str | None]  # each one's hash as found
    orders: Mapping[str, int]  # each undo's
    links: Mapping[str, str] = field(default_factory=dict)  # the file that each path led to


@dataclass(frozen=True)
class Ledger:
    format: int
    epoch: str
    holdings: Mapping[str, Holding]

    def save(self, path: Path) -> None:
        disk.replace(str(path.absolute()), msgspec.json.encode(self))


def read_ledger(path: Path) -> Ledger | None:
    data = disk.read(str(path))
    if data is None:
        return None
    try:
        ledger = msgspec.json.decode(data, type=Ledger)
        if ledger.format > FORMAT:
            raise ValueError("a newer bisect wrote it")
    except ValueError as error:
        raise NotAsFound(
            f"{path} cannot be read ({error}). Each host restores itself when its lease runs out. "
            "To be sure, run `python3 custody/*/keeper.py restore` in the keeper's folder on each "
            "(/var/lib/bisect, or ~/.local/state/bisect), and then delete this file."
        ) from error
    return ledger
