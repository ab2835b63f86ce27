"""The rules of the Compose manager that can be shown without an engine."""

import json

from bisector.hosts.bundle import bundle
from bisector.model.container import Container, ContainerEdit
from bisector.remote.compose.restart import Boot
from bisector.services.compose import Compose
from bisector.services.container import ContainerRestart


def test_the_host_can_read_the_boot_that_it_is_sent():
    edit = ContainerEdit("new", command=(), environment={"A": None})
    restart = ContainerRestart(Container("old"), (), edit, written=("/conf",))

    (step,) = Compose("cache", "redis", "/").for_restart(restart).load()

    sent = json.loads(step.stdin.removeprefix(bundle("bisector.remote.compose")))
    assert Boot(**sent["boot"]) == Boot("new", None, [], {"A": None}, written=["/conf"])
