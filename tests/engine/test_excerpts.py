"""What runs leave in the journal for the report."""

import json
import re

import pytest

from bisector.engine.survey import logged_version
from bisector.remote.keeper.messages import Output

SECRET = "hunter2-hunter2"


def repro_prints(world, failing, good):
    def run():
        world.clock.sleep(40)
        fails = world.running["s0"] == "on"
        lines, more = failing if fails else good
        result = json.dumps({"failed": 30 * fails, "total": 60, **more})
        return Output(0, "\n".join([*lines, result]))

    world.commands["load"], world.plan["repro"]["run"] = run, "load"
    world.run()
    return (world.folder / "report.md").read_text().partition("## Where")[0]


def test_a_commands_output_is_shown_small_redacted_and_once_for_each_configuration(world):
    lines = ["x" * 9000, f"ERROR: wrong sum with password={SECRET}", *["done"] * 500]
    kinds = {"kinds": {f"refused token={SECRET}": 30}}
    said = repro_prints(world, (lines, kinds), (["all sums agree"], {}))

    assert "ERROR: wrong sum with password=[redacted]\n" in said
    assert "all sums agree" in said
    assert SECRET not in (world.folder / "journal.jsonl").read_text()
    kept = [each for event in world.seen("Sampled") for each in event.examples]
    assert len(kept) == len({str(event.flips) for event in world.seen("BootStarted")})
    assert max(len(each.text) for each in kept) < 800


def test_any_repro_may_give_replies_and_odd_ones_do_no_harm(world):
    example = {"failing": {"reply": "five\ud83d", "prompt": "2 + 2?"}, "good": {"reply": "four"}}
    odd = {"example": {"failing": 3, "good": {"reply": [1], "prompt": None}}, "transcripts": 7}
    said = repro_prints(world, ([], {"example": example}), ([], odd))

    assert "A failing reply (boot-00):\n\n```text\nfive?\n```\n\nAsked: 2 + 2?" in said
    assert "A good reply (boot-00):\n\n```text\nfour\n```" in said


def test_attempts_that_were_left_out_are_counted_beside_the_rate(world):
    said = repro_prints(world, ([], {"left_out": 240}), ([], {"left_out": "none"}))

    found = re.search(r"As found, ([\d,]+) of .*, ([\d,]+) more could not be compared", said)
    failed, left_out = (int(each.replace(",", "")) for each in found.groups())
    assert left_out == failed // 30 * 240


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (
            "INFO vLLM API server version 0.19.0\nNCCL version 2.27.3",
            "vLLM API server version 0.19.0",
        ),
        ("* Redis version=6.2.1, bits=64\n* Redis version=7.0.15, bits=64", "Redis version=7.0.15"),
        ("build: 6123 (79c1160b) with cc", "build: 6123 (79c1160b)"),
        ("shop version 2.4.1.", "shop version 2.4.1"),
        ("shop version 2.4.1\nusing TLS version 1.3\nschema version 4.0", "shop version 2.4.1"),
        ("redis at 127.0.0.1:6379 answered\nvllm took 1.5 s\nGET / HTTP/1.1", ""),
    ],
)
def test_a_version_is_quoted_from_the_log(log, said):
    assert logged_version(log) == said
