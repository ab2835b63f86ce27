"""Resolves a plan for each of its replicas, and sees that they are alike and apart."""

import posixpath
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping

from bisector.hosts.fleet import Fleet
from bisector.journal.redaction import Redactor
from bisector.model.errors import Diagnostic, PlanError, UsageError
from bisector.model.place import Place
from bisector.plan.plan import Plan
from bisector.repro.watch import Watch
from bisector.targets.mirror import Mirror
from bisector.targets.resolved import ResolvedPlan, ResolvedToggle
from bisector.toggles.toggle import FileId

_OWN = "Use a variable such as ${{ replica.name }} to give each its own."


def resolve(
    plan: Plan,
    fleet: Fleet,
    redact: Redactor,
    only: Iterable[str] | None = None,
    instead: Mapping[FileId, bytes | None] | None = None,
    values: Mapping[str, str] = {},
) -> ResolvedPlan:
    """The plan resolved, as `ResolvedPlan` does it, with those of the other replicas in it."""
    first, *others = (
        ResolvedPlan(each, fleet, redact, only, instead, values) for each in plan.each.values()
    )
    first.replicas |= {each.plan.replica: each for each in others}
    if plan.replica:
        mistakes = [*_unlike(first, others, redact), *_shared(first.replicas.values(), fleet)]
        if mistakes:
            raise PlanError(list({each.position: each for each in reversed(mistakes)}.values()))
    return first


def _found(toggle: ResolvedToggle) -> str:
    return ", ".join(setting.found for setting in toggle.settings)


def _unlike(
    first: ResolvedPlan, others: Iterable[ResolvedPlan], redact: Redactor
) -> Iterator[Diagnostic]:
    """The toggles whose flip would not mean the same on every replica."""
    for other in others:
        for name, its in other.toggles.items():
            own = first.toggles[name]
            if (own.changes_nothing, own.values) != (its.changes_nothing, its.values):
                said = (
                    f"{name}: the replicas differ as found. It is {_found(own)} on "
                    f"{first.plan.replica}, and {_found(its)} on {other.plan.replica}. Make them "
                    "alike, or leave out that toggle or that replica."
                )
                yield Diagnostic(own.toggle.position, redact(said))


def _shared(replicas: Iterable[ResolvedPlan], fleet: Fleet) -> Iterator[Diagnostic]:
    """The toggles whose flip on one replica would reach another, or would miss its own."""
    owners: dict[Hashable, str] = {}

    def earlier(plan: Plan, host: str, what: Hashable) -> str | None:
        owner = owners.setdefault((plan.hosts[host].machine, what), plan.replica)
        return None if owner == plan.replica else f"the replicas {owner} and {plan.replica}"

    for resolved in replicas:
        plan, mirror = resolved.plan, Mirror(resolved.plan, resolved.snapshot, fleet)
        for service in (each for each in plan.services.values() if each not in mirror.services):
            lock = service.manager.lock(fleet.reader(service.place.host), service.place)
            if both := earlier(plan, service.place.host, lock):
                raise UsageError(f"{service.name} is one and the same service for {both}. {_OWN}")
        load = plan.repro and plan.repro.load
        for check in (plan.checks[n] for n in (load.counters if isinstance(load, Watch) else ())):
            logged = plan.services.get(check.source.log_of or "")
            if logged and logged.log and logged not in mirror.services and not plan.canary:
                counted = (posixpath.normpath(logged.place.path(logged.log)), check.reading)
                if both := earlier(plan, logged.place.host, counted):
                    raise UsageError(f"{check.name} counts the same lines for {both}. {_OWN}")
        for name, each in resolved.toggles.items():
            patch, said = resolved.patch(resolved.full([name])), list[str]()
            for file in (*patch.files, *patch.trees):
                if file in mirror.copies:
                    said += _bypassing(mirror, file)
                elif both := earlier(plan, file.host, file.path):
                    said.append(f"{both} share {file.path}, so a flip would reach both. {_OWN}")
            for commands in patch.commands.values():
                is_private = all(mirror.holds(Place(commands.host, s.dir)) for s in commands.apply)
                if not is_private and (both := earlier(plan, commands.host, repr(commands.apply))):
                    said.append(f"{both} would run the very same command to flip it. {_OWN}")
            if patch.trees and mirror.services:
                said.append("a mirror holds no git work tree. Use `commands`, and a tree for each.")
            yield from (Diagnostic(each.toggle.position, f"{name}: {text}") for text in said[:1])


def _bypassing(mirror: Mirror, file: FileId) -> Iterator[str]:
    """A sentence for each service whose command would read the file itself, and not its copy."""
    for service in mirror.services:
        command = service.manager.command_line()
        names = [*mirror.copies[file], f"cd {service.place.dir}"]
        whole = (rf"{re.escape(name)}/?(?![\w./-])" for name in names)
        if command and (found := re.search("|".join(whole), command.plain())):
            yield (
                f"the command of {service.name} has `{found[0]}`, so it would not read its "
                "replica's copy of the file. Use a path relative to the service's `dir`."
            )
