"""Takes the files and the toggles' commands from one setup to the next."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from bisector.boot.setup import Estate, Setup
from bisector.custody.lease import Lease
from bisector.keeper.actions import Exec, Owe, Settle, Write
from bisector.model.errors import Declined
from bisector.toggles.toggle import FileId


class Placement:
    def __init__(self, estate: Estate, lease: Lease) -> None:
        self._estate = estate
        self._lease = lease
        self.setup = Setup()  # what is in place, or may partly be

    def put(self, setup: Setup, validations: Sequence[tuple[str, Exec]]) -> str | None:
        """Returns why a command or a validation refused it, if one did."""
        before = self.setup
        self._revert(keep={name for name, each in setup.commands.items() if each.repeatable})
        self.setup = replace(setup, files=self.setup.files)
        try:
            self._apply(setup)
            for host, validation in validations:
                self._lease.do(host, validation)
        except Declined as refusal:
            if refusal.reason != "failed":
                raise
            # A service that restarts by itself now must not meet the refused files.
            self._write({} if setup.commands or before.commands else before.files)
            return str(refusal)
        return None

    def _revert(self, keep: Collection[str]) -> None:
        due = [item for item in self.setup.commands.items() if item[0] not in keep]
        if due:
            self._write({})  # as in a restore: a revert may read the files
        for name, commands in reversed(due):
            self._lease.do(commands.host, Settle(name))

    def _apply(self, setup: Setup) -> None:
        if setup.trees:
            self._write({})
        for name, commands in setup.commands.items():
            self._lease.do(commands.host, Owe(name), *commands.prepare)
        self._write(setup.files)
        for commands in setup.commands.values():
            try:
                self._lease.do(commands.host, *commands.apply)
            except Declined as refusal:
                if refusal.reason == "failed":
                    self._lease.do(commands.host, *commands.always)
                raise
            self._lease.do(commands.host, *commands.always)

    def _write(self, files: Mapping[FileId, bytes | None]) -> None:
        touched = sorted({*self.setup.files, *files})
        self.setup = replace(self.setup, files=files)
        for file in touched:
            self._lease.do(file.host, Write(file.path, files.get(file, self._estate.files[file])))

    def verify(self) -> None:
        """Raises unless the lease stands and the files are as we left them."""
        try:
            self._lease.verify(self._estate.hashes(self.setup))
        except Declined as refusal:
            if refusal.reason == "edited" and self.setup.commands:
                hint = "If a toggle's own command made that edit, use `find` and `replace` instead."
                raise Declined(refusal.reason, f"{refusal}\n{hint}") from refusal
            raise
