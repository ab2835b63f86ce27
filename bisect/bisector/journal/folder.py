"""The campaign folder: its files, and the lock that keeps a second controller out."""

import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bisector.model.errors import Stop, UsageError
from bisector.remote.keeper import disk

HOME = Path(".bisect")
PATCH_FILE = "fix.patch.yaml"  # the fix, for a workload of which the boots were copies
PATCH_FILES = "fix*.patch.yaml"  # with those for each of several objects. None is redacted
_EMBEDDED = b" embedded"  # after the id in the lock: the process is somebody else's program


@dataclass(frozen=True)
class Folder:
    """A campaign's folder."""

    path: Path

    @property
    def journal(self) -> Path:
        """The file of the campaign's events."""
        return self.path / "journal.jsonl"

    @property
    def lease_index(self) -> Path:
        """The file that exists while any host may need restoring."""
        return self.path / "custody.json"

    @property
    def debug_log(self) -> Path:
        """The file of every request, event and exception."""
        return self.path / "debug.log"

    @property
    def stop_file(self) -> Path:
        """While this exists, a controller that runs inside another program is told to stop."""
        return self.path / "controller.stop"

    @property
    def _lock(self) -> Path:
        return self.path / "controller.lock"

    @property
    def is_campaign(self) -> bool:
        """Whether a campaign was ever begun here."""
        return any(os.path.exists(file) for file in (self._lock, self.journal, self.lease_index))

    def write(self, name: str, text: str) -> None:
        """Replaces one of its files in a single step."""
        file = self.path.absolute() / name
        file.parent.mkdir(parents=True, exist_ok=True)
        disk.replace(str(file), text.encode("utf-8", "replace"))

    def withdraw(self, names: Iterable[str]) -> None:
        """Removes files that are out of date. The folder's history still has them."""
        for name in names:
            # If this fails, the lease index cannot be written either, and nothing begins.
            with suppress(OSError):
                disk.unmark(str(self.path.absolute() / name))

    def create(self) -> None:
        """Makes the folder, for its owner alone. Raises UsageError if it holds other files."""
        try:
            if self.path.exists() and not self.is_campaign and any(self.path.iterdir()):
                raise UsageError(f"{self.path} holds other files. Give --dir a new folder.")
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            self.path.chmod(0o700)
            self._lock.touch(0o600)
            ignored = (
                self._lock.name,
                self.stop_file.name,
                self.lease_index.name,
                f"{self.debug_log.name}*",
                "keeper-logs",
                PATCH_FILES,
                ".*.bisect-*",  # a file that another replica is in the middle of writing
            )
            (self.path / ".gitignore").write_text("".join(f"/{name}\n" for name in ignored))
            if self.path.parent.name == HOME.name:  # keeps the user's own repository clean
                (self.path.parent / ".gitignore").write_text("*\n")
        except OSError as error:
            if not self.lease_index.exists():  # a full disk must not stand in the way of a restore
                raise UsageError(
                    f"The campaign folder {self.path} cannot be made ({error.strerror}). "
                    "Choose another with --dir."
                ) from error

    @contextmanager
    def locked(self, takes_signals: bool) -> Iterator[None]:
        """Holds the lock, or raises Stop. `takes_signals` says that SIGTERM stops the holder."""
        descriptor, holder = os.open(self._lock, os.O_RDWR | os.O_CREAT, 0o600), b""
        try:
            # `bisect status` takes the lock for an instant, to see whether it is free.
            if not any(_try_lock(descriptor, fcntl.LOCK_EX, pause) for pause in (0, 0.05, 0.2)):
                raise Stop(
                    "locked",
                    f"{self.path} is locked by another bisect (process {self.controller()}). "
                    "Watch it with `bisect status`, or end it with `bisect stop`.",
                )
            with suppress(OSError):
                holder = b"%d%s" % (os.getpid(), b"" if takes_signals else _EMBEDDED)
                os.pwrite(descriptor, holder.ljust(20), 0)
                self.stop_file.unlink(missing_ok=True)
            yield
        finally:
            with suppress(OSError):
                if holder:  # the next holder must not be taken for this one
                    os.pwrite(descriptor, b" " * 20, 0)
            with suppress(OSError):
                os.close(descriptor)

    def controller(self, only_if_it_takes_signals: bool = False) -> int | None:
        """The process that holds the lock, if one does. 0 if its id is not known, or not wanted."""
        with suppress(OSError), self._lock.open("rb") as file:
            if not _try_lock(file.fileno(), fcntl.LOCK_SH):
                text = file.read().strip()
                text = text if only_if_it_takes_signals else text.removesuffix(_EMBEDDED)
                # The id may be an earlier holder's, and by now that of some other process.
                return int(text) if text.isdigit() and _has_open(int(text), self._lock) else 0
        return None

    def set_aside(self) -> Path:
        """Moves a campaign out of a fresh one's way. Nothing of it is lost."""
        here = self.path.resolve()
        stamp = time.strftime("%Y%m%dT%H%M%S")
        names = (f"{here.name}.{stamp}{f'-{n}' if n else ''}" for n in range(1000))
        return here.rename(next(p for p in map(here.with_name, names) if not p.exists()))


def _has_open(pid: int, path: Path) -> bool:
    wanted = path.stat()
    try:
        descriptors = list(Path(f"/proc/{pid}/fd").iterdir())
    except OSError as error:
        return isinstance(error, PermissionError)  # another user's, which we cannot signal either
    for descriptor in descriptors:
        with suppress(OSError):  # closed in the meantime
            if os.path.samestat(descriptor.stat(), wanted):
                return True
    return False


def _try_lock(descriptor: int, kind: int, pause: float = 0.0) -> bool:
    time.sleep(pause)
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def find_unfinished(given: Path | None) -> Folder:
    """The campaign to stop or restore: the one named, or else the one here that needs it."""
    if given is None:
        here = _campaigns(Path(), *HOME.glob("*"), *Path().glob("*/"))
        due = [folder for folder in here if folder.controller() is not None] or [
            folder for folder in here if os.path.exists(folder.lease_index)
        ]
        if len(due) > 1:
            raise UsageError(
                f"Several campaigns here are running or not restored, so none was touched: "
                f"{', '.join(sorted(str(folder.path) for folder in due))}. Name one."
            )
        if due:
            return due[0]
    return find(given)


def _campaigns(*paths: Path) -> list[Folder]:
    distinct = {path.resolve(): path for path in reversed(paths)}
    return [folder for folder in map(Folder, distinct.values()) if folder.is_campaign]


def find(given: Path | None) -> Folder:
    """The campaign that a command names, or else the latest here."""
    if given is not None:
        if not Folder(given).is_campaign:
            raise UsageError(
                f"{given} is not a campaign folder. They are under {HOME}/ by default."
            )
        return Folder(given)
    found = _campaigns(Path(), *HOME.glob("*"))
    if not found:
        raise UsageError(
            "There is no campaign here. Name its folder, or start one: bisect run PLAN"
        )
    return max(found, key=lambda f: (f.journal if f.journal.exists() else f.path).stat().st_mtime)
