"""What the search and the gates are told: the costs of a restart and a run, and the priors."""

import math
from collections.abc import Collection
from statistics import fmean

from bisector.journal.findings import passed, passed_audits
from bisector.journal.state import State
from bisector.model.level import Activation, Level
from bisector.plan.plan import Plan
from bisector.search.problem import Candidate, Problem
from bisector.targets.resolved import ResolvedPlan, conflicts, gentlest_toggles

# For planning only. No gate ever refuses a boot on the strength of a guess.
_GUESSED_RUN = 40.0
_RUNS_A_RESTART = 2.0
_RECENT = 20
_FEWEST_TRIES, MOST_TRIES = 2, 30


def declared_restart(plan: Plan) -> float | None:
    """The longest declared restart among the least disruptive toggles. None if none is declared."""
    needs = {
        toggle.services
        for toggle in gentlest_toggles(plan)
        if toggle.takes_effect == Activation.restart
    }
    takes = [[plan.services[name].restart_takes for name in names] for names in needs]
    known = [sum(t or 0.0 for t in each) for each in takes if any(t is not None for t in each)]
    return max(known, default=None)


def restart_seconds(plan: Plan, state: State) -> float | None:
    """How long a restart takes: as declared, or else as measured. None until either is known."""
    declared = declared_restart(plan)
    recent = list(state.boots.values())[-_RECENT:]
    measured = [restart.seconds for boot in recent for restart in boot.restarts if restart.ready]
    return fmean(measured) if declared is None and measured else declared


def run_seconds(plan: Plan, state: State) -> float | None:
    """How long a run takes: as declared, or else as measured. None until either is known."""
    declared = plan.repro.takes if plan.repro else None
    measured = [run.seconds for boot in state.real_boots()[-_RECENT:] for run in boot.runs[-5:]]
    return fmean(measured) if declared is None and measured else declared


def for_planning(plan: Plan, state: State) -> tuple[float, float]:
    """The seconds to plan with for a restart and a run. An undeclared restart is never cheap."""
    run, restart = run_seconds(plan, state), declared_restart(plan)
    run = _GUESSED_RUN if run is None else run
    if restart is None:
        settle = max((service.settle for service in plan.services.values()), default=0.0)
        restart = max(restart_seconds(plan, state) or 0.0, settle, _RUNS_A_RESTART * run)
    return restart, run


def restore_tries(plan: Plan, state: State) -> int:
    """How often a restore may start a service, so that all fail by chance once in a thousand."""
    starts = [
        (bool(boot.start.flips), restart.ready)
        for boot in state.boots.values()
        if boot.status != "interrupted"
        for restart in boot.restarts
    ]
    is_expected = plan.repro is not None and plan.repro.on_no_start == "failed"
    if not is_expected and all(ready for _, ready in starts):
        return _FEWEST_TRIES
    # Boots with a cure flipped would make a start as found look safer than it is.
    samples = ([ready for _, ready in starts], [ready for flips, ready in starts if not flips])
    rate = max((sample.count(False) + 1) / (len(sample) + 2) for sample in samples)
    return max(_FEWEST_TRIES, min(MOST_TRIES, math.ceil(math.log(0.001) / math.log(rate))))


# Priors are mild on purpose: the cause is often in nobody's hypothesis.
_UNNAMED, _NAMED, _FIRST_RANK, _SUPPORTED = 1.0, 2.0, 2.0, 2.0


def priors(plan: Plan, state: State, names: Collection[str]) -> dict[str, float]:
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


def problem(resolved: ResolvedPlan, state: State, without: Collection[str] = ()) -> Problem:
    """The plan as the search sees it, with the costs and the guards' answers so far.

    `without` are replicas that can take no more boots.
    """
    plan = resolved.plan
    assert plan.repro is not None
    prior = priors(plan, state, plan.toggles)
    usable = {n: resolved.toggles[n] for n in prior if not resolved.toggles[n].changes_nothing}
    clashes = conflicts(usable)
    restart, run = for_planning(plan, state)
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
        revision=state.revision,
        replicas=tuple(name for name in plan.flipped_replicas if name and name not in without),
        is_watched=plan.is_watched,
    )
