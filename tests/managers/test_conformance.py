"""The same faults against every service manager. Each test asks the server what it runs with."""

import os
import signal

import pytest

from tests.managers.conftest import MANAGERS
from tests.support.awkward import AS_FOUND
from tests.support.toy import CONF
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

FLIPPED = {**AS_FOUND, "cache": "off"}


def quirks_and_endings():
    """Each manager meets each quirk. The two endings take turns, unless EVERY_CRASH is set."""
    for m, manager in enumerate(MANAGERS):
        for q, quirk in enumerate(("drains", "deaf", "detaches", "leaves_a_worker")):
            for e, ending in enumerate((signal.SIGTERM, signal.SIGKILL)):
                if (m + q) % 2 == e or os.environ.get("EVERY_CRASH"):
                    name = f"{manager.__name__}-{quirk}-{ending.name}"
                    yield pytest.param(manager, quirk, ending, id=name)


@pytest.mark.parametrize(("manager", "quirk", "ending"), list(quirks_and_endings()))
def test_no_copy_outlives_its_boot(awkward, manager, quirk, ending):
    toy = awkward(manager, **{quirk: 1})
    if quirk == "deaf":
        toy.service["ready_within"] = "6s"  # which is also how long it is waited for
    command = toy.run_until_flipped()
    assert toy.copies() == [FLIPPED]

    ran = command.end(ending)
    if ending == signal.SIGKILL:
        toy.wait_for_the_keeper()
        toy.assert_as_found()
        toy.bisect("restore").exits(0)
    else:
        assert ran.exits(3).result["restored"] is True
    toy.assert_as_found()


def test_a_copy_that_drains_is_never_measured(awkward, manager):
    toy = awkward(manager, drains=1, shares_its_port=True)
    toy.plan["repro"]["run"] += " && " + toy.plan["repro"]["run"]
    toy.assert_finds_the_cause()

    toy.assert_each_run_met_its_own_boot()


def test_a_symlink_that_became_a_flipped_copy_is_not_called_restored(awkward, manager):
    toy = awkward(manager)
    toy.sh("mv server.conf real.conf; ln -s real.conf server.conf")
    command = toy.run_until_flipped()
    toy.sh("sed -i 's/workers 4/workers 4/' server.conf")
    toy.let_go()
    ran = command.wait().exits(4)

    assert "server.conf. It led to" in ran.said
    assert (ran.result["restored"], (toy.folder / "real.conf").read_bytes()) == (False, CONF)
    toy.sh("ln -sf real.conf server.conf")
    toy.bisect("restore").exits(0)
    toy.assert_as_found()


def test_a_start_that_hangs_at_times_is_tried_until_it_works(awkward, manager):
    toy = awkward(manager, hangs_at=[2, 3, 4])
    toy.service["ready_within"] = "4s"
    toy.plan["repro"]["on_no_start"] = "failed"
    warning = "a restore may need several starts" in toy.run("--dry-run").said
    result = toy.run_until_flipped().end(signal.SIGTERM).exits(3).result

    assert (result["restored"], warning) == (True, toy.is_found_running)
    assert result["restarts"] == toy.starts() - 1
    toy.assert_as_found()


def test_a_service_that_never_met_a_flip_is_not_restarted(awkward, manager):
    toy = awkward(manager)
    toy.plan["toggles"]["mode"] = {"env": "TOY_MODE", "to": 1}
    toy.service["validate"] = "! grep -q off server.conf || { touch validating; sleep 600; }"
    command = toy.launch("run", "plan.yaml", "--json")
    eventually((toy.folder / "validating").exists)
    command.end(signal.SIGKILL)
    toy.wait_for_the_keeper()

    assert toy.starts() == 1
    toy.assert_as_found()


def test_validate_failing_as_found_blames_no_toggle_and_stops_nothing(awkward, manager):
    toy = awkward(manager)
    toy.service["validate"] = "test ! -e half-typed"
    command = toy.run_until_flipped()
    (toy.folder / "half-typed").touch()
    toy.let_go()
    ran = command.wait()

    assert ran.result["stopped_because"] == "invalid"
    assert ran.result["toggles"]["cache"] != "did_not_start"
    if toy.is_found_running:
        assert (ran.code, ran.result["restored"], toy.copies()) == (4, False, [FLIPPED])
        (toy.folder / "half-typed").unlink()
    toy.bisect("restore").exits(0)
    toy.assert_as_found()


def test_a_log_check_reads_the_file_that_the_server_writes_to(awkward, manager):
    toy = awkward(manager)
    with open(toy.folder / "awkward.py", "r+") as server:
        redirect = (
            "import os\nos.dup2(os.open('own.log', os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)"
        )
        text = f"print('the launcher speaks', flush=True)\n{redirect}\n{server.read()}"
        server.seek(0)
        server.write(text)
    toy.plan["checks"]["quiet"] = {"log": "web", "expect": {"lacks": '"cache": "off"'}}
    toy.plan["change"] = {"toggles": ["cache"], "stages": {"logs": ["quiet"]}}

    def answer():
        return toy.run("--keep", "--fresh").exits(1).result["stages"]["logs"]["checks"]["quiet"]

    if "log" not in toy.service:
        assert "own.log. Give web `log: FILE`" in answer()["detail"]
    toy.service["log"] = "own.log"
    assert answer()["status"] == "fail"
    toy.assert_as_found()
