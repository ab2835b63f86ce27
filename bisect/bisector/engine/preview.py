"""Gathers what a dry run shows. It reads files, and runs none of the plan's commands."""

from collections.abc import Iterable, Iterator
from functools import partial

from bisector.deployment import undos
from bisector.deployment.readback import restore_proofs
from bisector.engine import costs
from bisector.engine.amending import Changes
from bisector.engine.applying import lasting
from bisector.engine.controller import Controller
from bisector.engine.costs import problem
from bisector.engine.outline import outline, warnings
from bisector.engine.preview_replicas import about_replicas, about_traffic, searching_at_once
from bisector.engine.request import Request
from bisector.engine.survey import surveys
from bisector.hosts.fleet import Fleet
from bisector.journal.codec import redacted, replay
from bisector.journal.events import FORMAT, Opened
from bisector.journal.redaction import Redactor
from bisector.journal.state import State
from bisector.model.durations import show_duration
from bisector.model.errors import UsageError
from bisector.model.level import Activation
from bisector.plan.plan import Plan
from bisector.plan.schedule import Node, schedule
from bisector.search.forecast import forecast
from bisector.search.symptoms.lifetime import ENDURANCE
from bisector.services.service import Service
from bisector.targets.patch import Snapshot
from bisector.targets.replicas import resolve
from bisector.targets.resolved import ResolvedPlan
from bisector.views.preview import Cost, NodePreview, Preview, ServicePreview

_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def preview(request: Request, controller: Controller) -> Preview:
    """What a run of this request would do, and what it is likely to cost."""
    redact = controller.redact
    plan, level = request.plan, request.invocation.level(request.plan)

    def safe(lines: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(redact, lines))

    with controller.fleet(plan) as fleet:
        resolved = resolve(plan, fleet, redact)
        if request.invocation.keep and plan.change:
            lasting(resolved, resolved.full(plan.change.toggles))
        restore = safe(_restore(plan, resolved, fleet))
        earlier = safe(_earlier_campaign(request, resolved, fleet, redact))
        opened = redacted(Opened(FORMAT, outline(plan, resolved), 0, "", {}), redact)
    state = State(opened, goal=request.goal)
    means, worst, basis = _scenarios(plan, resolved, state)
    digest = request.digest(resolved, level)
    return Preview(
        outline=opened.outline,
        allow=str(level),
        hosts={
            name: redact(f"{host.describe()}, in {host.dir}{', with sudo' if host.sudo else ''}")
            for name, host in plan.hosts.items()
        },
        nodes=tuple(
            NodePreview(n.name, str(n.level), n.level <= level, n.needs, safe(_commands(plan, n)))
            for n in schedule(plan)
        ),
        services=tuple(
            ServicePreview(name, service.place.host, safe(_restart(plan, resolved, service)))
            for name, service in plan.services.items()
        ),
        gates=safe(_gates(plan)),
        restore=restore,
        not_restored=tuple(_not_restored(plan, resolved)),
        expected=next(iter(means.values())),
        worst=worst,
        scenarios=means,
        cost_basis=basis,
        warnings=safe(warnings(resolved)),
        digest=digest,
        approve=redact(request.command(digest)),
        earlier=earlier,
        replicas=safe(about_replicas(plan, state, controller.token.clock)),
        traffic=safe(about_traffic(plan)),
        copies=safe(r for each in resolved.snapshot.containers.values() for r in each.remarks),
        max_down=plan.max_down,
    )


def _earlier_campaign(
    request: Request, resolved: ResolvedPlan, fleet: Fleet, redact: Redactor
) -> list[str]:
    """What would become of the campaign that the folder already holds."""
    try:
        state, _ = replay(request.folder.journal)
    except (UsageError, OSError) as error:
        return [f"Its journal cannot be read: {error}"]
    if state is None or request.fresh:
        return ["It is set aside, and none of its boots is used."] if state else []
    changes = Changes(request, state, redact)
    amendment = partial(changes.amendment, resolved, fleet)
    try:
        changes.check()
        if changes.leaves_nothing_to_run(amendment):
            return ["It has finished, so this command would run nothing, and only print it again."]
        amended = amendment()
    except UsageError as refusal:
        return ["This command would refuse to run.", *str(refusal).splitlines()]
    resumed = f"It is resumed, with its boots ({len(state.real_boots())})."
    return [
        *(amended.message.splitlines() if amended and amended.reopens else [resumed]),
        "The cost below is that of a new campaign, with no earlier boots.",
    ]


