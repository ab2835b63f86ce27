"""One file in custody. Contents that are neither the original nor our own are never overwritten."""

from __future__ import annotations

import difflib
import os
from collections.abc import Callable
from contextlib import suppress

from . import disk
from .messages import Refused

MAX_SIZE = 16 << 20
_OURS_TOO = "This is against the file as found, so it may show a flip of bisect's too:"


class GuardedFile:
    """A target file, with its original in the custody."""

    def __init__(
        self, path: str, found: str | None, store: str, new_folders: list[str], names: list[str]
    ) -> None:
        """`found` is its hash as found. `new_folders` must be made for it, outermost first.

        `names` are the paths that lead to it through symlinks, which is how services may read it.
        """
        self.path = path
        self.found = found
        self._store = store
        self._new_folders = new_folders
        self._names = names

    @property
    def original(self) -> bytes | None:
        """Its bytes as found. None if it did not exist."""
        return disk.read(f"{self._store}.original")

    def save(self) -> None:
        """Stores the original. Raises Refused if it has changed since the controller read it."""
        data = disk.read(self.path)
        if disk.digest(data) != self.found:
            raise Refused("denied", f"{self.path} changed a moment ago. Run the command again.")
        if data is not None:
            disk.replace(f"{self._store}.original", data)

    def prove(self) -> None:
        """Checks that the file can be written, by making and removing another beside it."""
        scratch = disk.beside(self._new_folders[0] if self._new_folders else self.path, "new")
        try:
            disk.create(scratch, b"", like=self.path if self.found else None)
            if self.found and _mount_of(scratch) != _mount_of(self.path):
                raise Refused("denied", f"{self.path} is a mount point. Name its source instead.")
        except OSError as error:
            raise Refused(
                "denied",
                f"{self.path} cannot be replaced with its owner and mode kept ({error.strerror}). "
                "Give this user the file and its folder, or set `sudo: true` on the host.",
            ) from error
        finally:
            disk.remove(scratch)

    def is_ours(self) -> bool:
        """Whether it holds the original, or something that this custody wrote."""
        now = disk.digest(disk.read(self.path))
        return now == self.found or os.path.exists(f"{self._store}.wrote-{now}")

    def edit_report(self) -> str:
        """A message that someone else edited it, with a diff against the original."""
        before, after = (
            (data or b"").decode("utf-8", "replace").splitlines()
            for data in (self.original, disk.read(self.path))
        )
        diff = list(difflib.unified_diff(before, after, "as found", "now", lineterm="", n=0))
        return "\n".join([f"someone else edited {self.path}. {_OURS_TOO}", *diff[:200]])

    def refuse_if_redirected(self) -> None:
        """Raises if a path leads elsewhere. `sed -i` replaces a symlink by a copy, flip and all."""
        for name in self._names:
            now = os.path.realpath(name)
            if now != self.path:
                what = f"leads to {now}" if now != os.path.abspath(name) else "is a file of its own"
                raise Refused(
                    "edited",
                    f"someone else changed {name}. It led to {self.path} and now {what}, "
                    "which may hold a flip of bisect's.",
                )

    def write(self, data: bytes | None, before_change: Callable[[], None]) -> None:
        """Makes it hold `data`, in one step. `before_change` is called just before that step."""
        wanted, now = disk.digest(data), disk.digest(disk.read(self.path))
        if wanted == now:
            return
        self._refuse_if_edited()
        if wanted == self.found:
            self._put_back()
            return
        disk.mark(f"{self._store}.wrote-{wanted}")
        if now is not None and now == self.found:
            self._stage()
        if data is None:
            before_change()
            disk.unmark(self.path)
            return
        for folder in self._new_folders:
            os.makedirs(folder, 0o755, exist_ok=True)
        new = disk.beside(self.path, "new")
        disk.create(new, data, 0o644, like=self.path if now else None)
        self._refuse_if_edited()  # again: the syncs above take long enough for an edit to land
        before_change()
        disk.move(new, self.path)

    def restore(self, accept_edits: bool) -> bool:
        """Puts the original back. True if someone else's edit was accepted in its place."""
        try:
            if disk.digest(disk.read(self.path)) != self.found:
                self._refuse_if_edited()
                self._put_back()
            self.refuse_if_redirected()
        except Refused as refusal:
            if refusal.kind == "edited" and accept_edits:
                return True
            raise
        return False

    def tidy(self) -> None:
        """Removes its temporary files, and any empty folders that were made for it."""
        for ending in ("new", "old"):
            disk.remove(disk.beside(self.path, ending))
        for folder in reversed(self._new_folders):
            disk.remove(disk.beside(folder, "new"))
            with suppress(OSError):
                os.rmdir(folder)

    def _refuse_if_edited(self) -> None:
        if not self.is_ours():
            raise Refused("edited", self.edit_report())

    def _staging_places(self) -> tuple[str, str]:
        return f"{self._store}.staged", disk.beside(self.path, "old")

    def _stage(self) -> None:
        """Keeps the very file, so that putting it back is a rename and needs no free space."""
        for place in self._staging_places():
            with suppress(OSError):
                disk.remove(place)
                os.link(self.path, place)
                return
        disk.create(self._staging_places()[1], self.original or b"", like=self.path)

    def _put_back(self) -> None:
        if self.found is None:
            disk.unmark(self.path)
            return
        for place in self._staging_places():
            if disk.digest(disk.read(place)) == self.found:
                os.utime(place)  # an old time would let make and Python keep what the flip built
                disk.move(place, self.path)
                return
        if disk.digest(self.original) != self.found:
            raise Refused("broken", f"the saved original of {self.path} is damaged.")
        exists = os.path.exists(self.path)
        disk.replace(self.path, self.original or b"", like=self.path if exists else None)


def missing_folders(path: str) -> list[str]:
    """The folders on the way to `path` that do not exist, outermost first."""
    folder = os.path.dirname(path)
    return [] if os.path.isdir(folder) else [*missing_folders(folder), folder]


def _mount_of(path: str) -> bytes:
    with open(path, "rb") as file:
        info = disk.read(f"/proc/self/fdinfo/{file.fileno()}") or b""
    return info.partition(b"mnt_id:")[2].partition(b"\n")[0]
