"""Reassembles a reply from the bytes of an OpenAI stream, however they are split."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from .kinds import CUT_OFF, STREAM_ERROR

# Far above any real reply (about 250,000 tokens), and it keeps an endless one out of memory.
MAX_SIZE = 1_000_000
_CALL_OVERHEAD = 200
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class NoReply(Exception):
    """The request did not end in a finished reply. `kind` says how."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


class ToolCall(NamedTuple):
    """A call of a tool in a reply."""

    id: str = ""
    name: str = ""
    arguments: str = ""


class Reply(NamedTuple):
    """A reply, put together from its pieces."""

    content: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    finish_reason: str = ""
    tokens: int = 0


class StreamParser:
    """Parses a streamed reply. Call `feed` until `done` or the body's end, then `finish`."""

    def __init__(self) -> None:
        self.done = False
        self.pieces = 0
        self._unended = b""
        self._after_cr = False
        self._event = b""
        self._data = b""
        self._stray = b""
        self._size = 0
        self._content: list[str] = []
        self._reasoning: list[str] = []
        self._calls: dict[int, ToolCall] = {}
        self._finish_reason = ""
        self._tokens = 0

    def feed(self, data: bytes) -> None:
        """Takes the next bytes of the response's body."""
        if not data:
            return
        # A CR ends a line at once, so the LF of a CRLF may be all that is left of one.
        skip = self._after_cr and data.startswith(b"\n")
        self._after_cr = data.endswith(b"\r")
        text = self._unended + data[skip:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        *lines, self._unended = text.split(b"\n")
        for line in lines:
            if not self.done:
                self._read_line(line)
        if len(self._unended) + len(self._data) + self._size > MAX_SIZE:
            raise NoReply(STREAM_ERROR, f"the reply is longer than {MAX_SIZE:,} characters")

    def finish(self, whole_body: bool = False) -> Reply:
        """The finished reply. `whole_body` says that HTTP's own framing proved the body's end."""
        last_line = self._unended.split(b":", 1)[-1].strip()
        if not self.done and (whole_body or b"[DONE]" in (last_line, self._data.strip())):
            self.feed(b"\n\n\n")
        if self._stray and not self.pieces and not self._finish_reason:
            raise NoReply(STREAM_ERROR, f"not an event stream: {_text(self._stray)}")
        if not self._finish_reason:
            raise NoReply(CUT_OFF, "the stream ended before any finish_reason")
        if not self.done and not whole_body:
            raise NoReply(CUT_OFF, "the stream ended before [DONE]")
        return self.so_far()

    def so_far(self) -> Reply:
        """As much of the reply as has come."""
        return Reply(
            content="".join(self._content),
            reasoning="".join(self._reasoning),
            calls=tuple(call for _, call in sorted(self._calls.items())),
            finish_reason=self._finish_reason,
            # Without a usage chunk, a piece is the nearest thing to a token.
            tokens=self._tokens or self.pieces,
        )

    def _read_line(self, line: bytes) -> None:
        if line.startswith(_BYTE_ORDER_MARK):
            line = line[len(_BYTE_ORDER_MARK) :]
        field, _, value = line.partition(b":")
        if not line:
            event, data = self._event, self._data.strip()
            self._event = self._data = b""
            if event == b"error":
                raise NoReply(STREAM_ERROR, _text(data))
            if data:
                self._read_event(data)
        elif field == b"data":
            self._data += value + b"\n"
        elif field == b"event":
            self._event = value.strip()
        elif field == b"error":  # older llama.cpp
            raise NoReply(STREAM_ERROR, _text(value.strip()))
        elif field not in (b"", b"id", b"retry"):
            self._stray = (self._stray + line)[:500]

    def _read_event(self, data: bytes) -> None:
        if data == b"[DONE]":
            self.done = True
            return
        try:
            chunk = json.loads(_text(data))
            if chunk.get("error") or chunk.get("object") == "error":
                raise NoReply(STREAM_ERROR, _text(data))
            self._tokens = int((chunk.get("usage") or {}).get("completion_tokens") or self._tokens)
            for choice in chunk.get("choices") or ():
                if not choice.get("index"):
                    self._read_choice(choice)
        except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
            raise NoReply(STREAM_ERROR, f"not a chat chunk: {_text(data)}") from None

    def _read_choice(self, choice: dict[str, Any]) -> None:
        delta = choice.get("delta") or {}
        size_before = self._size
        content = delta.get("content") or choice.get("text")  # `/completions` has no delta
        if content:
            self._content.append(self._kept(content))
        reasoning = delta.get("reasoning_content") or delta.get("reasoning")
        if reasoning:
            self._reasoning.append(self._kept(reasoning))
        for piece in delta.get("tool_calls") or ():
            self._read_call(piece)
        self.pieces += self._size > size_before
        self._finish_reason = str(choice.get("finish_reason") or self._finish_reason)
        if self._finish_reason in ("abort", "error"):
            raise NoReply(STREAM_ERROR, f"finish_reason is {self._finish_reason}")

    def _read_call(self, piece: dict[str, Any]) -> None:
        index = self._index_of(piece)
        if index not in self._calls:
            self._size += _CALL_OVERHEAD
        call = self._calls.get(index, ToolCall())
        function = piece.get("function") or {}
        name = function.get("name")
        self._calls[index] = ToolCall(
            id=call.id or self._kept(piece.get("id")),
            # Some servers repeat the name in every piece, and some split it.
            name=call.name if name == call.name else call.name + self._kept(name),
            arguments=call.arguments + self._kept(function.get("arguments")),
        )

    def _index_of(self, piece: dict[str, Any]) -> int:
        if piece.get("index") is not None:
            return int(piece["index"])
        if not self._calls:
            return 0
        last = max(self._calls)
        return last + 1 if piece.get("id") and piece["id"] != self._calls[last].id else last

    def _kept(self, value: object) -> str:
        """`value` as text, counted against the size limit. Arguments may come already parsed."""
        text = value if isinstance(value, str) else "" if value is None else json.dumps(value)
        self._size += len(text)
        return text


def _text(data: bytes) -> str:
    return data.decode("utf-8", "replace")
