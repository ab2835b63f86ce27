"""A container's command as one list, and a change of it written into Compose files."""

import shlex

import pytest

from bisector.editing.argv import ContainerCommand
from bisector.editing.compose import ComposeFiles
from bisector.editing.document import Document, EditError
from bisector.model.container import Container, ContainerEdit
from bisector.remote.compose.merging import merged


@pytest.mark.parametrize(
    ("entrypoint", "command", "flipped"),
    [
        ("vllm serve", "model --a 1", ("vllm serve", "model --a 2 --b")),
        ("server --a 1", "", ("server --a 2", "--b")),
        ("server --a=1", "--c", ("server --a=2", "--c --b")),
        ("", "server", ("", "server --a 2 --b")),
        ("sh -c", "'exec server --a 1'", ("sh -c", "'exec server --a 2 --b'")),
        ("sh -c 'server --a 1 | tee log'", "", ("sh -c 'server --a 2 --b | tee log'", "")),
        ("/entrypoint.sh", "--a 1", ("/entrypoint.sh", "--a 2 --b")),
        ("/entrypoint.sh", "sh -c 'x --a 1'", ("/entrypoint.sh", "sh -c 'x --a 2 --b'")),
    ],
)
def test_a_flag_is_edited_where_it_is(entrypoint, command, flipped):
    editor = ContainerCommand(shlex.split(entrypoint), shlex.split(command), "image")
    parts = editor.edited_parts([*editor.set_flag("--a", "2"), *editor.add_flag("--b")])

    assert tuple(map(shlex.join, parts)) == flipped


def edited(*texts, old="", new=None, **edit):
    documents = {str(number): Document(text) for number, text in enumerate(texts)}
    found = Container("image", command=tuple(shlex.split(old)))
    change = ContainerEdit(command=new and tuple(shlex.split(new)), **edit)
    files = ComposeFiles(documents, "s").edited(found, change)
    return [files[name].decode() if name in files else None for name in documents]


def service(text):
    return "services:\n  s:\n" + "".join(f"    {line}\n" for line in text.splitlines())


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("x --a ${A} --b 1 # why", "x --a 5 --b 1", "x --a 5 --b 2", "x --a ${A} --b 2 # why"),
        ("x --a ${A:-5} --b", "x --a 5 --b", "x --a 6 --b", "x --a 6 --b"),
        ("x $MORE --b 1", "x --c --d --b 1", "x --c --d --b 1 --e", "x $MORE --b 1 --e"),
        ("x --a", "x --a", "x --a '$5 b'", "x --a '$$5 b'"),
        ('"x --a"', "x --a", """x --a '{"k":1}'""", r'''"x --a '{\"k\":1}'"'''),
        (">\n  x\n  --a\n  --b 1", "x --a --b 1", "x --b 1 --c", ">\n  x\n  --b 1 --c"),
        ('["x", "--a", "$A"]', "x --a 1", "x --a 1 --b 2", '["x", "--a", "$A", "--b", "2"]'),
        ("[--a, --b, x]", "--a --b x", "--b x", "[--b, x]"),
        ("\n- x # it\n- --a\n- b", "x --a b", "x --c 1", '\n- x # it\n- --c\n- "1"'),
        (
            "\n  - x\n  - --a # no\n  - --b # b",
            "x --a --b",
            "x --b -c",
            "\n  - x\n  - --b # b\n  - -c",
        ),
        (
            'sh -c "x --a $$HOME --p ${P} --b 1"',
            "sh -c 'x --a $HOME --p 80 --b 1'",
            "sh -c 'x --a $HOME --p 80 --b 2'",
            'sh -c "x --a $$HOME --p ${P} --b 2"',
        ),
        (
            "\n- sh\n- -c\n- |\n  x --p ${P} \\\n    --b 1",
            "sh -c 'x --p 80 \\\n  --b 1\n'",
            "sh -c 'x --p 80 \\\n  --b 2 --c\n'",
            "\n- sh\n- -c\n- |\n  x --p ${P} \\\n    --b 2 --c",
        ),
    ],
)
def test_a_command_keeps_its_layout_and_its_variables(before, old, new, after):
    written, wanted = (service(f"command: {text}\nimage: i") for text in (before, after))

    assert edited(written, old=old, new=new) == [wanted]


def test_a_command_that_others_share_is_copied():
    text = "x-all: &all\n  command: [x, --a]\nservices:\n  t: *all\n  s:\n    <<: *all\n"

    assert edited(text, old="x --a", new="x") == [text + '    command: ["x"]\n']


def test_the_images_own_command_is_written_out():
    assert edited(service("image: i"), old="x", new="x --a") == [
        service('image: i\ncommand: ["x", "--a"]')
    ]


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("environment:\n  A: 1 # one", "no", 'environment:\n  A: "no" # one'),
        ("environment:\n  - A=1", "0", "environment:\n  - A=0"),
        ("environment:\n  - B=1", "a: $b", 'environment:\n  - B=1\n  - "A=a: $$b"'),
        ("environment:\n  - A\n  - B=1", None, "environment:\n  - B=1"),
        ("image: i", "0", 'image: i\nenvironment:\n  A: "0"'),
    ],
)
def test_a_variable_is_written_in_the_files_own_form(before, value, after):
    assert edited(service(before), environment={"A": value}) == [service(after)]


def test_the_file_that_decides_is_edited():
    base, override = service("image: a\nenvironment: {A: 1}"), service("image: b")

    assert edited(base, override, image="c:1") == [None, service("image: c:1")]
    assert edited(base, override, environment={"A": "2"})[1] is None


@pytest.mark.parametrize(
    ("text", "edit", "words"),
    [
        (service("env_file: a.env"), {"environment": {"A": None}}, "comes from an `env_file`"),
        (service("command: x $ALL"), {"old": "x -a -b -c", "new": "x -a -c"}, "from a variable"),
        (service("image: image"), {"image": "image"}, "only that tag has moved"),
        ("include: [other.yaml]\n", {"image": "i"}, "a file that they include"),
    ],
)
def test_what_the_files_do_not_decide_is_refused(text, edit, words):
    with pytest.raises(EditError, match=words):
        edited(text, **edit)


@pytest.mark.parametrize(
    ("found", "one", "other", "both"),
    [
        ("x -a 1", "x -a 1 -b", "x -a 2", "x -a 2 -b"),
        ("x -a 1", "x -a 1 -b", "x -a 2 -b", "x -a 2 -b"),
        ("x -a 1 -b ''", "x -b ''", "x -a 1 -b 3", "x -b 3"),
        (
            "sh -c 'x -a 1 -b 1'",
            "sh -c 'x -a 2 -b 1'",
            "sh -c 'x -a 1 -b 2'",
            "sh -c 'x -a 2 -b 2'",
        ),
        ("x -a 1", "x -a 2", "x -a 3", None),
        ("x -a 1", "x", "x -a 3", None),
    ],
)
def test_a_flag_is_flipped_on_top_of_what_a_file_changed(found, one, other, both):
    assert merged(*map(shlex.split, (found, one, other))) == (both and shlex.split(both))
