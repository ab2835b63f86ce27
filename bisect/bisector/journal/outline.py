"""The plan as the journal remembers it, so that status and reports need no plan and no host."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from bisector.model.run import Metric

STATES = ("unset", "absent", "present", "as found", "applied")  # said in place of a value
STARTS_AS = "start it as "  # among a toggle's commands, before a service's edited command line


@dataclass(frozen=True)
class SettingOutline:
    """One setting that a toggle changes, with its two values."""

    label: str  # such as `maxmemory` or `--disable-cuda-graph`
    found: str  # a value, or one of STATES
    flipped: str
    is_name: bool = True  # otherwise `label` is a file, in which text is replaced


@dataclass(frozen=True)
class ToggleOutline:
    """A toggle as reports show it: what it changes, and how disruptive that is."""

    settings: tuple[SettingOutline, ...]
    level: str
    services: tuple[str, ...] = ()
    values: tuple[str, ...] = ()  # of an ordered toggle, by position; the first is as found
    diff: str = ""  # unified, of the full flip
    commands: tuple[str, ...] = ()  # what else the flip runs or sets
    reverts: tuple[str, ...] = ()
    changes_nothing: bool = False
    takes_effect: str = "restart"
    can_be_kept: bool = True  # `apply` has a file or a command to make it last
    is_on_a_copy: bool = False  # so it is kept by a patch that a person makes
    newer: int = 0  # how many commits at the end of `values` are each newer than the one before
    subjects: Mapping[str, str] = field(default_factory=dict)  # of the commits among `values`


@dataclass(frozen=True)
class HypothesisOutline:
    """A hypothesis: its claim, and the toggles and audits that bear on it."""

    claim: str
    toggles: tuple[str, ...] = ()  # triggers may be among them
    refuted_by: tuple[str, ...] = ()
    supported_by: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outline:
    """All that reports need to know of a plan."""

    name: str
    question: str = ""
    nodes: tuple[str, ...] = ()  # in the order of running
    services: tuple[str, ...] = ()
    toggles: Mapping[str, ToggleOutline] = field(default_factory=dict)
    triggers: Mapping[str, ToggleOutline] = field(default_factory=dict)
    hypotheses: Mapping[str, HypothesisOutline] = field(default_factory=dict)
    guards: tuple[str, ...] = ()
    change: tuple[str, ...] = ()  # the toggles of a `change` plan
    stages: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    metric: Metric | None = None
    confidence: float = 0.99
    max_flips: int | None = None
    needs: str = "restart"  # the level that the plan needs, `outage` toggles aside
    is_on_copies: bool = False  # so a restart is no downtime
    repro_hint: str = ""  # what to try in the repro, if the failure does not show
    watches: Literal["requests", "time"] | None = None  # what live traffic's errors are counted in
