"""Evidence of a conversation that went wrong: small, and free of the headers' secrets."""

from __future__ import annotations

import json
from typing import Any

from .judge import Flaw
from .stream import Reply

_MESSAGES = 6
_CALLS = 4
_TEXT_LENGTH = 1000
# Hiding a header value such as "1" would only garble the text.
_SHORTEST_SECRET = 6


def transcript(
    flaw: Flaw, round_number: int, request: dict[str, Any], reply: Reply, headers: dict[str, str]
) -> dict[str, Any]:
    """A short record of the request and the reply that had this flaw."""
    words = {word for value in headers.values() for word in value.split()} - {"Bearer"}
    secrets = sorted((w for w in words if len(w) >= _SHORTEST_SECRET), key=len, reverse=True)

    def shown(value: object) -> str:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for secret in secrets:  # a server may quote the key that it refuses
            text = text.replace(secret, "[hidden]")
        # A stream can hold half a surrogate pair, which no UTF-8 file can.
        text = text.encode("utf-8", "replace").decode()
        if len(text) <= _TEXT_LENGTH:
            return text
        return f"{text[: _TEXT_LENGTH // 2]} [...] {text[-_TEXT_LENGTH // 2 :]}"

    return {
        "kind": flaw.kind,
        "detail": shown(flaw.detail),
        "round": round_number,
        "messages": [
            {
                "role": shown(message.get("role")),
                "content": shown(message.get("content") or message.get("tool_calls") or ""),
            }
            for message in request["messages"][-_MESSAGES:]
        ],
        "reply": {
            "content": shown(reply.content),
            "reasoning": shown(reply.reasoning),
            "tool_calls": [
                {"name": shown(call.name), "arguments": shown(call.arguments)}
                for call in reply.calls[:_CALLS]
            ],
            "finish_reason": shown(reply.finish_reason),
        },
    }
