"""What a plan's `flag` and `env` toggles come to, and which edits nothing would read."""

import json

import pytest

from bisector.deployment.readback import undelivered
from bisector.hosts.fleet import Fleet
from bisector.journal.redaction import Redactor
from bisector.model.errors import PlanError
from bisector.plan.load import load_plan
from bisector.remote.keeper.messages import ProcessSeen
from bisector.targets.resolved import ResolvedPlan, conflicts
from bisector.toggles.toggle import Delivery

UNIT = "[Service]\nEnvironment=A=1\nExecStart=/opt/server \\\n  --seats 4 \\\n  --fused on\n"


@pytest.fixture
def resolved(tmp_path, stack):
    def make(service, **toggles):
        plan = {"version": 1, "services": {"s": service}, "repro": {"run": "true"}}
        plan |= {"vars": {"seats": 8}, "toggles": toggles}
        (tmp_path / "plan.yaml").write_text(json.dumps(plan))
        loaded = load_plan(tmp_path / "plan.yaml")
        return ResolvedPlan(loaded, stack.enter_context(Fleet(loaded.hosts)), Redactor())

    return make


def warning(found):
    return found.toggles["it"].settings[0].warning


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("  ", "\t").encode(),
    ],
    ids=["plain", "marked", "crlf", "tabs"],
)
def test_a_unit_file_as_the_launch_is_edited_in_place(resolved, tmp_path, save):
    (tmp_path / "chat.service").write_bytes(save(UNIT))
    found = resolved(
        {"commands": {"restart": "true"}, "launch": "chat.service"},
        seats={"flag": "--seats", "to": 2},
        fused={"flag": "--fused", "remove": True},
        note={"flag": "--note", "to": "5% $x"},
        a={"env": "A", "to": "b c"},
    )

    (data,) = found.patch(found.full(found.toggles)).files.values()
    wanted = UNIT.replace("4", "2").replace("A=1", '"A=b c"')
    assert data == save(wanted.replace("--fused on", '--note "5%% $$x"'))


def test_a_process_command_is_edited_around_the_plans_variables(resolved):
    found = resolved(
        {"process": "docker run -e A=1 image --seats ${{ seats }} --also '${{ seats }}'"},
        seats={"flag": "--seats", "to": 2, "by": 3},
        b={"env": "B", "to": 0},
    )

    assert found.toggles["seats"].values == ("8", "5", "2")
    patch = found.patch({"seats": 1, "b": 1})
    assert (
        patch.starts["s"].text == "docker run -e B=0 -e A=1 image --seats 5 --also '${{ seats }}'"
    )
    assert not patch.files and not patch.env


def test_spellings_of_one_flag_conflict_and_so_do_keys_that_move_commas(resolved):
    found = resolved(
        {"process": """vllm serve m -sc '{"a": 1, "b": 2, "c": 3}'"""},
        short={"flag": "-tp", "to": 2},
        long={"flag": "--tensor_parallel_size", "to": 4},
        a={"flag": "-sc", "key": "a", "to": 5},
        b={"flag": "--speculative-config", "key": "b", "to": 5},
        no_c={"flag": "-sc", "key": "c", "remove": True},
        d={"flag": "-sc", "key": "d", "to": 5},
    )

    clashes = {name: others for name, others in conflicts(found.toggles).items() if others}
    assert clashes == {"short": {"long"}, "long": {"short"}, "no_c": {"d"}, "d": {"no_c"}}
    start = found.patch({"a": 1, "b": 1, "no_c": 1}).starts["s"]
    assert start.text == """vllm serve m -sc '{"a": 5, "b": 5}'"""


@pytest.mark.parametrize(
    ("script", "says"),
    [
        ("exec server --seats 8\n", "does not pass on its arguments"),
        ('exec server --fused "$@"\n', "sets --fused itself"),
    ],
)
def test_a_flag_that_a_script_would_swallow_is_refused(resolved, tmp_path, script, says):
    (tmp_path / "serve.sh").write_text(script)
    with pytest.raises(PlanError, match=f"{says}.*launch: {{file: serve.sh}}"):
        resolved({"process": "bash serve.sh"}, it={"flag": "--fused", "to": 1})