def _checks(plan: Plan, names: Iterable[str], role: str = "") -> list[str]:
    return [f"{role}{name}: {plan.checks[name].source.describe()}" for name in dict.fromkeys(names)]


def _commands(plan: Plan, node: Node) -> list[str]:
    if node.kind == "audit":
        return [plan.checks[node.check].source.describe()]
    if node.kind == "step":
        return [str(plan.steps[node.name].command)]
    staged = (
        [name for stage in plan.change.stages.values() for name in stage] if plan.change else []
    )
    proofs = [name for toggle in plan.toggles.values() for name in toggle.applied_if]
    every_boot = [*_checks(plan, proofs, "applied if "), *_checks(plan, plan.record, "record ")]
    compared = [name for name in (*plan.guards, *staged) if plan.checks[name].needs_baseline]
    repro = [f"repro: {plan.repro.load.describe()}"] if plan.repro else []
    return {
        "checkpoint": [
            f"save the uncommitted work in {p.dir} on {p.host}" for p in plan.checkpoints
        ],
        "baseline": [*surveys(plan), *([] if plan.change else repro), *_checks(plan, compared)],
        "triggers": [f"the repro, with {name} changed" for name in plan.triggers],
        "search": ["flip some toggles, and run the repro", *every_boot],
        "guards": _checks(plan, plan.guards),
        "change": [*repro, *_checks(plan, staged), *every_boot],
    }.get(node.name, [])


def _restart(plan: Plan, resolved: ResolvedPlan, service: Service) -> list[str]:
    def command(role: str) -> list[str]:
        return [f"{role}: {given}"] if (given := getattr(service, role)) else []

    means = {t.takes_effect for t in plan.toggles.values() if service.name in t.services}
    reload = service.reload_step if Activation.reload in means else None
    no_restart = [
        *([f"for a flip that needs only a reload: {reload.label}"] if reload else []),
        *([f"settle for {show_duration(service.settle)}"] if service.settle else []),
    ]
    *stop, start = service.manager.describe()
    return [
        *command("drain"),
        *command("validate"),
        *stop,
        *_checks(plan, service.stopped, "stopped when "),
        start,
        *(
            f"{each.label}, which stops with it"
            for each in resolved.snapshot.followers[service.name]
        ),
        *_checks(plan, service.ready, "ready when "),
        *command("warm_up"),
        *command("undrain"),
        *no_restart,
    ]


def _gates(plan: Plan) -> Iterator[str]:
    gates, budget = plan.gates, plan.gates.budget
    for window in gates.windows:
        days = (
            ""
            if len(window.days) == 7
            else f", opening on {', '.join(_DAYS[d] for d in window.days)}"
        )
        zone = window.zone or "this machine's time"
        hours = f"{window.opens:%H:%M} to {window.closes:%H:%M}"
        yield f"Load and restarts only from {hours}, {zone}{days}."
    yield from _checks(plan, gates.before_restart, "Before each restart, wait for ")
    if gates.windows or gates.before_restart:
        yield f"A closed gate is waited for up to {show_duration(gates.wait)}."
    yield from _checks(plan, gates.abort_unless, "Restore and stop unless ")
    downtime = "" if budget.downtime is None else f", {show_duration(budget.downtime)} of downtime"
    yield f"Budget: {budget.restarts} restarts, {show_duration(budget.time)}{downtime}."
    yield from (f"At every ending, notify: {command}" for command in gates.notify)


def _restore(plan: Plan, resolved: ResolvedPlan, fleet: Fleet) -> Iterator[str]:
    snapshot = resolved.snapshot
    yield "At every ending the files get their bytes back, and the services are started on them."
    if proofs := restore_proofs(plan):
        yield (
            "A flip that needs no restart is taken back with none: by the reload, or its `revert`. "
            "A service that is then down is started, whatever level is allowed."
        )
    if unproven := [name for name, checks in proofs.items() if not checks]:
        yield f"No `applied_if` will show that the service has given up {', '.join(unproven)}."
    for service in (plan.services[name] for name in plan.services if name in snapshot.reads):
        yield service.manager.observes(service)
        if not service.manager.owned:
            yield from _unseen(plan, snapshot, service)
    every = [each.snapshot for each in resolved.replicas.values()]
    hosts = {host for s in every for host in (*s.locks, *(c.host for c in s.commands.values()))}
    for host in sorted(hosts):
        about = fleet.reader(host).about()
        files = list({file.path: None for s in every for file in s.files if file.host == host})
        if files:
            yield f"On {host}, the originals of {', '.join(files)} are saved in {about.custodies}."
        lease = show_duration(plan.gates.lease)
        alone = f"If the controller is lost, {host} restores itself after {lease}"
        if about.watchdog == "process":
            yield (
                f"{alone}. Its watchdog is a plain process, not a systemd unit: after a reboot, or "
                "if both are killed, nothing is restored until `bisect restore` is run."
            )
        else:
            yield f"{alone}, and also after a reboot: its watchdog is a systemd unit."


