"""Messages as lines of JSON, on the link and on disk."""

from __future__ import annotations

import base64
import dataclasses
import json
from typing import Any

from . import actions as a
from . import messages as m

# The tag of each message. Custodies on hosts hold these, so a tag never changes with its class.
TYPES: dict[str, type] = {
    "Exec": a.Exec,
    "Spawn": a.Spawn,
    "Kill": a.Kill,
    "Write": a.Write,
    "Owe": a.Owe,
    "Forgive": a.Forgive,
    "Settle": a.Settle,
    "Fetch": a.Fetch,
    "LogMark": a.LogMark,
    "LogFile": a.LogFile,
    "Text": a.Text,
    "Probe": a.Probe,
    "Await": a.Await,
    "Launch": a.Launch,
    "Halt": a.Halt,
    "Confirm": a.Confirm,
    "Vouch": a.Vouch,
    "Doubt": a.Doubt,
    "Tries": a.Tries,
    "Attempt": a.Attempt,
    "Watched": a.Watched,
    "Undo": a.Undo,
    "Hello": m.Hello,
    "About": m.About,
    "ReadFile": m.ReadFile,
    "FileSeen": m.FileSeen,
    "RealFolder": m.RealFolder,
    "Holder": m.Holder,
    "Pattern": m.Pattern,
    "Tally": m.Tally,
    "Examine": m.Examine,
    "Seen": m.Output,
    "MarkLog": m.MarkLog,
    "OutputOf": m.OutputOf,
    "Spawned": m.Spawned,
    "Tree": m.Tree,
    "ProcessSeen": m.ProcessSeen,
    "ReadBackup": m.ReadBackup,
    "Backup": m.Backup,
    "ReadReceipt": m.ReadReceipt,
    "Receipt": m.Receipt,
    "DropReceipt": m.DropReceipt,
    "Arm": m.Arm,
    "Prove": m.Prove,
    "Mirror": m.Mirror,
    "Renew": m.Renew,
    "ReadTurn": m.ReadTurn,
    "Do": m.Do,
    "Verify": m.Verify,
    "Restore": m.Restore,
    "Restored": m.Restored,
    "Hold": m.Hold,
    "Release": m.Release,
    "Keep": m.Keep,
    "Refusal": m.Refusal,
}
_TAGS = {kind: tag for tag, kind in TYPES.items()}
HEARTBEAT = b"\n"  # sent while a request takes its time, so that silence means a dead link
REPLY = b"reply "
# The fields that a summary shows.
_LOGGED = frozenset(
    (
        *("actions", "action", "source", "program", "start", "stop", "label", "name", "path"),
        *("url", "undo", "only", "again", "owe", "code", "size", "problem", "missing", "kind"),
        *("message", "held", "done", "failed", "problems", "notes", "pid", "traceback"),
        *("waiting", "count"),
    )
)
_NIL = (None, "", ())


def encode(message: object) -> bytes:
    """A message as one line of JSON."""
    return json.dumps(_pack(message)).encode("ascii") + b"\n"


def decode(line: bytes | str) -> Any:
    """The message in a line that `encode` wrote."""
    return _unpack(json.loads(line))


def summary(message: object) -> str:
    """One line for a log. It leaves out contents, environments, scripts and output."""
    if isinstance(message, tuple):
        return f"[{', '.join(map(summary, message))}]"
    if not dataclasses.is_dataclass(message):
        return repr(message)
    told = (f"{k}={summary(v)}" for k, v in vars(message).items() if k in _LOGGED and v not in _NIL)
    return f"{type(message).__name__}({', '.join(told)})"


def _pack(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"is": "bytes", "base64": base64.b64encode(value).decode("ascii")}
    if isinstance(value, (tuple, list)):
        return [_pack(item) for item in value]
    if isinstance(value, dict):
        return {"is": "dict", "items": {key: _pack(item) for key, item in value.items()}}
    if dataclasses.is_dataclass(value):
        return {"is": _TAGS[type(value)], **{k: _pack(v) for k, v in vars(value).items()}}
    return value


def _unpack(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(_unpack(item) for item in value)
    if not isinstance(value, dict):
        return value
    kind = value.pop("is")
    if kind == "bytes":
        return base64.b64decode(value["base64"])
    if kind == "dict":
        return {key: _unpack(item) for key, item in value["items"].items()}
    return TYPES[kind](**{key: _unpack(item) for key, item in value.items()})
