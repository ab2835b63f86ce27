"""Whole campaigns on the toy service: what they conclude, and what they leave."""

import json

import jsonschema
import pytest

from bisector.model.shipped import shipped
from tests.support.machine import git, processes_in
from tests.support.toy import CONF, key


@pytest.mark.quick
def test_a_cause_is_found_reported_and_left_as_found(toy):
    result = toy.assert_finds_the_cause()

    jsonschema.validate(result, json.loads((shipped("schemas") / "result.schema.json").read_text()))
    assert (result["outcome"], result["fix"]) == ("cause_found", ["cache"])
    assert result["toggles"] == {"cache": "cause", "workers": "cleared"}
    assert result["restarts"] == toy.starts() - 1
    assert json.loads((toy.campaign / "result.json").read_text()) == result
    assert "cache off" in (toy.campaign / "report.md").read_text()
    assert toy.campaign.stat().st_mode & 0o777 == 0o700
    commits = git(toy.campaign, "log", "--format=%s").splitlines()
    assert {f"{boot['boot']}: done" for boot in toy.events("BootStarted")} <= set(commits)
    assert git(toy.campaign, "status", "--porcelain") == ""
    assert git(toy.campaign, "count-objects").startswith("0 objects")  # all are packed


def test_a_finished_campaign_is_only_printed_again(toy):
    first, starts = toy.run().exits(0).result, toy.starts()

    (toy.campaign / "result.json").write_text("{}")  # as if killed before writing the reports
    assert toy.run().exits(0).result == first
    assert json.loads((toy.campaign / "result.json").read_text()) == first
    assert toy.bisect("resume", "--json").exits(0).result == first
    assert toy.bisect("report", "--json").exits(0).result == first
    assert toy.bisect("status", "--json").exits(0).result["running"] is False
    assert toy.starts() == starts

    toy.run("--approve", "0" * 16).exits(2)
    toy.plan["toggles"]["workers"]["to"] = 2
    assert "--fresh" in toy.run().exits(2).said
    assert toy.run("--fresh", "--allow", "read_only").exits(3).result["causes"] == []
    assert len(list(toy.campaign.parent.glob("toy.*/journal.jsonl"))) == 1


@pytest.mark.parametrize(("fails", "outcome"), [("True", "no_cure"), ("False", "not_reproduced")])
@pytest.mark.quick
def test_nothing_is_blamed_when_no_toggle_matters(toy, fails, outcome):
    toy.fails_if(fails)
    result = toy.run().exits(1).result

    assert (result["outcome"], result["causes"], result["fix"]) == (outcome, [], None)
    toy.assert_as_found()


def test_audits_refute_and_guards_choose_among_the_cures(toy):
    toy.fails_if("cache == 'on' and workers == '4'")
    toy.plan["toggles"] |= {"extra": key("extra", 1, append=True), "idle": key("starts", "yes")}
    toy.plan["checks"] |= {
        "new_enough": {"run": "echo 3.6.1", "expect": {"version": ">=3.6"}},
        "no_tool": {"run": "not-installed-here"},
        "caches": {"log": "web", "expect": {"matches": '"cache": "on"'}},
    }
    toy.plan["guards"] = ["caches"]
    toy.plan["hypotheses"] = {
        "old": {"claim": "c", "refuted_by": ["new_enough"], "toggles": ["extra"]},
        "unknowable": {"claim": "c", "refuted_by": ["no_tool"]},
        "racy": {"claim": "c", "toggles": ["cache"]},
    }
    result = toy.run().exits(0).result

    assert (result["causes"], result["fix"]) == ([["cache", "workers"]], ["workers"])
    assert result["hypotheses"] == {
        "old": "refuted",
        "unknowable": "inconclusive",
        "racy": "confirmed",
    }
    assert (result["toggles"]["extra"], result["toggles"]["idle"]) == ("untested", "not_applied")
    assert "extra" not in (toy.folder / "server.log").read_text()


