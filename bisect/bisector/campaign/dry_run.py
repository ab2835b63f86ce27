"""Gathers what a dry run shows. It reads files, and runs none of the plan's commands."""

from collections.abc import Iterable, Iterator

from bisector.boot import undos
from bisector.boot.setup import Estate
from bisector.boot.survey import Survey
from bisector.campaign import approval
from bisector.campaign.forecast import scenarios
from bisector.campaign.outline import outline, warnings
from bisector.campaign.request import Request
from bisector.checks.sources import describe
from bisector.hosts.fleet import Fleet
from bisector.journal.codec import redacted
from bisector.journal.events import FORMAT, Opened
from bisector.journal.redaction import Redactor
from bisector.journal.state import State
from bisector.model.durations import show_duration
from bisector.plan.plan import Plan
from bisector.plan.schedule import Node, schedule
from bisector.services.commands import Commands
from bisector.services.service import Service
from bisector.views.preview import NodePreview, Preview, ServicePreview

_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def preview(request: Request, redact: Redactor) -> Preview:
    plan, level = request.plan, request.invocation.level(request.plan)

    def safe(lines: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(redact, lines))

    with Fleet(plan.hosts) as fleet:
        survey = Survey(plan, fleet, redact)
        restore = safe(_restore(plan, survey, fleet))
        opened = redacted(Opened(FORMAT, outline(plan, survey), 0, "", {}), redact)
    means, worst, basis = scenarios(plan, survey, State(opened, goal=request.goal))
    digest = approval.digest(request, survey, level)
    return Preview(
        outline=opened.outline,
        allow=str(level),
        hosts={
            name: redact(
                f"{f'ssh {host.ssh}' if host.ssh else 'this machine'}, in {host.dir}"
                f"{', with sudo' if host.sudo else ''}"
            )
            for name, host in plan.hosts.items()
        },
        nodes=tuple(
            NodePreview(n.name, str(n.level), n.level <= level, n.needs, safe(_commands(plan, n)))
            for n in schedule(plan)
        ),
        services=tuple(
            ServicePreview(name, service.place.host, safe(_restart(plan, survey, service)))
            for name, service in plan.services.items()
        ),
        gates=safe(_gates(plan)),
        restore=restore,
        not_restored=tuple(_not_restored(plan, survey)),
        expected=next(iter(means.values())),
        worst=worst,
        scenarios=means,
        cost_basis=basis,
        warnings=safe(warnings(plan, survey)),
        digest=digest,
        approve=redact(approval.command(request, digest)),
    )


def _checks(plan: Plan, names: Iterable[str], role: str = "") -> list[str]:
    return [f"{role}{name}: {describe(plan.checks[name])}" for name in dict.fromkeys(names)]


def _commands(plan: Plan, node: Node) -> list[str]:
    if node.kind == "audit":
        return [describe(plan.checks[node.check])]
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
        "baseline": [*([] if plan.change else repro), *_checks(plan, compared)],
        "triggers": [f"the repro, with {name} changed" for name in plan.triggers],
        "search": ["restart with some toggles flipped, and run the repro", *every_boot],
        "guards": _checks(plan, plan.guards),
        "change": [*repro, *_checks(plan, staged), *every_boot],
    }.get(node.name, [])


def _restart(plan: Plan, survey: Survey, service: Service) -> list[str]:
    def command(role: str) -> list[str]:
        return [f"{role}: {given}"] if (given := getattr(service, role)) else []

    *stop, start = service.manager.describe()
    return [
        *command("drain"),
        *command("validate"),
        *stop,
        *_checks(plan, service.stopped, "stopped when "),
        start,
        *(f"{each.label}, which stops with it" for each in survey.estate.followers[service.name]),
        *_checks(plan, service.ready, "ready when "),
        *command("warm_up"),
        *command("undrain"),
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


def _restore(plan: Plan, survey: Survey, fleet: Fleet) -> Iterator[str]:
    estate = survey.estate
    yield "At every ending the files get their bytes back, and the services are started on them."
    for service in (plan.services[name] for name in plan.services if name in estate.reads):
        yield service.manager.observes(service)
        if not service.manager.owned:
            yield from _unseen(plan, estate, service)
    for host in sorted({*estate.locks, *(each.host for each in estate.commands.values())}):
        about = fleet.reader(host).about()
        files = [file.path for file in estate.files if file.host == host]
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


def _unseen(plan: Plan, estate: Estate, service: Service) -> Iterator[str]:
    """What a keeper that restores by itself cannot know of a service."""
    judged = {
        probe.name for probe in undos.probes(plan, service, (*service.ready, *service.stopped))
    }
    if left := [name for name in (*service.ready, *service.stopped) if name not in judged]:
        yield f"With no controller, {service.name} is restored without {', '.join(left)}."
    if others := undos.other_hosts(estate, service):
        yield (
            f"{service.name} must restart after the undos on {', '.join(others)}. If the "
            f"controller is lost, {service.place.host} cannot see those: it waits, restarts it, "
            "and keeps its locks until `bisect restore` has restarted it once more."
        )


def _not_restored(plan: Plan, survey: Survey) -> Iterator[str]:
    yield "Whatever the repro, the steps and the checks write. bisect cannot prove one read-only."
    if plan.services:
        yield "What a restart loses: data and caches in memory, and requests in flight."
        yield "Whatever a service does to its data while a toggle is flipped."
    for name, service in plan.services.items():
        if isinstance(service.manager, Commands):
            yield f"The environment that {name} was started in: `start` runs in that of bisect."
    if survey.estate.commands:
        yield "Whatever a toggle's commands change and its `revert` or rebuild does not."
