"""`bisect validate`."""

from pathlib import Path

import click

from bisector.cli.options import set_option, site_option


@click.command()
@click.argument("plan", type=click.Path(path_type=Path))
@site_option
@set_option
def validate(plan: Path, site: Path | None, settings: dict[str, str]) -> None:
    """Show every mistake in PLAN and its site, and any placeholder that init left.

    No host is contacted, and none of the plan's commands is run.
    """
    from bisector.plan.load import load_plan
    from bisector.plan.starter.placeholders import left_in
    from bisector.views.diagnostics import render_diagnostics

    loaded = load_plan(plan, site=site, settings=settings, require_env=False)
    placeholders = left_in(loaded)
    if warnings := (*loaded.warnings, *placeholders):
        click.echo(render_diagnostics(warnings, "warning"), err=True)
    parts = {
        "replica": loaded.replicas,
        "service": {**loaded.services, **loaded.shared},
        "toggle": loaded.toggles,
        "trigger": loaded.triggers,
        "check": loaded.checks,
        "warning": loaded.warnings,
        "placeholder": placeholders,
    }
    counts = [
        f"{len(part)} {noun}{'s' * (len(part) != 1)}"
        for noun, part in parts.items()
        if part or noun == "toggle"
    ]
    verdict = "valid, but unfinished" if placeholders else "OK"
    click.echo(f"{click.format_filename(plan)}: {verdict} ({', '.join(counts)})")
