"""Says what is wrong with a finished reply."""

from __future__ import annotations

import json
import re
import unicodedata
from typing import Any, Iterator, NamedTuple

from . import kinds
from .stream import Reply, ToolCall

# Matched after NFKC, which turns DeepSeek's full-width bars into ASCII ones.
_MARKUP = re.compile(
    r"\|DSML\||</?tool_calls?>|<\|tool[_\u2581](?:calls?|sep)[\w\u2581]*\|>"
    r"|<\|python_tag\|>|\[TOOL_CALLS\]|<function=|</?arg_(?:key|value)>"
    r"|</?minimax:tool_call>|\]<\]minimax\[>\[|<invoke name="  # MiniMax
    r"|<\|(?:start|channel|constrain|message|call)\|>|\bto=functions\."  # gpt-oss
)

# A loop is one unit, repeated back to back often enough and for long enough.
_LONGEST_UNIT = 400
_REPEATS = 6
_LOOP_LENGTH = 80
_PROBE = 16
# Rules, table borders and padding repeat in healthy text too, but not for this long.
_LAYOUT = " \t\r\n-=_*#~+|:.0,\u2500\u2550"
_LAYOUT_LOOP_LENGTH = 400


class Flaw(NamedTuple):
    """One thing that is wrong with a reply."""

    kind: str
    detail: str


def flaws(
    request: dict[str, Any],
    reply: Reply,
    matches: re.Pattern[str] | None,
    expected: re.Pattern[str] | None = None,
) -> Iterator[Flaw]:
    """Every flaw, the most telling first: leaked markup also makes a call go missing."""
    said = [reply.content, *(text for c in reply.calls for text in (c.name, c.arguments))]
    said += [_unescaped(call.arguments) for call in reply.calls if "\\u" in call.arguments]
    everything = [*said, reply.reasoning]
    # A model may think aloud about its markup, as long as the call itself then arrives.
    for text in said if reply.calls else everything:
        leak = _MARKUP.search(unicodedata.normalize("NFKC", text))
        if leak:
            yield Flaw(kinds.MARKUP_LEAK, f"the reply holds {leak.group()}")
    for text in everything:
        found = matches.search(text) if matches and (text or not any(everything)) else None
        if found:
            yield Flaw(kinds.MATCHES, f"the reply holds {found.group()!r}")
    # The right answer does not count if it was only thought.
    if expected and not any(expected.search(text) for text in said):
        yield Flaw(kinds.UNEXPECTED, f"nothing in the reply matches /{expected.pattern}/")
    for text in everything:
        unit = repeated_unit(text)
        if unit:
            yield Flaw(kinds.REPETITION, f"the reply repeats {unit!r}")
    if reply.finish_reason == "repetition":  # vLLM can end a loop before it is long enough to see
        yield Flaw(kinds.REPETITION, "the server ended the reply for repeating itself")
    if reply.finish_reason == "length":
        yield Flaw(kinds.TOKEN_LIMIT, "the reply ran to the token limit")
    for call in reply.calls:
        problem = call_problem(request, call)
        if problem:
            yield Flaw(kinds.BAD_ARGUMENTS, problem)
    if not reply.calls and (reply.finish_reason == "tool_calls" or _asks_for_call(request)):
        yield Flaw(kinds.MISSING_TOOL_CALL, "the reply calls no tool")


def repeated_unit(text: str) -> str | None:
    """The unit of a loop in `text`, found in linear time by looking for echoes of short probes."""
    for start in range(0, len(text) - _LOOP_LENGTH + 1, _PROBE):
        probe = text[start : start + _PROBE]
        echo = text.find(probe, start + 1, start + _LONGEST_UNIT + _PROBE)
        if echo < 0:
            continue
        unit = text[start:echo]
        length = _LOOP_LENGTH if unit.strip(_LAYOUT) else _LAYOUT_LOOP_LENGTH
        if text.startswith(unit * max(_REPEATS, -(-length // len(unit))), start):
            return unit
    return None


def call_problem(request: dict[str, Any], call: ToolCall) -> str | None:
    """Why a tool could not be run with this call, if it could not."""
    functions = (tool.get("function") or {} for tool in request.get("tools") or ())
    function = next((f for f in functions if f.get("name") == call.name), None)
    if function is None:
        return f"{call.name!r} is not one of the tools offered"
    try:
        arguments = json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        return f"the arguments of {call.name} are not JSON"
    if not isinstance(arguments, dict):
        return f"the arguments of {call.name} are not a JSON object"
    for name in (function.get("parameters") or {}).get("required") or ():
        if name not in arguments:
            return f"the arguments of {call.name} lack {name!r}"
    return None


def _unescaped(arguments: str) -> str:
    """The arguments as a tool would read them. Some servers escape all that is not ASCII."""
    try:
        return json.dumps(json.loads(arguments), ensure_ascii=False)
    except (ValueError, RecursionError):
        return arguments


def _asks_for_call(request: dict[str, Any]) -> bool:
    choice = request.get("tool_choice") or "auto"
    if not (request.get("tools") and "messages" in request) or choice == "none":
        return False
    # After a tool's result, an answer in words is the natural reply.
    return bool(choice != "auto" or request["messages"][-1].get("role") != "tool")
