import json

import pytest
from jsonschema import Draft202012Validator

from bisector.journal import events as e
from bisector.model.run import Run
from bisector.model.shipped import shipped
from bisector.views.result import result
from tests.views import campaigns as c

SCHEMA = json.loads((shipped("schemas") / "result.schema.json").read_text())


@pytest.mark.parametrize("name", c.CAMPAIGNS)
def test_every_result_is_plain_json_that_fits_the_schema(name):
    said = result(c.CAMPAIGNS[name]())
    assert json.loads(json.dumps(said, allow_nan=False)) == said
    Draft202012Validator(SCHEMA).validate(said)


def test_the_schema_describes_every_key():
    def keys(node):
        if isinstance(node, dict):
            yield from node.get("properties", {}).items()
            for inner in node.values():
                yield from keys(inner)

    Draft202012Validator.check_schema(SCHEMA)
    assert [name for name, key in keys(SCHEMA) if not key.get("description")] == []


def test_a_found_cause():
    said = result(c.cause_found())
    assert (said["outcome"], said["restored"], said["stopped_because"]) == (
        "cause_found",
        True,
        None,
    )
    assert (said["causes"], said["fix"]) == ([["bf16", "eager", "multi_stream"]], ["multi_stream"])
    assert said["hypotheses"] == {
        "H1": "refuted",
        "H4": "confirmed",
        "H5": "untested",
        "H6": "refuted",
    }
    assert said["triggers"] == {"clients": "needed"}
    assert said["boundaries"] == {"clients": {"fails": "16", "passes": "1"}}
    assert (said["brackets"], said["unverified"], said["suspects"]) == (["clients"], ["pdl"], {})
    assert said["values"]["eager"] == [
        {"setting": "--disable-cuda-graph", "as_found": "absent", "flipped": "present"}
    ]
    assert [(cure["toggles"], cure["rejected_by"]) for cure in said["cures"]] == [
        (["eager"], ["throughput"]),
        (["multi_stream"], []),
    ]
    assert said["cures"][0]["guards"]["throughput"]["baseline"] == [990, 1010]


@pytest.mark.parametrize(
    ("run", "rate", "low", "high"),
    [  # Wilson's intervals, as statistics packages give them
        (Run(10, 100), 0.1, 0.0552, 0.1744),
        (Run(10, 130, errors=30), 0.1, 0.0552, 0.1744),
        (Run(0, 20), 0, 0, 0.1611),
        (Run(1, 1), 1, 0.2065, 1),
        (Run(0, 5, errors=5), None, 0, 1),
    ],
)
def test_rates_leave_errors_out(run, rate, low, high):
    story = c.Story(c.OUTLINE)
    story.boot((), run, found=True)
    (said,) = result(story.state)["rates"]
    assert (said["rate"], said["total"]) == (rate, run.total)
    assert (said["low"], said["high"]) == pytest.approx((low, high), abs=1e-4)


def test_a_trigger_has_one_rate_for_each_value():
    rates = [r for r in result(c.cause_found())["rates"] if r["trigger"]]
    assert [(r["flips"], r["boots"]) for r in rates] == [
        ({}, 6),
        ({"clients": "1"}, 12),
        ({"clients": "16"}, 6),
    ]


def test_a_stop_keeps_its_reason_through_a_later_restore_but_not_through_a_resume():
    story = c.searching()
    said = result(story.stop("host", "gpu is lost.", trouble="Look at gpu."))
    assert (said["outcome"], said["restored"], said["stopped_because"]) == (
        "stopped",
        False,
        "host",
    )
    assert (said["causes"], said["suspects"], said["restarts_left"]) == (
        [],
        {"eager": 0.6, "bf16": 0.3},
        14,
    )
    said = result(story.tell(e.Began("restore"), e.Restored(True), e.Ended()).state)
    assert (said["restored"], said["stopped_because"]) == (True, "host")
    assert result(story.tell(e.Began("run")).state)["stopped_because"] is None


def test_a_change():
    accepted, rejected = result(c.change(accepted=True)), result(c.change(accepted=False))
    assert (accepted["outcome"], accepted["fix"]) == ("change_accepted", ["max_bs"])
    assert (rejected["fix"], rejected["failed_stage"]) == (None, "performance")
    assert [stage["status"] for stage in rejected["stages"].values()] == [
        "passed",
        "failed",
        "not_reached",
    ]


def test_an_applied_fix_is_kept_with_its_backups():
    said = result(c.applied())
    assert (said["kept"], said["backups"]) == (True, {"gpu": "/var/backups/e2"})


def test_a_failed_start_counts_against_no_flip_if_its_replica_then_fails_as_found():
    story = c.Story(c.OUTLINE)
    for replica, flips, status in (
        ("a", ["eager"], "no_start"),
        ("b", ["eager"], "no_start"),
        ("a", [], "done"),
        ("b", [], "no_start"),
        ("a", [], "no_start"),
    ):
        story.boot(flips, None, status=status, replica=replica)

    assert [boot.status for boot in story.state.history()[:2]] == ["no_start", "interrupted"]
