"""What a conversation says: built-in errands, or the continuation of a user's own request."""

from __future__ import annotations

import json
import random
import re
from typing import Any, NamedTuple

from .config import EXPECT, Config, is_greedy
from .judge import call_problem
from .kinds import DIFFERS
from .stream import Reply

# Room for a reasoning model to think before a call, and an end to one that never stops.
DEFAULT_MAX_TOKENS = 1024


class _Errand(NamedTuple):
    """A built-in question, and the tool that answers it."""

    tool: str
    purpose: str
    parameter: str
    question: str


_ERRANDS = (
    _Errand("get_order", "Look up an order", "order_id", "Where is order A-{}?"),
    _Errand("read_file", "Read a text file", "path", "What does /srv/notes/{}.txt say?"),
    _Errand("count_stock", "Count an item in stock", "sku", "How many of SKU-{} are left?"),
    _Errand("get_ticket", "Fetch a support ticket", "ticket_id", "Who owns ticket T-{}?"),
)
_PHRASINGS = ("{question} Use {tool}.", "Call {tool} to find out: {question}")
_TOOLS = [
    {
        "type": "function",
        "function": {
            "name": errand.tool,
            "description": errand.purpose,
            "parameters": {
                "type": "object",
                "properties": {errand.parameter: {"type": "string"}},
                "required": [errand.parameter],
            },
        },
    }
    for errand in _ERRANDS
]


def revisits(config: Config) -> dict[int, int]:
    """For each conversation that opens as an earlier one did, the number of that one."""
    total = config.conversations
    wanted = max(1, round(config.revisit * total)) if config.revisit else 0
    fresh = max(1, total - wanted)
    return {number: number % fresh for number in range(fresh, total)}


class Dialogue:
    """The requests of conversation `number`. The same seed and number give the same words.

    If it revisits conversation `like`, it opens as that one does, and then goes its own way.
    """

    def __init__(self, config: Config, number: int, like: int | None = None) -> None:
        self._config = config
        opener = number if like is None else like
        self._random = random.Random(f"{config.seed}/{opener}")
        self._line = self._own_request(opener) if config.requests else self._errand_request()
        if like is not None:
            self._random = random.Random(f"{config.seed}/{number}")

    def expected(self) -> re.Pattern[str] | None:
        """What the reply to its opening must hold, if its line says."""
        return re.compile(self._line[EXPECT]) if EXPECT in self._line else None

    def opening(self) -> dict[str, Any]:
        """The conversation's first request."""
        config = self._config
        request: dict[str, Any] = {"model": config.model, "stream_options": {"include_usage": True}}
        request.update((key, value) for key, value in self._line.items() if key != EXPECT)
        if DIFFERS in config.fails_if and is_greedy(request):
            request["temperature"] = 0
        if config.max_tokens and not request.keys() & {"max_tokens", "max_completion_tokens"}:
            request["max_tokens"] = config.max_tokens
        return {**request, "model": config.model, "stream": True}

    def after(self, request: dict[str, Any], reply: Reply) -> dict[str, Any] | None:
        """The request that follows `reply`, or None if there is nothing more to say."""
        # Servers refuse a history with a broken call in it, which would look like their fault.
        usable = bool(reply.calls) and not any(call_problem(request, c) for c in reply.calls)
        if self._config.requests:
            if not usable or "messages" not in request:
                return None
            added = self._tool_exchange(reply)
        elif usable:
            # Some chat templates refuse a user's turn straight after a tool's.
            added = [*self._tool_exchange(reply), _says("assistant", "Done."), self._question()]
        else:
            added = [_says("assistant", reply.content or "Sorry."), self._question()]
        return {**request, "messages": [*request["messages"], *added]}

    def _own_request(self, number: int) -> dict[str, Any]:
        # Each run starts somewhere else, so that a long file is covered over several runs.
        requests = self._config.requests
        first = random.Random(self._config.seed).randrange(len(requests))
        return requests[(first + number) % len(requests)]

    def _errand_request(self) -> dict[str, Any]:
        # The part that varies comes first, to miss prefix caches that outlive a restart.
        system = f"Desk {self._random.getrandbits(48):x}. Answer each question by calling a tool."
        return {
            "messages": [_says("system", system), self._question()],
            "tools": _TOOLS,
            "max_tokens": self._config.max_tokens or DEFAULT_MAX_TOKENS,
        }

    def _question(self) -> dict[str, Any]:
        errand = self._random.choice(_ERRANDS)
        question = errand.question.format(self._random.randrange(10_000, 100_000))
        phrasing = self._random.choice(_PHRASINGS)
        return _says("user", phrasing.format(question=question, tool=errand.tool))

    def _tool_exchange(self, reply: Reply) -> list[dict[str, Any]]:
        calls = [
            {
                "id": call.id or f"{self._random.getrandbits(36):09x}",
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments or "{}"},
            }
            for call in reply.calls
        ]
        result = json.dumps({"status": "ok", "value": self._random.randrange(1000)})
        asked = {**_says("assistant", reply.content), "tool_calls": calls}
        if reply.reasoning:  # thinking models want it back with the call
            asked["reasoning_content"] = reply.reasoning
        return [asked, *({**_says("tool", result), "tool_call_id": call["id"]} for call in calls)]


def _says(role: str, content: str) -> dict[str, Any]:
    return {"role": role, "content": content}
