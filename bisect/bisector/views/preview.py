"""All that a dry run shows. Its text has passed the redactor."""

from collections.abc import Mapping
from dataclasses import dataclass

from bisector.journal.outline import Outline


@dataclass(frozen=True)
class NodePreview:
    """An audit, step or stage, and what it would run."""

    name: str
    level: str
    allowed: bool
    needs: tuple[str, ...]
    commands: tuple[str, ...]  # what it runs or reads, a line each


@dataclass(frozen=True)
class ServicePreview:
    """A service, and how it would be restarted."""

    name: str
    host: str
    restart: tuple[str, ...]  # the commands and checks of one restart, in order


@dataclass(frozen=True)
class Cost:
    """What a campaign is forecast to take."""

    restarts: float
    downtime: float  # seconds
    time: float  # seconds


@dataclass(frozen=True)
class Preview:
    """A dry run's content."""

    outline: Outline
    allow: str
    hosts: Mapping[str, str]  # each name, and where and as whom it runs
    nodes: tuple[NodePreview, ...]  # in the order of running
    services: tuple[ServicePreview, ...]
    gates: tuple[str, ...]  # a sentence each
    restore: tuple[str, ...]  # how things are put back, a sentence each
    not_restored: tuple[str, ...]  # what a restore cannot bring back
    expected: Cost
    worst: Cost
    scenarios: Mapping[str, Cost]  # such as "one cause"
    cost_basis: str  # the figures that the forecast rests on
    warnings: tuple[str, ...]
    digest: str
    approve: str  # the command
    earlier: tuple[str, ...] = ()  # what becomes of a campaign that the folder already holds
    replicas: tuple[str, ...] = ()  # how they are used, a sentence each
    traffic: tuple[str, ...] = ()  # what live traffic as the repro means for its users
    copies: tuple[str, ...] = ()  # what a copy of a pod is, and asks of the cluster
    max_down: int = 1
