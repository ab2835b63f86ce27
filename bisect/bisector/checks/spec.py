"""What a check looks at, what it takes from that, and what it expects."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

from bisector.model.level import Level
from bisector.model.place import LOCAL, Place
from bisector.parsing import schema
from bisector.parsing.field import Field
from bisector.parsing.node import Spot
from bisector.parsing.schema import Keys
from bisector.registry import Kind, Registry
from bisector.remote.keeper.actions import Exec, Fetch

Take = Literal["last", "min", "max", "mean"]
TAKES: tuple[Take, ...] = ("last", "min", "max", "mean")
TEXT_EXPECTATIONS = ("matches", "lacks", "equals", "version")

# The keys of a source that gives text, of which a check may take one value.
READINGS: Keys = {
    "count": schema.text("Reading: the number of matches of this regex."),
    "share": schema.text("Reading: of the lines that match `of`, the share that match this regex."),
    "number": schema.text("Reading: the number that this regex captures."),
    "json": schema.text("Reading: the value at this dotted path."),
}


@dataclass(frozen=True)
class Count:
    """The reading `count`: how many times a regex matches."""

    pattern: str


@dataclass(frozen=True)
class Share:
    """The reading `share`: of the lines that match `of`, the fraction that match `pattern`."""

    pattern: str
    of: str


@dataclass(frozen=True)
class Number:
    """The reading `number`: what a regex captures. `take` picks among several matches."""

    pattern: str
    take: Take = "last"


@dataclass(frozen=True)
class JsonPath:
    """The reading `json`: the value at a dotted path."""

    path: str


@dataclass(frozen=True)
class Limit:
    """A number or, when `of_baseline`, a fraction of the reading as found (95% is 0.95)."""

    value: float
    of_baseline: bool = False


@dataclass(frozen=True)
class Expect:
    """A check's `expect`: the conditions under which it passes."""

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
class CheckContext:
    """What the reader of a check's source is told, besides its own keys."""

    name: str  # the check's
    services: Collection[str]
    repro_value: Callable[[str, Spot, Field], str]  # reads a new value for a variable of the repro
    has_repro: bool


class CheckSource(Kind, ABC):
    """What a check looks at. Each kind of check source is a subclass."""

    expects: ClassVar[tuple[str, ...]] = TEXT_EXPECTATIONS  # besides `at_least` and `at_most`
    number_from: ClassVar[tuple[str, ...]] = ()  # it gives no number without one of these keys
    has_value: ClassVar[bool] = False  # `value` takes the place of a reading

    @classmethod
    @abstractmethod
    def read(cls, entry: Field, context: CheckContext) -> Self:
        """Reads its keys from a check's entry. Mistakes go to `entry`."""

    @classmethod
    def read_reading(cls, entry: Field) -> Reading | None:
        """Reads which value the check takes from the output, if any."""
        key = entry.one_of(list(READINGS), f"The check {entry.key}", required=False)
        if key == "count":
            return Count(entry["count"].regex() or "")
        if key == "share":
            if not entry["of"]:
                entry.lacks("`share` needs `of`, a regex for the lines to count among. Add it.")
            return Share(entry["share"].regex() or "", entry["of"].regex() or "")
        if key == "number":
            return Number(entry["number"].regex() or "", entry["take"].choice(TAKES) or "last")
        return JsonPath(entry["json"].filled() or "") if key else None

    @abstractmethod
    def describe(self) -> str:
        """What is looked at, for the dry run."""

    @abstractmethod
    def request(self, place: Place, timeout: float | None) -> Exec | Fetch | None:
        """What a keeper runs or fetches. None for a log or the repro, which a boot supplies."""

    def value(self, output: str) -> float | str:
        """With `has_value`: the value in the output. Raises ValueError if there is none."""
        return output

    def as_counter(self) -> Self:
        """The same source, but one that gives 0 where there is nothing to count yet."""
        return self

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
        return isinstance(self.request(Place(LOCAL, "."), None), Exec)


SOURCES = Registry[CheckSource](
    "check source",
    "bisector.sources",
    CheckSource,
    {
        "run": "bisector.checks.sources:RunSource",
        "http": "bisector.checks.sources:HttpSource",
        "prometheus": "bisector.checks.sources:PrometheusSource",
        "log": "bisector.checks.sources:LogSource",
        "repro": "bisector.checks.sources:ReproSource",
    },
)


@dataclass(frozen=True)
class Check:
    """One entry of a plan's `checks`: a source, at most one reading, and an expectation."""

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
        """Whether one of its limits is relative to the reading as found."""
        limits = (self.expect.at_least, self.expect.at_most)
        return any(limit and limit.of_baseline for limit in limits)
