"""The controller and the keeper are killed at durable writes: at all of them, with EVERY_CRASH."""

import itertools
import json
import os
import shutil

import pytest

from tests.support.crashing import every_crash, finish, log_of, some_crashes, survive
from tests.support.toy import CONF

RUN = ["run", "plan.yaml", "--seed", "1"]
FIXED = CONF.replace(b"cache on", b"cache off")
SHARES = 8  # so that test workers can divide the points
TRIED = range(SHARES if os.environ.get("EVERY_CRASH") else 1)


@pytest.fixture
def small(toy):
    del toy.plan["toggles"]["workers"]
    toy.plan["search"]["confidence"] = 0.6
    return toy


def crash_a_search(small, choose):
    """After each crash, all is as found, and a resume finds the cause and repeats no boot."""
    for crash in choose(finish(small, RUN), seed=1):
        shutil.rmtree(small.campaign)
        assert survive(small, RUN, crash).crashed, (crash, log_of(small))
        finished = small.events("BootEnded")

        finish(small, RUN)
        assert json.loads((small.campaign / "result.json").read_text())["causes"] == [["cache"]]
        assert small.events("BootEnded")[: len(finished)] == finished
        small.assert_as_found()
        assert not small.custodies(), crash


def crash_apply_and_rollback(small, choose):
    """Each crash leaves one state or the other, and the same command then finishes the job."""
    finish(small, RUN)
    wanted = {"apply": FIXED, "rollback": CONF}
    crashes = [choose(finish(small, [command]), seed) for seed, command in enumerate(wanted)]

    for pair in itertools.zip_longest(*crashes):
        for (command, conf), crash in zip(wanted.items(), pair, strict=True):
            if crash:
                done = survive(small, [command], crash, (CONF, FIXED))
                assert done.crashed, (command, crash, log_of(small))
            finish(small, [command])
            assert small.conf.read_bytes() == conf
            assert f"cache {small.running()['cache']}".encode() in conf


@pytest.mark.parametrize("trial", [crash_a_search, crash_apply_and_rollback])
def test_a_sample_of_crashes(small, trial):
    trial(small, some_crashes)


@pytest.mark.one_python
@pytest.mark.parametrize("share", TRIED)
@pytest.mark.parametrize("trial", [crash_a_search, crash_apply_and_rollback])
def test_a_sweep_of_crashes(small, trial, share):
    trial(small, lambda writers, seed: every_crash(writers, seed)[share::SHARES])
