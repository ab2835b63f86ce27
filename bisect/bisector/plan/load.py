"""Loads a plan. It contacts no host and reads no file of a service's."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bisector.model.goal import GOALS
from bisector.model.level import Level
from bisector.parsing import limits
from bisector.parsing.field import Field, number
from bisector.parsing.problems import Problems, quoted, suggestion
from bisector.parsing.variables import BUILT_IN, ENV, Inputs
from bisector.plan.files import merged, open_file, open_named_site, top_field
from bisector.plan.fingerprint import gates_fingerprint, part_fingerprints, plan_fingerprint
from bisector.plan.plan import Origin, Plan
from bisector.plan.schemas import plan_kinds
from bisector.plan.sections.change import read_change
from bisector.plan.sections.checks import audit_checks, read_checks
from bisector.plan.sections.gates import read_gates
from bisector.plan.sections.hosts import read_checkpoints, read_hosts
from bisector.plan.sections.hypotheses import read_hypotheses
from bisector.plan.sections.repro import read_repro
from bisector.plan.sections.services import read_services, read_targets
from bisector.plan.sections.steps import with_steps
from bisector.plan.sections.toggles import ToggleReader
from bisector.registry import blaming_plugins


@blaming_plugins()
def load_plan(
    path: Path,
    *,
    text: str | None = None,
    site: Path | None = None,
    settings: Mapping[str, str] = {},
    environ: Mapping[str, str] = os.environ,
    folder: Path | None = None,
    site_folder: Path | None = None,
    keep_allow: bool = False,
    require_env: bool = True,
) -> Plan:
    """Reads and checks a plan and its site. Raises PlanError with every mistake at once.

    `site` replaces the plan's own site, and drops the plan's `allow` unless `keep_allow`. `folder`
    and `site_folder` say where the files came from, when these are copies. Without `require_env`,
    an unset `${{ env.X }}` is only a warning, and the plan is not fit to run. `text` stands
    in for a file at `path`.
    """
    problems, inputs = Problems(), Inputs(settings, environ, require_env)
    plan_file = open_file(path, "plan", problems, text=text)
    site_file = (
        open_file(site, "site", problems)
        if site
        else open_named_site(plan_file, folder or path.parent, inputs, problems)
    )
    top = top_field(merged(plan_file, site_file, keep_allow or not site), inputs, problems)
    _check_variables(top, settings)

    folder = (folder or path.parent).resolve()
    homes = {plan_file.source.name: folder}
    gates = [top["gates"]]
    if site_file:
        homes[site_file.source.name] = (site_folder or site_file.path.parent).resolve()
        gates.append(replace(top, node=site_file.root)["gates"])

    kinds = plan_kinds(top)
    hosts = read_hosts(top["hosts"], kinds.hosts, folder, homes)
    repro = read_repro(top["repro"], kinds.repros, hosts, folder)
    if not repro and not top["change"]:
        top.lacks("The plan has no `repro`, so there is no failure to look for. Add one.")
    checks = read_checks(top, kinds.sources, hosts, repro)
    services = read_services(top, kinds.managers, hosts, checks)
    targets = read_targets(top["services"], services)
    reader = ToggleReader(top, kinds.toggles, hosts, checks, services, targets, repro)
    toggles, triggers = reader.read()
    hypotheses, toggles = read_hypotheses(top, checks, toggles, triggers)
    audits = audit_checks(top["audits"], checks) + tuple(
        name for found in hypotheses.values() for name in found.refuted_by + found.supported_by
    )
    site_path, site_text = (site_file.path, site_file.source.text) if site_file else (None, None)
    plan = Plan(
        _name(top["name"], path),
        Origin(path, plan_file.source.text, folder, site_path, site_text, "", ""),
        hosts,
        repro,
        question=top["question"].prose(),
        allow=top["allow"].level() or Level.read_only,
        services=services,
        checks=checks,
        toggles=toggles,
        triggers=triggers,
        hypotheses=hypotheses,
        audits=tuple(dict.fromkeys(audits)),
        record=top["record"].names(checks, "check"),
        guards=top["guards"].names(checks, "check"),
        checkpoints=read_checkpoints(top["checkpoints"], hosts),
        gates=read_gates(gates, checks),
        confidence=top["search"]["confidence"].parsed(_confidence) or Plan.confidence,
        max_flips=_max_flips(top["search"]["max_flips"]),
        goal=top["search"]["goal"].choice(GOALS) or Plan.goal,
        change=read_change(top, checks, toggles),
    )
    plan = with_steps(plan, top["steps"])
    problems.raise_errors()
    origin = replace(  # only now is it known which environment variables are used
        plan.origin,
        fingerprint=plan_fingerprint(top, plan),
        gates_fingerprint=gates_fingerprint(top, gates),
        parts=part_fingerprints(top, plan),
    )
    return replace(
        plan, origin=origin, secrets=tuple(problems.secrets), warnings=problems.warnings()
    )


def _check_variables(top: Field, settings: Mapping[str, str]) -> None:
    section = top["vars"]
    for entry in section.named():
        if entry.key.startswith(ENV) or entry.key in BUILT_IN:
            entry.error(f"The name {quoted(entry.key)} is taken. Rename the variable.")
        if entry.key not in settings:
            entry.template()  # even one that nothing uses must have a value
    for name in settings:
        if name not in section.declared:
            advice = suggestion(name, section.declared, "Declare it under `vars` first.")
            section.error(
                f"--set names the variable {quoted(name)}, which is not declared. {advice}"
            )


def _name(field: Field, path: Path) -> str:
    written = field.filled()
    name = limits.safe_name(written or path.stem)
    if written and name != written:
        field.warn(f"The name is also a folder's, so {quoted(name)} is used. {limits.NAME_RULE}")
    return name


def _confidence(text: str) -> float:
    value = number(text)
    if not 0.5 <= value < 1:
        raise ValueError("Give at least 0.5 and less than 1, as in 0.99.")
    return value


def _max_flips(field: Field) -> int | None:
    return None if field.text() == "unlimited" else field.whole(1)
