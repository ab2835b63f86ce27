"""Compiles what each host must hold, and how it puts things back with no controller."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from bisector.boot.setup import Estate, Setup
from bisector.checks.sources import is_plain, probe
from bisector.checks.spec import RunSource
from bisector.custody.lease import Claim
from bisector.custody.restoring import AFTERWARDS, RESTARTS, REVERTS
from bisector.model.level import Level
from bisector.plan.plan import Plan
from bisector.remote.keeper.actions import (
    Action,
    Attempt,
    Await,
    Confirm,
    Kill,
    Launch,
    Probe,
    Undo,
    Watched,
)
from bisector.services.service import Environment, Service

# A stop command may miss a server that is still starting, which would then come up flipped.
# So it gets this long to become ready, and is otherwise ended.
_STARTING_SECONDS = 10.0
_REVERTS_SECONDS = 120.0  # the most that a flipped service is left up for another host's reverts


def restart_of(service: Service) -> str:
    return f"{'stop' if service.manager.owned else 'restart'} {service.name}"


def starting_of(service: Service) -> str:
    return f"let {service.name} finish starting"


def undrain_of(service: Service) -> str:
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


def stop_of(plan: Plan, service: Service) -> tuple[Action, ...]:
    return service.manager.stop(service, probes(plan, service, service.ready))


def start_of(
    plan: Plan, estate: Estate, service: Service, env: Environment, flipped: Collection[str] = ()
) -> tuple[Action, ...]:
    """`flipped` are the variables that this boot sets, by whatever means."""
    start = service.manager.start(service, probes(plan, service, service.ready), env)
    told = (replace(s, flipped=tuple(flipped)) if isinstance(s, Launch) else s for s in start)
    return (*told, *estate.followers[service.name])


def claims(plan: Plan, estate: Estate) -> dict[str, Claim]:
    """What each host must hold, by host."""
    undos: dict[str, list[Undo]] = defaultdict(list)
    for name, commands in reversed(list(estate.commands.items())):
        undos[commands.host].append(Undo(name, REVERTS, commands.revert))
    for rank, service in enumerate(plan.services.values()):
        mine = undos[service.place.host]
        reverts = [undo.name for undo in mine if undo.order == REVERTS]
        mine += _of_service(plan, estate, service, rank, reverts)
    loaded = [
        plan.place_of(check)
        for check in plan.checks.values()
        if check.level >= Level.load and isinstance(check.source, RunSource)
    ]
    places = [*loaded, *(step.place for step in plan.steps.values())]
    hosts = {*undos, *estate.locks, *(place.host for place in places)}
    hosts.update([plan.repro.place.host] if plan.repro else [])
    hashes = estate.hashes(Setup())
    managed = [service for service in plan.services.values() if not service.manager.owned]
    return {
        host: Claim(
            estate.locks.get(host, ()),
            hashes[host],
            tuple(undos[host]),
            tuple(_watched(plan, estate, s) for s in managed if s.place.host == host),
            {name: file.path for (at, name), file in estate.links.items() if at == host},
        )
        for host in hosts
    }


def other_hosts(estate: Estate, service: Service) -> tuple[str, ...]:
    """The other hosts whose undos must come before a service's restart."""
    # Any command may change what it reads, whichever service the toggle names.
    hosts = {commands.host for commands in estate.commands.values()}
    hosts |= {file.host for file in estate.reads.get(service.name, ())}
    return tuple(sorted(hosts - {service.place.host}))


def _watched(plan: Plan, estate: Estate, service: Service) -> Watched:
    delivered = estate.deliveries.get(service.name, ())
    return Watched(
        service.name,
        service.place.dir,
        probes(plan, service, service.ready),
        service.ready_within,
        bool(service.stopped),
        service.manager.main_pid(),
        tuple(dict.fromkeys(each.name for each in delivered if not each.is_flag)),
        tuple(dict.fromkeys(each.name for each in delivered if each.is_flag)),
        estate.computed.get(service.name, ()),
        tuple(
            f"The restore of {service.name} could not judge its `stopped` check {name} in full."
            for name in service.stopped
            if not (probes(plan, service, [name]) and is_plain(plan.checks[name]))
        ),
    )


def _of_service(
    plan: Plan, estate: Estate, service: Service, rank: int, reverts: Sequence[str]
) -> list[Undo]:
    stop, restart = stop_of(plan, service), restart_of(service)
    ready = probes(plan, service, service.ready)
    starting = (Attempt(Await(ready, min(service.ready_within, _STARTING_SECONDS)), kill(service)),)
    if service.manager.owned:
        undos = [Undo(restart, AFTERWARDS + len(plan.services) - rank, stop, even_if_kept=True)]
    else:
        steps = (
            *stop,
            Await(probes(plan, service, service.stopped), service.ready_within, is_stop=True),
            *start_of(plan, estate, service, {}),
            Await((*service.manager.alive(), *ready), service.ready_within),
            Confirm(service.name, as_found=True),
            *([Attempt(service.warm_up.at(service.place))] if service.warm_up else []),
        )
        limits = [step.timeout for each in estate.commands.values() for step in each.revert]
        read = estate.reads.get(service.name, ())
        files = tuple(file.path for file in read if file.host == service.place.host)
        undos = [
            Undo(starting_of(service), RESTARTS + rank, starting),
            Undo(
                restart,
                RESTARTS + rank,
                steps,
                files,
                again_after=tuple(reverts),
                service=service.name,
                first=service.manager.load(),
                validate=service.validate.at(service.place) if service.validate else None,
                hosts=other_hosts(estate, service),
                hosts_take=plan.gates.lease + min(sum(limits), _REVERTS_SECONDS),
            ),
        ]
    if service.undrain:
        undrain = (service.undrain.at(service.place),)
        after = () if service.manager.owned else (restart,)
        undos.append(Undo(undrain_of(service), AFTERWARDS, undrain, after=after, even_if_kept=True))
    return undos
