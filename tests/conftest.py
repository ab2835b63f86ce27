"""The fixtures that all tests share, and the rules that sort tests into the quick and slow tier."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.box import Box
from tests.support.cluster import Cluster
from tests.support.docker import Engine
from tests.support.machine import ThisMachine, python38
from tests.support.ports import held_port
from tests.support.sshd import Sshd
from tests.support.toy import Toy

TESTS = Path(__file__).parent
SLOW_FOLDERS = {"remote", "servers", "shipped"}
SLOW_FIXTURES = {"sshd", "box", "browser", "docker", "cluster"}
SLOW_SECONDS = 900  # the limit of a slow test; pyproject.toml has that of the others
LONG_SECONDS = 2400


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: stays in the quick tier, though it uses `toy`")
    config.addinivalue_line("markers", "one_python: not worth running again with Python 3.8")


def place(test):
    """Such as ("faults", "test_jobs.py")."""
    return test.path.relative_to(TESTS).parts


def pytest_generate_tests(metafunc):
    """Tests of the code that is sent to hosts run with that code on Python 3.8.

    Those of the quick tier, which cannot count on having it, run with this Python too.
    """
    where, fixtures = place(metafunc.definition), metafunc.fixturenames
    if metafunc.definition.get_closest_marker("one_python"):
        return
    if (
        (where[0] == "faults" and "toy" in fixtures)
        or (where[0] == "checks" and "observe" in fixtures)
        or where == ("editing", "test_worktree.py")
    ):
        oldest = pytest.param("py38", marks=pytest.mark.slow)
        pythons = [oldest] if is_slow(metafunc.definition) else ["same", oldest]
        metafunc.parametrize("host_python", pythons, indirect=True)


def is_slow(item):
    if item.get_closest_marker("slow"):
        return True
    if place(item)[0] in SLOW_FOLDERS or SLOW_FIXTURES.intersection(item.fixturenames):
        return True
    # A campaign on the toy takes three seconds or more, so the quick tier has a chosen few.
    return "toy" in item.fixturenames and not item.get_closest_marker("quick")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("long"):
            item.add_marker("slow")
            item.add_marker(pytest.mark.timeout(LONG_SECONDS))
        elif is_slow(item):
            item.add_marker("slow")
            item.add_marker(pytest.mark.timeout(SLOW_SECONDS))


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


@pytest.fixture(autouse=True)
def host_python(request, tmp_path_factory, monkeypatch):
    """The interpreter that bisect starts on the local host: its own, or Python 3.8.

    bisect takes it from `sys.executable`, which is replaced here and in the commands of the test.
    """
    if getattr(request, "param", None) == "py38":
        python, site = python38(), tmp_path_factory.mktemp("site")
        (site / "sitecustomize.py").write_text(f"import sys\nsys.executable = {python!r}\n")
        monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        monkeypatch.setattr(sys, "executable", python)
    return os.path.realpath(sys.executable)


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


@pytest.fixture(scope="session")
def docker_engine(tmp_path_factory):
    """One engine for all the workers of a run, which also share its images."""
    own = tmp_path_factory.getbasetemp()
    with Engine((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "docker") as engine:
        yield engine


@pytest.fixture
def docker(docker_engine, stack, monkeypatch):
    """The engine. From here on, the test and all that it starts are on the engine's network."""
    for name in [name for name in os.environ if name.startswith(("DOCKER_", "COMPOSE_"))]:
        monkeypatch.delenv(name)
    for name, value in docker_engine.env.items():
        monkeypatch.setenv(name, value)
    stack.enter_context(docker_engine.namespaces.network())
    return docker_engine


@pytest.fixture(scope="module")
def one_cluster(tmp_path_factory):
    """One cluster for all the workers that need it at a time. Idle, it would slow the others."""
    own = tmp_path_factory.getbasetemp()
    with Cluster((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "kube") as made:
        yield made


@pytest.fixture
def cluster(one_cluster, stack, monkeypatch):
    """The cluster. From here on, the test and all that it starts are on the cluster's network."""
    for name, value in one_cluster.env.items():
        monkeypatch.setenv(name, value)
    stack.enter_context(one_cluster.namespaces.network())
    return one_cluster
