"""Reads `services`."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from bisector.model.command import DEFAULT_TIMEOUT
from bisector.model.place import HostSpec
from bisector.plan.field import MISSING, Field
from bisector.plan.sections.checks import Checks, instant_checks
from bisector.plan.sections.hosts import Hosts, read_place
from bisector.services.commands import Commands
from bisector.services.process import Process
from bisector.services.service import Manager, Service
from bisector.services.systemd import Systemd
from bisector.toggles.toggle import Launch, Target


def read_services(section: Field, hosts: Hosts, checks: Checks) -> dict[str, Service]:
    """In an order in which they can start."""
    services = {entry.key: _service(entry, section, hosts, checks) for entry in section.named()}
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
    return {
        name: Target(name, service.place, _launch(section[name]["launch"]))
        for name, service in services.items()
    }


def _service(entry: Field, section: Field, hosts: Hosts, checks: Checks) -> Service:
    place, timeout = read_place(entry, hosts), entry["timeout"].duration()
    if entry.is_mapping and not entry["ready"].each():
        entry.warn(
            f"{entry.key} has no `ready` checks, so the repro may start before it can serve. "
            "Name a check that passes once it answers."
        )
    if entry["drain"] and not entry["undrain"]:
        entry["drain"].warn(f"Nothing puts {entry.key} back into traffic. Add `undrain`.")
    return Service(
        entry.key,
        place,
        _manager(entry, hosts[place.host], timeout),
        ready=instant_checks(entry["ready"], checks),
        ready_within=entry["ready_within"].duration() or Service.ready_within,
        restart_takes=entry["restart_takes"].duration(),
        validate=entry["validate"].command(timeout),
        stopped=instant_checks(entry["stopped"], checks),
        warm_up=entry["warm_up"].command(timeout),
        drain=entry["drain"].command(timeout),
        undrain=entry["undrain"].command(timeout),
        needs=entry["needs"].names(section.declared, "service"),
        log=(entry["log"] or entry["commands"]["log"]).filled(),
        reload=entry["reload"].command(timeout),
        settle=entry["settle"].duration(may_be_zero=True) or 0.0,
    )


def _manager(entry: Field, host: HostSpec, timeout: float | None) -> Manager:
    kind = entry.one_of(("systemd", "commands", "process"), f"The service {entry.key}")
    user = bool(entry["user_unit"].boolean())
    if kind and kind != "systemd" and user:
        entry.refuse(["user_unit"], "goes only with `systemd`")
    if kind == "systemd":
        if user and host.sudo:
            entry["user_unit"].error(
                f"The host {host.name} uses sudo, so this would be a unit of root's. "
                "Declare the host again under another name, without `sudo`, for this service."
            )
        return Systemd(entry["systemd"].parsed(_unit) or "", user, timeout or DEFAULT_TIMEOUT)
    if kind == "commands":
        return _commands(entry, timeout)
    return Process(entry.key, entry["process"].command(timeout) or MISSING)


def _commands(entry: Field, timeout: float | None) -> Commands:
    commands = entry["commands"]
    start, stop, restart = (commands[key].command(timeout) for key in ("start", "stop", "restart"))
    if entry["log"]:
        commands.refuse(["log"], "is already given beside `commands`")
    if commands["start"] and commands["stop"]:
        if restart:
            commands["restart"].warn("`start` and `stop` are used, and this is not. Remove it.")
        return Commands(start or MISSING, stop)
    if commands["restart"]:
        commands.refuse(["start", "stop"], "has no use beside `restart`")
        if entry["stopped"].each():
            entry["stopped"].error(
                "`stopped` is checked between stop and start, and `restart` has no such moment. "
                "Give `start` and `stop` instead."
            )
    else:
        commands.lacks(
            "`commands` needs both `start` and `stop`, or `restart`. Add what is missing."
        )
    return Commands(restart or MISSING)


def _unit(text: str) -> str:
    if len(text.split()) != 1 or "/" in text:
        raise ValueError("Give the unit's name alone, as in nginx or nginx.service.")
    return text


def _launch(field: Field) -> Launch | None:
    if not field:
        return None
    file = field["file"] if field.is_mapping else field
    return Launch(file.filled() or "", field["command"].filled())
