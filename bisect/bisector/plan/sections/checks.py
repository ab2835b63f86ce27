"""Reads `checks`, and the lists that name them."""

import re
from collections.abc import Mapping
from typing import Literal

from bisector.checks.spec import (
    Check,
    CheckSource,
    Count,
    HttpSource,
    JsonPath,
    LogSource,
    Number,
    PrometheusSource,
    Reading,
    ReproSource,
    RunSource,
    Share,
)
from bisector.model.level import Level
from bisector.plan.field import MISSING, Field
from bisector.plan.sections.expect import read_expect
from bisector.plan.sections.headers import read_headers
from bisector.plan.sections.hosts import Hosts
from bisector.plan.sections.repro import read_override
from bisector.plan.source.problems import listed
from bisector.repro.repro import Repro

Checks = Mapping[str, Check]

_SOURCES = ("run", "http", "prometheus", "log", "repro")
_READINGS = ("count", "share", "number", "json")
_TAKES: tuple[Literal["last", "min", "max", "mean"], ...] = ("last", "min", "max", "mean")
_GOES_WITH = {
    "post": ("http",),
    "headers": ("http", "prometheus"),
    "labels": ("prometheus",),
    "metric": ("prometheus", "repro"),
    "count": ("run", "http", "log"),
    "share": ("run", "http", "log"),
    "number": ("run", "http", "log"),
    "json": ("run", "http", "log", "repro"),
    "of": ("share",),
    "take": ("number",),
}


def read_checks(plan: Field, hosts: Hosts, repro: Repro | None) -> Checks:
    return {entry.key: _check(entry, plan, hosts, repro) for entry in plan["checks"].named()}


def audit_checks(field: Field, checks: Checks) -> tuple[str, ...]:
    """Names of checks that may run before there is a baseline."""
    for item in field.each():
        name = item.text() or ""
        if name in checks and checks[name].needs_baseline:
            item.error(
                f"{name} compares with the baseline, and `{field.key}` has none to compare with. "
                "Give the check a fixed limit, or name it under `guards`."
            )
    return field.names(checks, "check")


def instant_checks(field: Field, checks: Checks) -> tuple[str, ...]:
    """Names of checks that are asked again and again, until they pass."""
    for item in field.each():
        name = item.text() or ""
        if name in checks and isinstance(checks[name].source, ReproSource):
            item.error(
                f"{name} runs the repro, which `{field.key}` cannot do. "
                "Name a check with another source."
            )
    return audit_checks(field, checks)


def _check(entry: Field, plan: Field, hosts: Hosts, repro: Repro | None) -> Check:
    kind = entry.one_of(_SOURCES, f"The check {entry.key}")
    timeout = entry["timeout"].duration()
    for key, partners in _GOES_WITH.items() if kind else ():
        if not any(entry[partner] for partner in partners):
            entry.refuse([key], f"goes only with {listed(partners)}")
    if kind == "repro":
        declared = entry["disruption"].level(Level.load, "running the repro")
        level = declared or (repro.level if repro else Level.load)
    else:
        level = entry["disruption"].level() or Level.read_only
    return Check(
        entry.key,
        _source(kind, entry, plan, timeout),
        _repro_reading(entry) if kind == "repro" else _reading(entry),
        read_expect(entry, kind, is_read=any(entry[key] for key in (*_READINGS, "metric"))),
        host=entry["host"].name(hosts, "host"),
        dir=entry["dir"].filled(),
        level=level,
        timeout=timeout,
    )


def _source(kind: str | None, entry: Field, plan: Field, timeout: float | None) -> CheckSource:
    headers = {name: value.plain() for name, value in read_headers(entry["headers"]).items()}
    if kind == "http":
        return HttpSource(entry["http"].url() or "", entry["post"].text(), headers)
    if kind == "prometheus":
        if not entry["metric"]:
            entry.lacks(f"The check {entry.key} needs `metric`, the name of what to read. Add it.")
        url, metric = entry["prometheus"].url(), entry["metric"].parsed(_metric)
        return PrometheusSource(url or "", metric or "", entry["labels"].texts(), headers)
    if kind == "log":
        return LogSource(_logging_service(entry["log"], plan["services"]))
    if kind == "repro":
        if not plan["repro"]:
            entry["repro"].error(f"{entry.key} runs the repro, and there is none. Add `repro`.")
        changed = entry["repro"].entries()
        return ReproSource(
            {v.key: read_override(v.key, v.key_spot, v, plan, is_trigger=False) for v in changed}
        )
    return RunSource(entry["run"].command(timeout) or MISSING)


def _metric(text: str) -> str:
    if not text or re.search(r"[\s{}()]", text):
        raise ValueError("Give the metric's name alone, and its labels under `labels`.")
    return text


def _logging_service(field: Field, services: Field) -> str:
    name = field.name(services.declared, "service") or ""
    service = services[name]
    if service["commands"] and not (service["log"] or service["commands"]["log"]):
        field.error(f"The log of {name} is not known. Give that service `log: FILE`.")
    return name


def _reading(entry: Field) -> Reading | None:
    kind = entry.one_of(_READINGS, f"The check {entry.key}", required=False)
    if kind == "count":
        return Count(entry["count"].regex() or "")
    if kind == "share":
        if not entry["of"]:
            entry.lacks("`share` needs `of`, a regex for the lines to count among. Add it.")
        return Share(entry["share"].regex() or "", entry["of"].regex() or "")
    if kind == "number":
        return Number(entry["number"].regex() or "", entry["take"].choice(_TAKES) or "last")
    return JsonPath(entry["json"].filled() or "") if kind else None


def _repro_reading(entry: Field) -> Reading | None:
    kind = entry.one_of(("metric", "json"), f"The check {entry.key}", required=False)
    if kind == "metric":
        return JsonPath(f"metrics.{entry['metric'].filled()}")
    return JsonPath(entry["json"].parsed(_metric_path) or "") if kind else None


def _metric_path(text: str) -> str:
    if not text.startswith("metrics."):
        raise ValueError("Of the repro's result, only a metric can be read. Write metrics.NAME.")
    return text
