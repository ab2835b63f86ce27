"""A checked plan, merged with its site. Every name in it refers to something that exists."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import time
from pathlib import Path

from bisector.checks.spec import Check
from bisector.model.command import Command
from bisector.model.errors import Diagnostic
from bisector.model.goal import Goal
from bisector.model.level import Level
from bisector.model.place import LOCAL, HostSpec, Place
from bisector.repro.repro import Repro
from bisector.repro.watch import Watch
from bisector.services.service import Service
from bisector.toggles.toggle import Toggle


@dataclass(frozen=True)
class Hypothesis:
    """A suspicion, with the toggles and audits that test it."""

    name: str
    claim: str
    toggles: tuple[str, ...] = ()
    refuted_by: tuple[str, ...] = ()
    supported_by: tuple[str, ...] = ()
    level: Level = Level.read_only


@dataclass(frozen=True)
class Step:
    """A user's own command among the stages of a campaign."""

    name: str
    command: Command
    place: Place
    level: Level
    needs: tuple[str, ...] = ()
    before: tuple[str, ...] = ()


@dataclass(frozen=True)
class Window:
    """The hours in which the service may be disturbed."""

    opens: time
    closes: time  # at or before `opens` means the next day
    zone: str | None = None  # None is the controller's
    days: tuple[int, ...] = (0, 1, 2, 3, 4, 5, 6)  # on which it opens; Monday is 0


@dataclass(frozen=True)
class Budget:
    """The limits of a whole campaign. Times are in seconds."""

    restarts: int = 100
    time: float = 12 * 3600.0
    downtime: float | None = None


@dataclass(frozen=True)
class Gates:
    """When and for how long the service may be disturbed. The plan's and the site's both hold."""

    windows: tuple[Window, ...] = ()
    before_restart: tuple[str, ...] = ()
    abort_unless: tuple[str, ...] = ()
    wait: float = 12 * 3600.0
    budget: Budget = field(default_factory=Budget)
    lease: float = 120.0
    notify: tuple[Command, ...] = ()  # run on the controller, in the plan's folder
    max_down: int | None = None  # as written. `Plan.max_down` has the default


@dataclass(frozen=True)
class ProposedChange:
    """A plan's `change`: the toggles to flip together, and the stages that judge them."""

    toggles: tuple[str, ...]
    stages: Mapping[str, tuple[str, ...]]  # in order; each names its checks


@dataclass(frozen=True)
class Origin:
    """What the plan was loaded from."""

    path: Path  # as given
    text: str
    folder: Path  # absolute; relative paths start here
    site_path: Path | None
    site_text: str | None
    # Hashes of the meaning, so comments, layout and encoding do not count.
    fingerprint: str  # of all that a resume must keep: see `plan_fingerprint`
    gates_fingerprint: str
    parts: Mapping[str, str] = field(default_factory=dict)  # see `part_fingerprints`
    replica_fingerprint: str = ""  # of the variables that its replica was given


@dataclass(frozen=True)
class Plan:
    """A checked plan, merged with its site, as one replica has it.

    The plan that is loaded is that of the canary, or else of the first replica, and holds the rest.
    """

    name: str
    origin: Origin
    hosts: Mapping[str, HostSpec]  # always has `local`
    repro: Repro | None  # only a `change` plan may go without
    question: str = ""
    allow: Level = Level.read_only
    services: Mapping[str, Service] = field(default_factory=dict)  # its own, in `needs` order
    checks: Mapping[str, Check] = field(default_factory=dict)
    toggles: Mapping[str, Toggle] = field(default_factory=dict)  # triggers are not among them
    triggers: Mapping[str, Toggle] = field(default_factory=dict)
    hypotheses: Mapping[str, Hypothesis] = field(default_factory=dict)  # most likely first
    audits: tuple[str, ...] = ()  # with the checks that hypotheses name, each once
    record: tuple[str, ...] = ()
    guards: tuple[str, ...] = ()
    steps: Mapping[str, Step] = field(default_factory=dict)
    checkpoints: tuple[Place, ...] = ()  # each `dir` is a source tree
    gates: Gates = field(default_factory=Gates)
    confidence: float = 0.99
    max_flips: int | None = None
    goal: Goal = "causes"
    change: ProposedChange | None = None
    secrets: tuple[str, ...] = field(default=(), repr=False)  # values for the redactor
    warnings: tuple[Diagnostic, ...] = ()
    replica: str = ""  # whose plan it is; empty if there are no replicas
    replicas: Mapping[str, "Plan"] = field(default_factory=dict)  # each one's, in order
    left_out: tuple[str, ...] = ()  # listed replicas that --replicas does not use
    canary: str | None = None
    shared: Mapping[str, Service] = field(default_factory=dict)  # of which there is only one
    own_checks: frozenset[str] = frozenset()  # the checks and steps that differ by replica
    own_steps: frozenset[str] = frozenset()
    moved: Callable[[Place], Place] | None = None  # gives each place's twin in a mirror

    @property
    def each(self) -> Mapping[str, "Plan"]:
        """The plan of every replica, this one first. Without replicas, that is just itself."""
        others = {name: plan for name, plan in self.replicas.items() if name != self.replica}
        return {self.replica: self, **others}

    @property
    def flipped_replicas(self) -> tuple[str, ...]:
        """The replicas that a search may flip."""
        return (self.canary,) if self.canary else tuple(self.each)

    @property
    def is_on_copies(self) -> bool:
        """Whether every boot is of a copy, so that nothing which serves is ever down."""
        return bool(self.services) and all(each.manager.is_copy for each in self.services.values())

    @property
    def is_owned(self) -> bool:
        """Whether bisect starts all of a replica's services itself, so that nobody uses them."""
        return bool(self.services) and all(each.manager.owned for each in self.services.values())

    @property
    def max_down(self) -> int:
        """How many replicas may be stopped or drained at once."""
        count = len(self.each)
        return min(count, self.gates.max_down or (count if self.is_owned else max(1, count // 2)))

    @property
    def is_watched(self) -> bool:
        """Whether the repro is live traffic."""
        return self.repro is not None and isinstance(self.repro.load, Watch)

    def place_of(self, check: Check, service: Service | None = None) -> Place:
        """Where a check runs. `service` is the one whose `ready` or `stopped` names it."""
        place = self._written_place(check, service)
        return self.moved(place) if self.moved else place

    def _written_place(self, check: Check, service: Service | None) -> Place:
        host = check.host or (service.place.host if service else LOCAL)
        home = Place(host, self.hosts[host].dir)
        if check.dir is not None:
            return Place(host, home.path(check.dir))
        return service.place if service and service.place.host == host else home
