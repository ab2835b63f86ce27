"""States the plan as a problem for the search."""

from collections.abc import Collection

from bisector.boot.conflicts import conflicts
from bisector.boot.survey import Survey
from bisector.campaign import costs
from bisector.journal.findings import passed, passed_audits
from bisector.journal.state import State
from bisector.model.level import Level
from bisector.plan.plan import Plan
from bisector.search.problem import Candidate, Problem

# Priors are mild on purpose: the cause is often in nobody's hypothesis.
_UNNAMED, _NAMED, _FIRST_RANK, _SUPPORTED = 1.0, 2.0, 2.0, 2.0


def weights(plan: Plan, state: State, names: Collection[str]) -> dict[str, float]:
    """The prior of each name. One that only refuted hypotheses suspect is left out."""
    named: dict[str, float] = {}
    for rank, hypothesis in enumerate(plan.hypotheses.values()):
        weight = _NAMED + _FIRST_RANK / (rank + 1)
        if passed_audits(state, hypothesis.supported_by):
            weight *= _SUPPORTED
        if passed_audits(state, hypothesis.refuted_by):
            weight = 0.0
        named |= {name: max(weight, named.get(name, 0.0)) for name in hypothesis.toggles}
    return {name: weight for name in names if (weight := named.get(name, _UNNAMED))}


def problem(plan: Plan, survey: Survey, state: State) -> Problem:
    """The plan as the search sees it, with the costs and the guards' answers so far."""
    assert plan.repro is not None
    prior = weights(plan, state, plan.toggles)
    usable = {n: survey.toggles[n] for n in prior if not survey.toggles[n].changes_nothing}
    clashes = conflicts(usable)
    restart, run = costs.for_planning(plan, state)
    return Problem(
        tuple(
            Candidate(name, prior[name], s.steps, clashes[name], s.toggle.level == Level.outage)
            for name, s in usable.items()
        ),
        state.opened.seed,
        plan.confidence,
        plan.max_flips,
        plan.repro.min_attempts,
        plan.repro.metric,
        restart,
        run,
        goal=state.goal,
        soak=plan.repro.soak,
        start_may_fail=plan.repro.on_no_start == "failed",
        may_be_fatal=bool(plan.services)
        and "failed" in (plan.repro.on_crash, plan.repro.on_timeout),
        rejected=frozenset(frozenset(cure.toggles) for cure in state.cures if not passed(cure)),
    )
