"""Reads `inside`, with which a `run` check or repro runs in a service's container."""

from collections.abc import Mapping
from dataclasses import replace

from bisector.checks.sources import RunSource
from bisector.model.container import Inside
from bisector.parsing.field import Field
from bisector.plan.sections.checks import Checks
from bisector.repro.command import CommandLoad
from bisector.repro.repro import Repro
from bisector.services.container import ContainerManager
from bisector.services.service import Service


def moved_inside(
    plan: Field, services: Mapping[str, Service], checks: Checks, repro: Repro | None
) -> tuple[Checks, Repro | None]:
    """The checks and the repro, with those that say `inside` put on that service's host."""
    moved = dict(checks)
    for name, check in checks.items():
        entry = plan["checks"][name]
        if isinstance(check.source, RunSource) and (inside := _read(entry, services)):
            host = services[inside.service].place.host
            moved[name] = replace(check, source=replace(check.source, inside=inside), host=host)
    if repro and isinstance(repro.load, CommandLoad) and (inside := _read(plan["repro"], services)):
        place = services[inside.service].place
        repro = replace(repro, load=replace(repro.load, inside=inside), place=place)
    return moved, repro


def _read(entry: Field, services: Mapping[str, Service]) -> Inside | None:
    service = services.get(entry["inside"].name(services, "service") or "")
    if service is None:
        return None
    if not isinstance(service.manager, ContainerManager):
        entry["inside"].error(
            f"{service.name} is not a container that bisect manages. Give it `compose` or "
            "`kubernetes`, or remove `inside`."
        )
        return None
    entry.refuse(["dir"], "is a folder of the host. With `inside`, start the command with `cd`")
    if entry["host"].text() not in (None, service.place.host):
        entry["host"].error(f"{service.name} is on {service.place.host}. Remove `host`.")
    return Inside(service.name, service.manager.inside)
