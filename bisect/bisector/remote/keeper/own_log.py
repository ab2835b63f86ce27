"""The keeper's own log of a custody, and the receipt that it leaves when it has finished one.

Both outlast the custody: a keeper may restore at night, and be asked about it in the morning.
"""

from __future__ import annotations

import dataclasses
import os
import time
from contextlib import suppress

from . import disk, excerpts, wire
from .layout import own_log_of, receipt_of
from .messages import Receipt

_SENT = 256 << 10  # bytes of the log's end


def open_log(custody: str) -> int:
    """A descriptor that appends to the log."""
    path = own_log_of(custody)
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)


def write(custody: str, text: str) -> None:
    """Adds a line. One that the disk refuses is dropped, so that it cannot hold up a restore."""
    line = f"{time.strftime('%Y-%m-%d %H:%M:%S')} [{os.getpid()}] {text}\n"
    with suppress(OSError), open(open_log(custody), "ab") as file:
        file.write(line.encode("utf-8", "replace"))


def leave_receipt(custody: str, receipt: Receipt) -> None:
    """Writes a custody's receipt. On a full disk it stays empty, which still means finished."""
    path = receipt_of(custody)
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        try:
            disk.replace(path, wire.encode(receipt))
        except OSError:
            disk.mark(path)


def read_receipt(custody: str) -> Receipt:
    """The receipt, if there is one, and in any case the end of the log."""
    data = disk.read(receipt_of(custody))
    if data:
        receipt: Receipt = wire.decode(data)
    elif data is None:
        receipt = Receipt()
    else:
        receipt = Receipt(True, notes=("The keeper's disk was too full to record what it saw.",))
    log = (disk.read(own_log_of(custody)) or b"").decode("utf-8", "replace")
    return dataclasses.replace(receipt, log=excerpts.end_of(log, _SENT))


def drop(custody: str) -> None:
    """Deletes a custody's receipt and log."""
    for path in (receipt_of(custody), own_log_of(custody)):
        disk.remove(path)
