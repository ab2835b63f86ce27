"""`change` plans, --keep, apply and rollback."""

from pathlib import Path

import pytest

from tests.support.toy import CONF

FIXED = CONF.replace(b"cache on", b"cache off")


@pytest.fixture
def change(toy):
    toy.plan["checks"] |= {
        "clean": {"repro": {}, "expect": {"clean": True}},
        "logged": {"log": "web", "expect": {"lacks": '"cache": "on"'}},  # this boot's log alone
    }
    toy.plan["change"] = {"toggles": ["cache"], "stages": {"start": ["logged"], "right": ["clean"]}}
    return toy.plan["change"]


def assert_fixed(toy):
    assert (toy.conf.read_bytes(), toy.running()["cache"], toy.custodies()) == (FIXED, "off", [])


def test_apply_keeps_the_fix_and_rollback_undoes_it(toy):
    toy.run().exits(0)
    toy.bisect("rollback").exits(2)
    assert "+cache off" in toy.bisect("apply", "--dry-run").exits(0).out
    toy.assert_as_found()

    applied = toy.bisect("apply", "--json").exits(0)
    assert "+cache off" in applied.err
    assert applied.result["restored"] is False
    assert_fixed(toy)
    backup = Path(applied.result["backups"]["local"])
    assert (backup / "0-server.conf.before").read_bytes() == CONF
    starts = toy.starts()
    toy.bisect("apply").exits(0)
    assert toy.starts() == starts

    toy.plan = {}  # the campaign's own copy is enough
    toy.bisect("rollback").exits(0)
    toy.assert_as_found()
    toy.bisect("rollback").exits(0)


def test_an_accepted_change_stays_only_with_keep(toy, change):
    assert toy.run().exits(0).result["outcome"] == "change_accepted"
    toy.assert_as_found()
    assert "below 7.4% at 99%" in (toy.campaign / "report.md").read_text()

    starts = toy.starts()
    toy.run("--keep", "--fresh").exits(0)
    assert_fixed(toy)
    assert toy.starts() == starts + 1
    toy.bisect("rollback").exits(0)
    toy.assert_as_found()


@pytest.mark.quick
def test_the_first_failed_stage_rolls_back_even_with_keep(toy, change):
    toy.plan["checks"] |= {
        "speed": {
            "run": "grep -q off server.conf && echo 80 || echo 100",
            "expect": {"at_least": "95% of baseline"},
        },
        "later": {"run": "touch later"},
    }
    change["stages"] |= {"speed": ["speed"], "last": ["later"]}
    ran = toy.run("--keep").exits(1)

    assert (ran.result["outcome"], ran.result["failed_stage"]) == ("change_rejected", "speed")
    assert "80 ± 0 over 3 readings, against 100 ± 0" in ran.said
    assert not (toy.folder / "later").exists()
    toy.assert_as_found()
    toy.bisect("apply").exits(2)


def test_a_change_that_crashes_under_a_load_is_rejected(toy, change):
    crash = f"{toy.machine.python} -S client.py {toy.port} \"ask('/crash')\"; echo 100"
    toy.plan["checks"]["bench"] = {"run": crash, "disruption": "load", "number": "^100"}
    change["stages"] = {"speed": ["bench"]}

    assert toy.run("--keep").exits(1).result["failed_stage"] == "speed"
    toy.assert_as_found()


def test_rollback_works_from_a_folder_set_aside_and_on_a_service_that_is_down(toy, change):
    toy.run("--keep").exits(0)
    assert "bisect rollback" in toy.run("--fresh").exits(1).said
    (aside,) = toy.campaign.parent.glob("toy.*")
    assert aside.name in toy.bisect("rollback").exits(2).said
    toy.stop()

    toy.bisect("rollback", aside).exits(0)
    toy.assert_as_found()


def test_apply_obeys_the_gates_and_gives_way_to_an_edit(toy, change):
    toy.plan["checks"]["idle"] = {"run": "test ! -e busy"}
    toy.plan["gates"] = {"before_restart": ["idle"], "wait": "1s"}
    toy.run().exits(0)
    starts = toy.starts()

    (toy.folder / "busy").touch()
    toy.bisect("apply").exits(3)
    (toy.folder / "busy").unlink()
    toy.bisect("apply", "--allow", "load").exits(3)
    toy.conf.write_bytes(CONF + b"theirs 1\n")
    refused = toy.bisect("apply", "--json").exits(4)
    assert "+theirs 1" in refused.err
    assert refused.result["stopped_because"] == "edited"
    assert toy.run().exits(0).result["stopped_because"] is None
    assert (toy.conf.read_bytes(), toy.starts()) == (CONF + b"theirs 1\n", starts)


def test_rollback_gives_way_to_an_edit(toy, change):
    toy.run("--keep").exits(0)
    toy.conf.write_bytes(FIXED + b"theirs 1\n")

    assert "+theirs 1" in toy.bisect("rollback").exits(4).said
    assert (toy.conf.read_bytes(), toy.running()["cache"]) == (FIXED + b"theirs 1\n", "off")


def test_a_change_made_by_commands_is_kept_and_reverted(toy, change):
    del toy.plan["toggles"]["workers"]
    toy.plan["toggles"]["cache"] = {
        "apply": "sed -i s/'cache on'/'cache ${{ value }}'/ server.conf",
        "revert": "sed -i s/'cache off'/'cache on'/ server.conf",
        "to": "off",
    }
    toy.run("--keep").exits(0)
    assert_fixed(toy)
    toy.bisect("rollback").exits(0)
    toy.assert_as_found()


def test_a_change_that_no_file_could_hold_is_not_kept(toy, change):
    toy.plan["toggles"]["cache"] = {"env": "TOY_CACHE", "to": 0}

    assert "no file to keep TOY_CACHE in" in toy.run("--keep").exits(2).said
    assert toy.starts() == 1
