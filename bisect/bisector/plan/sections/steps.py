"""Reads `steps`, and checks that they fit into the schedule."""

from dataclasses import replace

from bisector.model.level import Level
from bisector.parsing.field import MISSING, Field
from bisector.plan.plan import Plan, Step
from bisector.plan.schedule import STAGES, ScheduleError, schedule
from bisector.plan.sections.hosts import read_place


def with_steps(plan: Plan, section: Field) -> Plan:
    """Reads `steps`, and returns the plan with them."""
    known = {*STAGES, *section.declared, *plan.audits, *(f"audit:{n}" for n in plan.audits)}
    steps = {}
    for entry in section.named():
        level = entry["disruption"].level()
        steps[entry.key] = Step(
            entry.key,
            entry["run"].command(entry["timeout"].duration()) or MISSING,
            read_place(entry, plan.hosts),
            Level.load if level is None else level,
            entry["needs"].names(known, "stage, step or audit"),
            entry["before"].names(known, "stage, step or audit"),
        )
        if entry.key in STAGES:
            entry.error(f"{entry.key} is the name of a built-in stage. Rename the step.")
    plan = replace(plan, steps=steps)
    try:
        if steps.keys().isdisjoint(STAGES):
            schedule(plan)
    except ScheduleError as error:
        section[error.step].error(str(error))
    return plan
