"""Services that do not start, crash or hang, and repros that break. Trouble is not evidence."""

import signal

from tests.support.toy import key


def test_a_service_that_is_not_ready_when_found_is_left_alone(toy):
    toy.stop()
    ran = toy.run().exits(3)

    assert "web is not ready as found" in ran.said
    assert (toy.running(), toy.starts(), toy.custodies()) == (None, 1, [])


def test_a_set_that_does_not_start_is_followed_at_once_by_one_that_does(toy):
    toy.plan["toggles"]["broken"] = key("starts", "no")
    start = "sh start.sh; ! grep -q 'starts no' server.conf"  # spares the test `ready_within`
    toy.service["commands"]["start"] = start

    assert toy.assert_finds_the_cause()["toggles"]["broken"] == "did_not_start"
    after = [event["event"] for event in toy.events()]
    for index, event in enumerate(toy.events()):
        if event.get("status") == "no_start":
            assert after[index + 1] == "BootStarted"  # not Judged: the search was not asked


def test_validate_spares_the_healthy_service(toy):
    toy.plan["toggles"]["broken"] = key("starts", "no")
    toy.service["validate"] = "! grep 'starts no' server.conf"
    result = toy.assert_finds_the_cause()

    assert result["toggles"]["broken"] == "did_not_start"
    assert '"starts": "no"' not in (toy.folder / "server.log").read_text()
    assert result["restarts"] == toy.starts() - 1


def test_a_crash_can_be_the_symptom(toy):
    toy.fails_if("cache == 'on' and ask('/crash')")
    toy.plan["repro"]["on_crash"] = "failed"
    toy.service["ready_within"] = "2s"
    del toy.plan["toggles"]["workers"]
    result = toy.assert_finds_the_cause()

    assert result["restarts"] == toy.starts() - 1


def test_failing_to_start_can_be_the_symptom(toy):
    toy.stop()
    command = (
        f"grep -q 'cache off' server.conf && exec {toy.machine.python} -S server.py {toy.port}"
    )
    toy.plan["services"]["web"] = {"process": command, "ready": ["answers"]}
    toy.plan["repro"]["on_no_start"] = "failed"

    assert toy.run().exits(0).result["causes"] == [["cache"]]


def test_a_hang_can_be_the_symptom(toy):
    # A boot's first run passes, so the hang is seen to take two runs and not a whole timeout.
    ran = '"ran-$(cat server.pid)"'
    hang = f"test -e {ran} && grep -q 'cache on' server.conf && sleep 600; touch {ran}"
    toy.plan["repro"] = {"run": hang, "timeout": "3s", "on_timeout": "failed"}

    toy.assert_finds_the_cause()


def test_a_service_that_the_repro_crashed_is_not_restarted_without_permission(toy):
    toy.fails_if("ask('/crash')")
    toy.service["ready_within"] = "1s"

    assert "web is not ready" in toy.run("--allow", "load").exits(4).said
    assert (toy.running(), toy.starts()) == (None, 1)
    toy.service["ready_within"] = "60s"
    toy.bisect("restore").exits(0)
    toy.assert_as_found()


def test_a_repro_that_breaks_while_flipped_stops_the_campaign_as_found(toy):
    toy.plan["repro"]["run"] = (
        f"if grep -q off server.conf; then kill -9 $$; else {toy.plan['repro']['run']}; fi"
    )
    result = toy.run().exits(3).result

    assert (result["stopped_because"], result["restored"]) == ("repro", True)
    toy.assert_as_found()


def test_a_stop_command_that_does_not_stop_is_never_taken_for_a_restart(toy):
    toy.service["commands"]["stop"] = "false"
    before = toy.running()

    assert "`false` failed" in toy.run().exits(4).said
    assert toy.running() == before
    toy.stop()
    toy.bisect("restore").exits(0)
    toy.assert_as_found()


def test_a_copy_that_outlives_its_stop_never_answers_for_a_flip(toy):
    toy.service["commands"] = {
        "stop": "test -e mended && sh stop.sh; true",
        "start": "test -e mended && sh start.sh",
    }
    toy.service["ready_within"] = "4s"
    ran = toy.run().exits(4)

    assert "is still ready 4s after" in ran.said
    assert set(ran.result["toggles"].values()) == {"untested"}
    (toy.folder / "mended").touch()
    toy.bisect("restore").exits(0)


def test_a_start_command_that_stays_in_the_foreground_is_left_running(toy):
    toy.service["commands"]["start"] = (
        f"echo $$ > server.pid; exec {toy.machine.python} -S server.py {toy.port}"
    )

    toy.run_until_flipped().end(signal.SIGINT).exits(3)
    toy.assert_as_found()


def test_a_hang_ends_its_boot_and_its_run_still_counts(toy):
    toy.stop()
    command = f"{toy.machine.python} -S server.py {toy.port}"
    toy.plan["services"]["web"] = {"process": command, "ready": ["answers"], "ready_within": "4s"}
    hang = f"timeout 2 {toy.machine.python} -S client.py {toy.port} \"ask('/hang')\""
    toy.plan["repro"]["run"] = (
        f"test -e hung || {{ touch hung; {hang}; exit 1; }}; {toy.plan['repro']['run']}"
    )
    toy.run("--allow", "load").exits(3)

    (only,) = toy.events("Sampled")
    assert (only["detail"], only["run"]["failed"], only["run"]["fatal"]) == ("web hung", 1, True)


def test_every_mistake_against_the_targets_is_told_before_anything_is_touched(toy):
    toy.plan["toggles"] |= {"a": key("missing", 1), "b": {"file": "none.conf", "key": "k", "to": 1}}
    said = toy.run().exits(2).said

    assert said.count("plan.yaml:") == 2
    assert "none.conf: there is no such file" in said
    assert not toy.campaign.exists()
