"""What a changed plan keeps of its campaign, and what a finished campaign says when printed."""

import json

import jsonschema
import pytest

import bisector
from bisector.journal import events as e
from bisector.model.errors import Stop
from bisector.model.shipped import shipped
from bisector.remote.keeper import messages as m
from tests.support.memory import key

SCHEMA = json.loads((shipped("schemas") / "result.schema.json").read_text())


def needs(name):
    return lambda running: 0.5 if running[name] == "on" else 0.0


def amend(world, **options):
    """The result, and the restarts that it took."""
    before = world.restarts
    result = world.run(amend=True, **options)
    jsonschema.validate(result.to_dict(), SCHEMA)
    assert (world.is_as_found, result.restarts) == (True, world.restarts)
    assert "Amendments" in (world.folder / "report.md").read_text()
    assert world.campaign.result().to_dict() == result.to_dict()
    return result, world.restarts - before


def stop_after(world, restarts):
    def on_event(event, state):
        if isinstance(event, e.BootEnded) and state.restarts >= restarts:
            world.on_event = lambda *_: None
            world.token.cancel(Stop("signal", "Stopped."))

    world.on_event = on_event
    assert world.run().outcome == "stopped"


def test_two_more_toggles_after_no_cure_on_24_take_at_most_13_restarts(new_world):
    world = new_world(settings=26, toggles=24)
    world.rate, world.plan["search"] = needs("s25"), {}
    assert world.run().outcome == "no_cure"

    world.plan["toggles"] |= {"s24": key("s24"), "s25": key("s25")}
    with pytest.raises(bisector.UsageError, match=r"(?s)`toggles.s24` \(added\).*--amend"):
        world.run()
    result, restarts = amend(world)

    assert (result.causes, result.toggles["s7"]) == ([["s25"]], "cleared")
    assert restarts <= 13


@pytest.mark.parametrize(
    "edit",
    [
        lambda plan: plan.update(question="Why?"),
        lambda plan: plan["hypotheses"]["h"].update(claim="Another way to say it."),
        lambda plan: plan["repro"].update(timeout="9m", takes="41s"),
        lambda plan: plan["services"]["app"].update(ready_within="1h", restart_takes="81s"),
        lambda plan: plan["checks"]["up"].update(timeout="9s"),
        lambda plan: plan["gates"].update(lease="3m"),
    ],
)
def test_wording_and_limits_carry_on_with_no_amend(world, edit):
    world.plan["hypotheses"] = {"h": {"claim": "It is s1.", "toggles": ["s1"]}}
    stop_after(world, 2)
    edit(world.plan)
    result = world.run()

    assert (result.causes, result.to_dict()["amendments"]) == ([["s0"]], [])
    assert len(world.seen("Opened")) == sum(boot.found for boot in world.seen("BootStarted")) == 1
    assert world.campaign.apply().kept


def test_a_finished_campaign_takes_new_wording_and_runs_nothing(world):
    world.run()
    world.plan["question"], ran = "Why does it fail?", len(world.ran)

    assert "Nothing ran now" in world.run().notice
    assert "Why does it fail?" in (world.folder / "report.md").read_text()
    assert len(world.ran) == ran


def test_a_mended_value_is_a_new_toggle(world):
    world.rate = lambda running: 0.0 if running["s0"] == "off" else 0.5
    world.plan["toggles"]["s0"]["to"] = "of"
    assert world.run().toggles["s0"] == "cleared"
    world.plan["toggles"]["s0"]["to"] = "off"
    result, _ = amend(world)

    assert result.causes == [["s0"]]
    flips = [rate["flips"] for rate in result.to_dict()["rates"] if rate["failed"]]
    assert any(each.get("s0 (before amendment 1)") == "of" for each in flips)
    assert not any("s0" in each for each in flips)


def test_a_confirmed_toggle_that_now_flips_another_setting_is_not_blamed(world):
    assert world.run().causes == [["s0"]]
    world.plan["toggles"]["s0"] = key("s3")
    result, _ = amend(world)

    assert (result.outcome, result.causes, result.fix) == ("no_cure", [], None)


def test_a_cause_that_is_taken_out_of_the_plan_leaves_the_result(world):
    world.run()
    del world.plan["toggles"]["s0"]
    result, _ = amend(world)

    assert (result.causes, sorted(result.toggles)) == ([], ["s1", "s2"])


