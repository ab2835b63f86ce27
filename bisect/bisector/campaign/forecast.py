"""What a plan is likely to cost, in restarts, downtime and time."""

from bisector.boot.survey import Survey
from bisector.campaign import costs
from bisector.campaign.problem import problem
from bisector.journal.state import State
from bisector.model.durations import show_duration
from bisector.plan.plan import Plan
from bisector.repro.chat import ChatLoad
from bisector.search.forecast import forecast
from bisector.search.symptoms.lifetime import ENDURANCE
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
    assert plan.repro is not None
    soak = plan.repro.soak
    # A boot that fails stops there. With a metric, every boot takes the whole soak.
    soaks = [
        soak * (each.mean_restarts if plan.repro.metric else each.mean_clean_boots)
        for each in simulated.scenarios
    ]
    means = {
        each.name: cost(each.mean_restarts, each.mean_runs + soaked / max(run, 1e-3))
        for each, soaked in zip(simulated.scenarios, soaks, strict=True)
    }
    budget = plan.gates.budget
    worst = cost(budget.restarts, 0)
    worst = Cost(
        worst.restarts, min(worst.downtime, budget.downtime or worst.downtime), budget.time
    )
    basis += (
        f" The search was simulated on these toggles as far as its goal, `{state.goal}`, with "
        f"{simulated.rate:.0%} of {simulated.attempts_per_run} attempts a run failing. "
        "The worst case is the budget."
    )
    if soak:
        basis += (
            f" Soaks of {show_duration(soak)} take about {show_duration(soaks[0])} of the expected "
            "time, and longer if the failure is slow to show."
        )
    if plan.services and "failed" in (plan.repro.on_crash, plan.repro.on_timeout):
        most = (
            f" If that is the whole soak, it adds {show_duration(ENDURANCE * soak)}."
            if soak
            else ""
        )
        basis += (
            f" For a crash or a hang, one boot of the cure must also last {ENDURANCE} times as "
            f"long as the failure took.{most}"
        )
    return means, worst, basis
