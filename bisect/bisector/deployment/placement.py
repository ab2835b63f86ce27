"""Takes the files and the toggles' commands from one patch to the next."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from bisector.deployment.lease import Lease
from bisector.model.errors import Declined, Stop
from bisector.remote.keeper.actions import Exec, Owe, Settle, Write
from bisector.targets.patch import Patch, Snapshot
from bisector.toggles.toggle import FileId, Reversible


class Placement:
    """The patch that is on the hosts' disks, whatever the services run on."""

    def __init__(self, snapshot: Snapshot, lease: Lease) -> None:
        self._snapshot = snapshot
        self._lease = lease
        self.patch = Patch()  # what is in place, or may partly be
        self.at_once: dict[str, Reversible] = {}  # commands that act on the running services

    def put(self, patch: Patch, validations: Sequence[tuple[str, Exec]]) -> str | None:
        """Puts a patch on disk, without its `at_once` flips. Returns why it was refused, if so."""
        before, patch = self.patch, self._snapshot.early(patch)
        self._revert(keep={name for name, each in patch.commands.items() if each.repeatable})
        self.patch = replace(patch, files=self.patch.files)
        is_applied = False
        try:
            self._apply(patch)
            is_applied = True
            self._validate(validations)
        except Declined as refusal:
            if refusal.reason != "failed":
                raise
            if is_applied:
                self._refuse_if_invalid_as_found(validations)
            # A service that restarts by itself now must not meet the refused files.
            self._write({} if patch.commands or before.commands else before.files)
            return str(refusal)
        return None

    def add_at_once(self, patch: Patch, validations: Sequence[tuple[str, Exec]]) -> None:
        """Makes the patch's `at_once` flips. Raises Declined if one of them fails."""
        commands = {n: each for n, each in patch.commands.items() if n in self._snapshot.at_once}
        is_edit = patch.files != self.patch.files
        self.at_once |= commands
        self._run(commands, patch.files if is_edit else None)
        self._validate(validations if is_edit else ())

    def remove_at_once(self, are_up: bool) -> None:
        """Takes the `at_once` flips back. Their commands wait until the services are up."""
        if self.patch.early_files not in (None, self.patch.files):
            self._write(self.patch.early_files or {})
        for name in reversed(list(self.at_once)) if are_up else ():
            self._lease.do(self.at_once[name].host, Settle(name))
            del self.at_once[name]

    def _validate(self, validations: Sequence[tuple[str, Exec]]) -> None:
        for host, validation in validations:
            self._lease.do(host, validation)

    def _refuse_if_invalid_as_found(self, validations: Sequence[tuple[str, Exec]]) -> None:
        """Stops if `validate` also fails as found, so that no flip is blamed for that."""
        self._revert(keep=())
        self._write({})
        self.patch = replace(self.patch, commands={}, trees=())
        try:
            self._validate(validations)
        except Declined as refusal:
            if refusal.reason != "failed":
                raise
            raise Stop(
                "invalid", f"`validate` fails even with nothing flipped. {refusal}\nMend that."
            ) from refusal

    def _revert(self, keep: Collection[str]) -> None:
        due = [item for item in self.patch.commands.items() if item[0] not in keep]
        if due:
            self._write({})  # as in a restore: a revert may read the files
        for name, commands in reversed(due):
            self._lease.do(commands.host, Settle(name))

    def _apply(self, patch: Patch) -> None:
        if patch.trees:
            self._write({})
        self._run(patch.commands, patch.files)

    def _run(
        self, every: Mapping[str, Reversible], files: Mapping[FileId, bytes | None] | None
    ) -> None:
        """Runs toggles' commands, each after its undo is owed, with `files` written between."""
        for name, commands in every.items():
            self._lease.do(commands.host, Owe(name, commands.revert), *commands.prepare)
        if files is not None:
            self._write(files)
        for commands in every.values():
            try:
                self._lease.do(commands.host, *commands.apply)
            except Declined as refusal:
                if refusal.reason == "failed":
                    self._lease.do(commands.host, *commands.always)
                raise
            self._lease.do(commands.host, *commands.always)

    def _write(self, files: Mapping[FileId, bytes | None]) -> None:
        touched = sorted({*self.patch.files, *files})
        self.patch = replace(self.patch, files=files)
        for file in touched:
            self._lease.do(file.host, Write(file.path, files.get(file, self._snapshot.files[file])))

    def verify(self) -> None:
        """Raises unless the lease stands and the files are as we left them."""
        try:
            self._lease.verify(self._snapshot.hashes(self.patch))
        except Declined as refusal:
            if refusal.reason == "edited" and self.patch.commands:
                hint = "If a toggle's own command made that edit, use `find` and `replace` instead."
                raise Declined(refusal.reason, f"{refusal}\n{hint}") from refusal
            raise
