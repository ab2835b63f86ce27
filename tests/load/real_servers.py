"""The chat load against `transformers serve`, and through `sglang-router`. No tier collects this.

`make real-servers` fetches the servers and the model, and runs it. Behind the router is
llama-server, because the router adds fields to each request that `transformers serve` refuses.
"""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from bisector.lab.client import Unanswered, post
from tests.lab.deployment import running_lab
from tests.llama import hunt
from tests.support.cli import bisect
from tests.support.ports import held_port
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

CACHE = Path(__file__).parents[2] / ".cache/servers"
BIN = CACHE / "venv/bin"
MODEL = str(CACHE / "smollm2")
FRANCE = [{"role": "user", "content": "What is the capital of France?"}]


@contextmanager
def running(folder, model, program, *arguments):
    """Yields the URL of a server, once it completes a request."""

    def answers():
        assert process.poll() is None, log.read_text()[-3000:]
        hello = {"model": model, "messages": FRANCE, "max_tokens": 1}
        try:
            return post(f"{url}/chat/completions", hello)
        except Unanswered as error:
            assert "HTTP 4" not in str(error), error
            return time.sleep(0.5)

    log = folder / f"{program.name}.log"
    env = {**os.environ, "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    with held_port() as port, log.open("w") as output:
        url = f"http://127.0.0.1:{port}/v1"
        command = [program, *arguments, "--host", "127.0.0.1", "--port", port]
        with subprocess.Popen(map(str, command), env=env, stdout=output, stderr=output) as process:
            try:
                eventually(answers, 300)
                yield url
            finally:
                process.kill()


@contextmanager
def router(folder, model, worker):
    with held_port() as port:
        metrics = ("--prometheus-host", "127.0.0.1", "--prometheus-port", port)
        launch = ("-m", "sglang_router.launch_router", "--worker-urls", worker.removesuffix("/v1"))
        with running(folder, model, BIN / "python", *launch, *metrics) as url:
            yield url


@pytest.fixture(scope="module", params=["transformers", "router"])
def url(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    if request.param == "transformers":
        options = ("serve", MODEL, "--device", "cpu", "--dtype", "float32")
        with running(folder, MODEL, BIN / "transformers", *options) as direct:
            yield direct
        return
    # Set so that a reply depends neither on its company nor on the request before it.
    steady = ("--parallel", 1, "--no-cache-prompt", "--threads", 1, "--ctx-size", 1024)
    llama = (hunt.CACHE / "env/bin/llama-server", "--model", hunt.MODEL, *steady)
    with running(folder, MODEL, *llama) as worker, router(folder, MODEL, worker) as routed:
        yield routed


def chat(folder, url, *options, model=MODEL, lines=()):
    if lines:
        (folder / "own.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        options += ("--requests", "own.jsonl", "--max-tokens", 10)
    return bisect("chat", url, "--model", model, "--json", *options, cwd=folder).result


def counts(result):
    return result["failed"], result["errors"], result["total"]


def test_right_answers_pass_under_load_and_alone(tmp_path, url):
    lines = [
        {"messages": FRANCE, "x-expect": "Paris"},
        {"prompt": "Monday, Tuesday, Wednesday,", "x-expect": "Thursday"},
    ]
    options = ("--conversations", 4, "--revisit", "50%", "--fails-if", "differs")
    result = chat(tmp_path, url, *options, lines=lines)

    assert counts(result) == (0, 0, 4), result
    assert result["metrics"]["tokens_per_s"] > 0


def test_a_wrong_answer_fails(tmp_path, url):
    lines = [{"messages": FRANCE, "x-expect": "Lisbon", "temperature": 0}]
    result = chat(tmp_path, url, "--conversations", 1, lines=lines)

    assert result["kinds"] == {"unexpected": 1}, result
    assert "Paris" in result["example"]["failing"]["reply"]


def test_the_built_in_conversation_is_accepted_though_this_model_calls_no_tools(tmp_path, url):
    sizes = ("--conversations", 2, "--rounds", 2, "--max-tokens", 4)

    assert counts(chat(tmp_path, url, *sizes, "--fails-if", "markup_leak")) == (0, 0, 2)
    assert chat(tmp_path, url, *sizes)["kinds"] == {"missing_tool_call": 2}


@pytest.mark.parametrize(("rate", "kinds"), [("0", set()), ("1", {"markup_leak"})])
def test_the_labs_tool_calls_and_its_fault_come_through_the_router(tmp_path, rate, kinds):
    with running_lab(tmp_path, services=()) as lab:
        lab.start("decode", LAB_RATE=rate)
        with router(tmp_path, "deepseek-v4-flash", lab.url("decode")) as url:
            result = chat(tmp_path, url, "--conversations", 60, model="deepseek-v4-flash")

    assert (set(result["kinds"]), result["total"]) == (kinds, 60), result
