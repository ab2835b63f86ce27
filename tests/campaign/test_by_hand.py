"""`bisect try` and `--amend` at the command line, on a real service."""

import shlex
import signal

from tests.support.toy import CONF, key
from tests.support.waiting import eventually


def test_a_boot_by_hand_is_held_for_a_person_and_then_restored(toy):
    flips = ("--flip", "cache", "--flip", "workers=7")
    command = toy.launch("try", "plan.yaml", *flips, "--runs", 2, "--hold", "1h", "--json")
    eventually(lambda: toy.events("Waiting"))
    assert (toy.running()["cache"], toy.running()["workers"]) == ("off", "7")
    assert "Holding" in toy.bisect("status").said
    ran = command.end(signal.SIGINT).exits(3)

    assert ran.result["flips"] == {"cache": "off", "workers": "7"}
    assert [ran.result[name] for name in ("failed", "total", "restored")] == [0, 120, True]
    toy.assert_as_found()

    assert "30 of 60 failed" in toy.bisect("try", "plan.yaml", "--flip", "workers").exits(0).out
    assert toy.bisect("resume", "--json").exits(0).result["causes"] == [["cache"]]
    toy.assert_as_found()


def test_the_keeper_ends_a_hold_whose_controller_was_killed(toy):
    command = toy.launch("try", "plan.yaml", "--flip", "cache", "--hold", "1h")
    eventually(lambda: toy.events("Waiting"))
    command.end(signal.SIGKILL)
    toy.wait_for_the_keeper()

    toy.assert_as_found()


def test_an_amendment_is_reviewed_approved_and_run(toy):
    del toy.plan["toggles"]["cache"]
    first = toy.run().exits(1).result
    again = toy.bisect("run", "plan.yaml").exits(1)
    assert "Nothing ran now. Its target files are unchanged" in again.said

    toy.plan["toggles"]["cache"] = key("cache", "off")
    assert "`toggles.cache` (added)" in toy.run().exits(2).said
    assert "would refuse to run" in toy.bisect("resume", "--dry-run").exits(0).said
    journal = toy.events()
    shown = toy.bisect("resume", "--amend", "--dry-run", "--json").exits(0).result
    assert "kept as evidence" in " ".join(shown["earlier"])
    assert toy.events() == journal

    result = toy.bisect(*shlex.split(shown["approve"])[1:], "--json").exits(0).result
    assert (result["causes"], result["seed"]) == ([["cache"]], first["seed"])
    assert result["restarts"] == toy.starts() - 1
    toy.conf.write_bytes(CONF + b"# edited\n")
    assert "Its targets have changed since" in toy.run().exits(0).said
