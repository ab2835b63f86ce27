"""Reads `hypotheses`, and passes their disruption levels on to their toggles."""

from collections.abc import Mapping
from dataclasses import replace

from bisector.model.level import Activation, Level
from bisector.parsing.field import Field
from bisector.plan.plan import Hypothesis
from bisector.plan.sections.checks import Checks, audit_checks
from bisector.plan.sections.toggles import Toggles
from bisector.toggles.toggle import Toggle


def read_hypotheses(
    plan: Field, checks: Checks, toggles: Toggles, triggers: Toggles
) -> tuple[Mapping[str, Hypothesis], Toggles]:
    """The hypotheses, and the toggles at the levels that they give them."""
    known = {**toggles, **triggers}
    hypotheses, passed = {}, dict[str, Level]()
    for entry in plan["hypotheses"].named():
        found = Hypothesis(
            entry.key,
            entry["claim"].prose() or entry.key,
            entry["toggles"].names(known, "toggle"),
            audit_checks(entry["refuted_by"], checks),
            audit_checks(entry["supported_by"], checks),
        )
        audits = {f"its check {n}": checks[n].level for n in found.refuted_by + found.supported_by}
        needs = {f"its toggle {n}": _least(known[n], plan) for n in found.toggles} | audits
        neediest = max(needs, key=needs.__getitem__, default="")
        declared = entry["disruption"].level(needs.get(neediest, Level.read_only), neediest)
        for name in found.toggles if declared else ():
            least = _least(known[name], plan)
            passed[name] = max(passed.get(name, least), declared or least)
        levels = [*audits.values(), *(known[name].level for name in found.toggles)]
        level = declared or max(levels, default=Level.read_only)
        hypotheses[entry.key] = replace(found, level=level)
    return hypotheses, {
        name: replace(toggle, level=passed.get(name, toggle.level))
        for name, toggle in toggles.items()
    }


def _least(toggle: Toggle, plan: Field) -> Level:
    """The lowest level that a toggle may have. With nothing to restart, `restart` is a default."""
    restarts = toggle.services and toggle.takes_effect == Activation.restart
    is_fixed = restarts or plan["toggles"][toggle.name]["disruption"]
    return toggle.level if is_fixed else Level.load