def test_a_confirmed_cause_stays_confirmed_and_a_new_guard_judges_it(world):
    world.run()
    world.plan["checks"]["quick"], world.plan["guards"] = {"run": "quick"}, ["quick"]
    world.commands["quick"] = lambda: world.running["s0"] == "off"
    rejected, restarts = amend(world)

    assert (rejected.causes, rejected.fix, restarts) == ([["s0"]], None, 2)

    world.plan["checks"]["quick"], world.commands["lenient"] = {"run": "lenient"}, 0
    passed, restarts = amend(world)
    assert (passed.fix, restarts) == (["s0"], 2)


def test_a_mended_applied_if_has_its_toggle_tried_again(world):
    world.plan["checks"]["shows"], world.commands["typo"] = {"run": "typo"}, 1
    world.plan["toggles"]["s1"]["applied_if"] = ["shows"]
    world.rate = lambda running: 0.5
    assert world.run().toggles["s1"] == "not_applied"

    world.plan["checks"]["shows"] = {"run": "shows"}
    world.commands["shows"] = lambda: world.running["s1"] != "off"
    result, _ = amend(world)
    assert (result.toggles["s1"], "s1" in result.to_dict()["unverified"]) == ("cleared", False)


@pytest.mark.parametrize(
    "edit",
    [
        lambda world: world.plan["repro"].update(run="repro harder"),
        lambda world: world.service.update(settle="1s"),
        lambda world: world.edit(b"s3 on", b"s3 high"),
    ],
    ids=["repro", "service", "setting"],
)
def test_under_another_experiment_old_boots_confirm_nothing(world, edit):
    assert world.run().causes == [["s0"]]
    edit(world)
    world.rate = needs("s1")
    result, _ = amend(world)

    assert result.causes == [["s1"]]
    assert "only a hint" in result.to_dict()["amendments"][0]
    boots = [boot for boot in result.state.boots.values() if boot.revision == 1 and boot.runs]
    assert sum(rate["boots"] for rate in result.to_dict()["rates"]) == len(boots)


def test_an_edited_target_stops_a_resume_until_it_is_amended(world):
    stop_after(world, 1)
    world.edit(b"s3 on", b"s3 high")

    with pytest.raises(bisector.UsageError, match=r"(?s)app.conf has changed.*--amend.*hint"):
        world.run()
    assert amend(world)[0].causes == [["s0"]]


def test_a_toggle_in_another_file_keeps_the_evidence(world):
    world.files["/srv/app/more.conf"] = b"x on\n"
    world.run()
    world.plan["toggles"]["x"] = {**key("x"), "file": "more.conf"}

    assert "kept as evidence" in amend(world)[0].to_dict()["amendments"][0]


def test_only_changed_steps_and_audits_and_those_after_the_baseline_run_again(world):
    world.commands |= dict.fromkeys(("fill", "collect", "a", "b", "b2"), 0)
    world.plan["checks"] |= {"a": {"run": "a"}, "b": {"run": "b"}}
    world.plan["audits"] = ["a", "b"]
    world.plan["steps"] = {
        "fill": {"run": "fill", "before": ["baseline"]},
        "collect": {"run": "collect", "needs": ["search"]},
    }
    world.run()
    world.plan["checks"]["b"], world.ran = {"run": "b2"}, []
    result, _ = amend(world)

    assert [each for each in world.ran if each != "repro"] == ["b2", "collect"]
    assert sorted(result.to_dict()["audits"]) == ["a", "b"]


def test_a_change_plan_is_judged_again(world):
    world.plan["checks"]["ok"], world.commands = {"run": "no"}, {"no": 1, "yes": 0}
    world.plan["change"] = {"toggles": ["s0"], "stages": {"first": ["ok"]}}
    assert world.run().outcome == "change_rejected"
    world.plan["checks"]["ok"] = {"run": "yes"}

    assert amend(world)[0].outcome == "change_accepted"


def test_a_kept_fix_must_be_rolled_back_first(world):
    world.run()
    world.campaign.apply()
    assert "target files are unchanged" in world.run(amend=True).notice
    world.plan["toggles"]["s3"] = key("s3")

    with pytest.raises(bisector.UsageError, match="bisect rollback"):
        world.run(amend=True)
    world.campaign.rollback()
    assert amend(world)[0].fix == ["s0"]
    assert (world.campaign.apply().kept, world.running["s0"]) == (True, "off")


