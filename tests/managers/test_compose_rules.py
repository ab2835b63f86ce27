"""The rules of the Compose manager that can be shown without an engine."""

import json

import pytest

from bisector.editing.compose import ComposeFiles
from bisector.editing.document import Document, EditError
from bisector.hosts.bundle import bundle
from bisector.model.container import Container, ContainerEdit
from bisector.remote.compose.docker import Refusal
from bisector.remote.compose.project import Project
from bisector.remote.compose.restart import Boot, redefinitions
from bisector.remote.compose.survey import Found
from bisector.services.compose import Compose
from bisector.services.container import ContainerRestart


def test_the_host_can_read_the_boot_that_it_is_sent():
    edit = ContainerEdit("new", command=(), environment={"A": None})
    restart = ContainerRestart(Container("old"), (), edit, written=("/conf",))

    (step,) = Compose("cache", "redis", "/").for_restart(restart).load()

    sent = json.loads(step.stdin.removeprefix(bundle("bisector.remote.compose")))
    assert Boot(**sent["boot"]) == Boot("new", None, [], {"A": None}, written=["/conf"])


def model(volume="data", mtu=1500, unused=1):
    mount = {"type": "volume", "source": "data", "target": "/named"}
    return {
        "services": {"redis": {"volumes": [mount], "networks": {"default": None}}},
        "volumes": {"data": {"name": volume}},
        "networks": {"default": {"name": "net", "mtu": mtu}, "other": {"name": "o", "mtu": unused}},
    }


def found(**volumes):
    mounts = [{"Type": "volume", "Name": n, "Destination": at} for n, at in volumes.items()]
    shown = {"Id": "1", "Name": "/c", "Image": "i", "Config": {}, "State": {}, "Mounts": mounts}
    project = Project([], "p", "redis", "/", [], [], [])
    return Found(project, shown, model(), {}, borrowed=["lent"])


def test_a_service_is_also_defined_by_the_volumes_and_networks_that_it_uses():
    assert found().is_defined_by(model(unused=2))
    assert not found().is_defined_by(model(volume="next-year"))
    assert not found().is_defined_by(model(mtu=1400))


def test_a_network_with_other_settings_is_a_redefinition_and_another_volume_is_none():
    now = found().project.definition(model(volume="next-year", mtu=1400))

    assert list(redefinitions(found().definition, now)) == ["the network net"]


@pytest.mark.parametrize("settings", [{"scale": 0}, {"deploy": {"replicas": 3}}])
def test_files_that_ask_for_another_number_of_containers_are_refused(settings):
    with pytest.raises(Refusal, match="only a service with one"):
        found().refuse_losses(settings, "image", {})


def test_an_anonymous_volume_must_be_declared_as_it_is_mounted():
    was = found(data="/named", own="/data", lent="/lent")
    image = {"Config": {"Volumes": {"/data/": {}}}}

    assert was.anonymous_volumes == {"/data": "own"}
    was.refuse_losses({"volumes": [{"target": "/data"}]}, "image", image)
    with pytest.raises(Refusal, match="no volume at exactly /data,"):
        was.refuse_losses({}, "image", image)


def test_an_edit_of_the_services_env_file_is_seen(tmp_path):
    own = tmp_path / "own.env"
    project = Project([], "p", "redis", str(tmp_path), [], [], [], service_env_files=[str(own)])
    before = project.digests()
    own.write_text("A=2\n")

    assert [path for path, now in project.digests().items() if now != before[path]] == [str(own)]


@pytest.mark.parametrize("extends", ["redis", "{service: redis}"])
def test_a_fix_is_not_written_into_a_service_that_another_extends(extends):
    text = f"services:\n  redis:\n    image: old\n  heir:\n    extends: {extends}\n"

    with pytest.raises(EditError, match="heir extends redis"):
        ComposeFiles({"f": Document(text)}, "redis").edited(Container("old"), ContainerEdit("new"))
