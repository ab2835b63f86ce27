"""Compiles the steps of a restart, and the undos with which each host restores by itself."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bisector.checks.sources import is_plain, probe
from bisector.deployment.lease import Claim
from bisector.model.level import Level
from bisector.plan.plan import Plan
from bisector.remote.keeper.actions import (
    BACKLOG,
    BLIP,
    Action,
    Attempt,
    Await,
    Confirm,
    Exec,
    Kill,
    Launch,
    Owe,
    Probe,
    Settle,
    Undo,
    Watched,
)
from bisector.services.container import ContainerManager
from bisector.services.service import Service
from bisector.targets.patch import Patch, Snapshot

# The order of undos, on every host. The files come before them all.
REVERTS = -1
RESTARTS = 0  # and up, in `needs` order
AT_ONCE = 500_000  # reverts that act on a running service
AFTERWARDS = 1_000_000  # and up: once the services are known to be healthy

# A stop command may miss a server that is still starting, which would then come up flipped.
# So it gets this long to become ready, and is otherwise ended.
STARTING_SECONDS = 10.0
_REVERTS_SECONDS = 120.0  # the most that a flipped service is left up for another host's reverts


def restart_of(service: Service) -> str:
    """The name of the undo that restarts a service, or stops one that bisect started."""
    return f"{'stop' if service.manager.owned else 'restart'} {service.name}"


def reload_of(service: Service) -> str:
    """The name of the undo that reloads a service."""
    return f"reload {service.name}"


def _revival_of(service: Service) -> str:
    return f"start {service.name}" if service.manager.owned else restart_of(service)


def starting_of(service: Service) -> str:
    """The name of the undo that deals with a start which was cut short."""
    return f"let {service.name} finish starting"


def undrain_of(service: Service) -> str:
    """The name of the undo that puts a service back into traffic."""
    return f"undrain {service.name}"


def probes(plan: Plan, service: Service, names: Iterable[str]) -> tuple[Probe, ...]:
    """Those of the checks that the service's own host can try."""
    placed = [(plan.checks[name], plan.place_of(plan.checks[name], service)) for name in names]
    found = (
        probe(check, place, service.ready_within)
        for check, place in placed
        if place.host == service.place.host
    )
    return tuple(each for each in found if each)


def kill(service: Service) -> Kill:
    """Ends what bisect started of a service, without its stop command."""
    return Kill(service.name, min(Kill.grace, service.ready_within))


@dataclass(frozen=True)
class RestartSteps:
    """One restart of a service, in order. A boot and its undo both take these steps.

    A boot's controller judges `stopped` and `ready` itself, in full, where the undo awaits them.
    """

    load: tuple[Exec, ...]
    stop: tuple[Action, ...]
    stopped: Await
    start: tuple[Action, ...]
    ready: Await
    finish: tuple[Action, ...]


def restart_steps(
    plan: Plan, snapshot: Snapshot, service: Service, patch: Patch | None = None
) -> RestartSteps:
    """The steps that restart a service on a boot's patch or, with none, for the restore."""
    name, ready = service.name, probes(plan, service, service.ready)
    manager = snapshot.manager(service, patch)
    flipped = tuple(each.name for _, to, each in patch.deliveries if to == name) if patch else ()
    start = manager.start(service, ready, patch.env.get(name, {}) if patch else {})
    told = (replace(s, flipped=flipped) if isinstance(s, Launch) else s for s in start)
    confirm = [] if manager.owned else [Confirm(name, as_found=patch is None, flipped=flipped)]
    warm_up = [service.warm_up.at(service.place)] if service.warm_up else []
    return RestartSteps(
        manager.load(),
        manager.stop(service, ready),
        Await(probes(plan, service, service.stopped), service.ready_within, is_stop=True),
        (*told, *snapshot.followers[name]),
        Await((*manager.alive(), *ready), service.ready_within),
        (*confirm, *(step if patch else Attempt(step) for step in warm_up)),
    )


def drain_steps(service: Service) -> tuple[Action, ...]:
    """Takes a service out of real traffic, once putting it back is owed."""
    owe = [Owe(undrain_of(service))] if service.undrain else []
    return (*owe, service.drain.at(service.place)) if service.drain else ()


def undrain_steps(service: Service) -> tuple[Action, ...]:
    """Puts a service back into real traffic, if that is owed."""
    return (Settle(undrain_of(service)),) if service.undrain else ()


