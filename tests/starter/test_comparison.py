"""`init BAD --good GOOD`."""

import json
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st

from tests.starter.starting import flipped, plan_from, put, toggles


def compared(name, bad, good):
    put({name: bad, "good": good})
    return toggles(plan_from(name, "--good", "good"))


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
        ("a.ini", "[a]\nx = 1\ny = 1\n", "[a]\nx = 2\ny = 2\nv = 1\n", 3),
        (
            "a.conf",
            "http {\n  gzip on;\n  server {\n    root /a;\n  }\n}\n",
            "http {\n  gzip off;\n  server {\n    root /a;\n"
            "    location /x {\n      expires 1h;\n    }\n  }\n}\n",
            2,
        ),
        ("a.json", '{\n "a": 1,\n "b": 2\n}\n', '{\n "a": 0,\n "b": 2,\n "c": 3\n}\n', 2),
        ("a.yaml", "a:\n  b: 1\n  c: [1]\n", "a:\n  b: 2\n  d: [x]\n", 3),
        ("s.sh", "ulimit -n 1\nexec s old --a 1\n", "ulimit -n 9\nexec s new --a 2\n", 3),
        ("s.sh", "export A=1\nexec s --a 1\n", 'export A="$HOME"\nexec s --a $N\n', 2),
        ("s.sh", "cd /\nexec s --a 1\n", "cd /\nulimit -n 9\nexec s --b $N --a 1\n", 2),
        ("s.sh", "cd /\nexec s\n", "if true; then\ncd /\nfi\nexec s\n", 1),
        ("s.sh", 'eval "s" --a 1 --b 1\n', 'eval "s" --a 2 --b 2\n', 2),
    ],
)
def test_one_toggle_a_difference_and_together_they_give_the_good_copy(name, bad, good, count):
    forms = compared(name, bad, good)
    assert flipped(name).split() == good.split()
    assert len(forms) == count


def test_repeated_keys_and_jvm_options_get_one_named_toggle_each():
    pool = "  - name: {}\n    opts:\n      cache: {}\n      depth: {}\n      mode: 1\n"
    bad, good = (
        "pools:\n" + pool.format("a", *first) + pool.format("b", "true", 4)
        for first in (("true", 4), ("false", 8))
    )
    assert [form["to"] for form in compared("v.yaml", bad, good)] == ["false", "8"]
    assert flipped("v.yaml") == good

    Path("bisect.yaml").unlink()
    good = "-Xms2g\n-XX:-UseG1GC\n-Dcache=true\n"
    assert len(compared("jvm.options", "-Xms1g\n-XX:+UseG1GC\n-Dcache=true\n", good)) == 2
    assert flipped("jvm.options") == good


QUICK = settings(
    max_examples=12,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
TREES = st.dictionaries(
    st.sampled_from("abc"),
    st.recursive(
        st.sampled_from([0, 1, True, "1", "x y"]),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(st.sampled_from("abc"), inner, min_size=1, max_size=3)
        ),
        max_leaves=5,
    ),
    min_size=1,
)


@pytest.mark.slow
@QUICK
@given(TREES, TREES, st.sampled_from(["a.yaml", "a.json"]))
def test_any_two_documents_are_bridged(bad, good, name):
    assume(bad != good)
    Path("bisect.yaml").unlink(missing_ok=True)
    dump = yaml.safe_dump if name == "a.yaml" else lambda tree: json.dumps(tree, indent=1)
    compared(name, dump(bad), dump(good))

    assert yaml.safe_dump(yaml.safe_load(flipped(name))) == yaml.safe_dump(good)


LINES = st.lists(st.sampled_from(["cd /", "ulimit -n 1", "ulimit -n 2", "sleep 1"]), max_size=6)


@pytest.mark.slow
@QUICK
@given(LINES, LINES)
def test_text_that_repeats_is_bridged(bad, good):
    assume(bad != good)
    Path("bisect.yaml").unlink(missing_ok=True)
    bad, good = ("\n".join([*lines, "exec server --fast\n"]) for lines in (bad, good))
    compared("s.sh", bad, good)

    assert flipped("s.sh").split() == good.split()


