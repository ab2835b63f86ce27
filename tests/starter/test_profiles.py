"""What `init` drafts for an LLM server, and profiles of the user's own."""

import json
import os
import sys
from pathlib import Path

import pytest

from bisector.model.errors import PlanError
from bisector.model.shipped import shipped
from bisector.plan.load import load_plan
from tests.starter.starting import flipped, plan_from, put, run, toggles
from tests.support.cli import bisect

SGLANG = "python3 -m sglang.launch_server --model-path /m --tool-call-parser qwen"
VLLM = "vllm serve /m --enable-auto-tool-choice"


@pytest.fixture(autouse=True)
def _no_server_installed(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.defpath}")


def drafted(script, *options):
    put({"serve.sh": f"{script}\n"})
    return plan_from("serve.sh", *options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "url", "model"),
    [
        (SGLANG, "http://127.0.0.1:30000/v1", "/m"),
        (
            f'P=${{PORT:-9001}}\nN=big\n{SGLANG} --port "$P" --served-model-name "my-$N"',
            "http://127.0.0.1:9001/v1",
            "my-big",
        ),
        (f': "${{P:=9006}}"\n{VLLM} --port "$P"', "http://127.0.0.1:9006/v1", "/m"),
        ("sglang serve org/m --host 10.0.0.5 --port=9002", "http://10.0.0.5:9002/v1", "org/m"),
        (f"{VLLM} --host 0.0.0.0 --served_model_name a b", "http://127.0.0.1:8000/v1", "a"),
        (f"{VLLM} --ssl-certfile c.pem --host ::1", "https://[::1]:8000/v1", "/m"),
        (
            "docker run -p 9003:8000 vllm/vllm-openai:v0.19.0 --model org/m",
            "http://127.0.0.1:9003/v1",
            "org/m",
        ),
        ("vllm serve --config vllm.yaml", "http://127.0.0.1:9004/v1", "from/file"),
        ("/opt/llama-server -m x.gguf -a small", "http://127.0.0.1:8080/v1", "small"),
        ('LLAMA_ARG_PORT=9005 "$LLAMA_SERVER" -m x.gguf', "http://127.0.0.1:9005/v1", "default"),
    ],
)
def test_the_repro_and_the_ready_check_have_the_launchs_port_and_model(script, url, model):
    put({"vllm.yaml": "model: from/file\nport: 9004\n"})
    plan = drafted(script)
    chat, ready = plan["repro"]["chat"], plan["checks"]["answers"]

    assert (chat["url"], chat["model"]) == (url, model)
    assert (ready["http"], json.loads(ready["post"])["model"]) == (f"{url}/chat/completions", model)
    assert flipped("serve.sh", [plan["hypotheses"]["defaults"]["toggles"]]) != [f"{script}\n"]


def test_a_unit_needs_no_edit():
    unit = f"[Service]\nEnvironment=P=9000\nExecStart=/opt/bin/{VLLM} --port ${{P}}\n"
    put({"llm.service": unit})
    plan = plan_from("llm.service")

    assert plan["repro"]["chat"]["url"] == "http://127.0.0.1:9000/v1"
    assert plan["toggles"]["cuda_graph"]["flag"] == "--enforce-eager"
    assert plan["checks"]["cuda_graph_applied"]["log"] == "llm"


def test_what_the_launch_does_not_settle_is_left_to_the_user(tmp_path):
    put({"serve.sh": 'vllm serve "$1" --port "$(free-port)"\n'})

    assert "check the port, which the launch does not spell out; give the model" in run("serve.sh")
    assert "`model` still holds" in bisect("validate", "bisect.yaml", cwd=tmp_path).said


@pytest.mark.parametrize(("key", "variable"), [("sesame99", "API_KEY"), ('"$MY_KEY"', "MY_KEY")])
def test_an_api_key_comes_from_the_environment(key, variable):
    plan = drafted(f"{SGLANG} --api-key {key}")
    headers = {"Authorization": f"Bearer ${{{{ env.{variable} }}}}"}

    assert plan["repro"]["chat"]["headers"] == headers
    assert all(check["headers"] == headers for check in plan["checks"].values())
    assert "sesame" not in Path("bisect.yaml").read_text()


def test_a_server_without_tool_calls_is_asked_plain_questions():
    put({"bisect.requests.jsonl": "mine"})
    drafted("vllm serve /m")
    load = load_plan(Path("bisect.yaml")).repro.load

    assert load.requests and "missing_tool_call" not in load.fails_if
    assert Path("bisect.requests.jsonl").read_text() == "mine"


def test_a_default_is_really_turned_off_where_removing_its_flag_would_not():
    plan = drafted(f"{VLLM} --enable-prefix-caching --enforce-eager")
    (text,) = flipped("serve.sh", [["prefix_caching"]])

    assert [word for word in text.split() if "prefix" in word] == ["--no-enable-prefix-caching"]
    assert not {"enable_prefix_caching", "cuda_graph"} & plan["toggles"].keys()
    assert "enable_auto_tool_choice" not in plan["toggles"]


