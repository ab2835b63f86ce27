"""Reads `services`."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from bisector.parsing.field import Field
from bisector.plan.sections.checks import Checks, instant_checks
from bisector.plan.sections.hosts import Hosts, read_place
from bisector.registry import Kinds
from bisector.services.service import Manager, Service, ServiceContext
from bisector.toggles.toggle import LaunchFile, Target


def read_services(
    plan: Field, kinds: Kinds[Manager], hosts: Hosts, checks: Checks
) -> dict[str, Service]:
    """Reads `services`, into an order in which they can start."""
    section = plan["services"]
    services = {
        entry.key: _service(entry, section, kinds, hosts, checks) for entry in section.named()
    }
    _check_logs(plan, services, checks)
    _check_copies(plan, services)
    try:
        sorter = TopologicalSorter[str](dict.fromkeys(services, ()))
        for service in services.values():
            sorter.add(service.name, *service.needs)
        return {name: services[name] for name in sorter.static_order()}
    except CycleError as error:
        loop = error.args[1][::-1]
        section[loop[0]]["needs"].error(
            f"These services need each other: {' -> '.join(loop)}. Remove one `needs`."
        )
        return services


def read_targets(section: Field, services: Mapping[str, Service]) -> dict[str, Target]:
    """What a toggle acts on, for each service: its folder and its `launch` file."""
    return {
        name: Target(name, service.place, _launch(section[name]["launch"]))
        for name, service in services.items()
    }


def _check_logs(plan: Field, services: Mapping[str, Service], checks: Checks) -> None:
    """Reports each check that reads a log which is not known."""
    for check in checks.values():
        if service := services.get(check.source.log_of or ""):
            manager, name = service.manager, service.name
            if not (manager.collects_log or manager.log_field(plan["services"][name])):
                plan["checks"][check.name][check.source.marker()].error(
                    f"The log of {name} is not known. Give that service `log: FILE`."
                )


def _check_copies(plan: Field, services: Mapping[str, Service]) -> None:
    """Reports what cannot be done with copies of a pod."""
    copies = [plan["services"][name] for name, each in services.items() if each.manager.is_copy]
    if copies and plan["repro"]["watch"]:
        plan["repro"]["watch"].error(
            f"No user reaches a copy of {copies[0].key}, so it has no traffic to watch. "
            "Give the repro `run` or `chat`."
        )
    ports = [port for entry in copies if (port := entry["kubernetes"]["port"])]
    for second in ports[1:]:
        second.error("${{ replica.port }} leads to one service. Remove `port`, and use `inside`.")


def _service(
    entry: Field, section: Field, kinds: Kinds[Manager], hosts: Hosts, checks: Checks
) -> Service:
    place, timeout = read_place(entry, hosts), entry["timeout"].duration()
    if entry.is_mapping and not entry["ready"].each():
        entry.warn(
            f"{entry.key} has no `ready` checks, so the repro may start before it can serve. "
            "Name a check that passes once it answers."
        )
    if entry["drain"] and not entry["undrain"]:
        entry["drain"].warn(f"Nothing puts {entry.key} back into traffic. Add `undrain`.")
    kind = kinds.pick(entry, f"The service {entry.key}") or kinds.stand_in
    manager: Manager = kinds.read(
        kind, entry, ServiceContext(entry.key, hosts[place.host], timeout, place.dir)
    )
    return Service(
        entry.key,
        place,
        manager,
        ready=instant_checks(entry["ready"], checks),
        ready_within=entry["ready_within"].duration() or Service.ready_within,
        restart_takes=entry["restart_takes"].duration(),
        validate=entry["validate"].command(timeout),
        stopped=instant_checks(entry["stopped"], checks),
        warm_up=entry["warm_up"].command(timeout),
        drain=entry["drain"].command(timeout),
        undrain=entry["undrain"].command(timeout),
        needs=entry["needs"].names(section.declared, "service"),
        log=kind.log_field(entry).filled(),
        reload=entry["reload"].command(timeout),
        settle=entry["settle"].duration(may_be_zero=True) or 0.0,
    )


def _launch(field: Field) -> LaunchFile | None:
    if not field:
        return None
    file = field["file"] if field.is_mapping else field
    return LaunchFile(file.filled() or "", field["command"].filled())
