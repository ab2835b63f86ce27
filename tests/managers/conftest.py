import pytest

from tests.support.awkward import ON_THIS_MACHINE, Compose, Systemd
from tests.support.machine import ThisMachine
from tests.support.project import Project

# A new kind of manager joins the conformance suite by being listed here.
MANAGERS = (*ON_THIS_MACHINE, Systemd, Compose)


@pytest.fixture
def awkward(request, tmp_path, port, stack):
    """Starts the awkward server with some quirks, under a class from tests/support/awkward.py."""

    def start(manager, name="toy", home=None, **quirks):
        if manager in ON_THIS_MACHINE:
            service = manager(tmp_path / name, port(), ThisMachine(), home, **quirks)
        elif manager is Compose:
            docker = request.getfixturevalue("docker")
            service = manager(tmp_path / name, port(), ThisMachine(), docker, **quirks)
        else:
            box = request.getfixturevalue("box")
            service = manager(box.root / "srv/toy", 8000, box, tmp_path / "home", **quirks)
        return stack.enter_context(service)

    return start


@pytest.fixture(params=MANAGERS, ids=lambda kind: kind.__name__)
def manager(request):
    return request.param


@pytest.fixture
def project(docker, tmp_path, stack):
    return stack.enter_context(Project(tmp_path / "cache", docker))
