"""The SGLang plans on a lab that is as strict as each real release, and the plans of 0.1.0."""

import tarfile
from pathlib import Path

import pytest

from bisector.checks.cleanliness import judge_runs
from bisector.model.run import Run
from bisector.plan.load import load_plan
from tests.shipped.conftest import Plans

NEW_MAX_BS = "--cuda-graph-max-bs-decode"
# What the plans' comments tell the user of each release to set.
ADVICE = {
    "0.5.23": {"max_bs_flag": NEW_MAX_BS},
    "1.0.1": {"max_bs_flag": NEW_MAX_BS, "eager_flag": "--disable-decode-cuda-graph"},
}


def on_release(plans, release, *variables):
    """Makes the lab this release. Returns the options for a plan that has these variables."""
    advice = ADVICE.get(release, {})
    if advice:
        for script in ("lab/serve_decode.sh", "lab/serve_decode_fixed.sh"):
            plans.edit(script, "--cuda-graph-max-bs ", f"{NEW_MAX_BS} ")
    values = {"release": release, **{name: advice[name] for name in variables if name in advice}}
    return [word for name, value in values.items() for word in ("--set", f"{name}={value}")]


@pytest.fixture
def released(plans):
    """The plans, sites and scripts as 0.1.0 shipped them."""
    with tarfile.open(Path(__file__).parents[1] / "stored/0.1.0/plans.tar.gz") as archive:
        archive.extractall(plans.home / "released", filter="data")
    return Plans(plans.home / "old", plans.port, plans.home / "released/plans")


@pytest.mark.parametrize("release", ["0.5.13", "fork", "1.0.1"])
def test_the_larger_graph_is_accepted(plans, release):
    result = plans.run("cuda_graph_96", *on_release(plans, release, "max_bs_flag")).exits(0).result

    assert result["outcome"] == "change_accepted"
    plans.assert_as_found()


@pytest.mark.parametrize("release", ["0.5.13", "0.5.23", "1.0.1"])
def test_the_flagship_reads_its_flips_back_and_measures_its_guards(plans, release):
    flips = [
        word for name in ("eager", "max_bs", "hicache", "multi_stream") for word in ("--flip", name)
    ]
    options = on_release(plans, release, "max_bs_flag", "eager_flag")
    result = plans.run("dsv4_corruption", *flips, *options, command="try").exits(0).result

    assert {name: check["status"] for name, check in result["checks"].items()} == {
        **dict.fromkeys(("graphs_off", "max_bs_96", "hicache_off", "long_context_recall"), "pass"),
        "overlap_off": "unknown",
        "graphs_used": "fail",
        "throughput": "fail",
    }
    assert result["not_applied"] == []
    plans.assert_as_found()


def test_as_many_timeouts_as_the_incident_had_are_allowed_and_one_garbled_reply_is_not(plans):
    check = load_plan(plans.folder / "cuda_graph_96.yaml").checks["clean_96x3"]

    assert judge_runs(check, [Run(0, 96, 49)]).status == "pass"
    assert judge_runs(check, [Run(1, 96, 49)]).status == "fail"
    assert judge_runs(check, [Run(0, 96, 90)]).status == "fail"


def test_a_released_plan_still_runs_on_the_lab(released):
    assert released.run("cuda_graph_96").exits(0).result["outcome"] == "change_accepted"
    released.assert_as_found()
