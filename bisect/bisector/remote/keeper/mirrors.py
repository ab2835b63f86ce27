"""Makes a replica's private view of its folders: edited files are copies, the rest are links."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress

from .messages import Mirror

_ABOVE = 2  # folders above a service's own are mirrored too, so that ../../x is still there


def make(mirror: Mirror, root: str) -> None:
    """Builds the mirror under `root`, which stands for /."""
    folders = set()
    for folder in mirror.folders:
        folders.update(_up_from(folder)[: 1 + _ABOVE])
    private = [*mirror.left_out, *(path for paths in mirror.copies.values() for path in paths)]
    for path in private:
        inner = _up_from(os.path.dirname(path))
        folders.update(each for each in inner if any(map(folders.__contains__, _up_from(each))))
    for folder in folders:
        os.makedirs(root + folder, exist_ok=True)
    for real, (first, *others) in mirror.copies.items():
        with suppress(FileNotFoundError):  # a toggle may add the file
            shutil.copy2(real, root + first)
        for other in others:
            os.symlink(root + first, root + other)
    for folder in folders:
        with suppress(FileNotFoundError, PermissionError):  # one above may only be passed through
            for path in (os.path.join(folder, name) for name in os.listdir(folder)):
                if path not in private and not os.path.lexists(root + path):
                    os.symlink(path, root + path)


def _up_from(folder: str) -> list[str]:
    """The folder and those above it, short of /."""
    parent = os.path.dirname(folder)
    return [] if parent == folder else [folder, *_up_from(parent)]
