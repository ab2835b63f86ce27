"""Third-party kinds load by entry point, are used, and fail with a message that names them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from bisector.model.errors import PlanError, UsageError
from bisector.plan.load import load_plan
from tests.support.toy import CONF, key

MADE_UP = Path(__file__).with_name("made_up.py").read_text()
OFFERS = {
    "toggles": {"switch_off": "SwitchOff"},
    "managers": {"scripts": "Scripts"},
    "repros": {"ask": "Ask"},
    "sources": {"lines": "Lines"},
    "hosts": {"zone": "Zone", "tunnel": "Tunnel"},
}
PLAN = """\
version: 1
hosts: {far: {zone: blue}}
services: {web: {scripts: sh, host: far, ready: [length]}}
checks: {length: {lines: server.conf}}
repro: {ask: 8000}
toggles: {cache: {switch_off: cache}}
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a package on the path, as pip lays it out, for this process and its commands."""
    modules = []

    def install(package="made-up", source=MADE_UP, offers=OFFERS):
        folder, module = tmp_path / package, package.replace("-", "_")
        info = folder / f"{module}-1.0.dist-info"
        info.mkdir(parents=True)
        (folder / f"{module}.py").write_text(source)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(
            "".join(
                f"[bisector.{group}]\n"
                + "".join(f"{marker} = {module}:{name}\n" for marker, name in kinds.items())
                for group, kinds in offers.items()
            )
        )
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        modules.append(module)
        return folder

    yield install
    for module in modules:
        sys.modules.pop(module, None)


def load(text):
    return load_plan(Path("plan.yaml"), text=text)


def mistakes(text):
    with pytest.raises(PlanError) as caught:
        load(text)
    return str(caught.value)


def test_each_sort_is_read_by_its_own_class(install):
    install()

    plan = load(PLAN)

    assert plan.hosts["far"].prefix[-1] == "TOY_ZONE=blue"
    assert plan.services["web"].manager.shell == "sh"
    assert plan.checks["length"].source.file == "server.conf"
    assert plan.repro.load.port == 8000
    assert plan.toggles["cache"].changes[0].name == "cache"
    assert plan.warnings == ()


@pytest.mark.parametrize(
    ("line", "marker"), list(enumerate(["zone", "scripts", "lines", "ask", "switch_off"], 2))
)
def test_each_sort_is_held_to_its_own_schema(install, line, marker):
    install()

    said = mistakes(re.sub(rf"{marker}: [\w.]+", f"{marker}: [a, b]", PLAN))

    assert re.search(rf"plan.yaml:{line}:\d+: `{marker}` is a list, and must be a single", said)


def test_a_plugin_reports_a_bad_value_at_its_line(install):
    install()

    assert "plan.yaml:5:14: `ask` cannot be" in mistakes(PLAN.replace("8000", "80000"))


def test_the_schemas_for_an_editor_can_include_plugins(install, tmp_path):
    install()
    write = [sys.executable, "-m", "bisector.plan.schemas", "--plugins", tmp_path]
    subprocess.run(write, check=True)
    schema = json.loads((tmp_path / "plan.schema.json").read_text())

    jsonschema.validate({"version": 1, "repro": {"ask": 8000}}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"version": 1, "repro": {"ask": "many"}}, schema)


def test_a_key_of_a_missing_plugin_says_to_install_it():
    said = mistakes(PLAN)

    for noun in ("host", "manager", "check source", "repro", "toggle"):
        assert f"If it is a plugin's kind of {noun}, install that" in said


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import os", "import absent", "ModuleNotFoundError: No module named 'absent'"),
        ("import os", "import", "SyntaxError"),
        ("import os", "raise SystemExit(1)", "SystemExit"),
        ("class SwitchOff", "class Renamed", "has no attribute 'SwitchOff'"),
        ("(kinds.Change)", "", "it is not a subclass of Change"),
        ("def effect", "def affect", "it lacks `effect`"),
        ('{"switch_off":', '{"off":', "the first of its `keys` is not 'switch_off'"),
        ('schema.text("A setting that is on.")', '{"type": "string"}', "has no description"),
        ('schema.text("A setting that is on.")', '{"type": "word"}', "SchemaError"),
        ('schema.text("A setting that is on.")', 'schema.defined("word", "On.")', "word"),
        ('fail_if_asked("read")', "1 / 0", "failed to read this (ZeroDivisionError"),
        ('return cls(context.target, entry["switch_off"].filled())', "", "returned None"),
    ],
)
def test_a_broken_plugin_is_named_and_harms_no_other_plan(install, old, new, message):
    assert old in MADE_UP
    install(source=MADE_UP.replace(old, new), offers={"toggles": OFFERS["toggles"]})
    plan = "version: 1\nrepro: {run: 'true'}\ntoggles: {a: {%s}}"

    said = mistakes(plan % "switch_off: cache")

    assert re.match(r"plan.yaml:3:\d+: The toggle kind `switch_off` of the package made-up", said)
    assert message in said
    assert load(plan % "env: A, to: 1").warnings == ()


def test_a_fault_elsewhere_in_loading_names_the_plugin_too(install):
    method = "    def outside_data(self):\n        return {}['gone']\n\n    def effect"
    install(source=MADE_UP.replace("    def effect", method))

    with pytest.raises(UsageError, match=r"`switch_off` of the package made-up failed \(KeyError"):
        load(PLAN)


def test_two_packages_may_not_offer_one_kind(install):
    install()
    install("rival", offers={"toggles": OFFERS["toggles"]})

    said = mistakes(PLAN)

    assert "comes from both the package rival and the package made-up. Uninstall one." in said


def test_a_plugin_may_not_give_a_key_another_shape(install):
    install(source=MADE_UP.replace('is on.")', 'is on."), "to": schema.names("Values.")'))

    assert "the package made-up gives `to` another shape than bisect itself" in mistakes(PLAN)


def test_a_plugin_cannot_take_over_a_built_in_kind(install):
    install(source=MADE_UP.replace("switch_off", "env"), offers={"toggles": {"env": "SwitchOff"}})

    plan = load("version: 1\nrepro: {run: 'true'}\ntoggles: {a: {env: A, to: 1}}")

    assert type(plan.toggles["a"].changes[0]).__name__ == "EnvChange"
    assert "`env` of the package made-up is not used" in str(plan.warnings[0])


def use_plugins(toy, host="zone"):
    """Has the toy's plan use the made-up kind of every sort."""
    toy.plan["hosts"] = {"far": {host: "blue", "dir": toy.dir}}
    del toy.service["commands"]
    toy.service |= {"scripts": "sh", "host": "far"}
    toy.plan["repro"] = {"ask": toy.port}
    toy.plan["toggles"] = {"cache": {"switch_off": "cache"}, "workers": key("workers", 1)}
    toy.plan["checks"]["length"] = {"lines": "server.conf", "expect": {"at_least": 4}}
    toy.plan["record"] = toy.plan["guards"] = ["length"]
    toy.plan["gates"]["lease"] = "10s"