def _unseen(plan: Plan, snapshot: Snapshot, service: Service) -> Iterator[str]:
    """What a keeper that restores by itself cannot know of a service."""
    judged = {
        probe.name for probe in undos.probes(plan, service, (*service.ready, *service.stopped))
    }
    if left := [name for name in (*service.ready, *service.stopped) if name not in judged]:
        yield f"With no controller, {service.name} is restored without {', '.join(left)}."
    if others := undos.other_hosts(snapshot, service):
        yield (
            f"{service.name} must restart after the undos on {', '.join(others)}. If the "
            f"controller is lost, {service.place.host} cannot see those: it waits, restarts it, "
            "and keeps its locks until `bisect restore` has restarted it once more."
        )


def _not_restored(plan: Plan, resolved: ResolvedPlan) -> Iterator[str]:
    yield "Whatever the repro, the steps and the checks write. bisect cannot prove one read-only."
    if plan.services:
        yield "What a restart loses: data and caches in memory, and requests in flight."
        yield "Whatever a service does to its data while a toggle is flipped."
    for service in plan.services.values():
        yield from service.manager.caveats(service)
    if resolved.snapshot.commands:
        yield "Whatever a toggle's commands change and its `revert` or rebuild does not."


_ATTEMPTS = 20  # assumed for a command, which does not say until it has run


def _scenarios(
    plan: Plan, resolved: ResolvedPlan, state: State
) -> tuple[dict[str, Cost], Cost, str]:
    """Each scenario's mean cost, likeliest first; the worst case; and what they rest on."""
    declared_restart, declared_run = costs.declared_restart(plan), costs.run_seconds(plan, state)
    restart, run = costs.for_planning(plan, state)
    basis = (
        f"A restart takes {show_duration(restart)}"
        f"{' (a guess: set `restart_takes`)' if declared_restart is None else ''} and a run "
        f"{show_duration(run)}{' (a guess: set `takes`)' if declared_run is None else ''}."
    )

    needed = {toggle.takes_effect == Activation.restart for toggle in plan.toggles.values()}
    if needed == {False}:
        basis = (
            f"No flip needs a restart. A boot is taken to cost {show_duration(restart)}, "
            f"and a run {show_duration(run)}."
        )
    elif False in needed:
        basis += " Every boot is counted as a restart, though some will need none."

    def cost(boots: float, runs: float, in_a_row: float | None = None) -> Cost:
        restarts = 0 if needed == {False} else boots
        seconds = (boots * restart + runs * run) * (in_a_row / boots if in_a_row and boots else 1)
        downtime = 0.0 if plan.is_on_copies else restarts * restart
        return Cost(restarts, downtime, max(seconds, restarts * restart / plan.max_down))

    if plan.change:
        checks = [plan.checks[name] for stage in plan.change.stages.values() for name in stage]
        loads = sum(6 if check.needs_baseline else 1 for check in checks if check.level)
        return {"the change": cost(2, loads)}, cost(2, 3 * loads), basis
    assert plan.repro is not None
    idle = plan.flipped_replicas[searching_at_once(plan) :]
    attempts = plan.repro.load.attempts() or _ATTEMPTS
    simulated = forecast(problem(resolved, state, idle), attempts, plan.max_down)
    soak = plan.repro.soak
    soaks = [soak * each.mean_soaks for each in simulated.scenarios]
    means = {
        each.name: cost(
            each.mean_restarts, each.mean_runs + soaked / max(run, 1e-3), each.mean_in_a_row
        )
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
    if plan.replica:
        basis += (
            f" The time in all is on the clock, with {searching_at_once(plan)} searching side by "
            "side. The restarts and the time down are summed over the replicas."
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
