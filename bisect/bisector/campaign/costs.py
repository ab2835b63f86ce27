"""How long a restart and a run take: as the plan says, or else as measured so far."""

import math
from statistics import fmean

from bisector.journal.state import State
from bisector.plan.plan import Plan

# For planning only. No gate ever refuses a boot on the strength of a guess.
_GUESSED_RUN = 40.0
_RUNS_A_RESTART = 2.0
_RECENT = 20
_FEWEST_TRIES, MOST_TRIES = 2, 30


def declared_restart(plan: Plan) -> float | None:
    """Of the dearest restart that one of the gentlest toggles needs."""
    gentlest = min((toggle.level for toggle in plan.toggles.values()), default=None)
    needs = {toggle.services for toggle in plan.toggles.values() if toggle.level == gentlest}
    takes = [[plan.services[name].restart_takes for name in names] for names in needs]
    known = [sum(t or 0.0 for t in each) for each in takes if any(t is not None for t in each)]
    return max(known, default=None)


def restart_seconds(plan: Plan, state: State) -> float | None:
    declared = declared_restart(plan)
    recent = list(state.boots.values())[-_RECENT:]
    measured = [restart.seconds for boot in recent for restart in boot.restarts if restart.ready]
    return fmean(measured) if declared is None and measured else declared


def run_seconds(plan: Plan, state: State) -> float | None:
    declared = plan.repro.takes if plan.repro else None
    measured = [run.seconds for boot in state.real_boots()[-_RECENT:] for run in boot.runs[-5:]]
    return fmean(measured) if declared is None and measured else declared


def for_planning(plan: Plan, state: State) -> tuple[float, float]:
    """A restart's cost and a run's. Unless the plan says so, no restart is cheap: it disrupts."""
    run, restart = run_seconds(plan, state), declared_restart(plan)
    run = _GUESSED_RUN if run is None else run
    if restart is None:
        restart = max(restart_seconds(plan, state) or 0.0, _RUNS_A_RESTART * run)
    return restart, run


def restore_tries(plan: Plan, state: State) -> int:
    """How often a restore may start a service, so that all fail by chance once in a thousand."""
    starts = [
        (bool(boot.start.flips), restart.ready)
        for boot in state.real_boots()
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