def assert_restarted_as_found(toy):
    """It was the plugin's manager that started the toy, on the plugin's host."""
    running = toy.running()
    assert [running[name] for name in ("cache", "workers")] == ["on", "4"]
    assert [running[name] for name in ("TOY_MANAGER", "TOY_ZONE")] == ["scripts", "blue"]
    assert toy.conf.read_bytes() == CONF
    assert not (toy.folder / "noted").exists()


@pytest.mark.parametrize("host", ["zone", "tunnel"])
def test_a_campaign_runs_on_a_plugins_kind_of_every_sort(toy, install, host):
    install()
    use_plugins(toy, host)

    said = toy.bisect("run", "plan.yaml", "--dry-run").exits(0).said
    result = toy.run().exits(0).result

    assert "the start script" in said
    assert f"questions to port {toy.port}" in said
    assert (result["causes"], result["fix"], result["restored"]) == ([["cache"]], ["cache"], True)
    assert {e["answer"]["detail"] for e in toy.events("Checked") if e["check"] == "length"} == {"4"}
    assert_restarted_as_found(toy)


@pytest.mark.parametrize(
    ("method", "kind"),
    [
        ("setting", "toggle kind `switch_off`"),
        ("start", "manager kind `scripts`"),
        ("program", "repro kind `ask`"),
        ("value", "check source kind `lines`"),
        ("start_python", "host kind `tunnel`"),
    ],
)
def test_a_plugin_that_fails_later_is_named(toy, install, monkeypatch, method, kind):
    install()
    use_plugins(toy, "tunnel")
    monkeypatch.setenv("MADE_UP_FAILS", method)

    said = toy.run().exits(3).said

    assert f"The {kind} of the package made-up failed (RuntimeError: a bug in {method})" in said
    assert (toy.running()["cache"], toy.conf.read_bytes()) == ("on", CONF)
    assert not toy.custodies()


def test_restore_needs_no_plugin(toy, install):
    folder = install()
    use_plugins(toy)
    toy.plan["gates"]["lease"] = "1h"  # so that it is `restore` that puts things back
    toy.run_until_flipped().end(signal.SIGKILL)
    shutil.rmtree(folder)
    assert toy.running()["cache"] == "off"

    assert "as found" in toy.bisect("restore").exits(0).said

    assert_restarted_as_found(toy)
    assert not toy.custodies()
    toy.bisect("status").exits(0)
    toy.bisect("report").exits(0)
    for command in ("resume", "apply", "rollback"):
        assert "If it is a plugin's kind of toggle" in toy.bisect(command).exits(2).said


def test_a_host_that_only_its_plugin_reaches_restores_itself(toy, install):
    folder = install()
    use_plugins(toy, "tunnel")
    toy.run_until_flipped().end(signal.SIGKILL)
    away = folder.rename(folder.with_name("away"))

    assert "The host kind `tunnel` is not installed" in toy.bisect("restore").exits(4).said
    toy.wait_for_the_keeper()
    assert_restarted_as_found(toy)

    away.rename(folder)
    toy.bisect("restore").exits(0)


def test_the_plugin_in_the_docs_runs_as_written(toy, install):
    page = (Path(__file__).parents[2] / "docs/kinds.md").read_text()
    source = re.search(r"```python\n(.*?)```", page, re.S)[1]
    install("bisect-touch", source, {"toggles": {"touch": "Touch"}})
    toy.plan["toggles"] = {"maintenance": {"touch": "maintenance.on"}}
    toy.fails_if("not __import__('os').path.exists('maintenance.on')")

    assert toy.run().exits(0).result["causes"] == [["maintenance"]]
    assert not (toy.folder / "maintenance.on").exists()
