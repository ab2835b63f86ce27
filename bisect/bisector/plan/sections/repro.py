"""Reads `repro`, and the changes that triggers and checks make to its variables."""

from pathlib import Path

from bisector.model.run import Metric
from bisector.parsing.field import Field, number
from bisector.parsing.node import Spot
from bisector.parsing.problems import quoted, suggestion
from bisector.plan.sections.hosts import Hosts, read_place
from bisector.registry import Kinds
from bisector.repro.repro import COUNTS, Load, Repro, ReproContext
from bisector.repro.watch import Watch

_DEFAULT_MATTERS = 0.1


def read_repro(entry: Field, kinds: Kinds[Load], hosts: Hosts, folder: Path) -> Repro | None:
    """Reads `repro`, if the plan has one."""
    if not entry:
        return None
    kind = kinds.pick(entry, "The repro") or kinds.stand_in
    load: Load = kinds.read(kind, entry, ReproContext(folder))
    return Repro(
        load,
        read_place(entry, hosts),
        takes=entry["takes"].duration() or load.takes(),
        timeout=entry["timeout"].duration() or Repro.timeout,
        on_timeout=entry["on_timeout"].choice(COUNTS) or Repro.on_timeout,
        on_crash=entry["on_crash"].choice(COUNTS) or Repro.on_crash,
        on_no_start=entry["on_no_start"].choice(COUNTS) or Repro.on_no_start,
        min_attempts=entry["min_attempts"].whole() or 0,
        soak=entry["soak"].duration() or 0.0,
        metric=_metric(entry["metric"]),
        level=entry["disruption"].level(load.least_level, "the repro") or load.least_level,
    )


def read_repro_value(
    plan: Field, repro: Repro | None, name: str, spot: Spot, value: Field, *, is_trigger: bool
) -> str:
    """Reads the value that a trigger or a check gives to the repro's variable `name`."""
    variables = plan.variables
    changeable = repro.load.changeable(plan["repro"]) if repro else []
    users = [field for field in changeable if name in variables.used_by(field.typed)]
    if repro and isinstance(repro.load, Watch):
        plan.problems.error(spot, "Live traffic has no variables to change. Remove this.")
    elif name not in variables.declared:
        advice = suggestion(name, variables.declared, "Declare it under `vars`.")
        plan.problems.error(spot, f"The variable {quoted(name)} is not declared. {advice}")
    elif not users and any(changeable):
        report = plan.problems.error if is_trigger else plan.problems.warn
        report(
            spot,
            f"The repro does not use the variable {quoted(name)}, so changing it would do nothing. "
            f"Write ${{{{ {name} }}}} in the repro.",
        )
    return repro.load.read_variable(name, value, users) if repro else value.text() or ""


def _metric(field: Field) -> Metric | None:
    if not field:
        return None
    return Metric(
        field["name"].filled() or "",
        higher_is_worse=field["worse"].choice(("higher", "lower")) == "higher",
        matters=field["matters"].parsed(_matters) or _DEFAULT_MATTERS,
    )


def _matters(text: str) -> float:
    value = number(text)
    if value <= 0 or (value > 1 and not text.endswith("%")):
        raise ValueError("Give a percentage above zero, as in 20%.")
    return value
