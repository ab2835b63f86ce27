"""debug.log: every request to a host, every event and every exception, for finding out later."""

import logging
import sys
from collections import deque
from logging.handlers import RotatingFileHandler
from pathlib import Path

from bisector.journal.redaction import Redactor

_MOST_BYTES = 20 << 20  # in each of two files
_MOST_WAITING = 2000  # lines, while there is no folder yet


class _File(RotatingFileHandler):
    """The log's file, which rotates."""

    def handleError(self, record: logging.LogRecord) -> None:
        """Drops a line that the disk refuses: logging must not stand in the way of a restore."""
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)


class _Redacting(logging.Formatter):
    """Formats a line, and hides the secrets in it."""

    def __init__(self, redact: Redactor) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._redact = redact

    def format(self, record: logging.LogRecord) -> str:
        return self._redact(super().format(record))


class DebugLog(logging.Logger):
    """One command's logger. It stands outside Python's tree of loggers, so campaigns never mix."""

    def __init__(self, redact: Redactor) -> None:
        super().__init__("bisect")
        self._formatter = _Redacting(redact)
        self._waiting: deque[logging.LogRecord] = deque(maxlen=_MOST_WAITING)
        self.path: Path | None = None

    def write_to(self, path: Path) -> None:
        """Appends to `path` from now on, beginning with what was logged before there was one."""
        self.close()
        file = _File(path, "a", _MOST_BYTES, 1, "utf-8", delay=True, errors="backslashreplace")
        file.setFormatter(self._formatter)
        self.addHandler(file)
        self.path = path
        while self._waiting:
            self.callHandlers(self._waiting.popleft())

    def callHandlers(self, record: logging.LogRecord) -> None:
        if self.handlers:
            super().callHandlers(record)
        else:
            self._waiting.append(record)

    def close(self) -> None:
        """Closes the file. Later lines wait for the next `write_to`."""
        for handler in list(self.handlers):
            self.removeHandler(handler)
            try:
                handler.close()
            except OSError:  # its last lines did not fit on the disk
                continue
