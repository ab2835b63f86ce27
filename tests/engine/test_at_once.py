"""Flips that are made on the running service, where no file shows whether they are in place."""

import pytest

import bisector
from bisector.journal import events as e
from tests.support.memory import RESTART, RUN


@pytest.fixture
def stuck(world):
    """A campaign whose `revert` did nothing, so that s0 is still flipped."""
    world.plan["toggles"] = {name: world.at_once(name) for name in ("s0", "s1")}
    world.plan["toggles"]["s0"]["revert"], world.commands["true"] = "true", 0
    world.plan["vars"] = {"token": "none"}
    return world


@pytest.mark.parametrize("option", [{}, {"amend": True}, {"fresh": True}], ids=str)
def test_mending_the_plan_does_not_make_a_flip_that_still_shows_restored(stuck, option):
    assert stuck.try_flips(["s0"]).exit_code == 4
    stuck.plan["toggles"]["s0"]["revert"] = "set s0 on"

    result = stuck.run(**option)
    assert (result.exit_code, "s0 still shows as flipped" in result.message) == (4, True)
    assert not stuck.campaign.result().restored

    stuck.running["s0"] = "on"
    assert stuck.run(amend=True, seed=None).causes == [["s0"]]


def test_a_restore_without_the_plan_does_not_forget_a_flip_that_showed(stuck):
    secret = {"token": "not-stored"}
    assert stuck.try_flips(["s0"], vars=secret).exit_code == 4

    for _ in range(2):
        with pytest.raises(bisector.NotAsFound, match="s0 still shows as flipped"):
            stuck.campaign.restore()
    stuck.running["s0"] = "on"
    assert stuck.campaign.resume(vars=secret, allow="read_only").restored


def test_no_boot_is_made_on_top_of_a_fix_that_is_in_no_file(world):
    world.plan["toggles"] = {name: world.at_once(name) for name in ("s0", "s1", "s2")}
    assert not world.run(goal="fix").complete
    world.campaign.apply()

    for more in (lambda: world.try_flips(["s1"]), lambda: world.try_flips(["s0"]), world.run):
        with pytest.raises(bisector.UsageError, match="bisect rollback"):
            more()
    assert world.running["s0"] == "off"


def test_a_finished_campaign_names_the_settings_that_it_cannot_read(world):
    world.plan["toggles"] = {"s0": world.at_once("s0")}
    world.run()
    world.running["s0"] = "off"

    assert world.run().notice.endswith("now.\nbisect cannot read whether these have changed: s0.")


def test_every_boot_settles_so_that_the_wait_cannot_pass_for_a_flips_effect(world):
    world.service["settle"] = "1m"
    world.plan["toggles"]["s0"] = world.at_once("s0")
    took = []
    for flips in (["s1"], ["s1", "s0"]):
        began = world.clock.now()
        world.try_flips(flips)
        took.append(next(at for at, each in world.events[::-1] if type(each) is e.Sampled) - began)

    assert took[0] >= RESTART + 60 + RUN
    assert took[1] == pytest.approx(took[0])
    assert [each.seconds for each in world.seen("Restarted")] == [pytest.approx(RESTART)] * 2


def test_a_rollback_whose_revert_does_nothing_is_not_called_done(world):
    world.plan["toggles"] = {"s0": world.at_once("s0")}
    world.run()
    world.campaign.apply()
    revert, world.commands["set s0 on"] = world.commands["set s0 on"], 0

    with pytest.raises(bisector.Unfinished, match="s0 still shows as flipped"):
        world.campaign.rollback()
    assert world.campaign.result().kept
    world.commands["set s0 on"] = revert
    assert (world.campaign.rollback().restored, world.running["s0"]) == (True, "on")


def test_apply_warns_of_a_fix_that_its_applied_if_does_not_show(world):
    world.plan["toggles"] = {"s0": world.at_once("s0")}
    world.run()
    world.commands["set s0 off"] = 0
    world.campaign.apply()

    assert any("does not show the change" in each.message for each in world.seen("Noted"))
