"""Reads where a campaign runs, for its report: each service's machine, GPUs and version.

It only reads, and only from the plan's own hosts and URLs. What cannot be read is left out.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from bisector.checks.sources import HttpSource
from bisector.deployment.observer import Observer
from bisector.journal import events as e
from bisector.journal.log_lines import lines_of
from bisector.model.errors import HostError
from bisector.model.level import Level
from bisector.model.place import Place
from bisector.plan.plan import Plan
from bisector.remote.keeper.actions import Exec
from bisector.remote.keeper.excerpts import start_of
from bisector.services.service import Service

_PATIENCE = 5.0
_LONGEST = 160
_GPU_QUERY = "nvidia-smi --query-gpu=name,driver_version --format=csv,noheader"
# Only these are fetched again: a GET of any other page may do something.
_ABOUT_PAGE = re.compile(r"/(?:version|(?:get_)?server_info|info|props)/?$")
_VERSION_KEYS = ("version", "build_info")
_NUMBER = r"v?\d+\.\d+[\w.+-]{0,40}(?<![.-])"
_SERVERS = "vllm|sglang|redis|valkey|nginx|haproxy|postgresql|mysqld?|mariadb|ollama|memcached"
_PROTOCOLS = "tls|ssl|http|protocol|api|schema"  # their versions are not the server's
_BANNERS = (  # the surest first
    re.compile(rf"(?i)\b(?:{_SERVERS})(?:(?: [a-z]+){{0,2}} version[ =:]+|/| (?=v)){_NUMBER}"),
    re.compile(rf"\bLLM engine \({_NUMBER}\)|\bbuild: \d+ \([0-9a-f]+\)"),  # vLLM and llama.cpp
    re.compile(rf"(?i)\b(?!(?:{_PROTOCOLS}) )[a-z][\w.-]{{1,30}} version[ =:]+{_NUMBER}"),
)


def survey(observer: Observer, logs: Mapping[str, str]) -> e.Surveyed:
    """Where a replica's services run. `logs` are what each has logged so far."""
    plan = observer.plan

    def host_seen(host: str) -> e.HostSeen:
        return e.HostSeen(_readable(lambda: _machine(observer, host)))

    def seen(service: Service) -> e.ServiceSeen:
        host = service.place.host
        facts = {
            **_readable(lambda: _version(observer, service, logs.get(service.name, ""))),
            **_readable(lambda: service.manager.facts(observer.fleet.reader(host))),
        }
        return e.ServiceSeen(host, facts)

    services = {name: seen(each) for name, each in {**plan.services, **plan.shared}.items()}
    # A copy runs on some node, and its host is only where kubectl is.
    every = (*plan.services.values(), *plan.shared.values())
    used = [each.place.host for each in every if not each.manager.is_copy]
    if not services and plan.repro:
        used = [plan.repro.place.host]
    return e.Surveyed({host: host_seen(host) for host in dict.fromkeys(used)}, services)


def surveys(plan: Plan) -> list[str]:
    """What `survey` asks, for the dry run."""
    pages = {page.describe(): None for s in plan.services.values() for _, page in _pages(plan, s)}
    return [f"for the report: {each}" for each in (_GPU_QUERY, *pages)]


def _pages(plan: Plan, service: Service) -> list[tuple[Place, HttpSource]]:
    """The plan's pages that say what a server is, at an address where this one is seen ready."""
    pages = {
        name: (plan.place_of(check, service if name in service.ready else None), source)
        for name, check in plan.checks.items()
        if isinstance(source := check.source, HttpSource) and check.level == Level.read_only
    }
    address = {name: (at.host, urlsplit(page.url).netloc) for name, (at, page) in pages.items()}
    own = {address[name] for name in service.ready if name in address}
    about = {
        page.url: (place, page)
        for name, (place, page) in pages.items()
        if address[name] in own and page.post is None
        if _ABOUT_PAGE.search(urlsplit(page.url).path)
    }
    return list(about.values())


def _readable(read: Callable[[], Mapping[str, str]]) -> dict[str, str]:
    with suppress(HostError):
        return {name: start_of(fact, _LONGEST) for name, fact in read().items() if fact}
    return {}


def _machine(observer: Observer, host: str) -> dict[str, str]:
    reader = observer.fleet.reader(host)
    query = Exec(tuple(_GPU_QUERY.split()), "/", timeout=_PATIENCE, label=_GPU_QUERY)
    seen = reader.examine(query, keep=4096)
    rows = [line.rpartition(", ") for line in seen.text.splitlines()] if seen.code == 0 else []
    gpus = Counter(name for name, _, _ in rows if name)
    return {
        "machine": reader.about().machine,
        "GPU": ", ".join(f"{count} x {name}" for name, count in gpus.items()),
        "driver": next((driver for name, _, driver in rows if name), ""),
    }


def _version(observer: Observer, service: Service, log: str) -> dict[str, str]:
    if said := next(_versions_served(observer, service), None):
        return {"version": said}
    return {"logged": logged_version(log)}


def logged_version(log: str) -> str:
    """The words in which a log names a version, if it does."""
    lines = [line[:1000] for line in reversed(lines_of(log))]  # an old log has older starts too
    banners = (found for banner in _BANNERS for line in lines if (found := banner.search(line)))
    return next((found[0] for found in banners), "")


def _versions_served(observer: Observer, service: Service) -> Iterator[str]:
    for place, source in _pages(observer.plan, service):
        request = source.request(place, _PATIENCE)
        seen = observer.fleet.reader(place.host).examine(request, keep=1 << 20)
        with suppress(ValueError, RecursionError, AttributeError):
            page = json.loads(seen.text) if seen.code == 200 else {}
            # Nothing else is kept: some of these pages hold the server's API key.
            yield from (said for key in _VERSION_KEYS if isinstance(said := page.get(key), str))
