"""Keeping a change, and the backup that stays for a rollback."""

from __future__ import annotations

import json
import os

from . import disk
from .custody import Custody, ended
from .layout import FORMAT, backup_of
from .messages import Backup


def keep(custody: Custody) -> str:
    """Makes the change permanent, and stores a backup of the files before and after it.

    It takes hold with the rename at the end. After a crash before that, the change is undone.
    """
    with custody.alone():
        draft, final = custody.path("backup"), backup_of(custody.folder)
        if custody.kept:
            return final
        os.makedirs(draft, exist_ok=True)
        os.makedirs(os.path.dirname(final), 0o700, exist_ok=True)
        disk.sync_folder_of(os.path.dirname(final))
        names = {}
        for index, file in enumerate(custody.files.values()):
            before, after = file.original, disk.read(file.path)
            if before != after:
                names[file.path] = name = f"{index}-{os.path.basename(file.path)}"
                for ending, data in (("before", before), ("after", after)):
                    if data is not None:
                        disk.create(os.path.join(draft, f"{name}.{ending}"), data)
        manifest = json.dumps({"format": FORMAT, "files": names}, indent=1)
        disk.replace(os.path.join(draft, "backup.json"), manifest.encode())
        if not custody.is_open():
            raise ended()
        disk.move(draft, final)
        return final


def read(custody: str) -> Backup | None:
    """The backup that this custody kept. None if it kept no change."""
    folder = backup_of(custody)
    manifest = disk.read(os.path.join(folder, "backup.json"))
    if manifest is None:
        return None
    names: dict[str, str] = json.loads(manifest)["files"]
    before, after = (
        {path: disk.read(os.path.join(folder, f"{name}.{ending}")) for path, name in names.items()}
        for ending in ("before", "after")
    )
    return Backup(folder, before, after)
