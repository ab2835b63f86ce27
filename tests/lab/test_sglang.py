import json
import re
import socket
import subprocess
import sys

import pytest

from bisector.lab.chat import CHAT_PATH
from bisector.lab.client import Unanswered, fetch, post
from bisector.remote.load.config import read_config
from bisector.remote.load.dialogue import Dialogue
from bisector.remote.load.main import run_load
from tests.lab.deployment import running_lab

OVERLAP_OFF = {"SGLANG_OPT_USE_MULTI_STREAM_OVERLAP": "0"}
FP8_KEYS = {"BF16_INDEX_K=1": "BF16_INDEX_K=0"}
EAGER = {"--enable-metrics": "--enable-metrics --disable-cuda-graph"}
MAX_BS_96 = {"max-bs 32": "max-bs 96"}
DECODE_CACHE = "--disaggregation-decode-enable-radix-cache"


@pytest.fixture
def lab(tmp_path):
    with running_lab(tmp_path) as lab:
        yield lab


def tool(module, *args):
    command = [sys.executable, "-m", f"bisector.lab.{module}", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def throughput(lab, concurrency):
    sizes = ("--max-concurrency", concurrency, "--num-prompts", concurrency)
    output = tool("sglang.bench_serving", "--base-url", lab.url(), *sizes).stdout
    (figure,) = re.findall(r"Output token throughput \(tok/s\):\s+([\d.]+)", output)
    return float(figure)


def recall(lab):
    output = tool("recall", "--url", f"{lab.url()}/v1", "--model", "m", "--probes", 30).stdout
    return float(output.split()[1])


def failure_share(lab, rounds):
    results = [lab.chat(100, rounds, seed) for seed in range(10)]
    assert {kind for result in results for kind in result["kinds"]} == {"markup_leak"}
    return sum(result["failed"] for result in results) / 1000


def test_the_same_seed_garbles_the_same_conversations_on_any_boot(lab):
    def garbled(seed):
        config = read_config({"url": lab.url(), "model": "m", "conversations": 60, "seed": seed})
        batch = [(CHAT_PATH, Dialogue(config, number).opening()) for number in range(60)]
        replies = post(f"{lab.url('decode')}/decode", {"requests": batch, "kv": "nixl"})
        return {number for number, (body, *_) in enumerate(replies) if '"function"' not in body}

    first = [garbled(seed) for seed in range(5)]
    lab.start("decode")

    assert [garbled(seed) for seed in reversed(range(5))] == first[::-1]
    assert len(set(map(frozenset, first))) == 5


def test_a_request_without_a_seed_is_rolled_afresh_each_time(lab):
    lab.start("decode", LAB_RATE="0.5")
    tool = {"function": {"name": "look"}}
    request = (CHAT_PATH, {"messages": [{"role": "user", "content": "Look."}], "tools": [tool]})
    replies = post(f"{lab.url('decode')}/decode", {"requests": [request] * 60, "kv": "nixl"})

    assert {"DSML" in body for body, *_ in replies} == {True, False}


# Batches form by the clock, so the bounds on rates lie five standard deviations out.
@pytest.mark.slow
@pytest.mark.parametrize("rounds", [1, 3])
def test_about_15_percent_of_conversations_fail_whatever_the_rounds(lab, rounds):
    assert 0.09 < failure_share(lab, rounds) < 0.21


def test_hicache_off_lowers_the_rate_without_ending_it(lab):
    lab.start("decode", {"--enable-hierarchical-cache": ""}, LAB_RATE="0.5")
    assert 0.13 < failure_share(lab, 1) < 0.27


def test_one_conversation_is_clean_and_two_are_not(lab):
    lab.start("decode", LAB_RATE="1")
    assert [lab.chat(1, seed=seed)["kinds"] for seed in range(10)] == [{}] * 10
    assert sum(lab.chat(2, seed=seed)["failed"] for seed in range(10)) >= 10


@pytest.mark.parametrize(("edits", "env"), [({}, OVERLAP_OFF), (FP8_KEYS, {}), (EAGER, {})])
def test_each_of_three_flips_ends_the_failure(lab, edits, env):
    lab.start("decode", edits, LAB_RATE="1", **env)
    assert lab.chat(40, 2)["kinds"] == {}


def test_only_turning_overlap_off_has_no_price(lab):
    assert throughput(lab, 32) == pytest.approx(448, rel=0.03)
    lab.start("decode", **OVERLAP_OFF)
    assert throughput(lab, 32) == pytest.approx(561, rel=0.03)
    assert recall(lab) == 1
    lab.start("decode", FP8_KEYS)
    assert recall(lab) < 0.9
    lab.start("decode", EAGER)
    assert throughput(lab, 32) < 350
    assert "cuda graph: True" not in lab.log("decode")


def test_larger_graphs_pay_and_only_a_pure_decode_load_reaches_them(lab):
    lab.start("decode", **OVERLAP_OFF)
    assert throughput(lab, 64) == pytest.approx(657, rel=0.03)
    lab.start("decode", MAX_BS_96, **OVERLAP_OFF)
    lab.chat(96, 3)
    assert max(map(int, re.findall(r"#running-req: (\d+)", lab.log("decode")))) <= 40
    assert throughput(lab, 64) == pytest.approx(711, rel=0.03)
    assert throughput(lab, 96) == pytest.approx(760, rel=0.03)
    assert re.search(r"#running-req: 96,.*cuda graph: True", lab.log("decode"))
    assert lab.log("decode").count("mem usage=0.57 GB. avail mem=14.99 GB.") == 4


def test_the_fault_can_be_moved_and_can_have_independent_causes(lab):
    fault = "SGLANG_OPT_USE_JIT_NORM=1;--cuda-graph-max-bs=32"
    for edits, norm, fails in [({}, "0", True), (MAX_BS_96, "1", True), (MAX_BS_96, "0", False)]:
        lab.start("decode", edits, LAB_FAULT=fault, LAB_RATE="1", SGLANG_OPT_USE_JIT_NORM=norm)
        assert bool(lab.chat(20)["failed"]) == fails


def test_some_values_do_not_take_effect(lab):
    lab.start("decode", SGLANG_OPT_USE_TOPK_V2="1", SGLANG_OPT_USE_JIT_NORM="off")
    assert "SGLANG_OPT_USE_TOPK_V2=0" in lab.log("decode")
    assert "SGLANG_OPT_USE_JIT_NORM=1" in lab.log("decode")


@pytest.mark.parametrize(
    ("edits", "env", "message"),
    [
        (MAX_BS_96, {"LAB_FREE_GB": "0.4"}, "CUDA out of memory"),
        ({"--enable-metrics": "--disable-radix-cache"}, {}, "exclude each other"),
        ({}, {"LAB_FAULT": "JIT_NORM=1"}, "LAB_FAULT holds 'JIT_NORM=1'"),
        ({}, {"LAB_RATE": "15%"}, "LAB_RATE must be a number"),
        ({}, {"LAB_RELEASE": "2"}, "LAB_RELEASE must be one of"),
        ({}, {"LAB_RELEASE": "0.5.23"}, "unrecognized arguments: --cuda-graph-max-bs"),
        ({**EAGER, "max-bs": "max-bs-decode"}, {"LAB_RELEASE": "1.0.1"}, "--disable-cuda-graph"),
        ({DECODE_CACHE: ""}, {"LAB_RELEASE": "0.5.13"}, "exclude each other"),
    ],
)
def test_says_why_it_cannot_start(lab, edits, env, message):
    assert lab.launch("decode", edits, **env).wait(60) != 0
    assert message in lab.log("decode")
    assert "Traceback" not in lab.log("decode")


def test_a_busy_port_is_one_line(lab):
    assert lab.launch("decode", DECODE_PORT=str(lab.ports["router"])).wait(60) == 1
    (line,) = lab.log("decode").splitlines()
    assert f"Cannot listen on 127.0.0.1:{lab.ports['router']}" in line


def test_health_does_not_show_a_broken_transfer_or_a_missing_worker(lab):
    lab.start("decode", {"nixl": "mooncake"})
    assert fetch(f"{lab.url('decode')}/health") == ""
    assert lab.chat(2)["kinds"] == {"http_error": 2}
    assert lab.stop("decode") == 0
    assert fetch(f"{lab.url()}/health") == ""
    assert lab.chat(2)["kinds"] == {"http_error": 2}
    assert tool("sglang.bench_serving", "--base-url", lab.url()).returncode == 125


def test_reports_flags_and_metrics(lab):
    assert json.loads(fetch(f"{lab.url('decode')}/server_info"))["cuda_graph_max_bs"] == 32
    assert re.search(r"sglang:num_running_reqs\{.*\} 0.0", fetch(f"{lab.url('decode')}/metrics"))


@pytest.mark.parametrize(
    ("release", "phases", "old_line"),
    [("0.5.13", False, True), ("fork", True, True), ("0.5.14", True, False)],
)
def test_a_release_reports_only_what_the_real_one_does(lab, release, phases, old_line):
    lab.start("decode", LAB_RELEASE=release)
    log, info = lab.log("decode"), json.loads(fetch(f"{lab.url('decode')}/server_info"))

    assert ("PhaseConfig" in log, "Capture cuda graph end" in log) == (phases, old_line)
    assert ("cuda_graph_max_bs" not in info) == phases
    assert "Kernel switches" not in log


def test_a_releases_benchmark_needs_a_tokenizer_and_leaves_a_file(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lab.start("decode", LAB_RELEASE="fork")
    bench = ("sglang.bench_serving", "--base-url", lab.url())

    assert "no tokenizer: deepseek-v4-flash" in tool(*bench).stderr
    assert tool(*bench, "--tokenizer", "/models/DeepSeek-V4-Flash-NVFP4").returncode == 0
    assert len(list(tmp_path.glob("sglang_*.jsonl"))) == 1


def test_a_bare_prompt_is_completed_the_same_alone_and_under_load(lab):
    line = {"prompt": "The code is 7. What is the code?", "x-expect": "^7$"}
    settings = {"conversations": 3, "requests": [line], "fails_if": ["differs"]}
    result = run_load({"url": f"{lab.url()}/v1", "model": "m", **settings})

    assert (result["kinds"], result["total"]) == ({}, 3)


def test_outlives_malformed_requests(lab):
    for body in ([], {}, {"messages": []}, {"messages": [3]}):
        with pytest.raises(Unanswered, match="HTTP 400"):
            post(f"{lab.url()}/v1/chat/completions", body)
    with socket.create_connection(("127.0.0.1", lab.ports["router"])) as sock:
        sock.sendall(b"nonsense\r\n\r\n")
        assert sock.recv(100).startswith(b"HTTP/1.1 400")
    assert lab.chat(1)["kinds"] == {}
