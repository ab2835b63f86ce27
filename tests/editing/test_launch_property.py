"""Generated commands, with any set of flips: the server must get exactly what was flipped."""

import json
import os
import random
import re
import shlex
import subprocess

import pytest

from bisector.editing.argv import Argv
from bisector.editing.document import Document, EditError, spliced
from bisector.editing.script.launch import LaunchScript
from bisector.editing.unit.files import Unit, UnitFile
from bisector.editing.unit.launch import UnitLaunch
from tests.editing import scripts
from tests.editing.stand_ins import Shell

ROUNDS = int(os.environ.get("GENERATED_SCRIPTS", "0"))
JSON = "--draft"
FLAGS = [*scripts.VALUED, *scripts.BARE]


def settings(arguments, source=None):
    """The arguments as a mapping, read without the editor."""
    seen, arguments = {}, iter(arguments)
    for argument in arguments:
        name, joined, value = argument.partition("=")
        assert name in (*FLAGS, JSON) and name not in seen, (argument, source)
        seen[name] = True if name in scripts.BARE else value if joined else next(arguments)
    return {**seen, JSON: json.loads(seen[JSON])["n"]} if JSON in seen else seen


def some_flags(rng, plain=False):
    """Each flag as the list of its words."""
    flags = []
    for name in rng.sample(FLAGS if plain else [*FLAGS, JSON], rng.randint(0, 6)):
        value = rng.choice(["1", "x"]) if plain else scripts.value(rng)
        value = '{"n": 1, "s": "x"}' if name == JSON else value
        shapes = [[name, value], [name, value], [f"{name}={value}"]]
        flags.append([name] if name in scripts.BARE else rng.choice(shapes))
    return flags


def flips(rng, launch, variables=()):
    """Any set of flips that the editor accepts: their values, and their splices."""
    values, splices = {}, []
    for name in rng.sample([*FLAGS, JSON, *variables], rng.randint(1, 5)):
        value = rng.choice([None, *[True if name in scripts.BARE else scripts.value(rng)] * 2])
        try:
            if name == JSON and None not in launch.flag_values(JSON):
                value = rng.randint(2, 9)
                splices += launch.set_flag_key(JSON, "n", str(value))
            elif name == JSON:
                continue
            elif name in variables:
                splices += launch.set_env(name, value)
            else:
                splices += launch.add_flag(name) if value is True else launch.set_flag(name, value)
        except EditError as refusal:
            assert refusal.line
            value = EditError
        values[name] = value
    return values, splices


def after(found, values):
    merged = found | {name: value for name, value in values.items() if value is not EditError}
    return {name: value for name, value in merged.items() if value is not None}


def assert_few_refused(outcomes):
    assert outcomes.count(EditError) < 0.05 * len(outcomes)


def split_by_sh(text):
    printed = subprocess.check_output(["sh", "-c", f"printf '%s\\0' {text}"])
    return printed.decode().split("\0")[:-1]


def test_a_list_of_words():
    for seed in range(ROUNDS or 60):
        rng = random.Random(f"list {seed}")
        head = rng.choice([[], ["server"], ["python3", "-m", "pkg"], ["mpirun", "-n", "2", "s"]])
        arguments = [word for flag in some_flags(rng) for word in flag]
        depth = rng.randint(0, 2) if head else 0
        words = head + arguments
        for _ in range(depth):
            words = ["sh", "-c", shlex.join(words)]
        launch = Argv(words)
        values, splices = flips(rng, launch)
        edited = launch.edited(splices)
        for _ in range(depth):
            assert edited[:2] == ["sh", "-c"] and len(edited) == 3
            edited = split_by_sh(edited[2])
        assert edited[: len(head)] == head and EditError not in values.values(), words
        assert settings(edited[len(head) :]) == after(settings(arguments), values), words


