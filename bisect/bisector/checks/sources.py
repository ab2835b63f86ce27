"""The built-in kinds of check source, and what a keeper needs to read a check."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from bisector.checks.expectations import needs_value
from bisector.checks.spec import (
    READINGS,
    TEXT_EXPECTATIONS,
    Check,
    CheckContext,
    CheckSource,
    JsonPath,
    Reading,
)
from bisector.model.command import Command
from bisector.model.container import Inside
from bisector.model.place import Place
from bisector.parsing import schema
from bisector.parsing.field import MISSING, Field
from bisector.parsing.schema import Keys
from bisector.remote.keeper.actions import Exec, Fetch, Probe

HTTP_TIMEOUT = 30.0
_HEADERS = schema.texts("Request headers for `http` or `prometheus`.")


@dataclass(frozen=True)
class RunSource(CheckSource):
    """The source `run: COMMAND`."""

    keys: ClassVar[Keys] = {
        "run": schema.command("Source: a command's output and exit code."),
        "inside": schema.text("With `run`, the service in whose container the command runs."),
        **READINGS,
    }
    expects = ("exit", *TEXT_EXPECTATIONS)

    command: Command
    inside: Inside | None = None  # set once the services have been read

    @classmethod
    def read(cls, entry: Field, context: CheckContext) -> Self:
        return cls(entry["run"].command() or MISSING)

    def describe(self) -> str:
        return (
            f"{self.command} (inside {self.inside.service})" if self.inside else str(self.command)
        )

    def request(self, place: Place, timeout: float | None) -> Exec:
        program = replace(self.command, timeout=timeout or self.command.timeout).at(place)
        return self.inside.enter(program) if self.inside else program


@dataclass(frozen=True)
class HttpSource(CheckSource):
    """The source `http: URL`."""

    keys: ClassVar[Keys] = {
        "http": schema.text("Source: a URL, fetched from `host`."),
        "post": schema.text("The body of an `http` request, as text. It makes the request a POST."),
        "headers": _HEADERS,
        **READINGS,
    }
    expects = ("status", *TEXT_EXPECTATIONS)

    url: str
    post: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, entry: Field, context: CheckContext) -> Self:
        return cls(entry["http"].url() or "", entry["post"].text(), _headers(entry))

    def describe(self) -> str:
        return f"{'GET' if self.post is None else 'POST'} {self.url}"

    def request(self, place: Place, timeout: float | None) -> Fetch:
        return Fetch(self.url, self.post, dict(self.headers), timeout or HTTP_TIMEOUT)


@dataclass(frozen=True)
class PrometheusSource(CheckSource):
    """The source `prometheus: URL`, whose value is the sum of one metric's series."""

    keys: ClassVar[Keys] = {
        "prometheus": schema.text("Source: the URL of a metrics page, fetched from `host`."),
        "metric": schema.text("With `prometheus`, the metric whose series are summed."),
        "labels": schema.texts("Only series with these labels are summed."),
        "headers": _HEADERS,
    }
    expects = ("status", *TEXT_EXPECTATIONS)
    has_value = True

    url: str
    metric: str
    labels: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    is_counter: bool = False  # a server lists a series only once it has counted something in it

    @classmethod
    def read(cls, entry: Field, context: CheckContext) -> Self:
        if not entry["metric"]:
            entry.lacks(f"The check {entry.key} needs `metric`, the name of what to read. Add it.")
        url, metric = entry["prometheus"].url(), entry["metric"].parsed(_metric_name)
        return cls(url or "", metric or "", entry["labels"].texts(), _headers(entry))

    def describe(self) -> str:
        return f"{self.metric} from {self.url}"

    def request(self, place: Place, timeout: float | None) -> Fetch:
        return Fetch(self.url, None, dict(self.headers), timeout or HTTP_TIMEOUT)

    def value(self, output: str) -> float:
        from prometheus_client.parser import text_string_to_metric_families

        # Without its TYPE lines, the parser does not add `_total` to the names of counters.
        lines = [line for line in output.splitlines() if self.metric in line and line[0] != "#"]
        try:
            families = list(text_string_to_metric_families("\n".join(lines)))
        except (ValueError, IndexError) as error:
            raise ValueError(f"the output is not in Prometheus's format ({error})") from error
        samples = [sample for family in families for sample in family.samples]
        for name in (self.metric, f"{self.metric}_total"):
            values = [
                sample.value
                for sample in samples
                if sample.name == name and self.labels.items() <= sample.labels.items()
            ]
            if values and math.isfinite(sum(values)):
                return float(sum(values))
        if self.is_counter:
            return 0.0
        raise ValueError(f"there is no sample of {self.metric}")

    def as_counter(self) -> Self:
        return replace(self, is_counter=True)


