"""`bisect init` on a Compose file, and the mistakes that a plan for containers can have."""

from pathlib import Path

import pytest

from bisector.model.errors import PlanError, UsageError
from bisector.plan.load import load_plan
from tests.starter.starting import plan_from, put, service, toggles

STACK = """\
services:
  cache:
    image: redis:7
    command: redis-server /etc/redis/redis.conf --lazyfree-lazy-eviction yes
    volumes: ["./conf:/etc/redis:ro"]
  llm:
    image: vllm/vllm-openai:${TAG:-latest}
    command: [Qwen/Qwen3-8B, --enable-prefix-caching, --api-key, "${KEY}"]
    ports: ["127.0.0.1:${PORT:-9000}:8000"]
    env_file: llm.env
    environment: {HF_TOKEN: hf_abcdefghijklmnop}
"""
FILES = {
    "compose.yaml": STACK,
    "compose.override.yaml": "services: {llm: {environment: [USE_FAST_PATH=1]}}",
    ".env": "TAG=v0.19.0 # pinned\nKEY='sesame-open'\n",
    "llm.env": "USE_OVERLAP=true\n",
    "conf/redis.conf": "activerehashing yes\n",
}


def test_the_llm_server_is_picked_and_gets_its_profile():
    put(FILES)
    plan = plan_from("compose.yaml")

    assert service(plan)["compose"] == {"service": "llm", "file": "compose.yaml"}
    chat = plan["repro"]["chat"]
    assert (chat["url"], chat["model"]) == ("http://127.0.0.1:9000/v1", "Qwen/Qwen3-8B")
    assert plan["toggles"]["cuda_graph"]["flag"] == "--enforce-eager"
    assert plan["toggles"]["prefix_caching"]["all"][0]["flag"] == "--enable-prefix-caching"
    assert {"env": "USE_FAST_PATH", "to": "0"} in toggles(plan)
    assert {"env": "USE_OVERLAP", "to": "false"} in toggles(plan)
    text = " ".join(Path("bisect.yaml").read_text().replace("#", "").split())
    assert "The server is 0.19.0." in text
    assert "sesame" not in text
    assert "hf_" not in text


def test_an_ordinary_server_is_asked_inside_its_container():
    put(FILES)
    plan = plan_from("compose.yaml", "--service", "cache")

    assert plan["checks"]["answers"]["inside"] == "cache"
    assert toggles(plan) == [
        {"flag": "--lazyfree-lazy-eviction", "to": "no"},
        {"file": "conf/redis.conf", "key": "activerehashing", "to": "no"},
    ]


def test_a_mounted_script_becomes_the_launch():
    entry = "{image: lmsysorg/sglang:v0.5.13, command: bash /app/serve.sh, volumes: ['.:/app']}"
    script = "exec python3 -m sglang.launch_server --model-path m --port 30000\n"
    put({"stack.yml": f"services:\n  llm: {entry}\n", "serve.sh": script})
    plan = plan_from("stack.yml")

    assert service(plan)["launch"] == {"file": "serve.sh"}
    assert "publish port 30000 of llm" in Path("bisect.yaml").read_text()


@pytest.mark.parametrize(
    ("source", "words"), [("compose.yaml", "has no service"), ("llm.env", "not a Compose file")]
)
def test_a_service_that_is_not_there_is_an_error(source, words):
    put(FILES)
    with pytest.raises(UsageError, match=words):
        plan_from(source, "--service", "lm")


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("toggles: {a: {image: 'b:1', service: plain}}", "plain is not a container"),
        ("toggles: {a: {image: '--help', service: boxed}}", "Give the image's whole name"),
        ("toggles: {a: {image: 'b:1', by: 1, service: boxed}}", "List the images under `through`"),
        ("checks: {a: {run: ls, inside: plain}}", "plain is not a container"),
        ("checks: {a: {run: ls, inside: nobody}}", "which is not declared"),
        ("checks: {a: {run: ls, inside: boxed, dir: /data}}", "start the command with `cd`"),
        ("checks: {a: {http: 'http://a.example', inside: boxed}}", "`inside`"),
    ],
)
def test_mistakes(lines, words):
    services = "services: {plain: {process: x}, boxed: {compose: {service: x}}}"
    put({"plan.yaml": f"version: 1\nrepro: {{run: x}}\n{services}\n{lines}"})

    with pytest.raises(PlanError, match=words):
        load_plan(Path("plan.yaml"))