def test_a_containers_arguments_are_spelled_as_its_image_reads_them():
    launch = Argv(
        ["org/model", "--max_num_seqs", "$(SEQS)", "--port=$(PORT)"], entry_point="vllm/x:1"
    )
    edited = launch.edited(launch.set_flag("--max-num-seqs", "4"))
    assert edited == ["org/model", "--max_num_seqs", "4", "--port=$(PORT)"]


def _double_quoted(text):
    return '"' + re.sub(r'["$`\\]', r"\\\g<0>", text) + '"'


def _written(rng, flags, gap=" "):
    return gap.join(" ".join(map(rng.choice([shlex.quote, _double_quoted]), f)) for f in flags)


def _in_branches(rng, flags, assign):
    """Lines that give a holder some of the flags in each branch, and the rest after them."""
    cut = rng.randint(0, len(flags))
    first, second = (rng.sample(flags[:cut], rng.randint(0, cut)) for _ in range(2))
    shapes = [
        f'if [ "$BIG" ]; then\n  {assign(first, "=")}\nelse\n  {assign(second, "=")}\nfi',
        f"case $BIG in 1) {assign(first, '=')} ;; *) {assign(second, '=')} ;; esac",
        f'{assign(first, "=")}\n[ "$BIG" ] && {assign(second, "=")}',
        f'{assign([], "=")}\nif [ "$BIG" ]; then {assign(first, "+=")}\n'
        f"else {assign(second, '+=')}; fi",
        f"choose() {{ {assign(first, '=')}; }}\nchoose",
    ]
    when = rng.choice(["", '[ "$BIG" ] && '])
    return [rng.choice(shapes), when + assign(flags[cut:], "+=")]


def _script(rng):
    wrapper = rng.choice(["", "", "srun -N 1 ", "mpirun -n 1 -H a ", "docker run -e V_A=1 image "])
    program = rng.choice(["server", "python3 -m pkg", "torchrun --nproc-per-node 2 run.py"])
    shape = rng.choice(["array", "command array", "string", "text", "inner"])
    head = [program.split()] if shape in ("command array", "text") else []
    flags = some_flags(rng, plain=shape == "string")

    def assign(part, operator):
        part = head + part if operator == "=" else part
        if "array" in shape:
            return f"A{operator}({_written(rng, part, rng.choice([' ', chr(10)]))})"
        text = _written(rng, part) if shape == "text" else " ".join(map(" ".join, part))
        return f"A{operator}{rng.choice([shlex.quote, _double_quoted])(' ' + text)}"

    lines = ["export V_A=0", *_in_branches(rng, flags, assign)]
    if shape == "inner":
        text = (
            f"{rng.choice(['', 'export V_C=2; ', 'V_C=2 exec '])}{program} {_written(rng, flags)}"
        )
        return f"export V_A=0\n{wrapper}bash -c {rng.choice([shlex.quote, _double_quoted])(text)}"
    starts = {
        "array": [f'{wrapper}{program} "${{A[@]}}"'],
        "command array": [f'note_down log "${{A[@]}}"\n{wrapper}"${{A[@]}}" &\nwait'],
        "string": [f"{wrapper}{program} $A", f'{wrapper}sh -c "{program} $A"'],
        "text": ['echo "$A"\neval "$A"', f'{wrapper}bash -c "$A"', 'ssh gpu "$A"'],
    }
    return "\n".join([*lines, rng.choice(starts[shape])])


@pytest.mark.slow
def test_scripts_with_branches_wrappers_and_inner_shells(tmp_path):
    shell, outcomes = Shell(tmp_path), []

    def observe(script, big):
        arguments, variables = shell.run(script, BIG=big)
        return settings(arguments, script) | variables

    for seed in range(ROUNDS or 100):
        rng = random.Random(f"script {seed}")
        script = _script(rng)
        values, splices = flips(rng, LaunchScript(Document(script), None), ["V_A", "V_C"])
        outcomes += values.values()
        edited = spliced(script, splices)
        for big in ("", "1"):
            wanted = after(observe(script, big), values)
            assert observe(edited, big) == wanted, f"{script}\n=====\n{edited}"
    assert_few_refused(outcomes)