def test_a_copy_of_the_file_that_the_service_reads_is_told(resolved, tmp_path):
    for folder in (tmp_path, tmp_path / "live"):
        folder.mkdir(exist_ok=True)
        (folder / "serve.sh").write_text("exec server\n")
        (folder / "app.conf").write_text("cache on\n")
    service = {"process": f"sh {tmp_path}/live/serve.sh --config={tmp_path}/live/app.conf"}

    with pytest.raises(PlanError, match=r"started with \S+/live/serve.sh, and this is another"):
        resolved({**service, "launch": "serve.sh"}, it={"flag": "--fused"})
    toggle = {"file": "app.conf", "key": "cache", "to": "off"}
    assert "live/app.conf, and this is another file" in warning(resolved(service, it=toggle))
    assert warning(resolved(service, it={**toggle, "file": "live/app.conf"})) is None
    (tmp_path / "live/serve.sh").write_text(f"exec sh {tmp_path}/serve.sh\n")
    assert warning(resolved({**service, "launch": "serve.sh"}, it={"flag": "--fused"})) is None


@pytest.mark.parametrize(
    ("toggle", "says"),
    [
        ({"flag": "--enable-prefix-caching", "remove": True}, "add --no-enable-prefix-caching"),
        ({"flag": "--enable-prefix-caching", "to": False}, "give `remove: true`"),
        ({"flag": "--ntasks", "to": 2}, "an option of srun"),
        ({"file": "app.conf", "find": "off", "replace": "on"}, "only a comment"),
    ],
)
def test_an_edit_that_may_not_do_what_is_meant_has_a_warning(resolved, tmp_path, toggle, says):
    (tmp_path / "app.conf").write_text("# cache off\n")
    service = {"process": "srun --ntasks 1 vllm serve m --enable-prefix-caching"}
    assert says in warning(resolved(service, it=toggle))


@pytest.mark.parametrize(
    ("script", "says"),
    [
        ("cd /srv && ./inner.sh --seats 8", "is handed to the script ./inner.sh"),
        ("echo --fused >flags\nserver --from flags", "is on line 1, but is not seen to reach"),
    ],
)
def test_a_flag_that_may_be_set_out_of_sight_has_a_warning(resolved, tmp_path, script, says):
    (tmp_path / "serve.sh").write_text(script)
    service = {"process": "sh serve.sh", "launch": "serve.sh"}
    assert says in warning(resolved(service, it={"flag": "--fused", "to": 1}))


VLLM = "/venv/bin/python /venv/bin/vllm serve m"


@pytest.mark.parametrize(
    ("delivery", "commands", "lacks"),
    [
        (Delivery("--max-num-seqs", "2", True), [f"{VLLM} --max_num_seqs 2"], False),
        (
            Delivery("--max-num-seqs", "2", True),
            [f"{VLLM} --max-num-seqs 2 --max_num_seqs 1"],
            True,
        ),
        (Delivery("--eager", "", True, program="vllm"), [VLLM, "helper --eager"], True),
        (Delivery("--eager", "", True, program="launcher"), [VLLM], False),
        (Delivery("-n", None, True, program="s"), ["mpirun -n 2 s"], False),
        (Delivery("-n", "4", True, "mpirun", "s"), ["mpirun -n 2 s -n 3", "s -n 3"], True),
        (Delivery("--d", "3", True, key="n"), ['s --d {"n":3}'], False),
        (Delivery("--d", "3", True, key="n"), ['s --d {"n":5}'], True),
        (Delivery("--d", "x", True, key="n"), ['s --d {"n":"x"}'], False),
        (Delivery("X", "0"), ["docker run -e X=0 image"], False),
        (Delivery("X", "0"), ["docker run -e X=1 image"], True),
    ],
)
def test_a_flip_is_read_back_through_spellings_and_launchers(delivery, commands, lacks):
    tree = [ProcessSeen(tuple(command.split()), {}) for command in commands]
    assert bool(undelivered(delivery, tree)) is lacks


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("X=1\nserver", "1 (not exported)"),
        ("X=1\nexport Y=2\nsh -c 'server'", "1 (not exported)"),
        ("X=1\nserver --size $X", "1"),
        ("X=1\nexport Y X\nserver", "1"),
        ("set -a\nX=1\nserver", "1"),
        ("X=2\nX=1 server", "1"),
        (': "${X:=1}"\nexport X\nserver', "${X:=1}"),
        ('[ -f a ] && : "${X:=1}"\nexport X\nserver', "unset, or ${X:=1} in a branch"),
    ],
)
def test_a_variable_is_shown_as_the_server_has_it(resolved, tmp_path, script, found):
    (tmp_path / "serve.sh").write_text(script)
    plan = resolved({"process": "sh serve.sh", "launch": "serve.sh"}, it={"env": "X", "to": 0})
    assert plan.toggles["it"].settings[0].found == found
