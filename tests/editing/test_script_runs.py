"""Scripts as LLM teams write them: after an edit, what does the server really get?"""

import shlex
import subprocess

import pytest

from bisector.editing.document import Document, EditError, spliced
from bisector.editing.script.launch import LaunchScript
from tests.editing.stand_ins import Shell

BRANCHES = """
if [ -n "$BIG" ]; then SEATS=9; TUNING=(--batch 64 --warm); else SEATS=1; TUNING=(--batch 8); fi
exec server --seats "$SEATS" "${TUNING[@]}"
"""
LOGGED = """
START=(python3 -m inference --batch 8 --warm)
note_down started.txt "${START[@]}"
"${START[@]}" >out.log 2>&1 &
wait
"""
STRING = """
[ -n "$BIG" ] && B=64 || B=8
if [ -n "$BIG" ]; then R=0.9; else R=0.5; fi
START="server \\
  --batch $B \\
  --ratio $R"
[ -z "$BIG" ] || START="$START --warm"
echo "running $START"
"""
MPI = """
START=(server --batch 8 --warm)
if [ -n "$BIG" ]; then mpirun -n 2 -H a,b --oversubscribe "${START[@]}"; else "${START[@]}"; fi
"""
CONTAINER = r"""
N=5; MORE="--warm --ratio 1"
docker run --rm -it --gpus all -e MODE=a --shm-size 1g example/image:1 bash -c "cd . && \
  exec server --batch 8 $MORE --draft '{\"tokens\": $N, \"by\": \"a b\"}'"
"""
DRAFT = """--draft '{"tokens": 5, "by": "a b"}'"""


def flipped(script, flip, command=None):
    """`flip` is NAME=VALUE, NAME to add or !NAME to remove. FLAG:KEY names a key in its JSON."""
    launch = LaunchScript(Document(script), command)
    name, assigns, value = flip.lstrip("!").partition("=")
    value = value if assigns else None
    if ":" in name:
        splices = launch.set_flag_key(*name.split(":"), value)
    elif not name.startswith("-"):
        splices = launch.set_env(name, value)
    else:
        splices = launch.set_flag(name, value) if assigns or "!" in flip else launch.add_flag(name)
    return spliced(script, splices)


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    return Shell(tmp_path_factory.mktemp("shell"))


@pytest.mark.parametrize(
    ("script", "flip", "small", "big"),
    [
        (BRANCHES, "--batch=2", "--seats 1 --batch 2", "--seats 9 --batch 2 --warm"),
        (BRANCHES, "!--seats", "--batch 8", "--batch 64 --warm"),
        (BRANCHES, "!--warm", "--seats 1 --batch 8", "--seats 9 --batch 64"),
        (BRANCHES, "--warm", "--seats 1 --batch 8 --warm", "--seats 9 --batch 64 --warm"),
        (LOGGED, "--batch=2", "--batch 2 --warm", None),
        (STRING + "$START", "--batch=2", "--batch 2 --ratio 0.5", "--batch 2 --ratio 0.9 --warm"),
        (STRING + "eval $START", "!--warm", "--batch 8 --ratio 0.5", "--batch 64 --ratio 0.9"),
        (
            STRING + 'srun -N 1 --label bash -c "$START"',
            "--name=a 'b'",
            "--batch 8 --ratio 0.5 --name \"a 'b'\"",
            "--batch 64 --ratio 0.9 --warm --name \"a 'b'\"",
        ),
        (MPI, "--batch=2", "--batch 2 --warm", None),
        ("torchrun --nproc-per-node 2 --standalone run.py --batch 8", "!--batch", "", None),
        ("docker run -t --name x image --batch 8", "-t=4", "--batch 8 -t 4", None),
        (CONTAINER, "!--warm", f"--batch 8 --ratio 1 {DRAFT}", None),
        (
            CONTAINER,
            "--draft:tokens=3",
            f"--batch 8 --warm --ratio 1 {DRAFT}".replace("5", "3"),
            None,
        ),
        (CONTAINER, "!--draft:by", """--batch 8 --warm --ratio 1 --draft '{"tokens": 5}'""", None),
        (
            'D=\'{"n": 1}\'\nserver --d="$D"',
            "--d:m.k=x",
            """'--d={"n": 1, "m": {"k": "x"}}'""",
            None,
        ),
        ("server", "--d:n=1", """--d '{"n": 1}'""", None),
        ("vllm serve m -cc.mode=1", "--compilation-config:n=2", "m -cc.mode=1 -cc.n 2", None),
        (
            "vllm serve m --max_num_seqs 8 -tp 2",
            "--max-num-seqs=1",
            "m --max_num_seqs 1 -tp 2",
            None,
        ),
        ("vllm serve m -tp 2", "!--tensor_parallel_size", "m", None),
        ("vllm serve --enforce-eager m", "!--enforce-eager", "m", None),
        ("server --sizes 1 2 4 --warm", "--sizes=8 16", "--sizes 8 16 --warm", None),
        ("server ${BIG:+--batch 64} --warm", "--batch=2", "--warm --batch 2", None),
        ('MORE=${MORE:-"--warm --batch 8"}\nserver $MORE', "!--warm", "--batch 8", None),
        ('A=("--batch 8" --warm)\nserver ${A[@]}', "--batch=2", "--batch 2 --warm", None),
        ("W=--warm\nserver $W", "--warm=1", "--warm 1", None),
        ('more() { A+=(--warm); }\nmore\nserver "${A[@]}"', "!--warm", "", None),
        ('run() { echo "$@"; "$@"; }\nrun mkdir -p x\nrun server --warm', "!--warm", "", None),
        ('go() { server --batch 8 "$@"; }\ngo --warm', "!--warm", "--batch 8", None),
        ('set -- server --warm "$@"\nexec "$@"', "!--warm", "", None),
        ('ssh gpu "cd . && server --batch 8"', "--batch=a b", "--batch 'a b'", None),
        ("B=8\nssh gpu bash <<EOF\nserver --batch $B\nEOF\n", "--n=$x", "--batch 8 --n '$x'", None),
        (
            'OPTS="${OPTS:-}"\nread -ra W <<<"$OPTS"\nserver "${W[@]}"',
            "OPTS=--warm",
            "--warm",
            None,
        ),
        ("ssh gpu bash -s <<'EOF' &\nserver --batch 8\nEOF\nwait", "--batch=2", "--batch 2", None),
        ("cat >in.sh <<EOF\nserver --batch 8\nEOF\nbash in.sh", "--warm", "--batch 8 --warm", None),
        ("""[ "$D" ] || D='{"n":1}'\nserver --d "$D" """, "--d:n=2", """--d '{"n":2}'""", None),
        ("server --ranks $((2 * 4)) --max-batch-size $MBS", "!--max-batch-size", "--ranks 8", None),
        ('N=${N:-1}\nserver --d "{\\"n\\":$N}" --n $N', "--d:n=2", """--d '{"n":2}' --n 1""", None),
        ("profiler run vllm serve m -tp 2", "--tensor-parallel-size=1", "m -tp 1", None),
        ("B=8\necho 'A=\"--b $B\"' >lib.sh\n. ./lib.sh\nserver $A", "B=1", "--b 1", None),
        ("server --ranks $((2 * 4)) --warm", "!--ranks", "--warm", None),
        ("B=8\nN=$((B * 2))\nserver --n $N", "B=1", "--n 2", None),
        ('if true; then B=8; A="--b $B"; fi\nserver $A', "B=1", "--b 1", None),
        ("B=8\ndocker run image --batch $B", "B=1", "--batch 1", None),
    ],
)
def test_the_arguments_in_each_branch(shell, script, flip, small, big):
    edited = flipped(script, flip)
    assert shell.run(edited)[0] == shlex.split(small)
    assert shell.run(edited, BIG="1")[0] == shlex.split(big or small)


