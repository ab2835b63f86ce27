"""Writes a plan to a folder and loads it."""

from pathlib import Path
from textwrap import dedent

import pytest

from bisector.model.errors import PlanError
from bisector.plan.load import load_plan

ROOT = Path(__file__).parents[2]
EVERYTHING = Path(__file__).with_name("everything.yaml")
HEAD = "version: 1\nrepro: {run: ./repro.sh}\n"


def load(folder, text, site_text=None, **options):
    """`version` and `repro` are added at the end, if `text` has none."""
    text = dedent(text).lstrip("\n").rstrip(" ")
    lines = ["", *text.splitlines()]
    for line in HEAD.splitlines():
        if not any(other.startswith(line.split()[0]) for other in lines):
            text += f"\n{line}"
    (folder / "plan.yaml").write_text(text, encoding="utf-8")
    if site_text is not None:
        (folder / "site.yaml").write_text(dedent(site_text), encoding="utf-8")
    return load_plan(folder / "plan.yaml", **{"environ": {}, **options})


def mistakes(folder, text, site_text=None, **options):
    with pytest.raises(PlanError) as raised:
        load(folder, text, site_text, **options)
    return raised.value.diagnostics


def mistake(folder, text, site_text=None, **options):
    """The only one: a slip must not drag others in after it."""
    found = mistakes(folder, text, site_text, **options)
    assert len(found) == 1, found
    return found[0]
