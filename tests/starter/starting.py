"""Runs `bisect init` in the working folder, and reads what it wrote."""

from pathlib import Path

import yaml
from click.testing import CliRunner

from bisector.cli.init import init
from bisector.hosts.fleet import Fleet
from bisector.journal.redaction import Redactor
from bisector.plan.load import load_plan
from bisector.targets.resolved import ResolvedPlan, conflicts


def run(*arguments):
    return CliRunner().invoke(init, arguments, catch_exceptions=False).output


def put(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def plan_from(*arguments, output="bisect.yaml"):
    """The plan as plain text values, once it has passed validation."""
    run(*arguments, "--output", output)
    load_plan(Path(output), require_env=False)
    return yaml.load(Path(output).read_text(), yaml.BaseLoader)


def toggles(plan):
    return list((plan["toggles"] or {}).values())


def service(plan):
    (only,) = plan["services"].values()
    return only


def flipped(file, groups=None, plan="bisect.yaml"):
    """The file's text as a boot would write it, for each group of toggles or else for them all."""
    loaded = load_plan(Path(plan))
    with Fleet(loaded.hosts) as fleet:
        resolved = ResolvedPlan(loaded, fleet, Redactor())
        clashes, texts = conflicts(resolved.toggles), []
        for names in groups or [list(loaded.toggles)]:
            assert not any(clashes[name] & set(names) for name in names), clashes
            files = resolved.patch(resolved.full(names)).files
            (data,) = (data for each, data in files.items() if each.path.endswith(f"/{file}"))
            texts.append(data.decode())
    return texts if groups else texts[0]
