"""Several toggles in one file: made together they are right, or they are seen to conflict."""

from itertools import permutations

import pytest

from bisector.editing.config.file import ConfigFile
from bisector.editing.document import Document, EditError, overlap, replace_once

SHARED = "base: &b {a: 1, b: 1}\none: *b\n"


@pytest.mark.parametrize(
    ("name", "text", "flips", "expected"),
    [
        ("a.yaml", "a: 1\n", {"s.x": "1", "s.y": "1"}, ["a: 1\ns:\n  x: 1\n  y: 1\n"]),
        ("a.toml", "a = 1", {"s.x": "1", "s.y": "1"}, ["a = 1\n\n[s]\nx = 1\ny = 1\n"]),
        ("a.ini", "[a]\nb=1\n", {"s.x": "1", "a.c": "1"}, ["[a]\nb=1\nc=1\n\n[s]\nx=1\n"]),
        ("a.yaml", "l: [a, b, c, d]\n", {"l.1": None, "l.2": None, "l.3": None}, ["l: [a]\n"]),
        ("a.yaml", "s:\n  a: 1\n  b: 1\n", {"a": None, "b": None}, ["s: {}\n"]),
        ("a.yaml", "s:\n  a: 1\n", {"a": None, "s.b": "1", ".c": "1"}, ["s:\n  b: 1\nc: 1\n"]),
        ("a.yaml", "- a: 1\n  b: 1\n  c: 1\n", {"a": None, "b": None, "c": "2"}, ["- c: 2\n"]),
        ("a.yaml", SHARED, {"one.a": "2", "one.b": None}, [SHARED.replace("*b", "{a: 2}")]),
        (
            "a.yaml",
            "command: s --a --b 1\n",
            {"--a": None, "--b": None, "--c": ""},
            ["command: s --c\n"],
        ),
        ("a.json", '{"a": 1, "b": 1}', {"a": None, "b": None, "c": "1"}, ['{"c": 1}']),
        ("a.service", "[Service]\nEnvironment=A=1 B=1\n", {"A": None, "B": None}, ["[Service]\n"]),
    ],
)
def test_edits_that_touch_each_other_are_made_in_any_order(name, text, flips, expected):
    file = ConfigFile.of(Document(text), name)
    results = [file.edited(order, append=True) for order in permutations(flips.items())]
    assert results[:1] == expected
    assert all(sorted(result) == sorted(expected[0]) for result in results)


@pytest.mark.parametrize(
    ("text", "one", "two"),
    [
        ("a:\n  b: 1\n", ("b", "2"), ("a.b", "3")),
        ("a:\n  b: 1\nc: 1\n", ("a", None), ("a.new", "3")),
        ("a: 1\n", ("s", "2"), ("s.x", "3")),
        ("a: {}\n", ("a.x", "2"), (("a", "x"), "3")),
        ("r: s --a 1\n", ("r", "t"), ("--a", "2")),
        (SHARED, ("base.a", "2"), ("one.b", "2")),
    ],
)
def test_edits_that_exclude_each_other_conflict(text, one, two):
    document = Document(text)
    a, b = (ConfigFile.of(document, "a.yaml").edit(*flip, append=True) for flip in (one, two))
    assert overlap(a.splices, b.splices) and overlap(b.splices, a.splices)
    with pytest.raises(EditError, match="same text"):
        document.render([*a.splices, *b.splices])


def test_edits_join_across_parses_and_with_a_replacement():
    document = Document("a: [1, 2, 3]\nb: old\n")
    first = ConfigFile.of(document, "a.yaml").edit("a.1", None)
    second = ConfigFile.of(document, "same.yaml").edit("a.2", None)
    splices = [*first.splices, *second.splices, *replace_once(document, "old", "new")]
    assert document.render(splices) == b"a: [1]\nb: new\n"
    assert overlap(first.splices, replace_once(document, "2", "5"))