def claims(plan: Plan, snapshot: Snapshot, drains_briefly: bool) -> dict[str, Claim]:
    """What each host must hold, by host. With `drains_briefly`, each restart drains for itself."""
    undos: dict[str, list[Undo]] = defaultdict(list)
    for name, commands in reversed(list(snapshot.commands.items())):
        undo = Undo(name, AT_ONCE if name in snapshot.at_once else REVERTS, commands.revert)
        for service in (plan.services[each] for each in sorted(snapshot.at_once.get(name, ()))):
            undo = _on_running(plan, service, undo) if service.place.host == commands.host else undo
        undos[commands.host].append(undo)
    for rank, service in enumerate(plan.services.values()):
        mine = undos[service.place.host]
        reverts = [undo.name for undo in mine if undo.order == REVERTS]
        mine += _of_service(plan, snapshot, service, rank, reverts, drains_briefly)
    loaded = [
        plan.place_of(check)
        for check in plan.checks.values()
        if check.level >= Level.load and check.source.runs_command
    ]
    places = [*loaded, *(step.place for step in plan.steps.values())]
    hosts = {*undos, *snapshot.locks, *(place.host for place in places)}
    hosts.update([plan.repro.place.host] if plan.repro else [])
    hashes = snapshot.hashes(Patch())
    managed = [service for service in plan.services.values() if not service.manager.owned]
    return {
        host: Claim(
            snapshot.locks.get(host, ()),
            hashes[host],
            tuple(undos[host]),
            tuple(_watched(plan, snapshot, s) for s in managed if s.place.host == host),
            {name: file.path for (at, name), file in snapshot.links.items() if at == host},
        )
        for host in hosts
    }


def other_hosts(snapshot: Snapshot, service: Service) -> tuple[str, ...]:
    """The other hosts whose undos must come before a service's restart."""
    # Any command may change what it reads, whichever service the toggle names.
    hosts = {each.host for name, each in snapshot.commands.items() if name not in snapshot.at_once}
    hosts |= {file.host for file in snapshot.reads.get(service.name, ())}
    return tuple(sorted(hosts - {service.place.host}))


def _on_running(plan: Plan, service: Service, undo: Undo) -> Undo:
    """The same undo, but it starts the service if it fails because that is down."""
    serving = Await(probes(plan, service, service.ready), min(BLIP, service.ready_within))
    return replace(undo, serving=serving, revived_by=_revival_of(service))


def _watched(plan: Plan, snapshot: Snapshot, service: Service) -> Watched:
    delivered = snapshot.deliveries.get(service.name, ())
    manager = snapshot.manager(service)
    return Watched(
        service.name,
        service.place.dir,
        probes(plan, service, service.ready),
        service.ready_within,
        bool(service.stopped),
        service.manager.main_pid(),
        tuple(dict.fromkeys(each.name for each in delivered if not each.is_flag)),
        tuple(dict.fromkeys(each.name for each in delivered if each.is_flag)),
        snapshot.computed.get(service.name, ()),
        tuple(
            f"The restore of {service.name} could not judge its `stopped` check {name} in full."
            for name in service.stopped
            if not (probes(plan, service, [name]) and is_plain(plan.checks[name]))
        ),
        manager.comparison() if isinstance(manager, ContainerManager) else None,
    )


def _of_service(
    plan: Plan,
    snapshot: Snapshot,
    service: Service,
    rank: int,
    reverts: Sequence[str],
    drains_briefly: bool,
) -> list[Undo]:
    steps, restart = restart_steps(plan, snapshot, service), restart_of(service)
    ready = probes(plan, service, service.ready)
    starting = (Attempt(Await(ready, min(service.ready_within, STARTING_SECONDS)), kill(service)),)
    if service.manager.owned:
        undos = [
            Undo(restart, AFTERWARDS + len(plan.services) - rank, steps.stop, even_if_kept=True),
            Undo(_revival_of(service), RESTARTS + rank, (*steps.stop, *steps.start, steps.ready)),
        ]
    else:
        limits = [step.timeout for each in snapshot.commands.values() for step in each.revert]
        read = snapshot.reads.get(service.name, ())
        files = tuple(file.path for file in read if file.host == service.place.host)
        again_as_found = (*steps.stop, steps.stopped, *steps.start, steps.ready, *steps.finish)
        if drains_briefly:  # a drain that fails must not keep a flip in place
            drain = (Attempt(s) if isinstance(s, Exec) else s for s in drain_steps(service))
            again_as_found = (*drain, *again_as_found, *undrain_steps(service))
        undos = [
            Undo(starting_of(service), RESTARTS + rank, starting),
            Undo(
                restart,
                RESTARTS + rank,
                again_as_found,
                files,
                again_after=tuple(reverts),
                service=service.name,
                first=steps.load,
                validate=service.validate.at(service.place) if service.validate else None,
                hosts=other_hosts(snapshot, service),
                hosts_take=plan.gates.lease + min(sum(limits), _REVERTS_SECONDS),
            ),
        ]
        if reload := service.reload_step:
            again, wait = undos[-1], str(service.settle)
            settle = Exec(("sleep", wait), "/", timeout=service.settle + 60, label=f"sleep {wait}")
            ready_again = replace(steps.ready, timeout=min(service.ready_within, BACKLOG))
            validate = [again.validate] if again.validate else []
            own: tuple[Action, ...] = (*validate, reload, settle, ready_again)
            undo = Undo(reload_of(service), again.order, own, files, (restart,), again.again_after)
            undo = replace(undo, hosts=again.hosts, hosts_take=again.hosts_take)
            undos.append(_on_running(plan, service, undo))
    if service.undrain:
        undrain = (service.undrain.at(service.place),)
        after = () if service.manager.owned else (restart,)
        undos.append(Undo(undrain_of(service), AFTERWARDS, undrain, after=after, even_if_kept=True))
    return undos
