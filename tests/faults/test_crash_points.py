"""The controller and the keeper are stopped at every durable write in turn."""

import itertools
import json
import shutil

import pytest

from tests.support.crashing import Crash, crashes, run, survive
from tests.support.toy import CONF

RUN = ["run", "plan.yaml", "--seed", "1"]
FIXED = CONF.replace(b"cache on", b"cache off")
SHARES = 4  # so that test workers can divide the points


@pytest.fixture
def small(toy):
    del toy.plan["toggles"]["workers"]
    toy.plan["search"]["confidence"] = 0.6
    return toy


def points(toy, arguments, share):
    code, writes = run(toy, arguments, Crash())
    assert code == 0
    assert writes > 20
    return itertools.islice(crashes(1, range(1, writes + 1)), share, None, SHARES)


@pytest.mark.parametrize("share", range(SHARES))
def test_a_search_ends_as_found_and_resumes(small, share):
    for crash in points(small, RUN, share):
        shutil.rmtree(small.campaign, ignore_errors=True)
        survive(small, RUN, crash)
        finished = small.events("BootEnded")

        assert run(small, RUN, Crash())[0] == 0, (crash, (small.home / "bisect.log").read_text())
        assert json.loads((small.campaign / "result.json").read_text())["causes"] == [["cache"]]
        assert small.events("BootEnded")[: len(finished)] == finished
        small.assert_as_found()
        assert not small.custodies(), crash


@pytest.mark.parametrize("share", range(SHARES))
def test_apply_and_rollback_leave_one_state_or_the_other(small, share):
    assert run(small, RUN, Crash())[0] == 0
    chosen = points(small, ["apply"], share)
    assert run(small, ["rollback"], Crash())[0] == 0

    for crash in chosen:
        for command, wanted in (("apply", FIXED), ("rollback", CONF)):
            survive(small, [command], crash, (CONF, FIXED))
            assert run(small, [command], Crash())[0] == 0, (
                crash,
                (small.home / "bisect.log").read_text(),
            )
            assert small.conf.read_bytes() == wanted
            assert f"cache {small.running()['cache']}".encode() in wanted
