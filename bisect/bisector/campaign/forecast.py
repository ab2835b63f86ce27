"""What a plan is likely to cost, in restarts, downtime and time."""

from bisector.boot.survey import Survey
from bisector.campaign import costs
from bisector.campaign.problem import problem
from bisector.journal.state import State
from bisector.model.durations import show_duration
from bisector.plan.plan import Plan
from bisector.repro.chat import ChatLoad
from bisector.search.forecast import forecast
from bisector.views.preview import Cost

_ATTEMPTS = 20  # assumed for a command, which does not say until it has run


def scenarios(plan: Plan, survey: Survey, state: State) -> tuple[dict[str, Cost], Cost, str]:
    """Each scenario's mean cost, likeliest first; the worst case; and what they rest on."""
    declared_restart, declared_run = costs.declared_restart(plan), costs.run_seconds(plan, state)
    restart, run = costs.for_planning(plan, state)
    basis = (
        f"A restart takes {show_duration(restart)}"
        f"{' (a guess: set `restart_takes`)' if declared_restart is None else ''} and a run "
        f"{show_duration(run)}{' (a guess: set `takes`)' if declared_run is None else ''}."
    )

    def cost(restarts: float, runs: float) -> Cost:
        return Cost(restarts, restarts * restart, restarts * restart + runs * run)

    if plan.change:
        checks = [plan.checks[name] for stage in plan.change.stages.values() for name in stage]
        loads = sum(6 if check.needs_baseline else 1 for check in checks if check.level)
        return {"the change": cost(2, loads)}, cost(2, 3 * loads), basis
    load = plan.repro.load if plan.repro else None
    size = load.conversations.plain() if isinstance(load, ChatLoad) else ""
    simulated = forecast(problem(plan, survey, state), int(size) if size.isdecimal() else _ATTEMPTS)
    means = {}
    for scenario in simulated.scenarios:
        cures = {"one cause": 1, "two toggles together": 2}.get(scenario.name, 0) * bool(
            plan.guards
        )
        means[scenario.name] = cost(scenario.mean_restarts + cures, scenario.mean_runs + cures)
    budget = plan.gates.budget
    worst = cost(budget.restarts, 0)
    worst = Cost(
        worst.restarts, min(worst.downtime, budget.downtime or worst.downtime), budget.time
    )
    basis += (
        f" The search was simulated on these toggles, with {simulated.rate:.0%} of "
        f"{simulated.attempts_per_run} attempts a run failing. The worst case is the budget."
    )
    return means, worst, basis
