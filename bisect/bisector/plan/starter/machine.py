"""Reads the files that a plan is drafted from, here or over SSH."""

import posixpath
from dataclasses import dataclass

from bisector.editing.document import Document
from bisector.hosts.reader import Reader
from bisector.model.errors import Declined, UsageError
from bisector.remote.keeper.actions import Exec

_TIMEOUT = 30.0


@dataclass(frozen=True)
class File:
    """A text file that has been read."""

    path: str  # absolute
    document: Document

    @property
    def folder(self) -> str:
        """The folder that holds it."""
        return posixpath.dirname(self.path)

    @property
    def name(self) -> str:
        """Its name, without the folder."""
        return posixpath.basename(self.path)

    def seen_from(self, folder: str) -> str:
        """Its path relative to `folder` if it lies there, and otherwise absolute."""
        return self.path.removeprefix(folder.rstrip("/") + "/")


class Machine:
    """Read-only access to the machine that the service is on."""

    def __init__(self, reader: Reader, folder: str) -> None:
        self._reader = reader
        self._folder = folder

    def read(self, path: str) -> File | None:
        """Reads a file. None if there is no such file."""
        path = path if path.startswith("~") else posixpath.join(self._folder, path)
        try:
            data = self._reader.file(path).data
        except Declined as refusal:
            raise UsageError(str(refusal)) from None
        if data is None:
            return None
        document = Document.decode(data)
        if "\0" in document.text:
            raise UsageError(f"{path} is not text. Give a launch script, a unit or a config file.")
        folder, name = posixpath.split(path)
        return File(posixpath.join(self._reader.real_folder(folder), name), document)

    def read_if_text(self, path: str) -> File | None:
        """Reads a file. None if it is missing, is not text, or is closed to this user."""
        try:
            return self.read(path)
        except UsageError:
            return None

    def same_file(self, a: str, b: str) -> bool:
        """Whether two paths lead to one file, through links or not."""
        return self.output("sh", "-c", '[ "$1" -ef "$2" ] && echo same', "sh", a, b) == "same\n"

    def output(self, *argv: str) -> str:
        """What a read-only program prints; nothing if it is missing."""
        return self._reader.examine(Exec(argv, "/", timeout=_TIMEOUT), keep=1 << 20).text
