"""The keys that a file's settings are offered by, and the differences between two files."""

import pytest

from bisector.editing.config.file import ConfigFile
from bisector.editing.config.listing import differences, same_settings, settings
from bisector.editing.document import Document

CONTAINER = 'args: ["--slots", "4", --eager]\nenv:\n- {name: FUSED, value: "1"}\n'


def parsed(name, text):
    return ConfigFile.of(Document(text), name)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.yaml", "r:\n  on: 1\nw:\n  on: 0\n  n: 2\n", {"r.on": "1", "w.on": "0", "n": "2"}),
        ("a.yaml", CONTAINER, {"--slots": "4", "--eager": "", "FUSED": "1"}),
        ("a.yaml", "command: >\n  s --eager\ne:\n- TRACE=0\n", {"--eager": "", "TRACE": "0"}),
        ("a.yaml", "x-a: &a {n: 1}\nb: {<<: *a}\n", {"n": "1"}),
        ("a.py", "A = 1\ndef f():\n    b = 2\n", {"A": "1"}),
        ("jvm.options", "-Xmx3g\n-XX:+UseZGC\n", {"-Xmx": "3g", "-XX:UseZGC": "true"}),
        ("haproxy.cfg", "defaults\n  timeout client 1s\n", {"timeout client": "1s"}),
        ("a.service", '[Service]\nEnvironment=A=1 "B=x y"\n', {"A": "1", "B": "x y"}),
    ],
)
def test_each_setting_is_listed_once_by_its_shortest_key(name, text, expected):
    assert {entry.key: entry.value for entry in settings(parsed(name, text))} == expected


@pytest.mark.parametrize(
    ("name", "bad", "good", "expected"),
    [
        ("jvm.options", "-Xmx3g\n-XX:+A\n", "-XX:-A\n-Xmx6g\n", {"-Xmx": "6g", "-XX:A": "false"}),
        ("a.yaml", "args: [s, --a, m]\n", "args: [s, --b=1]\n", {"--a": None, "args.--b": "1"}),
        ("a.yaml", "command: s old --a 1\n", "command: s new --a 1\n", {"command": "s new --a 1"}),
        ("a.yaml", "a: {n: 1}\n", "a: {n: 1}\nn: 2\n", {".n": "2"}),
        ("a.yaml", "x-a: &a {n: 1}\nb: *a\n", "x-a: &a {n: 2}\nb: *a\n", {"n": "2"}),
        ("a.json", '{"b": {}}', '{"b": []}', {"b": "[]"}),
        ("my.cnf", "[a]\n[b]\nn=1\n", "[a]\nn=2\n[b]\nn=1\n", {"a.n": "2"}),
    ],
)
def test_differences_name_what_differs(name, bad, good, expected):
    found = differences(parsed(name, bad), parsed(name, good))
    assert {each.key: each.to for each in found} == expected
    result = parsed(name, bad).edited(expected.items(), append=True)
    assert same_settings(parsed(name, result), parsed(name, good))


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.py", "A = 1\ndef f():\n    b = {}\n"),
        ("my.cnf", "[a]\nb = 1\n!include {}\n"),
        ("nginx.conf", "a_by_lua_block {{\n  b = {}\n}}\n"),
    ],
)
def test_a_difference_that_no_key_can_name_is_still_seen(name, form):
    one, two = (parsed(name, form.format(number)) for number in (1, 2))
    assert differences(one, two) == []
    assert not same_settings(one, two)
    assert same_settings(one, parsed(name, f"# why\n\n{form.format(1)}"))
