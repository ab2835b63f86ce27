"""A colleague's edit, and a second operator."""

import os
import signal

from tests.support.toy import CONF


def test_a_colleagues_edit_is_left_and_the_rest_is_restored(toy):
    other = toy.folder / "other.conf"
    other.write_text("level 1\n")
    toy.plan["toggles"]["level"] = {"file": "other.conf", "key": "level", "to": 2}
    command = toy.run_until_flipped()
    assert other.read_text() == "level 2\n"
    edited = toy.conf.read_bytes() + b"theirs 1\n"
    toy.conf.write_bytes(edited)
    running = toy.running()
    toy.let_go()
    ran = command.wait().exits(4)

    assert "+theirs 1" in ran.said
    assert (toy.conf.read_bytes(), other.read_text(), toy.running()) == (
        edited,
        "level 1\n",
        running,
    )
    assert toy.events("BootStarted")[-1]["boot"] not in [e["boot"] for e in toy.events("Sampled")]
    toy.run().exits(4)
    toy.bisect("restore").exits(4)

    toy.conf.write_bytes(CONF)
    toy.bisect("restore").exits(0)
    toy.assert_as_found()
    toy.assert_finds_the_cause()


def test_an_edit_can_be_accepted_but_the_campaign_is_then_over(toy):
    command = toy.run_until_flipped()
    toy.conf.write_bytes(CONF + b"theirs 1\n")
    command.end(signal.SIGINT).exits(4)

    toy.bisect("restore", "--accept-edits").exits(0)
    assert (toy.running()["theirs"], toy.running()["cache"], toy.custodies()) == ("1", "on", [])
    assert toy.bisect("status", "--json").result["restored"] is False
    assert "+theirs 1" in toy.run().exits(2).said


def test_the_keeper_alone_also_leaves_an_edit(toy):
    command = toy.run_until_flipped()
    toy.conf.write_bytes(b"theirs 1\n" + CONF)
    running = toy.running()
    command.end(signal.SIGKILL)

    assert "+theirs 1" in toy.bisect("restore").exits(4).said
    assert (toy.conf.read_bytes(), toy.running()) == (b"theirs 1\n" + CONF, running)


def test_a_second_operator_is_told_what_is_flipped_and_by_whom(toy, tmp_path, monkeypatch):
    first = toy.run_until_flipped()
    running = toy.running()
    assert f"process {first.process.pid}" in toy.run().exits(3).said
    status = toy.bisect("status", "--json").exits(0).result
    assert (status["running"], status["step"]) == (True, "search")
    assert "cache" in status["flipped"]
    assert "cache" in toy.bisect("status").exits(0).out

    # Another state folder, another service, and another name for the same file.
    with monkeypatch.context() as other:
        other.setenv("BISECT_STATE_DIR", str(tmp_path / "elsewhere"))
        (toy.folder / "alias.conf").symlink_to("server.conf")
        toy.plan["toggles"] = {"w": {"file": "alias.conf", "key": "workers", "to": 9}}
        toy.service["commands"] = {"restart": "false"}
        second = toy.run("--dir", "second").exits(3)

    assert f"{toy.conf} is locked by" in second.said
    assert f"process {first.process.pid}" in second.said
    assert second.result["stopped_because"] == "locked"
    assert toy.running() == running
    toy.let_go()
    first.wait().exits(0)


def test_accepting_edits_when_there_are_none_leaves_it_as_found(toy):
    toy.run_until_flipped().end(signal.SIGKILL)

    assert "The service is as found" in toy.bisect("restore", "--accept-edits").exits(0).said
    assert toy.bisect("status", "--json").result["restored"] is True
    toy.assert_as_found()


def test_a_variable_exported_since_the_campaign_began_is_named(toy):
    toy.plan["toggles"]["mode"] = {"env": "TOY_MODE", "to": 1}
    toy.run_until_flipped().end(signal.SIGTERM)

    for value in ("1", "2"):
        said = toy.bisect("resume", env={**os.environ, "TOY_MODE": value}).exits(2).said
        assert f"TOY_MODE was unset when the campaign began, and is {value} now" in said
    toy.assert_as_found()


def test_a_finished_campaign_does_not_vouch_for_a_service_that_another_has_flipped(toy, tmp_path):
    toy.run().exits(0)
    toy.run_until_flipped("--dir", tmp_path / "far/away")

    assert "far/away" in toy.bisect("stop").exits(4).said
    assert toy.running()["cache"] == "off"
