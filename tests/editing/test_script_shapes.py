"""What each shape of launch script looks like after an edit, or why it is refused."""

import re

import pytest

from bisector.editing.document import Document, EditError
from bisector.editing.script.launch import LaunchScript


def edited(text, flip, command=None):
    """`flip` is NAME=VALUE to set, NAME to add, or !NAME to remove."""
    document = Document.decode(text.encode())
    script = LaunchScript(document, command)
    name, assigns, value = flip.lstrip("!").partition("=")
    change = script.set_flag if name.startswith("-") else script.set_env
    if flip.startswith("!"):
        return document.render(change(name, None)).decode()
    return document.render(change(name, value) if assigns else script.add_flag(name)).decode()


# Scripts with each change marked «before|after».
EDITS = [
    ("# é\nexport A=«1|0» # why\nexec s\n", "A=0"),
    ('export B=2 A=«"1"|"a b"»\ns', "A=a b"),
    ("export A=1\nexport A=«2|''»\ns", "A="),
    ("export A=«${A:-1}|0»\ns", "A=0"),
    ("«A=1|export A=2»\ns --n $A", "A=2"),
    ("A=«1|2»\nexport A\ns", "A=2"),
    ("set -a\nA=«1|2»\nset +a\ns", "A=2"),
    ("readonly A=«1|2»\n«|export A\n»s", "A=2"),
    ("export A=1\n. ./.env\n«|export A=0\n»s", "A=0"),
    ("if x=1; then export A=1; fi\n«|export A=0\n»s", "A=0"),
    ("«|export A=0\n»B=${A:-1}\nexec s $B", "A=0"),
    ("«|export A=0\n»cd /srv && exec s", "A=0"),
    ("source venv/bin/activate && «|export A=0 && »exec s", "A=0"),
    ("main() {\n  «|export A=0\n  »exec s\n}\nmain", "A=0"),
    ("export A=«1|0»\nmain() {\n  exec s\n}\nmain", "A=0"),
    ("export A=1\nA=«2|0» nohup s >log 2>&1 &", "A=0"),
    ("exec env -i B=1 «|A=0 »s", "A=0"),
    ("env $(cat .env) «|A=0 »s", "A=0"),
    ("docker run -e A=«1|0» image", "A=0"),
    ("docker run«| -e A=0» --rm image", "A=0"),
    ("«export A=1|unset A» # why\ns", "!A"),
    ("«|unset A\n»«A=1 |»s", "!A"),
    ("export A=1\necho $A\n«|unset A\n»s", "!A"),
    ("export A=1\ns", "A=1"),
    ("s", "!A"),
    ("exec s \\\n  --a «1|2» \\\n  --ab 1\n", "--a=2"),
    ("s --a=«1|'a b'» --b 1", "--a=a b"),
    ('s «"--a=$A"|"--a=2"»', "--a=2"),
    ("""s --a «'{"x": 1}'|'{"x": 2}'»""", '--a={"x": 2}'),
    ("N=1\ns --a «$N|2»", "--a=2"),
    ("s --a «-1|2» --b", "--a=2"),
    ("s -j«4|8»", "-j=8"),
    ("s --a «4|8» app:main", "--a=8"),
    ("s >log --a «1|2» 2>&1", "--a=2"),
    ("s --a«| 2» --b", "--a=2"),
    ("s --a=1«| --b=2»", "--b=2"),
    ("s \\\n\t--a 1«| \\\n\t--b» \\\n\t2>&1 | tee log &\nwait", "--b"),
    ("s --a 1«| --c» \\\n  # --b \\\n  --c\n", "--c"),
    ('s --a "$@"«| --b»', "--b"),
    ("s --a«| --b» -- file", "--b"),
    ("s --b", "--b"),
    ("s \\\n  --a 1« \\\n  --b 2|»\necho done", "!--b"),
    ("s« --a|» --b« --a|»", "!--a"),
    ('s« --a|» $EXTRA_ARGS "$@"', "!--a"),
    ("numactl -m 0 python3 -u -m pkg«| -m 1»", "-m=1"),
    ('ARGS=(\n  --a «1|2» # why\n)\necho "${ARGS[@]}"\ns "${ARGS[@]}"', "--a=2"),
    ('ARGS=(\n«  --a 1\n|»  --b\n)\ns "${ARGS[@]}"', "!--a"),
    ('CMD=(env A=«1|2» s)\nCMD+=(--a)\nexec "${CMD[@]}"', "A=2"),
    ('ARGS=()\n[ -n "$X" ] && ARGS+=(«--a 1|»)\ns "${ARGS[@]}"«| --a 2»', "--a=2"),
    ('OPTS="--a «1|2»"\nOPTS="$OPTS --b"\ns $OPTS', "--a=2"),
    ("OPTS=\"--b« --a 1|»\"\ns $OPTS«| --a 'x y'»", "--a=x y"),
    ('if [ "$X" ]; then\n  s --a «1|3»\nelse\n  s --a «2|3»\nfi', "--a=3"),
    ("case $1 in\n  x) s«| --a» ;;\n  *) s --b«| --a» ;;\nesac", "--a"),
    ("while true; do\n  s --a «1|2» || true\n  sleep 1\ndone", "--a=2"),
    ("s --a «1|2» >log &\nexec tail -f log", "--a=2"),
    ("cat <<EOF\ns --a 1\nEOF\nmigrate --a 1\nexec s --a «1|2»", "--a=2"),
]


