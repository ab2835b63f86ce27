"""Reads `change`: the toggles to verify, and the stages that judge them."""

from bisector.parsing.field import Field
from bisector.plan.plan import ProposedChange
from bisector.plan.sections.checks import Checks
from bisector.plan.sections.toggles import Toggles


def read_change(plan: Field, checks: Checks, toggles: Toggles) -> ProposedChange | None:
    """Reads `change`, if the plan has one."""
    section = plan["change"]
    if not section:
        return None
    if plan["guards"].each():
        plan["guards"].warn("A `change` is judged by its stages alone. Name these checks in one.")
    named, stages = section["toggles"], section["stages"]
    names = named.names(plan["toggles"].declared, "toggle")
    for name in names:
        if name not in toggles:
            named.error(f"{name} is a trigger, which changes only the repro. Remove it here.")
    if named and not named.each():
        named.error("The change has no toggles. Name at least one.")
    if stages and not any(stage.each() for stage in stages.entries()):
        stages.error("No stage has a check, so nothing would be verified. Name at least one.")
    flipped = {name: toggles[name] for name in names if name in toggles}
    _check_conflicts(flipped, named)
    staged = {stage.key: stage.names(checks, "check") for stage in stages.named()}
    return ProposedChange(tuple(flipped), staged) if flipped else None


def _check_conflicts(flipped: Toggles, field: Field) -> None:
    editors: dict[tuple[object, ...], str] = {}
    for name, toggle in flipped.items():
        rivals = [other for other in toggle.conflicts if other in flipped]
        for change in toggle.changes:
            if (subject := change.subject()) is not None:
                rivals.append(editors.setdefault((change.marker(), subject), name))
        for rival in rivals:
            if rival != name:
                first, second = sorted((name, rival))
                field.error(
                    f"{first} and {second} conflict, so one change cannot have both. Drop one."
                )
