"""The whole flagship in Docker Compose. It is long, so only `make test-compose` runs it."""

from tests.shipped.flagship import assert_flagship_answer
from tests.shipped.lab_in_compose import lab_in_compose


def test_the_flagship_gives_the_same_answer_in_compose(docker, plans):
    with lab_in_compose(docker, plans) as site:
        ran = plans.run("dsv4_corruption", *site, ports=())

    assert_flagship_answer(ran.exits(0).result)