@pytest.mark.parametrize(("marked", "flip"), EDITS)
def test_edit(marked, flip):
    pieces = marked.replace("»", "«").split("«")
    before, after = (
        "".join(piece.split("|")[side] if at % 2 else piece for at, piece in enumerate(pieces))
        for side in (0, 1)
    )
    assert edited(before, flip) == after


@pytest.mark.parametrize(
    ("text", "flip", "line", "reason"),
    [
        ('\neval "$CMD"', "--a=2", 2, "cannot be followed"),
        ("s --a 1 \\\n --a 2", "--a=3", 2, "more than once"),
        ("s --names a b", "--names=c", 1, "several values"),
        ("s --fast \\\n model.bin", "!--fast", 2, "unclear"),
        ("s $(cat flags) $EXTRA", "!--a", 1, "may hold it"),
        ('s $([ -n "$X" ] && echo --a)', "!--a", 1, "may come from"),
        ('A=(--a 1)\nother "${A[@]}"\nexec s "${A[@]}"', "--a=2", 1, "line 2"),
        ("s --a_b 1", "--a-b=2", 1, "not known to take"),
        ("queue --job 's --a 1'", "--a=2", 1, "inside text"),
        ("docker compose up", "--a=2", 1, "written elsewhere"),
        ("sudo -u app s", "A=1", 1, "sudo decides"),
        ("export A=1\ns --a $A", "!A", 2, "uses"),
        ("declare -i A=1\ns", "A=x", 1, "with a type"),
        ("#!/bin/sh\r\ns\r\n", "A=1", 1, "CRLF"),
        ("#!/usr/bin/env python3\nmain", "A=1", 1, "python script"),
        ("s\necho 'open", "A=1", 2, "not understood"),
    ],
)
def test_refusal(text, flip, line, reason):
    with pytest.raises(EditError, match=reason) as refusal:
        edited(text, flip)
    assert refusal.value.line == line
    assert re.search("find/replace|in the toggle", refusal.value.message)


def test_command_picks_one_launch_among_several():
    text = (
        "pkill -f pkg.serve\npython -m pkg.serve --port 1 &\npython -m pkg.serve --port 2 &\nwait"
    )
    assert edited(text, "--a", "--port 2") == text.replace("2 &", "2 --a &")
    for command in (None, "pkg.serve"):
        with pytest.raises(EditError, match=r"lines 2, 3.*launch\.command"):
            edited(text, "--a", command)
    with pytest.raises(EditError, match="no command in the script holds"):
        edited(text, "--a", "other")


def test_readings():
    text = """export A='x y' B= C="${C:-1}" D=1\nunset D\nE=5 s --a "q"'r' --b --c=$C --d="" """
    script = LaunchScript(Document(text), None)
    assert [script.read_env(name) for name in "ABCDEF"] == ["x y", "", '"${C:-1}"', None, "5", None]
    assert [script.read_flag(f"--{name}") for name in "abcde"] == ["qr", "", "$C", "", None]
