"""What the lines of a `requests` file can ask for, `revisit`, and the result's example."""

import json
import threading
from collections import Counter

import pytest

from bisector.remote.load.summary import MAX_BYTES
from tests.load.streams import DONE, counts, delta, event, good_call, run, words


def asks(text, **more):
    return {"messages": [{"role": "user", "content": text}], **more}


def test_a_reply_without_what_its_line_expects_fails_whatever_fails_if_says():
    lines = [asks("2+2", **{"x-expect": r"\b4\b"}), asks("3+3", **{"x-expect": "6"}), asks("Hi")]
    thinks_right = delta(reasoning_content="6") + words("It is 4.")
    result, seen = run(lambda h: h.reply(thinks_right), requests=lines, fails_if=["timeout"])

    assert (counts(result), result["kinds"]) == ((1, 0, 3), {"unexpected": 1})
    assert result["example"]["failing"]["prompt"] == "3+3"
    assert result["example"]["good"]["prompt"] in ("2+2", "Hi")
    assert not any("x-expect" in each.body for each in seen)


def test_an_expectation_is_for_the_reply_to_its_own_line_and_may_be_of_a_call():
    def agent(handler):
        asked = handler.body["messages"][-1]["role"] == "user"
        handler.reply(good_call(handler.body) if asked else words("Done."))

    tools = [{"function": {"name": "look", "parameters": {"required": []}}}]
    result, seen = run(agent, requests=[asks("Go", tools=tools, **{"x-expect": "^look$"})])
    assert (counts(result), len(seen)) == ((0, 0, 3), 6)


@pytest.mark.parametrize(
    ("city", "kinds"),
    [
        ("Z\u00fcrich", {}),
        ("Z\u00fcrich <\uff5cDSML\uff5c", {"markup_leak": 3}),
        ("Gen\u00e8ve", {"unexpected": 3}),
    ],
)
def test_arguments_are_judged_without_their_escapes(city, kinds):
    call = {"index": 0, "function": {"name": "look", "arguments": json.dumps({"city": city})}}
    reply = delta(tool_calls=[call]) + words("")
    line = asks("Go", tools=[{"function": {"name": "look"}}], **{"x-expect": "\\bZ\u00fcrich"})
    result, _ = run(lambda h: h.reply(reply), requests=[line], rounds=1)

    assert result["kinds"] == kinds
    if "unexpected" in kinds:
        assert result["example"]["failing"]["detail"].endswith(f"/{line['x-expect']}/")


def test_a_prompt_goes_to_completions():
    def play(handler):
        pieces = [{"text": " Par"}, {"text": "is", "finish_reason": "length"}]
        completion = b"".join(event({"choices": [piece]}) for piece in pieces) + DONE
        handler.reply(completion if "prompt" in handler.body else words("Hello"))

    lines = [{"prompt": "France:", "x-expect": "Paris"}, {"prompt": [5], "x-expect": "Rome"}]
    result, seen = run(play, requests=[*lines, asks("Hi")], max_tokens=2)

    assert Counter(each.path for each in seen) == {"/v1/completions": 2, "/v1/chat/completions": 1}
    assert (counts(result), result["example"]["failing"]["reply"]) == ((1, 0, 3), " Paris")
    assert result["transcripts"][0]["messages"] == [{"role": "prompt", "content": "[5]"}]


@pytest.mark.parametrize(
    ("revisit", "size", "again"), [(None, 3, 0), ("40%", 5, 2), (0.01, 5, 1), ("100%", 4, 3)]
)
@pytest.mark.parametrize(
    "requests", [[], [asks(str(n)) for n in range(10)]], ids=["built-in", "own"]
)
def test_a_revisit_opens_as_a_conversation_that_has_been_answered(revisit, size, again, requests):
    cache, fresh = set(), threading.Barrier(size - again, timeout=100)

    def play(handler):
        opening = json.dumps(handler.body)
        if opening in cache:
            return handler.reply(words("stale"))
        fresh.wait()  # a revisit that came too early would be one too many here
        cache.add(opening)
        return handler.reply(words("fine"))

    settings = {"rounds": 1, "fails_if": [], "matches": "stale", "requests": requests}
    assert counts(run(play, conversations=size, revisit=revisit, **settings)[0]) == (again, 0, size)


def test_a_revisit_goes_its_own_way_and_outlives_the_conversation_that_it_follows():
    _, seen = run(lambda h: h.reply(good_call(h.body)), conversations=2, rounds=2, revisit="50%")
    assert len({json.dumps(each.body) for each in seen}) == 3
    assert counts(run(lambda h: None, revisit="50%")[0]) == (0, 3, 3)


def test_a_clean_run_keeps_a_good_reply_and_an_error_is_no_failing_one():
    assert run(lambda h: h.reply(words("Hello")), requests=[asks("Hi")])[0]["example"] == {
        "good": {"prompt": "Hi", "reply": "Hello", "alone": False}
    }
    assert run(lambda h: h.reply(b"busy", 503))[0]["example"] == {}


def test_the_result_is_small_enough_to_be_kept_whole():
    long = "\N{CJK UNIFIED IDEOGRAPH-4E2D}" * 2000
    line = {"messages": [{"role": "user", "content": long}] * 6}
    result, _ = run(lambda h: h.reply(words(long)), requests=[line], conversations=5)

    assert len(json.dumps(result)) <= MAX_BYTES
    assert result["transcripts"] and result["example"]["failing"]["kind"] == "repetition"