@pytest.mark.parametrize(
    "script",
    [
        MPI,
        CONTAINER,
        'if [ -n "$BIG" ]; then export MODE=a; fi\nexec server',
        "export MODE=a\nmpirun -n 1 -x MODE server",
        "export MODE=a\nssh gpu 'MODE=b server'",
        'A=(--rm)\n[ -n "$BIG" ] && A+=(-e MODE=a)\ndocker run "${A[@]}" image --warm',
        "MODE=a\ndocker run -e MODE=$MODE image --warm",
        "MODE=a\ndocker run -e MODE=b --gpus=${MODE/*/all} image --warm",
        "docker run -e MODE=a image sh -c 'export MODE=b; server'",
    ],
)
@pytest.mark.parametrize("big", ["", "1"])
def test_a_variable_gets_past_every_wrapper(shell, script, big):
    arguments, _ = shell.run(script, BIG=big)
    assert shell.run(flipped(script, "MODE=x 'y'"), BIG=big) == (arguments, {"MODE": "x 'y'"})
    assert shell.run(flipped(script, "!MODE"), BIG=big) == (arguments, {})


@pytest.mark.parametrize(
    "script",
    [
        "ray start --head\nexec vllm serve m",
        'if [ -z "$WORKER" ]; then vllm serve m; else ray start --block; fi',
    ],
)
def test_rays_workers_get_the_variable_too(shell, script):
    script = flipped(script, "RAY_MODE=1")
    (shell.folder / "ray.seen").unlink(missing_ok=True)
    assert shell.run(script)[1] == {"RAY_MODE": "1"}
    subprocess.run(["bash", "launch.sh"], cwd=shell.folder, env=shell.env(WORKER="1"), check=True)
    assert (shell.folder / "ray.seen").read_text() == "1\n"


def test_a_launcher_that_picks_one_branch_still_has_both_edited(shell):
    script = flipped(MPI, "--name=x", command="mpirun")
    for big in ("", "1"):
        assert shell.run(script, BIG=big)[0] == ["--batch", "8", "--warm", "--name", "x"]


def test_what_only_a_branch_sets_is_not_read_as_found():
    script = LaunchScript(Document('[ -n "$X" ] && export TRACE=1\n' + BRANCHES), None)
    assert script.read_env("TRACE") == "unset, or 1 in a branch"
    assert script.read_flag("--warm") == "absent, or present in a branch"
    assert script.read_flag("--batch") == "64 or 8"
    assert script.read_flag("--seats") == '"$SEATS"'


def test_a_launchers_options_are_not_the_servers_but_can_be_named():
    script = LaunchScript(Document(MPI), None)
    assert (script.flag_names(), script.owner("-n")) == (["--batch", "--warm"], "mpirun")
    assert "--shm-size 2g example" in flipped(CONTAINER, "--shm-size=2g")


def test_servers_that_share_a_function_are_not_edited_as_one():
    script = 'go() { server "$@" & }\ngo --role prefill\ngo --role decode\nwait'
    with pytest.raises(EditError, match="started by one function"):
        flipped(script, "--warm", command="decode")


def test_many_optional_flags_are_followed(shell):
    lines = [f'if [ -n "$BIG" ]; then A{n}="--a{n} 1"; else A{n}="--b{n} 1"; fi' for n in range(12)]
    script = "\n".join([*lines, "server " + " ".join(f"$A{n}" for n in range(12))])
    for big in ("", "1"):
        arguments, _ = shell.run(flipped(script, "--a3=2"), BIG=big)
        assert (arguments.count("--a3"), arguments[-2:]) == (1, ["--a3", "2"])
