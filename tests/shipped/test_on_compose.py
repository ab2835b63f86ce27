"""The flagship on the lab in Docker Compose."""

import pytest

from tests.shipped.flagship import assert_flagship_answer
from tests.shipped.lab_in_compose import lab_in_compose


def test_the_flagships_fix_cures_the_lab_in_compose(docker, plans):
    with lab_in_compose(docker, plans) as site:
        ran = plans.run("dsv4_corruption", *site, "--flip=multi_stream", ports=(), command="try")

    result = ran.exits(0).result
    assert (result["failed"], result["total"], result["restored"]) == (0, 60, True)
    assert {name: check["status"] for name, check in result["checks"].items()} == dict.fromkeys(
        ("overlap_off", "graphs_used", "throughput", "long_context_recall"), "pass"
    )


@pytest.mark.long
def test_the_flagship_gives_the_same_answer_in_compose(docker, plans):
    with lab_in_compose(docker, plans) as site:
        ran = plans.run("dsv4_corruption", *site, ports=())

    assert_flagship_answer(ran.exits(0).result)