def test_a_variable_reaches_the_start_command_as_text_and_one_that_it_drops_is_not_applied(toy):
    toy.service["commands"]["start"] = "unset TOY_LOST; sh start.sh"
    toy.plan["toggles"] = {
        "mode": {"env": "TOY_MODE", "to": "it's $(safe)"},
        "lost": {"env": "TOY_LOST", "to": 1},
    }
    toy.fails_if("get('TOY_MODE') != \"it's $(safe)\"")

    assert toy.run().exits(0).result["toggles"] == {"mode": "cause", "lost": "not_applied"}
    toy.assert_as_found()


@pytest.mark.quick
def test_a_flip_that_takes_no_effect_is_not_cleared(toy):
    toy.plan["checks"]["one"] = {
        **toy.plan["checks"]["answers"],
        "json": "workers",
        "expect": {"equals": 7},
    }
    toy.plan["toggles"]["workers"]["applied_if"] = ["one"]

    assert toy.assert_finds_the_cause()["toggles"]["workers"] == "not_applied"


def test_a_process_is_started_read_back_and_stopped(toy):
    toy.stop()
    script = (
        f"export TOY_A=1\n. ./late.sh\nexec {toy.machine.python} -S server.py {toy.port} --fast\n"
    )
    (toy.folder / "serve.sh").write_text(script)
    (toy.folder / "late.sh").write_text("true\n")
    toy.service = toy.plan["services"]["web"] = {
        "process": "sh serve.sh",
        "launch": {"file": "serve.sh"},
        "ready": ["answers"],
    }
    toy.plan["toggles"] |= {
        "slow": {"flag": "--fast", "remove": True},
        "a": {"env": "TOY_A", "to": 0},
    }
    toy.fails_if("'--fast' in argv")
    result = toy.run().exits(0).result

    assert (result["causes"], result["toggles"]["a"]) == ([["slow"]], "cleared")
    assert (toy.folder / "serve.sh").read_text() == script
    assert processes_in(toy.folder) == []


def test_a_running_copy_that_bisect_did_not_start_is_refused(toy):
    toy.plan["services"]["web"] = {"process": "sleep 600", "ready": ["answers"]}
    before = toy.running()

    assert "already running" in toy.run().exits(3).said
    assert toy.running() == before


def test_a_plan_without_a_service_flips_the_repro_and_its_files(toy):
    del toy.plan["services"]
    toy.plan["toggles"]["safe"] = {"env": "SAFE", "to": 1}
    toy.plan["repro"]["run"] = 'grep -q "cache off" server.conf || [ "$SAFE" = 1 ]'

    assert toy.run().exits(0).result["causes"] == [["cache", "safe"]]
    assert toy.conf.read_bytes() == CONF


def test_a_trigger_is_narrowed_before_any_restart(toy):
    toy.plan["vars"] = {"clients": 16}
    toy.plan["toggles"]["clients"] = {"var": "clients", "to": 1, "by": 1}
    toy.fails_if("cache == 'on' and ${{ clients }} > 5")
    result = toy.assert_finds_the_cause()

    assert result["triggers"] == {"clients": "needed"}
    assert result["boundaries"] == {"clients": {"fails": "6", "passes": "5"}}
    kinds = [event.get("trigger") or event["event"] for event in toy.events()]
    assert "clients" not in kinds[kinds.index("Restarted") :]


def test_files_and_output_as_people_save_them_give_the_same_answer(toy):
    text = "\ufeff# café\n" + CONF.decode().replace("e o", "e\to").rstrip()
    conf = text.replace("\n", "\r\n").encode()
    toy.conf.write_bytes(conf)
    toy.plan["repro"]["run"] = (
        f"printf '\\357\\273\\277\\033[32m%s\\033[0m\\r\\n\\n' \"$({toy.plan['repro']['run']})\""
    )
    assert toy.run().exits(0).result["causes"] == [["cache"]]
    toy.assert_as_found(conf)