def test_a_flag_with_which_the_server_would_not_start_goes_too():
    drafted(f"{SGLANG} --enable-hierarchical-cache")
    (text,) = flipped("serve.sh", [["radix_cache"]])

    assert "--disable-radix-cache" in text and "hierarchical" not in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "options", "eager", "has_jit_norm", "said"),
    [
        (SGLANG, (), "--disable-cuda-graph", True, "is not in SGLang 1.0.1"),
        (SGLANG, ("--release", "v1.0.1"), "--disable-decode-cuda-graph", False, "is 1.0.1."),
        (SGLANG, ("--release", "0.5.11"), "--disable-cuda-graph", True, "not one of them"),
        (f"{SGLANG} --cuda-graph-config x", (), "--disable-decode-cuda-graph", True, "not found"),
        (f"env/bin/{SGLANG}", (), "--disable-decode-cuda-graph", False, "is 1.0.1."),
        (f". env/bin/activate\n{SGLANG}", (), "--disable-decode-cuda-graph", False, "is 1.0.1."),
        (f"docker run x/sglang:v0.5.9 {SGLANG}", (), "--disable-cuda-graph", False, "is 0.5.9."),
    ],
)
def test_suspects_are_spelled_for_the_release(script, options, eager, has_jit_norm, said):
    installed = "env/lib/python3.12/site-packages/sglang-1.0.1.dist-info/METADATA"
    put({"serve.sh": f"{script}\n", installed: "", "env/bin/python3": "#!/bin/sh\ntouch ran\n"})
    Path("env/bin/python3").chmod(0o755)

    assert said in run("serve.sh", *options)
    toggles = plan_from("serve.sh", *options, output="again.yaml")["toggles"]
    assert (toggles["cuda_graph"]["flag"], "jit_norm" in toggles) == (eager, has_jit_norm)
    assert not Path("ran").exists()


def test_a_profile_can_be_named_or_refused():
    assert "chat" not in drafted(SGLANG, "--profile", "none")["repro"]
    Path("bisect.yaml").unlink()
    assert "prefix_caching" in drafted("./mine --port 9", "--profile", "vllm")["toggles"]


def test_a_users_file_adds_to_the_shipped_profile_of_its_name():
    mine = "\ufeffsuspects:\r\n  mine: {env: FORK_FAST, to: 0}\r\n  jit_norm: {env: NORM, to: 0}"
    put({"config/bisect/profiles/sglang.yaml": mine})
    toggles = drafted(SGLANG)["toggles"]

    assert (toggles["mine"]["env"], toggles["jit_norm"]["env"]) == ("FORK_FAST", "NORM")
    assert "cuda_graph" in toggles


OWN = """\
title: Own
checked: [1.0]
command: own-server
default_port: 7000
settings: {model: [--name]}
suspects:
  graphs: {flag: --graphs, aliases: [-g], to: off, read_back: {url: /i, json: g, equals: off}}
"""


def test_a_users_file_describes_another_server():
    put({"own.yaml": OWN})
    plan = drafted("own-server --name m -g on", "--profile", "own.yaml")

    assert toggles(plan) == [{"flag": "-g", "to": "off", "applied_if": ["graphs_applied"]}]
    assert plan["checks"]["graphs_applied"]["http"] == "http://127.0.0.1:7000/i"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("suspects:", "suspect:", r":6:1: .*Did you mean 'suspects'"),
        ("checked: [1.0]\n", "", "lacks `checked`"),
        ("[1.0]", "[latest]", r":2:11: .*a release's number"),
        ("own-server", "(own", r":3:10: .*`command`"),
        ("7000", "[7000]", r":4:1: .*needs a single value"),
        ("--graphs", "--graphs on", r":7:\d+: .*is not a flag"),
        ("flag: --graphs,", "", "needs one of `flag` or `env`"),
        ("to: off,", "releases: new,", "not a range of releases"),
        ("json: g, ", "", "Give `read_back`"),
        ("{model: [--name]}", "[model]", "must be a mapping"),
        ("{flag", "oops #", "must be a mapping"),
        ("title: Own", "\ttitle: [", r":1:1: "),
        (OWN, "", "is empty"),
    ],
)
def test_a_bad_profile_is_refused_at_its_place(old, new, message):
    put({"config/bisect/profiles/own.yaml": OWN.replace(old, new), "serve.sh": SGLANG})

    with pytest.raises(PlanError, match=rf"own\.yaml.*{message}"):
        run("serve.sh")
    assert not Path("bisect.yaml").exists()


def lab_plan(script, port, default):
    """Drafts from a lab's script, and fills in only how it is started."""
    text = (shipped("plans") / "lab" / script).read_text()
    put({"serve.sh": text.replace(default, str(port()))})
    run("serve.sh")
    plan = Path("bisect.yaml")
    plan.write_text(plan.read_text().replace("process: ", f"process: PYTHON={sys.executable} "))
    return plan


@pytest.mark.long
def test_the_draft_for_the_labs_decode_worker_finds_a_fix_that_its_script_never_names(
    tmp_path, port
):
    plan = lab_plan("serve_decode.sh", port, "30002")
    ran = bisect("run", plan, "--allow", "restart", "--seed", 1, "--json", cwd=tmp_path).exits(0)
    (fix,) = ran.result["fix"]

    assert load_plan(plan).toggles[fix].changes[0].name == "SGLANG_OPT_USE_MULTI_STREAM_OVERLAP"
    assert ran.result["restored"]
    assert "not_applied" not in ran.result["toggles"].values()
