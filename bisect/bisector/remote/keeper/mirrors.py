"""Makes a replica's private view of its folders: edited files are copies, the rest are links.

Programs are copies too. One that is started through a link looks for its files where that leads.
"""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress

from .messages import Mirror

_ABOVE = 2  # folders above a service's own are mirrored too, so that ../../x is still there
_BELOW = 3  # and so are the folders of programs, this far below it
_MOST_FOLDERS = 200
_LARGEST_PROGRAM = 1 << 20
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".lua")
_INSTALLED = ("node_modules", "site-packages", "vendor")
_COMPILED = "__pycache__"  # it may be of another replica's copy, with the same size and time


def make(mirror: Mirror, root: str) -> None:
    """Builds the mirror under `root`, which stands for /."""
    folders = set()
    for folder in mirror.folders:
        folders.update(_up_from(folder)[: 1 + _ABOVE])
    private = [*mirror.left_out, *(path for paths in mirror.copies.values() for path in paths)]
    for path in private:
        inner = _up_from(os.path.dirname(path))
        folders.update(each for each in inner if any(map(folders.__contains__, _up_from(each))))
    own = {*mirror.folders}
    for folder in mirror.folders:
        for below in itertools.islice(_with_programs(folder, _BELOW), _MOST_FOLDERS):
            own.update(each for each in _up_from(below) if each.startswith(f"{folder}/"))
    folders |= own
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
                if path in private or os.path.lexists(root + path) or path.endswith(_COMPILED):
                    continue
                if folder in own and _is_program(path):
                    shutil.copy2(path, root + path)
                else:
                    os.symlink(path, root + path)


def _is_program(path: str) -> bool:
    is_plain = os.path.isfile(path) and not os.path.islink(path) and os.access(path, os.R_OK)
    if not is_plain or os.path.getsize(path) > _LARGEST_PROGRAM:
        return False
    return path.endswith(_SCRIPTS) or (
        "." not in os.path.basename(path) and os.access(path, os.X_OK)
    )


def _with_programs(folder: str, depth: int) -> Iterator[str]:
    """The folders below this one that hold the service's own programs."""
    with suppress(OSError), os.scandir(folder) as listed:
        for entry in itertools.islice(listed, 10 * _MOST_FOLDERS) if depth else ():
            is_own = not (entry.name.startswith(".") or entry.name in _INSTALLED)
            is_own &= not os.path.exists(os.path.join(entry.path, "pyvenv.cfg"))
            if is_own and entry.is_dir(follow_symlinks=False):
                with suppress(OSError), os.scandir(entry.path) as inside:
                    if any(_is_program(each.path) for each in itertools.islice(inside, 1000)):
                        yield entry.path
                yield from _with_programs(entry.path, depth - 1)


def _up_from(folder: str) -> list[str]:
    """The folder and those above it, short of /."""
    parent = os.path.dirname(folder)
    return [] if parent == folder else [folder, *_up_from(parent)]
