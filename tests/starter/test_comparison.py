from pathlib import Path

import pytest

from bisector.editing.document import Document, replace_once
from bisector.editing.keyfile import set_key
from bisector.editing.script.launch import LaunchScript
from tests.starter.starting import plan_from, put, toggles


def compared(name, bad, good):
    put({name: bad, "good": good})
    return toggles(plan_from(name, "--good", "good"))


def all_flipped(text, forms):
    document, splices = Document(text), []
    for form in forms:
        if "find" in form:
            splices += replace_once(document, form["find"], form["replace"])
        elif "key" in form:
            splices += set_key(document, form["key"], form.get("to"), append="append" in form)
        elif "env" in form:
            splices += LaunchScript(document, None).set_env(form["env"], form.get("to"))
        elif len(form) == 1:
            splices += LaunchScript(document, None).add_flag(form["flag"])
        else:
            splices += LaunchScript(document, None).set_flag(form["flag"], form.get("to"))
    return document.render(splices).decode()


def test_order_comments_and_line_ends_are_no_difference():
    bad = "# now\na 1\nb 2\nc 3\ngone x\n"
    good = '\ufeffc   3\r\n\r\nb "0,1" # then\r\na 1\r\nnew 22:00'
    assert compared("a.conf", bad, good) == [
        {"file": "a.conf", "key": "b", "to": '"0,1"'},
        {"file": "a.conf", "key": "gone", "remove": "true"},
        {"file": "a.conf", "key": "new", "to": "22:00", "append": "true"},
    ]


def test_scripts_differ_by_variables_and_flags_in_any_order():
    bad = "export A=1 SAME=1\nexport B=1\nexec s --same 1 --size 1 --old\n"
    good = (
        "export SAME=1\nexport A=0\nexport C='x y'\nexec s \\\n --size=2 \\\n --new \\\n --same 1\n"
    )
    assert compared("s.sh", bad, good) == [
        {"env": "A", "to": "0"},
        {"env": "B", "remove": "true"},
        {"env": "C", "to": "x y"},
        {"flag": "--size", "to": "2"},
        {"flag": "--old", "remove": "true"},
        {"flag": "--new"},
    ]


@pytest.mark.parametrize(
    ("name", "bad", "good", "count"),
    [
        ("a.conf", "save 9 1\nsave 3 1\nx 1\n", "save 9 2\nsave 3 2\nx 2\n", 3),
        ("a.ini", "[a]\nx = 1\n[b]\nx = 1\ny = 1\n", "[a]\nx = 1\nz = 1\n[b]\nx = 2\ny = 2\n", 3),
        ("a.ini", "[a]\nx = 1\ny = 1\n", "[a]\nx = 2\nv = 1\ny = 2\n", 3),
        (
            "a.conf",
            "http {\n  gzip on;\n  server {\n    root /a;\n  }\n}\n",
            "http {\n  gzip off;\n  server {\n    root /a;\n"
            "    location /x {\n      expires 1h;\n    }\n  }\n}\n",
            2,
        ),
        ("a.json", '{\n "a": 1,\n "b": 2\n}\n', '{\n "a": 0,\n "b": 2,\n "c": 3\n}\n', 2),
        ("a.yaml", "a:\n  b: 1\n  c: [1]\n", "a:\n  b: 2\n  d:\n    - x\n", 2),
        ("s.sh", "ulimit -n 1\nexec s old --a 1\n", "ulimit -n 9\nexec s new --a 2\n", 3),
        ("s.sh", "export A=1\nexec s --a 1\n", 'export A="$HOME"\nexec s --a $N\n', 2),
        ("s.sh", "cd /\nexec s --a 1\n", "cd /\nulimit -n 9\nexec s --b $N --a 1\n", 2),
        ("s.sh", "cd /\nexec s\n", "if true; then\ncd /\nfi\nexec s\n", 1),
        ("s.sh", 'eval "s" --a 1 --b 1\n', 'eval "s" --a 2 --b 2\n', 2),
    ],
)
def test_one_toggle_a_difference_and_together_they_give_the_good_copy(name, bad, good, count):
    forms = compared(name, bad, good)
    assert all_flipped(bad, forms).split() == good.split()
    assert len(forms) == count


def test_units_differ_by_environment_and_command():
    bad = "[Service]\nEnvironment=A=1 B=1\nExecStart=/bin/true --a 1\n"
    good = "[Service]\nEnvironment=B=1\nEnvironment=A=2\nExecStart=/bin/true --a 2\n"
    variable, command = compared("s.service", bad, good)
    assert variable == {"env": "A", "to": "2"}
    assert all_flipped(bad, [command]).endswith("--a 2\n")


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a.conf", "requirepass {}"),
        ("a.ini", "[a]\npassword = x\n[b]\npassword = {}"),
        ("a.conf", "url = redis://app:{}@db.example"),
        ("s.sh", "exec s --api-key {}"),
        ("s.sh", 'exec s --api-key "$A{}"'),
        ("s.sh", "export ANYTHING=sk-{}\nexec s"),
    ],
)
def test_a_secret_that_differs_is_named_but_not_copied(name, line):
    assert compared(name, line.format("hunter2222"), line.format("hunter3333")) == []
    text = Path("bisect.yaml").read_text()
    assert "hunter" not in text and "may hold a secret" in text
