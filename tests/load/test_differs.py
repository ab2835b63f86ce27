"""The kind `differs`, against servers whose replies depend on their company or on chance."""

import itertools
import threading
import time

import pytest

from bisector.remote.load.alone import LONE_REPLIES
from tests.load.streams import DONE, call_piece, counts, delta, run, words

PROMPTS = [{"messages": [{"role": "user", "content": text}]} for text in "abc"]


def said(handler):
    return handler.body["messages"][-1]["content"]


def server(under_load, alone, size=3):
    """The first `size` requests wait for each other. All later ones must come by themselves."""
    arrivals, everyone = itertools.count(), threading.Barrier(size, timeout=100)
    only_one = threading.Lock()

    def play(handler):
        if next(arrivals) < size:
            everyone.wait()
            return under_load(handler)
        if not only_one.acquire(blocking=False):
            return handler.reply(b"not alone", 500)
        time.sleep(0.002)
        only_one.release()
        return alone(handler)

    return play


def echo(handler):
    handler.reply(words(f"It is {said(handler)}."))


def garbles_b(handler):
    handler.reply(words("It is bb.")) if said(handler) == "b" else echo(handler)


def differs(play, **config):
    return run(play, **{"requests": PROMPTS, "fails_if": ["differs"], **config})


def test_a_reply_that_changes_under_load_fails_and_is_kept_beside_the_lone_one():
    result, seen = differs(server(garbles_b, echo))

    assert (counts(result), result["kinds"]) == ((1, 0, 3), {"differs": 1})
    assert result["example"]["failing"]["reply"] == "It is bb."
    assert result["example"]["good"] == {"prompt": "b", "reply": "It is b.", "alone": True}
    assert result["transcripts"][0]["alone"]["content"] == "It is b."
    assert sorted(map(said, seen[3:])) == ["a", *"b" * LONE_REPLIES, "c"]
    assert {each.body["temperature"] for each in seen} == {0}


def test_it_is_overlooked_unless_named():
    result, seen = run(server(garbles_b, echo), requests=PROMPTS)

    assert (counts(result), len(seen)) == ((0, 0, 3), 3)
    assert "temperature" not in seen[0].body


@pytest.mark.parametrize("steady_for", [1, LONE_REPLIES - 1])
def test_a_request_whose_lone_replies_vary_is_neither_a_pass_nor_a_failure(steady_for):
    times = itertools.count()

    def wavers(handler):
        changed = said(handler) == "b" and next(times) >= steady_for
        handler.reply(words("Or not.")) if changed else echo(handler)

    result, _ = differs(server(garbles_b, wavers))
    assert (counts(result), result["left_out"]) == ((0, 0, 2), 1)


@pytest.mark.parametrize("ended_with", "abc")
def test_a_reply_that_depends_on_the_request_before_it_is_not_blamed_on_the_load(ended_with):
    before = [ended_with]

    def remembers(handler):
        is_cached = before[-1] == said(handler)
        before.append(said(handler))
        handler.reply(words("From the cache.")) if is_cached else echo(handler)

    result, _ = differs(server(echo, remembers))
    assert (result["failed"], result["errors"]) == (0, 0)


def test_agreeing_by_chance_with_a_request_that_varies_is_no_pass():
    loaded, lone = iter("xyz"), itertools.cycle("xyz")
    play = server(lambda h: h.reply(words(next(loaded))), lambda h: h.reply(words(next(lone))))

    result, _ = differs(play, requests=PROMPTS[:1])
    assert (counts(result), result["left_out"]) == ((0, 0, 0), 3)


def test_a_request_with_a_temperature_of_its_own_keeps_it_and_is_left_out():
    requests = [PROMPTS[0], {**PROMPTS[1], "temperature": 0.7}, PROMPTS[2]]
    result, seen = differs(server(garbles_b, echo), requests=requests)

    assert (counts(result), result["left_out"]) == ((0, 0, 2), 1)
    assert [each.body["temperature"] for each in seen if said(each) == "b"] == [0.7]


def test_trouble_alone_is_an_error_and_running_out_of_time_is_no_evidence():
    refused, _ = differs(server(echo, lambda h: h.reply(b"busy", 503)))
    assert (counts(refused), refused["kinds"]) == ((0, 3, 3), {"http_error": 3})

    over = threading.Event()
    late, _ = differs(server(echo, lambda h: over.wait(100)), timeout=1)
    over.set()
    assert (counts(late), late["left_out"]) == ((0, 0, 0), 3)


def test_every_round_is_compared_by_its_calls_but_not_by_their_ids():
    ids, openings = itertools.count(), set()

    def play(spoil):
        def reply(handler):
            messages = handler.body["messages"]
            is_again = str(messages) in openings
            openings.add(str(messages))
            value = "y" if spoil and len(messages) > 2 and not is_again else "x"
            call = call_piece(0, f"c{next(ids)}", "get_order", f'{{"order_id": "{value}"}}')
            handler.reply(call + delta("tool_calls") + DONE)

        return reply

    assert counts(run(play(False), fails_if=["differs"], rounds=2)[0]) == (0, 0, 3)
    result, _ = run(play(True), fails_if=["differs"], rounds=2, seed=1)
    assert (counts(result), result["transcripts"][0]["round"]) == ((3, 0, 3), 2)
    assert result["example"]["failing"]["reply"] == '(calls get_order with {"order_id": "y"})'


def test_the_example_shows_where_two_long_replies_part():
    start, end = " ".join(map(str, range(900))), " ".join(map(str, range(900, 1800)))
    play = server(*(lambda h, w=w: h.reply(words(f"{start} {w} {end}")) for w in ("bad", "fine")))
    example = differs(play)[0]["example"]

    assert "899 bad 900" in example["failing"]["reply"]
    assert "899 fine 900" in example["good"]["reply"]
