"""Appends to a campaign's record. All text passes the redactor on its way in."""

import copy
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from logging import Logger
from typing import Any, cast

from bisector.journal import codec, git_history
from bisector.journal.events import Event, Noted, Opened
from bisector.journal.folder import Folder
from bisector.journal.redaction import Redactor
from bisector.journal.state import State
from bisector.model.clock import Clock
from bisector.model.errors import Stop
from bisector.remote.keeper.excerpts import start_of

Listener = Callable[[float, Event, State], None]

_PACK_EVERY = 25  # commits. Each holds a whole copy of the journal until it is packed


class Journal:
    """A campaign's record, open for any thread to add to. The caller holds the folder's lock."""

    def __init__(
        self, folder: Folder, clock: Clock, redact: Redactor, listener: Listener, log: Logger
    ) -> None:
        self.folder = folder
        self.log = log
        self.redact = redact
        self._clock = clock
        self._listener = listener
        self._state, self._size = codec.replay(folder.journal)
        self._failed = False
        self._commits = 0
        self._git_trouble: str | None = None
        self.lock = threading.RLock()  # whoever holds it sees no event arrive
        self.replica = ""
        self._whole = self

    def of(self, replica: str) -> "Journal":
        """The same record, with this replica's name put on each event that has room for it."""
        view = copy.copy(self._whole)
        view.replica = replica
        return view

    @property
    def is_open(self) -> bool:
        """Whether it has its first event."""
        return self._whole._state is not None

    @property
    def state(self) -> State:
        """What its events add up to."""
        assert self._whole._state is not None
        return self._whole._state

    def add(self, event: Event) -> None:
        """Records an event, and tells the listener. Raises Stop when the disk first refuses."""
        if self.replica and hasattr(event, "replica"):
            event = replace(cast(Any, event), replica=self.replica)
        with self.lock:
            self._whole._add(event)

    def _add(self, event: Event) -> None:
        line = codec.encode(self._clock.now(), event, self.redact)
        at, event = codec.decode(line)  # so that this run knows just what a resume would
        self.log.info("%s", "Opened" if isinstance(event, Opened) else start_of(repr(event), 600))
        if isinstance(event, Opened):
            self._state = State(event)
        self.state.take(at, event)
        try:
            if not self._failed:  # a gap would be worse than an early end
                self._append(line)
        except OSError as error:
            self._failed = True
            raise Stop(
                "disk", f"{self.folder.journal} cannot be written ({error.strerror}). Make room."
            ) from error
        finally:
            self._listener(at, event, self.state)

    def add_if_possible(self, event: Event) -> None:
        """Like `add`, but only logs a failure, so that nothing holds up a restore."""
        try:
            self.add(event)
        except Exception:
            self.log.exception("%s was not recorded", type(event).__name__)

    def _append(self, line: bytes) -> None:
        descriptor = os.open(self.folder.journal, os.O_WRONLY | os.O_CREAT, 0o600)
        with open(descriptor, "wb") as file:
            file.truncate(self._size)  # drops a torn line
            file.seek(self._size)
            file.write(line)
            file.flush()
            os.fsync(descriptor)
        self._size += len(line)

    def evidence(self, name: str, text: str) -> str | None:
        """Saves some output, redacted. Gives its path, or None if it is empty or has no room."""
        file = self.folder.path / "evidence" / name
        try:
            if text.strip():
                file.parent.mkdir(parents=True, exist_ok=True)
                with self.lock:  # git would trip over a file that changes as it reads
                    file.write_text(self.redact(text), encoding="utf-8", errors="replace")
                return f"evidence/{name}"
        except OSError:
            self.log.exception("%s was not written", file)
        return None

    def commit(self, message: str, pack: bool = False) -> None:
        """Adds a commit to the folder's git history, and packs that history now and then."""
        with self.lock:
            self._whole._commit(message, pack)

    def _commit(self, message: str, pack: bool) -> None:
        self._commits += 1
        pack = pack or not self._commits % _PACK_EVERY
        trouble = git_history.commit(self.folder.path, message, pack)
        if trouble and not self._git_trouble:
            self.add_if_possible(Noted(f"The git checkpoint failed: {trouble}", warning=True))
        self._git_trouble = trouble
