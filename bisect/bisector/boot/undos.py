"""Compiles what each host must hold, and how it puts things back with no controller."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from bisector.boot.setup import Estate, Setup
from bisector.checks.sources import probe
from bisector.checks.spec import RunSource
from bisector.custody.lease import Claim
from bisector.custody.restoring import AFTERWARDS, RESTARTS, REVERTS
from bisector.keeper.actions import Action, Attempt, Await, Kill, Probe, Undo
from bisector.model.level import Level
from bisector.plan.plan import Plan
from bisector.services.service import Environment, Service

# A stop command may miss a server that is still starting, which would then come up flipped.
# So it gets this long to become ready, and is otherwise ended.
_STARTING_SECONDS = 10.0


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


def stop_of(plan: Plan, service: Service) -> tuple[Action, ...]:
    return service.manager.stop(service, probes(plan, service, service.ready))


def start_of(plan: Plan, estate: Estate, service: Service, env: Environment) -> tuple[Action, ...]:
    start = service.manager.start(service, probes(plan, service, service.ready), env)
    return (*start, *estate.followers[service.name])


def claims(plan: Plan, estate: Estate) -> dict[str, Claim]:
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
    return {h: Claim(estate.locks.get(h, ()), hashes[h], tuple(undos[h])) for h in hosts}


def _of_service(
    plan: Plan, estate: Estate, service: Service, rank: int, reverts: Sequence[str]
) -> list[Undo]:
    stop, restart = stop_of(plan, service), restart_of(service)
    ready = probes(plan, service, service.ready)
    starting = (
        Attempt(Await(ready, min(service.ready_within, _STARTING_SECONDS)), Kill(service.name)),
    )
    if service.manager.owned:
        undos = [Undo(restart, AFTERWARDS + len(plan.services) - rank, stop, even_if_kept=True)]
    else:
        steps = (
            *stop,
            Attempt(Await(probes(plan, service, service.stopped), service.ready_within)),
            *start_of(plan, estate, service, {}),
            Await((*service.manager.alive(), *ready), service.ready_within),
            *([Attempt(service.warm_up.at(service.place))] if service.warm_up else []),
        )
        read = estate.reads.get(service.name, ())
        files = tuple(file.path for file in read if file.host == service.place.host)
        undos = [
            Undo(starting_of(service), RESTARTS + rank, starting),
            Undo(restart, RESTARTS + rank, steps, files, again_after=tuple(reverts)),
        ]
    if service.undrain:
        undrain = (service.undrain.at(service.place),)
        after = () if service.manager.owned else (restart,)
        undos.append(Undo(undrain_of(service), AFTERWARDS, undrain, after=after, even_if_kept=True))
    return undos
