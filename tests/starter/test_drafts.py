import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from bisector.deployment.observer import Observer
from bisector.hosts.fleet import Fleet
from bisector.model.errors import UsageError
from bisector.plan.load import load_plan
from tests.starter.starting import plan_from, put, run, service, toggles
from tests.support.cli import bisect

SCRIPT = """#!/bin/bash
export HF_TOKEN=hf_abcdefghijklmnop USE_FAST=1 CUDA_VISIBLE_DEVICES=0
export OVERLAP="${OVERLAP:-True}" DB=postgres://app:hunter22@db.example/x
source .env
python3 migrate.py
python3 -m shop.server --port 8123 --tp 1 --cache=off --eager --api-key 424242 -p opensesame
"""


def test_a_script_gives_its_switches_and_no_secret():
    put({"app/serve.sh": SCRIPT, "app/.env": "RETRY=yes\nPASSWORD=letmein99\n"})
    plan = plan_from("app/serve.sh")
    assert toggles(plan) == [
        {"env": "USE_FAST", "to": "0"},
        {"env": "OVERLAP", "to": "False"},
        {"flag": "--cache", "to": "on"},
        {"flag": "--eager", "remove": "true"},
        {"file": ".env", "key": "RETRY", "to": "no"},
    ]
    assert plan["hosts"] == {"server": {"dir": "app"}}
    assert service(plan)["process"] == "bash serve.sh"
    assert service(plan)["launch"] == {"file": "serve.sh", "command": "shop.server"}
    assert plan["checks"]["answers"]["http"] == "http://127.0.0.1:8123/health"
    text = Path("bisect.yaml").read_text()
    for secret in ("HF_TOKEN", "hf_abc", "hunter22", "api-key", "424242", "opensesame", "letmein"):
        assert secret not in text
    assert "# tp: {flag: --tp" in text


def test_a_script_that_detaches_needs_a_stop_command():
    put({"start it.sh": "#!/bin/sh\nnohup server --fast >log 2>&1 &\n"})
    commands = service(plan_from("start it.sh"))["commands"]
    assert commands["start"] == "sh 'start it.sh'" and "Fill in stop" in commands["stop"]


def test_so_does_a_container_that_is_detached():
    put({"serve.sh": "docker run -d shop:1 --fast\n"})
    assert "Fill in stop" in service(plan_from("serve.sh"))["commands"]["stop"]


def test_a_script_that_cannot_be_edited_still_gives_a_plan_that_says_why():
    put({"serve.sh": 'CMD=$(cat command)\neval "$CMD"\n'})
    assert toggles(plan_from("serve.sh")) == []
    assert "whose text cannot be followed" in Path("bisect.yaml").read_text()


def test_a_unit_leads_to_its_script_drop_ins_and_environment_file(tmp_path):
    put(
        {
            "app/run": "#!/bin/sh\nexec server --fast\n",
            "app/vars": "POOL=off\n",
            "shop.service": f"[Service]\nWorkingDirectory={tmp_path}/app\n"
            f'Environment="A=1" \\\n  B=no\nEnvironmentFile=-{tmp_path}/app/vars\n'
            f"ExecStart=/bin/sh {tmp_path}/app/run\n",
            "shop.service.d/more.conf": "[Service]\nEnvironment=B=yes\n",
        }
    )
    plan = plan_from("shop.service")
    assert (service(plan)["systemd"], service(plan)["launch"]) == ("shop", {"file": "run"})
    assert toggles(plan) == [
        {"flag": "--fast", "remove": "true"},
        {"env": "A", "to": "0"},
        {"env": "B", "to": "no"},
        {"file": "vars", "key": "POOL", "to": "on"},
    ]


def test_a_unit_without_a_script_has_its_own_flags_offered():
    put({"shop.service": "[Service]\nExecStart=/bin/true --port 9000 --fast \\\n --fuse on\n"})
    plan = plan_from("shop.service")
    assert toggles(plan) == [{"flag": "--fast", "remove": "true"}, {"flag": "--fuse", "to": "off"}]
    assert "# port: {flag: --port, to: VALUE}  # now 9000" in Path("bisect.yaml").read_text()
    assert ":9000/" in plan["checks"]["answers"]["http"]


