import os
from contextlib import ExitStack

import pytest

from tests.support.box import Box
from tests.support.machine import ThisMachine
from tests.support.ports import held_port
from tests.support.sshd import Sshd
from tests.support.toy import Toy


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skip fails in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def keeper_state(tmp_path_factory, monkeypatch):
    """Keeps the keeper's folders apart from any real campaign's."""
    folder = tmp_path_factory.mktemp("keeper")
    monkeypatch.setenv("BISECT_STATE_DIR", str(folder))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    return folder


@pytest.fixture
def stack():
    with ExitStack() as cleanups:
        yield cleanups


@pytest.fixture
def port(stack):
    return lambda: stack.enter_context(held_port())


@pytest.fixture
def toy(tmp_path, port, stack):
    """A small running server on this machine, managed by its own start and stop scripts."""
    return stack.enter_context(Toy(tmp_path / "toy", port(), ThisMachine()))


@pytest.fixture
def sshd(tmp_path, port, stack):
    return stack.enter_context(Sshd(tmp_path / "sshd", port()))


@pytest.fixture
def box(tmp_path, stack):
    return stack.enter_context(Box(tmp_path / "box"))
