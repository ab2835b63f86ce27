"""How far a campaign searches, when its guards run, and what it takes for a crash or a hang."""

import json

import jsonschema
import pytest

from bisector.model.shipped import shipped

SCHEMA = json.loads((shipped("schemas") / "result.schema.json").read_text())


def test_raising_the_goal_carries_a_finished_campaign_on(toy):
    toy.fails_if("cache == 'on' and workers == '4'")
    toy.plan["search"]["goal"] = "suspect"
    guess = toy.run().exits(1).result
    jsonschema.validate(guess, SCHEMA)
    assert (guess["outcome"], guess["causes"], guess["fix"]) == ("suspect_found", [], None)
    assert guess["suspect"] in (["cache"], ["workers"])
    assert "no blind test" in (toy.campaign / "report.md").read_text()
    assert "--goal fix" in toy.bisect("apply").exits(2).said
    assert toy.run().exits(1).result == guess

    toy.plan["search"]["goal"] = "fix"
    first = toy.run().exits(0).result
    assert (first["causes"], first["fix"]) == ([guess["suspect"]], guess["suspect"])
    assert (first["complete"], first["suspect"]) == (False, [])
    assert toy.run("--goal", "suspect").exits(0).result == first

    whole = toy.bisect("resume", "--goal", "causes", "--json").exits(0).result
    assert (whole["causes"], whole["complete"]) == ([["cache", "workers"]], True)
    assert guess["restarts"] < first["restarts"] < whole["restarts"] == toy.starts() - 1
    assert len(toy.events("Opened")) == 1
    toy.assert_as_found()


@pytest.mark.parametrize("kept", ["cache", "workers"])
def test_a_first_fix_passes_its_guards_on_a_confirming_boot(toy, kept):
    toy.fails_if("cache == 'on' and workers == '4'")
    found = {"cache": "on", "workers": "4"}[kept]
    toy.plan["checks"]["kept"] = {"log": "web", "expect": {"matches": f'"{kept}": "{found}"'}}
    toy.plan["guards"] = ["kept"]
    ran = toy.run("--goal", "fix").exits(0)

    other = ["workers" if kept == "cache" else "cache"]
    assert (ran.result["causes"], ran.result["fix"]) == ([other], other)
    assert "guard" not in {boot["purpose"] for boot in toy.events("BootStarted")}
    order = [(event["event"], event.get("node")) for event in toy.events()]
    assert order.index(("FixChosen", None)) < order.index(("NodeFinished", "search"))
    assert ran.err.count("confirmed: change") == 1


def test_no_boot_is_clean_before_its_soak_and_the_dry_run_counts_the_hours(toy):
    toy.plan["repro"]["soak"] = "1h"
    shown = toy.bisect("run", "plan.yaml", "--dry-run", "--goal", "fix").exits(0).said
    assert "as far as its goal, `fix`" in shown
    assert "Soaks of 1h take about" in shown
    assert "--goal fix --approve" in shown

    toy.plan["repro"]["soak"] = "700ms"
    rates = toy.run("--goal", "suspect").exits(1).result["rates"]
    clean = [each for each in rates if not each["failed"]]
    assert clean
    assert all(each["seconds"] >= 0.7 * each["boots"] for each in clean)


def test_a_hung_server_that_is_still_ready_counts_as_one_hang_and_is_restarted(toy):
    # The repro blocks for good once this boot has had a run; the server itself stays ready.
    once = 'test -e "ran-$(cat server.pid)" && sleep 60; touch "ran-$(cat server.pid)"'
    toy.plan["repro"] = {"run": once, "timeout": "3s", "on_timeout": "failed"}
    ran = toy.run().exits(1)

    assert ran.result["outcome"] == "no_cure"
    assert all(each["failed"] == each["boots"] for each in ran.result["rates"])
    assert "1 hang in" in ran.said
    assert ran.result["restarts"] == toy.starts() - 1
    toy.assert_as_found()


def test_a_rollback_reverts_the_value_that_was_kept(toy):
    sets = "sed -i 's/workers .*/workers {}/' server.conf"
    revert = f"{sets.format(4)}; echo ${{{{ value }}}} > reverted"
    toy.plan["toggles"] = {
        "workers": {"apply": sets.format("'${{ value }}'"), "revert": revert}
        | {"from": 4, "to": 1, "by": 1}
    }
    toy.fails_if("int(workers) > 2")
    toy.run("--goal", "fix").exits(0)
    toy.bisect("apply", "--nearest").exits(0)
    assert toy.running()["workers"] == "2"

    toy.bisect("rollback").exits(0)
    assert (toy.folder / "reverted").read_text() == "2\n"
    toy.assert_as_found()