def test_a_finished_campaign_says_when_it_finished_and_what_has_changed_since(world):
    first = world.run()
    world.clock.sleep(30 * 86400)
    again = world.run(amend=True)

    assert (first.notice, again.to_dict()) == ("", first.to_dict())
    assert first.to_dict()["finished_at"].startswith("2027-03-01T21:")
    assert "finished on 2027-03-0" in again.notice
    assert "Nothing ran now.\nIts target files are unchanged" in again.notice

    world.edit(b"s3 on", b"s3 high")
    assert "have changed since" in world.run().notice

    def unreachable(request):
        if isinstance(request, m.ReadFile):
            raise Stop("host", "No route.")

    world.fault = unreachable
    assert "is not known. No route." in world.run().notice


def test_an_amendment_that_cannot_begin_does_not_pass_the_old_answer_off_as_its_own(world):
    first = world.run()
    world.plan["toggles"]["s0"] = key("s3")

    def unreachable(request):
        if isinstance(request, m.ReadFile):
            raise Stop("host", "No route.")

    world.fault = unreachable
    result = world.run(amend=True)

    assert (result.exit_code, result.stopped_because, result.causes) == (3, "host", [])
    assert world.campaign.result().to_dict() == first.to_dict()


def test_a_dry_run_refuses_and_prints_again_just_where_the_run_does(world, monkeypatch):
    world.plan["checks"]["ok"], world.commands["ok"] = {"run": "ok"}, 0
    world.plan["change"] = {"toggles": ["s0"], "stages": {"first": ["ok"]}}
    world.run(keep=True)

    assert "would run nothing" in world.dry_run(monkeypatch, keep=True)
    assert "Nothing ran now" in world.run(keep=True).notice
    assert "would refuse to run. This campaign has the seed 1" in world.dry_run(monkeypatch, seed=2)
    with pytest.raises(bisector.UsageError, match="has the seed 1"):
        world.run(seed=2)


def test_a_copy_of_the_plan_with_its_secrets_hidden_is_never_run(world):
    world.plan["repro"]["run"] = "repro --password hunter2hunter2"
    stop_after(world, 1)

    with pytest.raises(bisector.UsageError, match="secrets hidden"):
        world.campaign.resume(amend=True)
    assert world.run().causes == [["s0"]]


def test_what_acts_on_a_host_that_has_changed_is_done_again(world):
    world.plan["hosts"] = {"other": {"ssh": "wrong.example"}}
    world.plan["checks"]["audit"], world.plan["audits"] = (
        {"run": "audit", "host": "other"},
        ["audit"],
    )
    world.plan["hypotheses"] = {"h": {"claim": "s0", "toggles": ["s0"], "refuted_by": ["audit"]}}
    world.plan["toggles"]["far"] = {"apply": "true", "revert": "true", "host": "other"}
    world.commands |= {"audit": 0, "true": 0}
    assert world.run().to_dict()["hypotheses"] == {"h": "refuted"}

    world.plan["hosts"]["other"]["ssh"], world.commands["audit"] = "right.example", 1
    result, _ = amend(world)
    assert result.causes == [["s0"]]
    assert "Their flips of `far` are not credited" in result.to_dict()["amendments"][0]


def test_a_toggle_that_failed_a_wrong_ready_check_is_tried_again(world):
    world.plan["checks"]["up"], world.service["ready_within"] = {"run": "strict"}, "10s"
    world.commands["strict"] = lambda: not world.running or world.running["s0"] == "off"
    world.commands["fair"] = lambda: not world.running
    assert world.run().toggles["s0"] == "did_not_start"
    world.plan["checks"]["up"] = {"run": "fair"}

    assert amend(world)[0].causes == [["s0"]]


def test_where_a_failed_start_is_the_failure_ready_is_part_of_the_repro(world):
    world.plan["repro"]["on_no_start"] = "failed"
    stop_after(world, 1)
    world.plan["checks"]["up"]["http"] += "health"

    with pytest.raises(bisector.UsageError, match="only a hint"):
        world.run()
