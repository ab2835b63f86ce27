"""Events as lines of journal.jsonl."""

import dataclasses
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from bisector.journal.events import EVENTS, FORMAT, TAGS, Event, Opened
from bisector.journal.redaction import Redactor
from bisector.journal.state import State
from bisector.model.errors import UsageError

# The fields that hold free text. Names are left alone: the campaign depends on them.
_TEXT = frozenset(
    (
        *("detail", "message", "diff", "question", "claim", "repo", "note", "unobserved"),
        *("label", "found", "flipped", "values", "commands", "reverts"),
        *("text", "prompt", "lines", "facts", "subjects"),
    )
)
_SUM = b', "crc": '

AnEvent = TypeVar("AnEvent", bound=Event)


def encode(at: float, event: Event, redact: Redactor) -> bytes:
    """An event as one line, with its secrets hidden and a checksum at its end."""
    fields = msgspec.to_builtins(_redacted(event, redact, is_text=False))
    body = json.dumps({"event": TAGS[type(event)], "at": round(at, 3), **fields})[:-1].encode()
    return b"%s%s%d}\n" % (body, _SUM, zlib.crc32(body))


def decode(line: bytes) -> tuple[float, Event]:
    """The time and the event in a line. Raises ValueError unless it is just as it was written."""
    fields = json.loads(line)
    if not isinstance(fields, dict) or fields.get("crc") != zlib.crc32(line.rpartition(_SUM)[0]):
        raise ValueError("its checksum is wrong")
    if fields["event"] not in EVENTS or fields.get("format", FORMAT) > FORMAT:
        raise UsageError("This campaign was made by a newer bisect. Open it with that one.")
    return fields["at"], msgspec.convert(fields, EVENTS[fields["event"]])


def redacted(event: AnEvent, redact: Redactor) -> AnEvent:
    """The event as a journal would give it back."""
    return msgspec.convert(json.loads(encode(0.0, event, redact)), type(event))


def _redacted(value: Any, redact: Redactor, is_text: bool) -> Any:
    """Goes by the fields that events declare, never by a mapping's keys, which users choose."""
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        return {name: _redacted(getattr(value, name), redact, name in _TEXT) for name in names}
    if isinstance(value, Mapping):
        return {key: _redacted(item, redact, is_text) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item, redact, is_text) for item in value]
    if is_text and isinstance(value, str):
        return redact(value).encode("utf-8", "replace").decode()  # a file's stray bytes
    return value


def replay(path: Path) -> tuple[State | None, int]:
    """Reads a journal, but for a torn last line. Gives the state, and how many bytes that took."""
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    while lines and not lines[-1].strip():
        lines.pop()
    state, size = None, 0
    for number, line in enumerate(lines, 1):
        try:
            if not line.endswith(b"\n"):
                raise ValueError("it is cut off")
            at, event = decode(line)
            if isinstance(event, Opened):
                state = State(event)
            if state is None:
                raise ValueError("the first line is missing")
            state.take(at, event)
        except (ValueError, KeyError) as error:
            if number == len(lines):
                break
            raise UsageError(
                f"{path}:{number}: this line is damaged ({error}), so the campaign cannot go on. "
                "`bisect restore` still works. The folder's git history holds earlier copies "
                "of the journal, and `bisect run --fresh` starts again."
            ) from error
        size += len(line)
    return state, size


def read_state(path: Path) -> State:
    """The state that a journal adds up to. Raises UsageError if it records nothing."""
    state, _ = replay(path)
    if state is None:
        raise UsageError(f"{path} records nothing yet. Run the plan to begin its campaign.")
    return state
