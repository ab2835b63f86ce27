"""A real shell runs each edited script: the program must see exactly what was flipped."""

import os
import random
import subprocess

import pytest

from bisector.editing.document import Document, EditError
from bisector.editing.script.launch import LaunchScript
from tests.editing import scripts

SERVER = """#!/bin/sh
printf '%s\\0' "$#" "$@"
exec /usr/bin/env -0
"""
SCRIPTS = int(os.environ.get("GENERATED_SCRIPTS", "60"))


def observe(shell, folder, data):
    """The flags and variables that the server gets, as one mapping."""
    (folder / "launch.sh").write_bytes(data)
    done = subprocess.run(
        [shell, "launch.sh"],
        cwd=folder,
        env={"PATH": os.defpath},
        capture_output=True,
        stdin=subprocess.DEVNULL,
    )
    assert done.stdout, (data.decode(), done.stderr)
    count, *fields = done.stdout.decode().split("\0")[:-1]
    variables = (field.split("=", 1) for field in fields[int(count) :])
    seen = {name: value for name, value in variables if name not in ("_", "SHLVL")}
    arguments = iter(fields[: int(count)])
    for argument in arguments:
        name, joined, value = argument.partition("=")
        assert name in scripts.VALUED + scripts.BARE and name not in seen, data.decode()
        seen[name] = True if name in scripts.BARE else value if joined else next(arguments)
    return seen


def flip(script, name, value):
    if value is True:
        return script.add_flag(name)
    return (script.set_flag if name.startswith("-") else script.set_env)(name, value)


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_the_program_sees_exactly_the_flips(shell, tmp_path):
    (tmp_path / "server").write_text(SERVER)
    (tmp_path / "server").chmod(0o755)
    (tmp_path / "site.env").write_text("export V_C=site\nV_D=site\n")
    names = scripts.VARIABLES + scripts.VALUED + scripts.BARE
    made = 0
    for seed in range(SCRIPTS):
        rng = random.Random(f"{shell} {seed}")
        document = Document(scripts.script(rng, bash=shell == "bash"))
        try:
            script = LaunchScript(document, rng.choice([None, "./server"]))
        except EditError:
            continue
        flips = {}
        for name in names:
            value = rng.choice([None, *[True if name in scripts.BARE else scripts.value(rng)] * 2])
            try:
                flips[name] = value, flip(script, name, value)
            except EditError as refusal:
                assert refusal.line
        made += len(flips)
        found = observe(shell, tmp_path, document.render([]))
        for size in (1, 3, 6, len(flips)):
            chosen = rng.sample(sorted(flips), min(size, len(flips)))
            data = document.render(splice for name in chosen for splice in flips[name][1])
            wanted = found | {name: flips[name][0] for name in chosen}
            wanted = {name: value for name, value in wanted.items() if value is not None}
            assert observe(shell, tmp_path, data) == wanted, (
                f"{document.text}\n=====\n{data.decode()}"
            )
    assert made > 0.8 * SCRIPTS * len(names)