@pytest.mark.slow
def test_a_copy_of_a_unit_leads_to_the_one_that_systemd_loads(box):
    box.add_unit("shop", "ExecStart=/usr/bin/tail /dev/null --follow --quiet")
    box.write("/srv/shop.service", "[Service]\nExecStart=/usr/bin/tail /dev/null --follow\n")
    host = box.host()
    where = ("--ssh", host["ssh"], "--ssh-config", host["ssh_config"])

    assert "from /etc/systemd/system/shop.service" in run("/srv/shop.service", *where)
    assert "--quiet" in Path("bisect.yaml").read_text()
    assert "FragmentPath" not in run("/etc/systemd/system/shop.service", *where, "-o", "b.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_a_config_file_however_it_was_saved(encoding):
    text = "# é\nport 7001\ntimeout 0\ndaemonize no\nrequirepass yes\nlazy 'yes'\n"
    put({"redis.conf": text.replace("\n", "\r\n").encode(encoding)})
    plan = plan_from("redis.conf")
    assert toggles(plan) == [{"file": "redis.conf", "key": "lazy", "to": "no"}]
    assert service(plan)["process"].startswith("redis-server ./redis.conf")
    assert plan["checks"]["answers"]["run"] == "redis-cli -p 7001 ping"


def test_names_that_clash_are_numbered():
    put({"a: #b.ini": "a-b = on\na_b_2 = on\na.b = on\n"})
    assert list(plan_from("a: #b.ini")["toggles"]) == ["a_b", "a_b_2", "a_b_3"]


@pytest.mark.parametrize("flags", ["-M -m", "-m -M"])
@pytest.mark.parametrize("more", [(), ("--good", "good.sh")])
def test_flags_that_differ_in_case_keep_their_names_in_any_order(flags, more):
    put({"serve.sh": f"exec server -v {flags}\n", "good.sh": "exec server -v\n"})
    named = plan_from("serve.sh", *more)["toggles"]
    assert (named["m"]["flag"], named["capital_m"]["flag"]) == ("-m", "-M")


@pytest.mark.parametrize(
    ("words", "port"),
    [
        ("-p 21871", "21871"),
        ("-p 127.0.0.1:8080:80", "8080"),
        ("-p 4000 --port 9000", "9000"),
        ("-p 16", None),
        ("-p 2024/logs", None),
    ],
)
def test_a_likely_port_after_dash_p_gives_a_ready_check(words, port):
    put({"serve.sh": f"exec server {words}\n"})
    plan = plan_from("serve.sh")
    assert ("ready" in service(plan)) == bool(port)
    assert not port or f":{port}/" in plan["checks"]["answers"]["http"]


def test_it_names_each_file_that_it_writes_and_a_dry_run_that_reaches_the_search():
    first = run()
    assert "Wrote plan.schema.json" in first
    assert first.endswith("bisect run bisect.yaml --allow restart --dry-run\n")
    assert "plan.schema.json" not in run("--output", "second.yaml")


def test_the_skeleton_names_its_gaps_and_its_schema():
    plan = plan_from(output="new/plan.yaml")
    text = Path("new/plan.yaml").read_text()
    schema = text.splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    assert "toggles" in json.loads(Path("new", schema).read_text())["properties"]
    assert text.count("# TODO") == 4
    assert subprocess.run(["sh", "-c", plan["repro"]["run"]], capture_output=True).returncode == 127


def test_validate_flags_each_placeholder_that_is_left_in(tmp_path):
    put({"a.conf": "cache on\nsize 5\n"})
    run("a.conf")
    plan = Path("bisect.yaml")
    plan.write_text(plan.read_text().replace("# size:", "size:"))
    said = bisect("validate", plan, cwd=tmp_path).exits(0).said
    assert re.findall(r"`(\w+)` still holds a placeholder", said) == ["restart", "run", "to"]
    assert "unfinished" in said and "OK" not in said

    plan.write_text(re.sub(r'VALUE|"echo Fill in.*', "filled", plan.read_text()))
    assert ": OK" in bisect("validate", plan, cwd=tmp_path).exits(0).said


def test_the_ready_check_waits_for_an_answer_and_not_for_an_open_port(stack):
    statuses = [503, 404]

    class Loading(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(statuses.pop(0))

    server = stack.enter_context(HTTPServer(("127.0.0.1", 0), Loading))
    put({"serve.sh": f"exec server --port {server.server_port}\n"})
    run("serve.sh")
    plan = load_plan(Path("bisect.yaml"))
    observer = Observer(plan, stack.enter_context(Fleet(plan.hosts)))

    def answer():
        threading.Thread(target=server.handle_request, daemon=True).start()
        return observer.check("answers")[0].status

    assert [answer(), answer()] == ["fail", "pass"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.conf", "--output", "mine.yaml"], "exists already"),
        (["--output", "mine.yaml/plan.yaml"], "cannot be written"),
        (["missing/serve.sh"], "no file or systemd unit"),
        (["."], "not a regular file"),
        (["./program"], "not text"),
        (["a.conf", "--good", "missing"], "no file missing"),
        (["a.conf", "--good", "a.conf"], "same settings"),
        (["--good", "a.conf"], "needs the copy that fails"),
        (["a.conf", "--profile", "vllm"], "No command of an LLM server"),
        (["a.conf", "--profile", "vlm"], "Did you mean 'vllm'"),
        (["a.conf", "--profile", "mine/none.yaml"], "none.yaml"),
        (["a.conf", "--release", "newest"], "--release cannot be 'newest'"),
        (["--release", "1"], "Give its script or unit"),
        (["a.conf", "--example", "x"], "alone"),
        (["--example", "../x"], "Choose from: .*dsv4_corruption"),
    ],
)
def test_mistakes_write_nothing(arguments, message):
    files = {"mine.yaml": "mine", "a.conf": "a on\n", "program": b"\x7fELF\0"}
    put(files)
    with pytest.raises(UsageError, match=message):
        run(*arguments)
    assert sorted(os.listdir()) == sorted(files) and Path("mine.yaml").read_text() == "mine"
