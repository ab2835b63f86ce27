"""Looks at a host. A reader has no way to ask the keeper for a change."""

import posixpath
from collections.abc import Sequence
from typing import cast

from bisector.hosts.link import Link
from bisector.remote.keeper import messages as m
from bisector.remote.keeper.actions import LogMark, Source


class Reader:
    """Each method rides out a short drop of the link. `Reader(Link(spec))` makes one."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.name = link.spec.name

    def about(self) -> m.About:
        return cast(m.About, self._link.read(m.Hello()))

    def file(self, path: str) -> m.FileSeen:
        return cast(m.FileSeen, self._link.read(m.ReadFile(path)))

    def real_folder(self, path: str) -> str:
        return cast(str, self._link.read(m.RealFolder(path)))

    def holder(self, locks: Sequence[str]) -> str | None:
        return cast(str | None, self._link.read(m.Holder(tuple(locks))))

    def examine(
        self, source: Source, patterns: Sequence[m.Pattern] = (), keep: int = 65536
    ) -> m.Output:
        request = m.Examine(source, tuple(patterns), keep)
        return cast(m.Output, self._link.read(request, source.timeout))

    def mark_log(self, path: str) -> LogMark | None:
        return cast(LogMark | None, self._link.read(m.MarkLog(path)))

    def output_of(self, pid: int, log: str) -> str:
        return cast(str, self._link.read(m.OutputOf(pid, log)))

    def spawned(self, custody: str, name: str) -> int | None:
        return cast(int | None, self._link.read(m.Spawned(custody, name)))

    def tree(self, pid: int | None, variables: Sequence[str]) -> tuple[m.ProcessSeen, ...]:
        return cast(tuple[m.ProcessSeen, ...], self._link.read(m.Tree(pid, tuple(variables))))

    def custody(self, epoch: str) -> str:
        return posixpath.join(self.about().custodies, epoch)

    def backup(self, custody: str) -> m.Backup | None:
        """The backup that this custody kept. Its own folder names it just as well."""
        return cast(m.Backup | None, self._link.read(m.ReadBackup(custody)))
