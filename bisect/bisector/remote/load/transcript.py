"""Evidence of how conversations went: small, and free of the headers' secrets."""

from __future__ import annotations

import json
from typing import Any

from .conversation import Exchange, Trouble
from .stream import Reply

_MESSAGES = 6
_CALLS = 4
_TEXT_LENGTH = 1000
_BEFORE_A_DIFFERENCE = 200
# Hiding a header value such as "1" would only garble the text.
_SHORTEST_SECRET = 6


class Transcriber:
    """Writes requests and replies down for a result."""

    def __init__(self, headers: dict[str, str]) -> None:
        words = {word for value in headers.values() for word in value.split()} - {"Bearer"}
        secrets = (word for word in words if len(word) >= _SHORTEST_SECRET)
        self._secrets = sorted(secrets, key=len, reverse=True)

    def transcript(self, trouble: Trouble) -> dict[str, Any]:
        """A short record of the request and the reply that had this trouble."""
        round_number, request, reply = trouble.exchange
        return {
            "kind": trouble.flaw.kind,
            "detail": self._shown(trouble.flaw.detail),
            "round": round_number,
            "messages": [
                {"role": self._shown(message.get("role")), "content": self._content(message)}
                for message in _messages(request)[-_MESSAGES:]
            ],
            "reply": self._parts(reply),
            **({"alone": self._parts(trouble.alone)} if trouble.alone else {}),
        }

    def example(self, failure: Trouble | None, good: Exchange | None) -> dict[str, Any]:
        """One failing reply and one good one, each as a plain text. Either may be missing."""
        if failure and failure.alone:
            good = failure.exchange._replace(reply=failure.alone)
        exchanges = {"failing": failure and failure.exchange, "good": good}
        texts = {key: self._hidden(_text(each.reply)) for key, each in exchanges.items() if each}
        # Where two long replies part must not be what is cut out of them.
        shared = _shared_start(*texts.values()) if failure and good else 0
        skip = max(0, shared - _BEFORE_A_DIFFERENCE)
        example: dict[str, Any] = {
            key: {
                "prompt": self._content(_messages(each.request)[-1]),
                "reply": self._shown("[...] " * bool(skip) + texts[key][skip:]),
            }
            for key, each in exchanges.items()
            if each
        }
        if failure:
            example["failing"].update(
                kind=failure.flaw.kind, detail=self._shown(failure.flaw.detail)
            )
        if good:
            example["good"]["alone"] = bool(failure and failure.alone)
        return example

    def _parts(self, reply: Reply) -> dict[str, Any]:
        return {
            "content": self._shown(reply.content),
            "reasoning": self._shown(reply.reasoning),
            "tool_calls": [
                {"name": self._shown(call.name), "arguments": self._shown(call.arguments)}
                for call in reply.calls[:_CALLS]
            ],
            "finish_reason": self._shown(reply.finish_reason),
        }

    def _content(self, message: dict[str, Any]) -> str:
        return self._shown(message.get("content") or message.get("tool_calls") or "")

    def _shown(self, value: object) -> str:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        # A stream can hold half a surrogate pair, which no UTF-8 file can.
        text = self._hidden(text).encode("utf-8", "replace").decode()
        if len(text) <= _TEXT_LENGTH:
            return text
        return f"{text[: _TEXT_LENGTH // 2]} [...] {text[-_TEXT_LENGTH // 2 :]}"

    def _hidden(self, text: str) -> str:
        for secret in self._secrets:  # a server may quote the key that it refuses
            text = text.replace(secret, "[hidden]")
        return text


def _messages(request: dict[str, Any]) -> list[dict[str, Any]]:
    return request.get("messages") or [{"role": "prompt", "content": request["prompt"]}]


def _shared_start(one: str, other: str) -> int:
    return next(
        (n for n, (a, b) in enumerate(zip(one, other)) if a != b), min(len(one), len(other))
    )


def _text(reply: Reply) -> str:
    thought = reply.reasoning and f"(thinks: {reply.reasoning})"
    calls = (f"(calls {call.name} with {call.arguments})" for call in reply.calls)
    return "\n".join(filter(None, (thought, reply.content, *calls)))
