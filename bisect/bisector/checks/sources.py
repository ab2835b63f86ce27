"""Turns a check's source into something that the keeper can read."""

from dataclasses import replace

from bisector.checks.expectations import needs_value
from bisector.checks.spec import Check, HttpSource, LogSource, PrometheusSource, RunSource
from bisector.model.place import Place
from bisector.remote.keeper.actions import Exec, Fetch, Probe

HTTP_TIMEOUT = 30.0


def direct_source(check: Check, place: Place) -> Exec | Fetch | None:
    """None for a log or the repro, which only a boot can supply."""
    timeout = check.timeout or HTTP_TIMEOUT
    match check.source:
        case RunSource(command=command):
            return replace(command, timeout=check.timeout or command.timeout).at(place)
        case HttpSource(url=url, post=post, headers=headers):
            return Fetch(url, post, dict(headers), timeout)
        case PrometheusSource(url=url, headers=headers):
            return Fetch(url, None, dict(headers), timeout)
    return None


def probe(check: Check, place: Place, limit: float) -> Probe | None:
    """As much of the check as a keeper can judge alone: that it answers, and its plain patterns."""
    source = direct_source(check, place)
    if source is None:
        return None
    expect = check.expect
    patterns = (None, None) if check.reading else (expect.matches, expect.lacks)
    source = replace(source, timeout=min(source.timeout, limit))
    return Probe(check.name, source, expect.codes, *patterns)


def is_plain(check: Check) -> bool:
    """True if its probe judges all that the check does."""
    is_metric = isinstance(check.source, PrometheusSource)
    return not (check.reading or is_metric or needs_value(check.expect))


def describe(check: Check) -> str:
    match check.source:
        case RunSource(command=command):
            return str(command)
        case HttpSource(url=url, post=post):
            return f"{'GET' if post is None else 'POST'} {url}"
        case PrometheusSource(url=url, metric=metric):
            return f"{metric} from {url}"
        case LogSource(service=service):
            return f"the log of {service}"
        case source:
            changes = ", ".join(f"{k}={v}" for k, v in (source.repro_variables or {}).items())
            return f"the repro with {changes}" if changes else "the repro"
