import re

import pytest

from bisector.remote.load.judge import flaws, repeated_unit
from bisector.remote.load.stream import Reply, ToolCall

TOOLS = [
    {"function": {"name": "find", "parameters": {"required": ["id"]}}},
    {"function": {"name": "now"}},
]
ASK = {"messages": [{"role": "user"}], "tools": TOOLS}
GOOD = (ToolCall("c", "find", '{"id": 1}'),)


def kinds(reply, request=ASK, matches=None):
    return [flaw.kind for flaw in flaws(request, reply, matches and re.compile(matches))]


@pytest.mark.parametrize(
    "markup",
    [
        "<\uff5cDSML\uff5ctool_calls>",
        "<|DSML|invoke",
        "<\uff5ctool\u2581calls\u2581begin\uff5c>",
        "<tool_call>",
        "<|tool_call_begin|>",
        "<|python_tag|>",
        "[TOOL_CALLS]",
        "<minimax:tool_call>",
        '<invoke name="find">',
        "]<]minimax[>[</invoke>",
        "<|channel|>commentary",
        '{"id": 1}<|call|>',
        "assistantcommentary to=functions.find json",  # with its special tokens stripped
    ],
)
def test_leaked_markup_comes_before_the_call_that_it_cost(markup):
    assert kinds(Reply(content=f"Sure. {markup}")) == ["markup_leak", "missing_tool_call"]


def test_markup_in_reasoning_counts_only_if_the_call_is_lost():
    assert kinds(Reply(reasoning="<tool_call>", calls=GOOD)) == []
    assert kinds(Reply(reasoning="<tool_call>"))[0] == "markup_leak"


@pytest.mark.parametrize(
    ("name", "arguments"), [("find", '{"id": '), ("find", "[]"), ("find", "{}"), ("fnid", "{}")]
)
def test_bad_arguments(name, arguments):
    assert kinds(Reply(calls=(*GOOD, ToolCall("d", name, arguments)))) == ["bad_arguments"]


def test_a_tool_without_parameters_needs_no_arguments():
    assert kinds(Reply(calls=(ToolCall("c", "now", ""),))) == []


@pytest.mark.parametrize(
    ("change", "missing"),
    [
        ({}, True),
        ({"tools": None}, False),
        ({"tool_choice": "none"}, False),
        ({"messages": [{"role": "tool"}]}, False),
        ({"messages": [{"role": "tool"}], "tool_choice": "required"}, True),
    ],
)
def test_a_call_is_missing_only_where_one_was_due(change, missing):
    assert kinds(Reply(content="Hello"), {**ASK, **change}) == ["missing_tool_call"] * missing


def test_token_limit_and_the_users_pattern():
    assert kinds(Reply(calls=GOOD, finish_reason="length")) == ["token_limit"]
    assert kinds(Reply("an \ufffd", calls=GOOD), matches="\ufffd") == ["matches"]


def test_a_loop_that_the_server_ended_is_repetition_however_short():
    assert kinds(Reply("no no no", calls=GOOD, finish_reason="repetition")) == ["repetition"]


def test_a_pattern_for_an_empty_reply_ignores_the_parts_that_are_always_empty():
    plain = {"messages": [{"role": "user"}]}
    assert kinds(Reply("Hello"), plain, "^$") == []
    assert "matches" in kinds(Reply(), plain, "^$")


@pytest.mark.parametrize(
    "loop", ["!" * 100, "the " * 30, "I will call the tool now. " * 8, "\n" * 500]
)
def test_loops(loop):
    assert repeated_unit(f"It began well enough: {loop} and ended.")


@pytest.mark.parametrize(
    "text",
    [
        "=" * 120,
        "|---" * 30,
        "very " * 5,
        "".join(f"| row number {n} of the table | ok |\n" for n in range(100)),
    ],
)
def test_layout_and_lists_are_no_loops(text):
    assert repeated_unit(text) is None