UNIT = "[Service]\nEnvironment={}\nExecStart=/bin/true {}\n"


def test_units_differ_by_variables_and_flags():
    bad, good = UNIT.format("A=1 B=1", "--a 1 --b"), UNIT.format("B=1 A=2", "--c --a 2")
    assert compared("s.service", bad, good) == [
        {"env": "A", "to": "2"},
        {"flag": "--a", "to": "2"},
        {"flag": "--b", "remove": "true"},
        {"flag": "--c"},
    ]


def test_a_command_that_differs_in_more_than_flags_is_changed_in_the_unit_alone():
    forms = compared("s.service", UNIT.format("A=1", "x --a 1"), UNIT.format("A=1", "y --a 2"))
    assert forms and all("find" in form for form in forms)


@pytest.mark.parametrize(
    ("name", "safe", "loose"),
    [
        ("a.yaml", "tls:\n  enabled: true\n", "tls:\n  enabled: false\n"),
        ("a.conf", "protected-mode yes\n", "protected-mode no\n"),
        ("s.sh", "exec s --a 1\n", "exec s --a 1 --trust-remote-code\n"),
        ("s.sh", "exec s --skip-verify false\n", "exec s --skip-verify true\n"),
        ("s.sh", "export NO_USAGE_STATS=1\nexec s\n", "exec s\n"),
    ],
)
def test_a_difference_is_live_unless_it_loosens_security_or_turns_on_telemetry(name, safe, loose):
    assert compared(name, safe, loose) == []
    assert "differs too, but is commented out" in Path("bisect.yaml").read_text()
    Path("bisect.yaml").unlink()
    assert len(compared(name, loose, safe)) == 1


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a.conf", "requirepass {}"),
        ("a.ini", "[a]\npassword = x\n[b]\npassword = {}"),
        ("a.conf", "url = redis://app:{}@db.example"),
        ("a.yaml", "users:\n  - [a]\n  - password: {}"),
        ("s.sh", "exec s --api-key {}"),
        ("s.sh", 'exec s --api-key "$A{}"'),
        ("s.sh", "export ANYTHING=sk-{}\nexec s"),
    ],
)
def test_a_secret_that_differs_is_named_but_not_copied(name, line):
    assert compared(name, line.format("hunter2222"), line.format("hunter3333")) == []
    text = Path("bisect.yaml").read_text()
    assert "hunter" not in text and "may hold a secret" in text


@pytest.mark.parametrize(
    ("bad", "good", "after"),
    [
        ("X=1\nexec s\n", "export X=1\nexec s\n", "export X=1\nexec s\n"),
        ("export X=1\nexec s --n 4\n", "X=1\nexec s --n 8\n", "X=1\nexec s --n 8\n"),
        (
            "X=1\nexport X\nexec s -n 4\n",
            "export X=1\nexec s -n 8\n",
            "X=1\nexport X\nexec s -n 8\n",
        ),
        ("X=1\nexport X\nexec s\n", "X=1\nexec s\n", "X=1\nexec s\n"),
        ("N=4\nexec s -n $N\n", "N=8\nexec s -n $N\n", "export N=8\nexec s -n $N\n"),
    ],
)
def test_whether_a_variable_is_exported_is_a_difference(bad, good, after):
    compared("s.sh", bad, good)
    assert flipped("s.sh").lstrip() == after


@pytest.mark.parametrize(
    ("name", "text", "guard"),
    [
        ("nginx.conf", "server {{\n  listen 80;\n{}}}\n", "  deny all;\n"),
        ("a.service", "[Service]\nExecStart=/bin/a\n{}", "NoNewPrivileges=yes\n"),
    ],
)
def test_a_guard_that_the_good_copy_lacks_is_not_removed_unasked(name, text, guard):
    assert compared(name, text.format(guard), text.format("")) == []
