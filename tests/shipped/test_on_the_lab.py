"""The shipped plans, as a user runs them."""

import socket

import pytest

from tests.shipped.flagship import assert_flagship_answer
from tests.support.machine import program


def test_the_flagship_finds_the_cause_and_its_fix_can_be_applied(plans):
    assert_flagship_answer(plans.run("dsv4_corruption").exits(0).result)
    plans.assert_as_found()

    plans.bisect("apply").exits(0)
    script = (plans.folder / "lab/serve_decode.sh").read_text()
    assert "\nexport SGLANG_OPT_USE_MULTI_STREAM_OVERLAP=0\n" in script
    plans.bisect("rollback").exits(0)
    plans.assert_as_found()


@pytest.mark.long
def test_the_flagship_runs_on_replicas_with_only_another_site(plans):
    site = ("--site", "plans/sites/lab_replicas.yaml")
    result = plans.run("dsv4_corruption", *site, ports=()).exits(0).result

    assert_flagship_answer(result)
    assert result["replicas"] == dict.fromkeys("0123", "ordinary")
    plans.assert_as_found()


@pytest.mark.long
def test_a_moved_fault_is_named_instead(plans):
    plans.drop_the_flagships_trigger()
    moved = "fault=SGLANG_OPT_USE_JIT_NORM=1,TRTLLM_ENABLE_PDL=1"
    result = plans.run("dsv4_corruption", "--set", moved, "--set", "rate=0.4").exits(0).result

    assert result["causes"] == [["jit_norm", "pdl"]]
    assert (result["hypotheses"]["H1"], result["hypotheses"]["H4"]) == ("confirmed", "refuted")
    plans.assert_as_found()


def test_a_busy_port_is_a_clear_error(plans):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        taken = f"prefill_port={busy.getsockname()[1]}"
        ran = plans.run("dsv4_corruption", "--set", taken).exits(3)

    assert "in use" in ran.said
    plans.assert_as_found()


def test_redis_loses_keys_because_of_two_settings(plans):
    program("redis-server")
    result = plans.run("redis_lost_keys", ports=["redis"]).exits(0).result

    assert (result["causes"], result["fix"]) == ([["limit", "policy"]], ["policy"])
    plans.assert_as_found()


def test_the_larger_graph_is_accepted_on_four_stages(plans):
    result = plans.run("cuda_graph_96").exits(0).result

    assert result["outcome"] == "change_accepted"
    stages = {name: stage["status"] for name, stage in result["stages"].items()}
    assert stages == dict.fromkeys(
        ("resources", "correctness", "coverage", "performance"), "passed"
    )
    plans.assert_as_found()


@pytest.mark.parametrize(
    ("setting", "stage"),
    [
        ("free_gb=2.4", "resources"),
        ("decode_script=serve_decode.sh", "correctness"),
        ("decode_batch=32", "coverage"),
    ],
)
def test_the_larger_graph_is_rejected_at_the_right_stage(plans, setting, stage):
    result = plans.run("cuda_graph_96", "--set", setting, "--keep").exits(1).result

    assert (result["outcome"], result["failed_stage"]) == ("change_rejected", stage)
    plans.assert_as_found()


def test_throughput_not_log_mentions_shows_that_graphs_matter(plans):
    result = plans.run("glm5_cudagraph", ports=["vllm"]).exits(0).result

    assert result["causes"] == [["enforce_eager"]]
    report = next(plans.home.glob(".bisect/*/report.md")).read_text().replace("\\", "")
    assert any("mentions" in line and "tokens_per_s" in line for line in report.splitlines())
    plans.assert_as_found()
