"""Loads a plan. It contacts no host and reads no file of a service's."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from bisector.model.goal import GOALS
from bisector.model.level import Level
from bisector.model.place import LOCAL
from bisector.parsing import limits
from bisector.parsing.field import Field, number
from bisector.parsing.problems import Problems, quoted, suggestion
from bisector.parsing.variables import BUILT_IN, ENV, Inputs
from bisector.plan.files import PlanFile, merged, open_file, open_named_site, top_field
from bisector.plan.fingerprint import (
    gates_fingerprint,
    part_fingerprints,
    plan_fingerprint,
    replica_fingerprint,
)
from bisector.plan.plan import Origin, Plan
from bisector.plan.schemas import plan_kinds
from bisector.plan.sections.change import read_change
from bisector.plan.sections.checks import audit_checks, check_counters, read_checks
from bisector.plan.sections.gates import read_gates
from bisector.plan.sections.hosts import read_checkpoints, read_hosts
from bisector.plan.sections.hypotheses import read_hypotheses
from bisector.plan.sections.inside import moved_inside
from bisector.plan.sections.replicas import (
    Mentions,
    check_repro,
    free_ports,
    read_canary,
    read_replicas,
)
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
    replicas: int | None = None,
) -> Plan:
    """Reads and checks a plan and its site. Raises PlanError with every mistake at once.

    `site` replaces the plan's own site, and drops the plan's `allow` unless `keep_allow`. `folder`
    and `site_folder` say where the files came from, when these are copies. Without `require_env`,
    an unset `${{ env.X }}` is only a warning, and the plan is not fit to run. `text` stands
    in for a file at `path`. `replicas` sets their number, or uses the first so many.
    """
    problems, inputs = Problems(), Inputs(settings, environ, require_env)
    plan_file = open_file(path, "plan", problems, text=text)
    site_file = (
        open_file(site, "site", problems)
        if site
        else open_named_site(plan_file, folder or path.parent, inputs, problems)
    )
    root = merged(plan_file, site_file, keep_allow or not site)
    folder = (folder or path.parent).resolve()
    homes = {plan_file.source.name: folder}
    if site_file:
        homes[site_file.source.name] = (site_folder or site_file.path.parent).resolve()
    site_path, site_text = (site_file.path, site_file.source.text) if site_file else (None, None)
    origin = Origin(path, plan_file.source.text, folder, site_path, site_text, "", "")

    top = top_field(root, inputs, problems)
    given = read_replicas(top["replicas"], replicas)
    canary = read_canary(top["canary"], given)
    ports = free_ports({own.get("port", "") for own in given.values()})
    plans = {}
    for name, own in (given or {"": {"name": "0", "number": "0"}}).items():
        port = {} if "port" in own else {"port": next(ports, "0")}
        top = top_field(root, replace(inputs, replica={**own, **port}), problems)
        _check_variables(top, settings)
        if len(given) > 1 and not canary:
            check_repro(top, Mentions(top))
        its = replace(origin, replica_fingerprint=replica_fingerprint(own))
        plans[name] = replace(_read(top, its, site_file, homes, name), canary=canary)
    hosts = {name: spec for plan in plans.values() for name, spec in plan.hosts.items()}
    secrets, warnings = tuple(problems.secrets), problems.warnings()
    plans = {
        name: replace(plan, hosts={**hosts, **plan.hosts}, secrets=secrets)
        for name, plan in plans.items()
    }
    left_out = tuple(name for name in top["replicas"].declared if name not in given)
    first = plans[canary or next(iter(plans))]
    return replace(first, warnings=warnings, replicas=plans if given else {}, left_out=left_out)


def _read(
    top: Field, origin: Origin, site: PlanFile | None, homes: Mapping[str, Path], replica: str
) -> Plan:
    """Reads the plan as one replica has it, and raises PlanError for any mistake so far."""
    folder, mentions = origin.folder, Mentions(top)
    gates = [top["gates"], *([replace(top, node=site.root)["gates"]] if site else [])]

    def own(section: str, is_own: Callable[[Field], bool]) -> frozenset[str]:
        return frozenset(e.key for e in top[section].entries() if replica and is_own(e))

    def host_name(entry: Field) -> str:
        """A host that is another machine for each replica has a name for each."""
        is_own = replica and entry.key != LOCAL and mentions.itself(entry)
        return f"{entry.key}@{replica}" if is_own else entry.key

    kinds = plan_kinds(top)
    hosts = read_hosts(top["hosts"], kinds.hosts, folder, homes, host_name)
    repro = read_repro(top["repro"], kinds.repros, hosts, folder)
    if not repro and not top["change"]:
        top.lacks("The plan has no `repro`, so there is no failure to look for. Add one.")
    checks = read_checks(top, kinds.sources, hosts, repro)
    check_counters(top["repro"]["watch"], checks)
    services = read_services(top, kinds.managers, hosts, checks)
    checks, repro = moved_inside(top, services, checks, repro)
    own_services = own("services", mentions.service) if replica else services
    shared = {name: service for name, service in services.items() if name not in own_services}
    services = {name: service for name, service in services.items() if name in own_services}
    if shared and not services:
        top["services"].error(
            "No service mentions `replica`, so all replicas would be the same one. "
            "Use a variable such as ${{ replica.port }} in the service that is toggled."
        )
        services, shared = shared, {}
    targets = read_targets(top["services"], services)
    reader = ToggleReader(top, kinds.toggles, hosts, checks, services, targets, repro, shared)
    toggles, triggers = reader.read()
    hypotheses, toggles = read_hypotheses(top, checks, toggles, triggers)
    audits = audit_checks(top["audits"], checks) + tuple(
        name for found in hypotheses.values() for name in found.refuted_by + found.supported_by
    )
    plan = Plan(
        _name(top["name"], origin.path),
        origin,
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
        replica=replica,
        shared=shared,
        own_checks=own("checks", mentions.check),
        own_steps=own("steps", mentions.placed),
    )
    plan = with_steps(plan, top["steps"])
    top.problems.raise_errors()
    origin = replace(  # only now is it known which environment variables are used
        plan.origin,
        fingerprint=plan_fingerprint(top, plan),
        gates_fingerprint=gates_fingerprint(top, gates),
        parts=part_fingerprints(top, plan),
    )
    return replace(plan, origin=origin, hosts={spec.name: spec for spec in hosts.values()})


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
