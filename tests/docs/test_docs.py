"""The docs' examples work, and their names and links are real."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bisector.cli.main import main
from bisector.plan.load import load_plan
from tests.support.cli import BISECT, bisect
from tests.support.machine import processes_in, program
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.M | re.S)


def page(name):
    return (ROOT / "docs" / name).read_text()


@pytest.mark.slow
def test_the_tutorial_runs_as_written(tmp_path, port, stack):
    program("redis-server")
    number, printed = str(port()), ""
    stack.callback(subprocess.run, ["redis-cli", "-p", number, "shutdown"], capture_output=True)
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for name, language, text in BLOCK.findall(page("tutorial.md").replace("7001", number)):
        if name:
            (tmp_path / name).write_text(text)
        elif language == "sh":
            if "repro.py" in text:
                ping = ["redis-cli", "-p", number, "ping"]
                eventually(lambda: subprocess.run(ping, capture_output=True).returncode == 0)  # noqa: B023
            done = subprocess.run(
                ["sh", "-ec", text], cwd=tmp_path, env=env, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            printed += done.stdout
        else:
            assert text in printed

    assert re.findall(r'"failed": (\d+), "total": 20', printed) == ["4", "0"]
    assert "maxclients 16" in (tmp_path / "cache.conf").read_text()
    eventually(lambda: not processes_in(tmp_path))


def test_the_production_site_fits_a_plan(tmp_path):
    (tmp_path / "site.yaml").write_text(BLOCK.search(page("production.md"))[3])
    (tmp_path / "plan.yaml").write_text(
        "version: 1\nrepro: {run: 'true'}\ntoggles: {a: {flag: --a}}"
    )

    assert load_plan(tmp_path / "plan.yaml", site=tmp_path / "site.yaml").warnings == ()


def test_every_command_and_option_is_in_the_reference():
    reference = page("commands.md")
    options = {
        max(option.opts, key=len)
        for name, command in main.commands.items()
        for option in command.params
        if name != "chat" and option.opts[0].startswith("-")
    }

    assert [name for name in main.commands if f"`bisect {name}" not in reference] == []
    assert [option for option in options if f"`{option}" not in reference] == []


def test_shell_completion(tmp_path):
    typed = {"_BISECT_COMPLETE": "bash_complete", "COMP_WORDS": f"{BISECT} rol", "COMP_CWORD": "1"}

    assert bisect(cwd=tmp_path, env={**os.environ, **typed}).exits(0).out == "plain,rollback\n"


@pytest.mark.parametrize("source", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(source):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", source.read_text()):
        linked = source.parent / target if target else source
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs, f"{target}#{anchor}"
