"""The plugin in examples/ is installed by pip, and run on a made-up package's local wheels."""

import json
import os
import shutil
import signal
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support.cli import Running
from tests.support.machine import processes_in
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples/bisect-pip"
RELEASES = ["1.0", "1.2", "1.9", "1.10", "1.11", "2.0"]  # not in the order of their text
FIRST_BROKEN = "1.10"

SERVER = """
import http.server, sys, widget

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{widget.VERSION} {widget.double(21)}".encode())

http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
# While a file `hold` exists, a run on another release waits.
REPRO = """
import http.client, json, os, sys, time

def ask():
    server = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    server.request("GET", "/")
    return server.getresponse().read().decode().split()

while os.path.exists("hold") and ask()[0] != "2.0":
    open("holding", "w").close()
    time.sleep(0.05)
print(json.dumps({"failed": sum(ask()[1] != "42" for _ in range(40)), "total": 40}))
"""
# A Python whose `pip install` leaves part of a release, and then hangs.
STUCK_PYTHON = """#!/bin/sh
.venv/bin/python "$@" || exit
if [ "$3" = install ]; then
  rm .venv/lib/*/site-packages/bisect-pip-widget/widget-*/RECORD
  touch holding
  sleep 600
fi
"""


def pip(*arguments):
    offline = ["--quiet", "--no-index", "--no-deps", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), *offline], check=True)


def build_wheel(folder, version):
    is_broken = RELEASES.index(version) >= RELEASES.index(FIRST_BROKEN)
    info = f"widget-{version}.dist-info"
    files = {
        "widget.py": f"VERSION = {version!r}\ndef double(n): return 2 * n + {int(is_broken)}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: widget\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(folder / f"widget-{version}-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)


class App:
    """A server in a virtualenv of its own, with the latest widget, and the example's plan."""

    def __init__(self, folder, plugin, port):
        self.folder, self._plugin, self._port = folder, plugin, port
        self.plan = Path(shutil.copy(EXAMPLE / "plan.yaml", folder))
        (folder / "server.py").write_text(SERVER)
        (folder / "repro.py").write_text(REPRO)
        (folder / "wheels").mkdir()
        for version in RELEASES:
            build_wheel(folder / "wheels", version)
        venv.create(folder / ".venv", symlinks=True)
        [self.site] = folder.glob(".venv/lib/*/site-packages")
        (self.site / "pip").symlink_to(pytest.importorskip("pip").__path__[0])  # ensurepip is slow
        pip("install", "widget", "--find-links", folder / "wheels", "--target", self.site)
        self.found = self.files()

    def files(self):
        paths = (path for path in self.site.rglob("*") if path.parent.name != "__pycache__")
        return {path: path.is_file() and path.read_bytes() for path in paths}

    def version(self):
        ask = [self.folder / ".venv/bin/python", "-c", "import widget; print(widget.VERSION)"]
        return subprocess.check_output(ask, text=True).strip()

    def edit_plan(self, old, new):
        assert old in self.plan.read_text()
        self.plan.write_text(self.plan.read_text().replace(old, new))

    def bisect(self, *arguments, has_plugin=True):
        env = {**os.environ, "PYTHONPATH": str(self._plugin) if has_plugin else ""}
        return Running(*arguments, cwd=self.folder, env=env)

    def run(self, *arguments):
        return self.bisect("run", "plan.yaml", "--set", f"port={self._port}", *arguments)


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    """A folder in which pip has built and installed the example."""
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(EXAMPLE, folder / "source")
    pip("install", source, "--no-build-isolation", "--target", folder / "site")
    return folder / "site"


@pytest.fixture
def app(tmp_path, plugin, port):
    return App(tmp_path, plugin, port())


@pytest.mark.long
def test_it_finds_the_release_that_broke_and_can_keep_the_one_before(app):
    result = app.run("--json", "--seed", 1).wait().exits(0).result

    assert (result["causes"], result["restored"]) == ([["widget"]], True)
    assert result["boundaries"] == {"widget": {"fails": FIRST_BROKEN, "passes": "1.9"}}
    assert (app.version(), app.files()) == ("2.0", app.found)

    app.bisect("apply", "--nearest").wait().exits(0)
    assert app.version() == "1.9"
    again = app.run("--dry-run", "--dir", "another").wait().exits(2)
    assert "an earlier `bisect apply` left" in again.said

    app.bisect("rollback").wait().exits(0)
    assert (app.version(), app.files()) == ("2.0", app.found)


@pytest.mark.parametrize("moment", ["under load", "while installing"])
def test_the_version_as_found_is_back_after_kill_9(app, stack, moment):
    (app.folder / "hold").touch()
    if moment == "while installing":
        (app.folder / "stuck").write_text(STUCK_PYTHON)
        (app.folder / "stuck").chmod(0o755)
        app.edit_plan("python: .venv/bin/python", "python: ./stuck")
    command = app.run()
    stack.callback(command.process.kill)
    eventually(lambda: (app.folder / "holding").exists() or command.process.poll() is not None)
    assert app.version() != "2.0", command.end(signal.SIGTERM).said
    shutil.rmtree(app.folder / "wheels")  # the restore must not need them

    command.end(signal.SIGKILL)

    eventually(lambda: not processes_in(app.folder))
    assert (app.version(), app.files()) == ("2.0", app.found)
    app.bisect("restore", has_plugin=False).wait().exits(0)
    result = json.loads((app.folder / ".bisect/widget-upgrade/result.json").read_text())
    assert result["restored"] is True


def test_a_resume_notices_that_the_releases_have_changed(app):
    """Its boots are stored by position, and would be taken for those of other releases."""
    app.edit_plan("allow: restart", "allow: restart\ngates: {budget: {restarts: 2}}")
    app.run().wait().exits(3)
    (app.folder / "wheels/widget-1.11-py3-none-any.whl").unlink()

    said = app.bisect("resume").wait().exits(2).said

    assert "The values of widget are not those that the campaign began with" in said


def test_a_mistake_is_told_at_its_line(app):
    right = app.plan.read_text()
    for old, new, message in [
        ("to: 1.0", "to: 0.5", "pip finds no widget 0.5. The latest are 1.0, 1.2, 1.9, 1.10,"),
        ("to: 1.0", "to: old", "Give one release"),
        ("pip: widget", "pip: ../widget", "Give the package's name alone"),
        ("pip: widget", "pip: gadget", "gadget is not installed for .venv/bin/python"),
        ("python: .venv/bin/python", "python: ./absent", "./absent"),
    ]:
        app.plan.write_text(right)
        app.edit_plan(old, new)
        said = app.run("--dry-run").wait().exits(2).said
        assert "plan.yaml:15:" in said
        assert message in said
