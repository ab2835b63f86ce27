"""The stand-in for a model, and its replies in the OpenAI chat format."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from .httpd import Json, Response, json_response

CHAT_PATH = "/v1/chat/completions"
COMPLETIONS_PATH = "/v1/completions"
_CHARACTERS_A_TOKEN = 4
_PIECES = 3


class Reply(NamedTuple):
    """One reply of the simulated model: text, or a call of `tool`."""

    content: str = ""
    tool: str = ""
    arguments: str = ""
    call_id: str = ""

    @property
    def tokens(self) -> int:
        """Its length in tokens."""
        return count_tokens(self.content + self.tool + self.arguments)


def count_tokens(text: str) -> int:
    """A text's length in tokens, estimated from its characters."""
    return len(text) // _CHARACTERS_A_TOKEN + 1


def prompt_tokens(request: Json) -> int:
    """The length in tokens of a request's messages."""
    return sum(count_tokens(str(message.get("content"))) for message in request["messages"])


def think(request: Json, call_id: str) -> Reply:
    """Calls the tool that the user names, answers "What is X?" from "X is Y.", or just chats."""
    last = request["messages"][-1]
    said = str(last.get("content"))
    functions = [tool["function"] for tool in request.get("tools") or ()]
    if functions and last["role"] != "tool" and request.get("tool_choice") != "none":
        function = next((f for f in functions if f["name"] in said), functions[0])
        required = function.get("parameters", {}).get("required", ())
        subject = re.search(r"[\w/-]*\d[\w/-]*", said[-200:])
        arguments = dict.fromkeys(required, subject[0] if subject else "example")
        return Reply(tool=function["name"], arguments=json.dumps(arguments), call_id=call_id)
    question = re.search(r"What is ([^?]+)\?$", said[-200:])
    fact = question and re.search(rf"(?i){re.escape(question[1])} is (\w+)", said)
    return Reply(fact[1] if fact else "This is a simulated reply.")


def render(request: Json, reply: Reply, reasoning_key: str) -> Response:
    """Builds the HTTP response for a reply. The model's reasoning goes under `reasoning_key`."""
    finish_reason = "tool_calls" if reply.tool else "stop"
    usage = {"prompt_tokens": prompt_tokens(request), "completion_tokens": reply.tokens}
    thought: Json = {"role": "assistant", reasoning_key: "Let me see."}
    if not request.get("stream"):
        message = {**thought, "content": reply.content}
        if reply.tool:
            message.update(_call(reply.call_id, reply.tool, reply.arguments))
        choice = {"index": 0, "message": message, "finish_reason": finish_reason}
        return json_response({"object": "chat.completion", "choices": [choice], "usage": usage})
    deltas = [thought, *({"content": piece} for piece in _split(reply.content))]
    if reply.tool:
        deltas.append(_call(reply.call_id, reply.tool, ""))
        deltas += [_call(None, None, piece) for piece in _split(reply.arguments)]
    chunks: list[Json] = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]})
    if (request.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    return _stream("chat.completion.chunk", chunks)


def complete(request: Json) -> Response:
    """Answers a bare `prompt` as it would a user who said it."""
    reply = think({"messages": [{"role": "user", "content": request["prompt"]}]}, "")
    choices = [{"index": 0, "text": reply.content, "finish_reason": "stop"}]
    if request.get("stream"):
        return _stream("text_completion", [{"choices": choices}])
    return json_response({"object": "text_completion", "choices": choices})


def _stream(kind: str, chunks: list[Json]) -> Response:
    events = [json.dumps({"object": kind, **chunk}) for chunk in chunks]
    body = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
    return Response(body, content_type="text/event-stream")


def _call(call_id: str | None, name: str | None, arguments: str) -> Json:
    function = {"name": name, "arguments": arguments}
    return {"tool_calls": [{"index": 0, "id": call_id, "type": "function", "function": function}]}


def _split(text: str) -> list[str]:
    size = len(text) // _PIECES + 1
    return [text[start : start + size] for start in range(0, len(text), size)]
