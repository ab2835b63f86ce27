"""Looks at a host. A reader has no way to ask the keeper for a change."""

import posixpath
from collections.abc import Sequence
from typing import cast

from bisector.hosts.link import Link
from bisector.model.cancel import CancelToken
from bisector.remote.keeper import messages as m
from bisector.remote.keeper.actions import LogMark, Source


class Reader:
    """Reads from one host. Each method rides out a short drop of the link."""

    def __init__(self, link: Link, token: CancelToken | None = None) -> None:
        self._link = link
        self._token = token or CancelToken()
        self.name = link.spec.name

    def _send(self, request: object, limit: float = 0.0) -> object:
        return self._link.send(request, limit, self._token)

    def about(self) -> m.About:
        """Who the keeper runs as, and where it keeps its state."""
        return cast(m.About, self._send(m.Hello()))

    def file(self, path: str) -> m.FileSeen:
        """A file's real path and its bytes."""
        return cast(m.FileSeen, self._send(m.ReadFile(path)))

    def real_folder(self, path: str) -> str:
        """A folder's path with its links resolved."""
        return cast(str, self._send(m.RealFolder(path)))

    def holder(self, locks: Sequence[str]) -> str | None:
        """A sentence on who holds any of these locks, if anyone does."""
        return cast(str | None, self._send(m.Holder(tuple(locks))))

    def examine(
        self, source: Source, patterns: Sequence[m.Pattern] = (), keep: int = 65536
    ) -> m.Output:
        """Runs a command, fetches a URL or reads a log, and returns the last `keep` bytes."""
        request = m.Examine(source, tuple(patterns), keep)
        return cast(m.Output, self._send(request, source.timeout))

    def mark_log(self, path: str) -> LogMark | None:
        """Where a log file ends now."""
        return cast(LogMark | None, self._send(m.MarkLog(path)))

    def output_of(self, pid: int, log: str) -> str:
        """Where the server under `pid` writes, if that is not `log`."""
        return cast(str, self._send(m.OutputOf(pid, log)))

    def spawned(self, custody: str, name: str) -> int | None:
        """The process id of a program that the keeper started, if it still runs."""
        return cast(int | None, self._send(m.Spawned(custody, name)))

    def tree(self, pid: int | None, variables: Sequence[str]) -> tuple[m.ProcessSeen, ...]:
        """The command line and these variables of a process and its descendants."""
        return cast(tuple[m.ProcessSeen, ...], self._send(m.Tree(pid, tuple(variables))))

    def custody(self, epoch: str) -> str:
        """The folder in which the keeper would hold a custody of this name."""
        return posixpath.join(self.about().custodies, epoch)

    def turn(self, custody: str) -> float:
        """How long this custody's keeper waits, once it is alone, before it restarts anything."""
        return cast(float, self._send(m.ReadTurn(custody)))

    def backup(self, custody: str) -> m.Backup | None:
        """The backup that this custody kept. Its own folder names it just as well."""
        return cast(m.Backup | None, self._send(m.ReadBackup(custody)))
