"""Runs `bisect init` in the working folder, and reads what it wrote."""

from pathlib import Path

import yaml
from click.testing import CliRunner

from bisector.cli.init import init
from bisector.plan.load import load_plan


def run(*arguments):
    return CliRunner().invoke(init, arguments, catch_exceptions=False).output


def put(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def plan_from(*arguments, output="bisect.yaml"):
    """The plan as plain text values, once it has passed validation."""
    run(*arguments, "--output", output)
    load_plan(Path(output))
    return yaml.load(Path(output).read_text(), yaml.BaseLoader)


def toggles(plan):
    return list((plan["toggles"] or {}).values())


def service(plan):
    (only,) = plan["services"].values()
    return only
