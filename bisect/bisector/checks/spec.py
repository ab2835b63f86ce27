"""What a check looks at, what it takes from that, and what it expects."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from bisector.model.command import Command
from bisector.model.level import Level


class CheckSource:
    """What a check looks at."""

    @property
    def log_of(self) -> str | None:
        """The service whose log it reads, if it reads one."""
        return None

    @property
    def repro_variables(self) -> Mapping[str, str] | None:
        """The variables that it changes, if it runs the repro."""
        return None

    @property
    def runs_command(self) -> bool:
        """True if it runs a command, which may load the service."""
        return False


@dataclass(frozen=True)
class RunSource(CheckSource):
    command: Command

    @property
    def runs_command(self) -> bool:
        return True


@dataclass(frozen=True)
class HttpSource(CheckSource):
    url: str
    post: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class PrometheusSource(CheckSource):
    url: str
    metric: str
    labels: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class LogSource(CheckSource):
    service: str

    @property
    def log_of(self) -> str:
        return self.service


@dataclass(frozen=True)
class ReproSource(CheckSource):
    variables: Mapping[str, str]

    @property
    def repro_variables(self) -> Mapping[str, str]:
        return self.variables


@dataclass(frozen=True)
class Count:
    pattern: str


@dataclass(frozen=True)
class Share:
    pattern: str
    of: str


@dataclass(frozen=True)
class Number:
    pattern: str
    take: Literal["last", "min", "max", "mean"] = "last"


@dataclass(frozen=True)
class JsonPath:
    path: str


@dataclass(frozen=True)
class Limit:
    """A number or, when `of_baseline`, a fraction of the reading as found (95% is 0.95)."""

    value: float
    of_baseline: bool = False


@dataclass(frozen=True)
class Expect:
    codes: tuple[int, ...] = ()  # `exit` or `status`; empty means exit 0 or a 2xx status
    matches: str | None = None
    lacks: str | None = None
    equals: str | None = None
    version: str | None = None  # a specifier such as >=3.6
    at_least: Limit | None = None
    at_most: Limit | None = None
    clean: bool = True  # for a repro source; false expects the failure
    max_errors: int | None = None


Reading = Count | Share | Number | JsonPath


@dataclass(frozen=True)
class Check:
    name: str
    source: CheckSource
    reading: Reading | None = None
    expect: Expect = field(default_factory=Expect)
    host: str | None = None  # as written: a service lends its own to its `ready` and `stopped`
    dir: str | None = None
    level: Level = Level.read_only
    timeout: float | None = None  # as written; each source has its own default

    @property
    def needs_baseline(self) -> bool:
        limits = (self.expect.at_least, self.expect.at_most)
        return any(limit and limit.of_baseline for limit in limits)