@dataclass(frozen=True)
class LogSource(CheckSource):
    """The source `log: SERVICE`."""

    keys: ClassVar[Keys] = {
        "log": schema.text("Source: this service's log, over the whole of the current boot."),
        **READINGS,
    }
    number_from = ("count", "share", "number")

    service: str

    @classmethod
    def read(cls, entry: Field, context: CheckContext) -> Self:
        return cls(entry["log"].name(context.services, "service") or "")

    def describe(self) -> str:
        return f"the log of {self.service}"

    def request(self, place: Place, timeout: float | None) -> None:
        return None

    @property
    def log_of(self) -> str:
        return self.service


@dataclass(frozen=True)
class ReproSource(CheckSource):
    """The source `repro: {VAR: V}`: the repro, with these variables changed."""

    keys: ClassVar[Keys] = {
        "repro": schema.texts("Source: one run of the repro, with these variables changed."),
        "metric": schema.text("With `repro`, the figure of its `metrics` to read."),
        "json": READINGS["json"],
    }
    expects = ("clean", "max_errors")
    number_from = ("metric",)

    variables: Mapping[str, str]

    @classmethod
    def read(cls, entry: Field, context: CheckContext) -> Self:
        if not context.has_repro:
            entry["repro"].error(f"{entry.key} runs the repro, and there is none. Add `repro`.")
        changed = entry["repro"].entries()
        return cls({v.key: context.repro_value(v.key, v.key_spot, v) for v in changed})

    @classmethod
    def read_reading(cls, entry: Field) -> Reading | None:
        key = entry.one_of(("metric", "json"), f"The check {entry.key}", required=False)
        if key == "metric":
            return JsonPath(f"metrics.{entry['metric'].filled()}")
        return JsonPath(entry["json"].parsed(_metric_path) or "") if key else None

    def describe(self) -> str:
        changes = ", ".join(f"{name}={value}" for name, value in self.variables.items())
        return f"the repro with {changes}" if changes else "the repro"

    def request(self, place: Place, timeout: float | None) -> None:
        return None

    @property
    def repro_variables(self) -> Mapping[str, str]:
        return self.variables


def direct_source(check: Check, place: Place) -> Exec | Fetch | None:
    """What a keeper runs or fetches for a check. None for a log or the repro."""
    return check.source.request(place, check.timeout)


def probe(check: Check, place: Place, limit: float) -> Probe | None:
    """As much of the check as a keeper can judge alone: that it answers, and its plain patterns."""
    source = direct_source(check, place)
    if source is None:
        return None
    expect, on_value = check.expect, check.reading or check.source.has_value
    patterns = (None, None) if on_value else (expect.matches, expect.lacks)
    source = replace(source, timeout=min(source.timeout, limit))
    return Probe(check.name, source, expect.codes, *patterns)


def is_plain(check: Check) -> bool:
    """Whether a keeper can judge the whole check by itself."""
    return not (check.reading or check.source.has_value or needs_value(check.expect))


def _headers(entry: Field) -> dict[str, str]:
    return {name: value.plain() for name, value in entry["headers"].headers().items()}


def _metric_name(text: str) -> str:
    if not text or re.search(r"[\s{}()]", text):
        raise ValueError("Give the metric's name alone, and its labels under `labels`.")
    return text


def _metric_path(text: str) -> str:
    if not text.startswith("metrics."):
        raise ValueError("Of the repro's result, only a metric can be read. Write metrics.NAME.")
    return text