def _unit_word(rng, word):
    mark = rng.choice(["'", '"'])
    text = re.sub(rf"[\\{mark}]", r"\\\g<0>", word).replace("%", "%%").replace("$", "$$")
    text = text.replace("\n", "\\n").replace("\t", "\\t")
    return word if re.fullmatch(r"[\w/=-]+", word) else mark + text + mark


def _held_word(rng, word):
    mark = rng.choice(["'", '"'])
    quoted = mark + re.sub(rf"[\\{mark}]", r"\\\g<0>", word) + mark
    return word if re.fullmatch(r"[\w=-]+", word) else quoted


def _unit(rng, server):
    """The text of a unit, and that of its EnvironmentFile."""
    held = " ".join(_held_word(rng, word) for flag in some_flags(rng) for word in flag)
    shape = rng.choice(["plain", "plain", "Environment", "file", "shell"])
    flags = [word for flag in some_flags(rng) for word in flag]
    words = [_unit_word(rng, word) for word in [server, *flags]]
    if shape == "shell":
        words = ["/bin/sh", "-c", _unit_word(rng, f"exec {shlex.join([server, *flags])}")]
    elif shape != "plain":
        words = [server, "$A" if shape == "file" else "$B"]
    variable = _unit_word(rng, f"B={held}").replace("$$", "$")
    gap = rng.choice([" ", " \\\n  ", "\\\n# why\n\t"])
    lines = [
        "[Service]",
        "Type=oneshot",
        f"Environment=V_A=1 {variable}",
        "EnvironmentFile=/srv/%N",
    ]
    return "\n".join(
        [*lines, f"ExecStart={gap.join(words)}", ""]
    ), f"A={_double_quoted(held)}\nV_C=2\n"


@pytest.mark.slow
def test_units_as_systemd_runs_them(box):
    record = 'printf "%s\\0" "$#" "$@" "${V_A+=}$V_A" "${V_C+=}$V_C" >"$0.seen"'
    cases, outcomes = [], []
    for seed in range(ROUNDS or 25):
        rng = random.Random(f"unit {seed}")
        text, variables = _unit(rng, "/srv/server")
        env_file = UnitFile("env", Document(variables))
        unit = Unit.load("u.service", [UnitFile("u", Document(text))], lambda _, f=env_file: f)
        launch, values, splices = UnitLaunch(unit), *flips(rng, UnitLaunch(unit), ["V_A", "V_C"])
        own = [launch.unit.own_splices([splice]) for splice in splices]
        edited = unit.edited(
            lambda file, own=own: [s for f, each in own if f is file for s in each]
        )
        new_text, new_variables = (file.document.text for file in edited.files)
        forms = {"found": text, "edited": new_text, "dropped": f"{text}\n{unit.drop_in(edited)}"}
        for form, body in forms.items():
            box.write(f"/etc/systemd/system/{form}{seed}.service", body)
            box.write(f"/srv/{form}{seed}", variables if form == "found" else new_variables)
        cases.append((seed, values, forms))
        outcomes += values.values()
    box.write("/srv/server", f"#!/bin/sh\n{record}\n")
    names = [f"{form}{seed}" for seed, _, forms in cases for form in forms]
    start = "systemctl start $u && mv server.seen $u.seen"
    box.sh(f"cd /srv; chmod +x server; for u in {' '.join(names)}; do {start}; done")

    def observe(name):
        _, *arguments, a, c = (box.root / f"srv/{name}.seen").read_bytes().decode().split("\0")[:-1]
        return settings(arguments) | {k: v[1:] for k, v in {"V_A": a, "V_C": c}.items() if v}

    for seed, values, forms in cases:
        wanted = after(observe(f"found{seed}"), values)
        assert observe(f"edited{seed}") == observe(f"dropped{seed}") == wanted, forms
    assert_few_refused(outcomes)
