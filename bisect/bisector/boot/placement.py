"""Takes the files and the toggles' commands from one setup to the next."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from bisector.boot.setup import Estate, Setup
from bisector.custody.lease import Lease
from bisector.model.errors import Declined, Stop
from bisector.remote.keeper.actions import Exec, Owe, Settle, Write
from bisector.toggles.toggle import FileId


class Placement:
    """The setup that is on the hosts' disks, whatever the services run on."""

    def __init__(self, estate: Estate, lease: Lease) -> None:
        self._estate = estate
        self._lease = lease
        self.setup = Setup()  # what is in place, or may partly be

    def put(self, setup: Setup, validations: Sequence[tuple[str, Exec]]) -> str | None:
        """Returns why a command or a validation refused it, if one did."""
        before = self.setup
        self._revert(keep={name for name, each in setup.commands.items() if each.repeatable})
        self.setup = replace(setup, files=self.setup.files)
        is_applied = False
        try:
            self._apply(setup)
            is_applied = True
            self._validate(validations)
        except Declined as refusal:
            if refusal.reason != "failed":
                raise
            if is_applied:
                self._refuse_if_invalid_as_found(validations)
            # A service that restarts by itself now must not meet the refused files.
            self._write({} if setup.commands or before.commands else before.files)
            return str(refusal)
        return None

    def _validate(self, validations: Sequence[tuple[str, Exec]]) -> None:
        for host, validation in validations:
            self._lease.do(host, validation)

    def _refuse_if_invalid_as_found(self, validations: Sequence[tuple[str, Exec]]) -> None:
        """A flip must not be blamed for what someone has broken elsewhere."""
        self._revert(keep=())
        self._write({})
        self.setup = replace(self.setup, commands={}, trees=())
        try:
            self._validate(validations)
        except Declined as refusal:
            if refusal.reason != "failed":
                raise
            raise Stop(
                "invalid", f"`validate` fails even with nothing flipped. {refusal}\nMend that."
            ) from refusal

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
            self._lease.do(commands.host, Owe(name, commands.revert), *commands.prepare)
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
