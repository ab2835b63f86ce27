"""Creates a starter plan, or a copy of a shipped one. No file is ever overwritten."""

import os
import shlex
import stat
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from bisector.hosts.link import Link
from bisector.hosts.reader import Reader
from bisector.model.errors import HostError, PlanError, UsageError
from bisector.model.place import HostSpec
from bisector.model.shipped import shipped
from bisector.plan.load import load_plan
from bisector.plan.starter.draft import Draft
from bisector.plan.starter.drafting import draft_from, draft_from_workload
from bisector.plan.starter.kubernetes import read_workload
from bisector.plan.starter.machine import File, Machine
from bisector.plan.starter.placeholders import unfilled
from bisector.plan.starter.profile import ProfileChoice
from bisector.plan.starter.wording import SCHEMA, plan_text


@dataclass(frozen=True)
class Created:
    """A drafted plan, and the files that were written beside it."""

    draft: Draft
    schema: Path | None  # unless it was there already
    requests: Path | None


def create_plan(
    output: Path,
    source: str | None,
    good: str | None,
    host: HostSpec,
    choice: ProfileChoice,
    service: str | None = None,
    namespace: str | None = None,
) -> Created:
    """Drafts a plan for `source` and writes it. With no source, it is a skeleton.

    With a `namespace`, even an empty one, the source is a Kubernetes workload.
    """
    if os.path.lexists(output):
        raise UsageError(f"{output} exists already. Name another file with --output.")
    if source and host.ssh:
        host = _with_working_client(host)
    draft = _read(source, good, host, choice, service, namespace) if source else _skeleton()
    names = (f"{output.stem}.requests{number or ''}.jsonl" for number in count())
    requests = next(path for path in map(output.with_name, names) if not os.path.lexists(path))
    text = plan_text(
        draft, shlex.quote(str(output)), _host_form(host, draft, output), requests.name
    )
    _create(output, text.encode())
    if draft.requests:
        _create(requests, draft.requests.encode())
    schema = output.with_name(SCHEMA)
    if is_new := not os.path.lexists(schema):
        _create(schema, (shipped("schemas") / SCHEMA).read_bytes())
    return Created(draft, schema if is_new else None, requests if draft.requests else None)


def _with_working_client(host: HostSpec) -> HostSpec:
    """Fabric if it can log in, else the system's ssh, whose error stands if it cannot either."""
    with closing(Link(host)) as link, suppress(HostError):
        Reader(link).about()
        return host
    return replace(host, client="openssh")


def _skeleton() -> Draft:
    return Draft(
        "service",
        manager={"commands": {"restart": unfilled("restart")}},
        manager_doubt="say how the server is restarted",
    )


def _read(
    source: str,
    good: str | None,
    host: HostSpec,
    choice: ProfileChoice,
    service: str | None,
    namespace: str | None,
) -> Draft:
    with closing(Link(host)) as link:
        machine = Machine(Reader(link), host.dir)
        if namespace is not None:
            found = read_workload(Reader(link), host.dir, source, namespace, service)
            return draft_from_workload(machine, found, host.dir, choice)
        good_copy = _good_copy(machine, good, host) if good else None
        return draft_from(machine, source, good_copy, choice, service)


def _good_copy(machine: Machine, path: str, host: HostSpec) -> File:
    """On the same host as the bad one, or else on this machine."""
    file = machine.read(path)
    if file is None and host.ssh:
        here = HostSpec("local", os.getcwd())
        with closing(Link(here)) as link:
            file = Machine(Reader(link), here.dir).read(path)
    if file is None:
        raise UsageError(f"There is no file {path}. Give --good a copy with which all was well.")
    return file


def _host_form(host: HostSpec, draft: Draft, output: Path) -> dict[str, str]:
    home = output.resolve().parent

    def near(path: str) -> str:
        return str(Path(path).relative_to(home)) if Path(path).is_relative_to(home) else path

    form = {
        "ssh": host.ssh,
        "client": host.client if host.client != "fabric" else None,
        "ssh_config": host.ssh_config and near(host.ssh_config),
        "sudo": "true" if host.sudo else None,
        "dir": draft.folder if host.ssh else near(draft.folder),
    }
    return {key: value for key, value in form.items() if value and value != "."}


@dataclass(frozen=True)
class Copied:
    """A shipped plan that was copied, and the files that were left alone."""

    plan: Path
    kept: tuple[Path, ...]  # there already, and different from the shipped ones


def copy_example(name: str) -> Copied:
    """Copies a shipped plan into `plans/` and `schemas/` of the working folder."""
    plans = {path.stem: path for path in sorted(shipped("plans").glob("*.yaml"))}
    plan = plans.get(name.removesuffix(".yaml"))
    if plan is None:
        raise UsageError(f"There is no example {name!r}. Choose from: {', '.join(plans)}.")
    root = shipped("plans").parent
    sources = {path.relative_to(root): path for path in (plan, *_needs(plan))}
    kept = tuple(
        target
        for target, source in sources.items()
        if os.path.lexists(target)
        and not (target.is_file() and target.read_bytes() == source.read_bytes())
    )
    if plan.relative_to(root) in kept:
        raise UsageError(f"{kept[0]} exists already, and differs. Move it, or use another folder.")
    for target, source in sources.items():
        if not os.path.lexists(target):
            _create(target, source.read_bytes(), stat.S_IMODE(source.stat().st_mode) | stat.S_IWUSR)
    return Copied(plan.relative_to(root), kept)


def _needs(path: Path) -> Iterator[Path]:
    plan = load_plan(path, require_env=False)
    yield from shipped("schemas").glob("*.json")
    if plan.origin.site_path:
        yield plan.origin.site_path
        for site in path.parent.glob("sites/*.example.yaml"):
            with suppress(PlanError):  # a site for another plan
                load_plan(path, site=site, require_env=False)
                yield site
    for host in plan.hosts.values():
        if not host.ssh and path.parent in Path(host.dir).parents:
            files = (file for file in Path(host.dir).rglob("*") if file.is_file())
            yield from (file for file in files if "__pycache__" not in file.parts)


def _create(path: Path, data: bytes, mode: int = 0o666) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            stream.write(data)
    except OSError as error:
        raise UsageError(
            f"{path} cannot be written: {error.strerror}. Try another folder."
        ) from None
