import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bisector.remote.load.stream import MAX_SIZE, NoReply, Reply, StreamParser, ToolCall
from tests.load.streams import DONE, call_piece, delta, event, words

seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)
pieces = st.lists(st.text('aé\uff5c😀\u2028\r\n"\\: ', min_size=1, max_size=4), max_size=2)


@st.composite
def streams(draw):
    """A stream's bytes, and the reply that they stand for."""
    content, reasoning = draw(pieces), draw(pieces)
    calls = draw(st.lists(pieces, max_size=2))
    key = draw(st.sampled_from(["reasoning", "reasoning_content"]))
    events = [draw(st.sampled_from([b"", b"\xef\xbb\xbf", b": ping\n\n"]))]
    events += [delta(**{key: piece}) for piece in reasoning]
    events += [delta(content=piece) for piece in content]
    events += [call_piece(index, f"id{index}", f"tool{index}") for index in range(len(calls))]
    for at in range(2):  # the calls' arguments take turns
        events += [call_piece(i, arguments=c[at]) for i, c in enumerate(calls) if at < len(c)]
    events += [delta("stop"), event({"choices": [], "usage": {"completion_tokens": 7}}), DONE]
    data = b"".join(events).replace(b"\n", draw(st.sampled_from([b"\n", b"\r\n", b"\r"])))
    joined = tuple(ToolCall(f"id{i}", f"tool{i}", "".join(c)) for i, c in enumerate(calls))
    return data, Reply("".join(content), "".join(reasoning), joined, "stop", 7)


def parse(*parts, whole_body=False):
    parser = StreamParser()
    for part in parts:
        parser.feed(part)
    return parser.finish(whole_body)


def trouble(*parts, **options):
    with pytest.raises(NoReply) as caught:
        parse(*parts, **options)
    return caught.value.kind


@seeded
@given(streams())
def test_every_split_in_two_gives_the_same_reply(stream):
    data, reply = stream
    for at in range(len(data) + 1):
        assert parse(data[:at], data[at:]) == reply


@seeded
@given(streams(), st.lists(st.integers(0, 1500)))
def test_many_splits_give_the_same_reply(stream, cuts):
    data, reply = stream
    edges = [0, *sorted(cuts), len(data) + 1500]
    assert parse(*(data[edges[i] : edges[i + 1]] for i in range(len(edges) - 1))) == reply
    assert parse(*(data[at : at + 1] for at in range(len(data)))) == reply


@seeded
@given(streams())
def test_a_stream_is_cut_off_until_its_last_word_is_whole(stream):
    data, reply = stream
    whole = data.rindex(b"[DONE]") + len(b"[DONE]")
    assert {trouble(data[:at]) for at in range(whole)} == {"cut_off"}
    assert {parse(data[:at]) for at in range(whole, len(data) + 1)} == {reply}


@seeded
@given(st.lists(st.one_of(st.binary(max_size=8), st.sampled_from([b"data:", b"\n", b"[1]", DONE]))))
def test_garbage_is_never_a_reply(parts):
    assert trouble(*parts, whole_body=True) in ("cut_off", "stream_error")


def test_done_may_be_left_out_only_if_http_proves_the_end():
    data = delta(content="hi") + delta("stop")
    assert parse(data, whole_body=True).content == "hi"
    assert trouble(data) == "cut_off"
    assert trouble(delta(content="hi"), DONE, whole_body=True) == "cut_off"


@pytest.mark.parametrize(
    "data",
    [
        delta(content="hi") + event({"error": {"message": "KV transfer failed"}}) + DONE,
        event({"object": "error", "message": "too long"}) + DONE,
        b"event: error\ndata: overloaded\n\n" + DONE,
        b'error: {"code": 400}\n\n' + DONE,
        words("hi", "abort"),
        event({"choices": [{"delta": "text"}]}),
        b"data: {broken\n\n",
        b'{"choices": [{"message": {"content": "not streamed"}}]}',
    ],
)
def test_errors_under_http_200(data):
    assert trouble(data, whole_body=True) == "stream_error"


def test_calls_without_an_index_or_with_a_repeated_name_or_parsed_arguments():
    reply = parse(
        call_piece(None, "a", "first", '{"x"'),
        call_piece(None, None, "first", ": 1}"),
        call_piece(None, "b", "second", {"y": 2}),
        delta("tool_calls"),
        DONE,
    )
    assert reply.calls == (ToolCall("a", "first", '{"x": 1}'), ToolCall("b", "second", '{"y": 2}'))


def test_data_may_span_lines_and_other_choices_are_ignored():
    other = event({"choices": [{"index": 1, "delta": {"content": "no"}}]})
    spanning = b'data:{"choices":\r\ndata:[{"delta": {"content": "a"}}]}\r\n\r\n'
    reply = parse(other, spanning, words("b"))
    assert (reply.content, reply.tokens) == ("ab", 2)


@pytest.mark.parametrize("part", [b"x" * 50_000, delta(content="x" * 50_000)], ids=["line", "text"])
def test_an_endless_reply_is_refused(part):
    assert trouble(*[part] * (MAX_SIZE // 50_000 + 1)) == "stream_error"
