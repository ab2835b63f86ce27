"""What a campaign records. Fields may be added with a default; none may change its meaning.

An event's `replica` is empty if the plan has none, or if it is about the whole campaign.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from bisector.journal.outline import Outline, ToggleOutline
from bisector.model.check_result import CheckResult
from bisector.model.goal import Goal
from bisector.model.run import Run
from bisector.search.history import Flips, Status, Wager
from bisector.search.moves import Verdict

FORMAT = 1  # of the campaign folder
SHARED = "(shared)"  # in place of a replica's name: the services that all replicas share

Purpose = Literal["baseline", "search", "trigger", "guard", "change", "try", "apply", "rollback"]
Role = Literal["audit", "baseline", "found", "record", "applied", "guard", "stage"]
Went = Literal["well", "failed", "error"]


@dataclass(frozen=True)
class Opened:
    """A campaign began. It is the journal's first event."""

    format: int
    outline: Outline
    seed: int
    fingerprint: str
    files: Mapping[str, str | None]  # each target's hash as found
    parts: Mapping[str, str] = field(default_factory=dict)  # the hash of each part of the plan


@dataclass(frozen=True)
class Amended:
    """The campaign goes on under a changed plan. The first four fields replace those of Opened."""

    outline: Outline
    fingerprint: str
    files: Mapping[str, str | None]
    parts: Mapping[str, str]
    message: str = ""  # what changed and what is kept, a sentence a line
    reopens: bool = False  # otherwise only wording or time limits changed, and the rest is unused
    is_new_baseline: bool = False  # the boots so far are only a hint
    retired: tuple[str, ...] = ()  # toggles and triggers whose earlier flips meant something else
    unproven: tuple[str, ...] = ()  # toggles whose `applied_if` changed
    stale_checks: tuple[str, ...] = ()  # their earlier answers no longer hold
    stale_guards: bool = False  # cures must be judged again
    redo: tuple[str, ...] = ()  # nodes that run again
    stale_starts: bool = False  # a `ready` check changed, so a boot that failed it may start now


@dataclass(frozen=True)
class ValuesGiven:
    """A boot by hand is to flip toggles to values that the plan lacks, under these names."""

    toggles: Mapping[str, ToggleOutline]


@dataclass(frozen=True)
class Began:
    """A controller took the campaign up, for the first time or again."""

    command: Literal["run", "try", "apply", "rollback", "restore"]
    allow: str = "read_only"
    budget_restarts: int = 0
    budget_seconds: float = 0.0
    seed: int | None = None  # from --seed. It replaces one that `try` drew


@dataclass(frozen=True)
class GoalSet:
    """The search is to go this far, and not to all causes. One that had ended carries on."""

    goal: Goal


@dataclass(frozen=True)
class ReplicasSet:
    """The replicas that this command works with. `files` adds to those of Opened."""

    replicas: Mapping[str, str]  # each with a hash of its variables
    files: Mapping[str, str | None]
    max_down: int


@dataclass(frozen=True)
class ReplicaLost:
    """The command goes on without this replica."""

    message: str
    replica: str = ""


@dataclass(frozen=True)
class NodeStarted:
    """An audit, a step or a stage of the DAG began."""

    node: str


@dataclass(frozen=True)
class NodeFinished:
    """An audit, a step or a stage is done, and a resume skips it."""

    node: str


@dataclass(frozen=True)
class Checked:
    """A check was read. `role` says what for."""

    check: str
    role: Role
    answer: CheckResult
    boot: str | None = None
    evidence: str | None = None  # a path in the campaign folder


@dataclass(frozen=True)
class Checkpointed:
    """A source tree's uncommitted work was saved under a git ref."""

    host: str
    repo: str
    ref: str
    commit: str


@dataclass(frozen=True)
class HostSeen:
    """What could be read about a host: its `machine`, `GPU` and `driver`."""

    facts: Mapping[str, str]


@dataclass(frozen=True)
class ServiceSeen:
    """A service's host, and what could be read about it, such as its `version` or `image`."""

    host: str
    facts: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Surveyed:
    """Where the services ran as found."""

    hosts: Mapping[str, HostSeen]
    services: Mapping[str, ServiceSeen]
    replica: str = ""


@dataclass(frozen=True)
class Example:
    """A reply, the end of the repro's output or the end of a log, to show how an attempt went."""

    source: Literal["reply", "output", "log"]
    went: Went
    text: str
    prompt: str = ""  # of a reply
    detail: str = ""
    service: str = ""  # of a log


@dataclass(frozen=True)
class LogSeen:
    """What a service logged in one boot, as the shapes of `log_lines.py`."""

    shapes: tuple[str, ...]
    lines: Mapping[str, str]  # one for each shape that the journal had none for
    is_whole: bool = True


@dataclass(frozen=True)
class BootStarted:
    """A boot began. One for a `trigger` only changes the load, and restarts nothing."""

    boot: str  # such as boot-07, which also names its folder of evidence
    purpose: Purpose
    flips: Flips = field(default_factory=dict)
    found: bool = False
    wager: Wager | None = None
    trigger: str | None = None
    base: Flips = field(default_factory=dict)  # as in the search's Start
    replica: str = ""


@dataclass(frozen=True)
class Restarted:
    """Services were stopped and started for this boot. `seconds` runs from stop to ready."""

    boot: str
    seconds: float
    ready: bool


@dataclass(frozen=True)
class Reloaded:
    """The services took this boot up with no restart: by a reload, or at once."""

    boot: str
    ready: bool


@dataclass(frozen=True)
class Sampled:
    """The repro was run once on a boot."""

    boot: str
    run: Run
    detail: str = ""  # such as a timeout or a crash
    evidence: str | None = None
    examples: tuple[Example, ...] = ()


@dataclass(frozen=True)
class Verified:
    """Which flips took effect. One that is in neither list could not be checked."""

    boot: str
    applied: tuple[str, ...] = ()  # its `applied_if` passed
    not_applied: tuple[str, ...] = ()
    detail: str = ""


@dataclass(frozen=True)
class BootEnded:
    """A boot is over, and no more is measured on it."""

    boot: str
    status: Status
    detail: str = ""
    logs: Mapping[str, LogSeen] = field(default_factory=dict)  # by service


@dataclass(frozen=True)
class Judged:
    """Where the search stands, or the examination of one trigger."""

    verdict: Verdict
    final: bool
    trigger: str | None = None


@dataclass(frozen=True)
class CureTried:
    """The guards judged a set of flips that may end the failure."""

    toggles: tuple[str, ...]
    boot: str
    rejected_by: tuple[str, ...]  # guards; empty if it passed
    detail: str = ""  # why the guards could not be read, if so


@dataclass(frozen=True)
class FixChosen:
    """The best confirmed cure so far that passes the guards. A later one replaces it."""

    fix: tuple[str, ...] | None
    diff: str = ""


@dataclass(frozen=True)
class ChangeJudged:
    """The stages of a `change` plan accepted or rejected it."""

    accepted: bool
    boot: str
    stage: str | None = None  # that rejected it; None if it did not start or take effect
    detail: str = ""
    diff: str = ""


@dataclass(frozen=True)
class Keeping:
    """A change is about to be kept. It took hold if the hosts have a backup for this lease."""

    epoch: str
    custodies: Mapping[str, str] = field(default_factory=dict)  # by `holder`
    rollback: bool = False


@dataclass(frozen=True)
class Kept:
    """A change, or its rollback, was left in place. `backups` names each host's folder."""

    epoch: str
    backups: Mapping[str, str]
    rollback: bool = False
    left_out: tuple[str, ...] = ()  # replicas that the plan lists, and --replicas did not use


@dataclass(frozen=True)
class NotKept:
    """Keeping a change was cut short before any host recorded it, so it was undone."""


@dataclass(frozen=True)
class Waiting:
    """A wait began. Until the next event, time does not count against the budget."""

    message: str
    replica: str = ""


@dataclass(frozen=True)
class Noted:
    """A remark or a warning for people."""

    message: str
    warning: bool = False
    replica: str = ""


@dataclass(frozen=True)
class Disturbing:
    """A service is about to be started or restarted outside a boot's own start."""

    replica: str = ""


@dataclass(frozen=True)
class Restoring:
    """Putting back what was changed has begun."""

    replica: str = ""


@dataclass(frozen=True)
class Restored:
    """A restore ended, verified or not."""

    verified: bool
    restarts: int = 0
    seconds: float = 0.0
    message: str = ""  # what a person must do, if it is not verified
    with_edit: bool = False  # someone else's edit was accepted, so a file is not as found
    unobserved: tuple[str, ...] = ()  # what the verification could not see, or saw to differ
    reloads: int = 0
    replica: str = ""


@dataclass(frozen=True)
class Ended:
    """The controller let go. With no `reason`, it had finished."""

    reason: str | None = None  # a StopReason. Later releases add to those
    message: str = ""


def holder(replica: str, host: str) -> str:
    """The name under which a replica's custody or backup on a host is recorded."""
    return f"{replica}/{host}" if replica else host


def host_of(holder: str) -> str:
    """The host in such a name."""
    return holder.rpartition("/")[2]


Event = (
    Opened
    | Amended
    | ValuesGiven
    | Began
    | GoalSet
    | ReplicasSet
    | ReplicaLost
    | NodeStarted
    | NodeFinished
    | Checked
    | Checkpointed
    | Surveyed
    | BootStarted
    | Restarted
    | Reloaded
    | Sampled
    | Verified
    | BootEnded
    | Judged
    | CureTried
    | FixChosen
    | ChangeJudged
    | Keeping
    | Kept
    | NotKept
    | Waiting
    | Noted
    | Disturbing
    | Restoring
    | Restored
    | Ended
)

# The tag of each event in journal.jsonl. A class may be renamed, and its tag may not.
EVENTS: Mapping[str, type[Event]] = {
    "Opened": Opened,
    "Amended": Amended,
    "ValuesGiven": ValuesGiven,
    "Began": Began,
    "GoalSet": GoalSet,
    "ReplicasSet": ReplicasSet,
    "ReplicaLost": ReplicaLost,
    "NodeStarted": NodeStarted,
    "NodeFinished": NodeFinished,
    "Checked": Checked,
    "Checkpointed": Checkpointed,
    "Surveyed": Surveyed,
    "BootStarted": BootStarted,
    "Restarted": Restarted,
    "Reloaded": Reloaded,
    "Sampled": Sampled,
    "Verified": Verified,
    "BootEnded": BootEnded,
    "Judged": Judged,
    "CureTried": CureTried,
    "FixChosen": FixChosen,
    "ChangeJudged": ChangeJudged,
    "Keeping": Keeping,
    "Kept": Kept,
    "NotKept": NotKept,
    "Waiting": Waiting,
    "Noted": Noted,
    "Disturbing": Disturbing,
    "Restoring": Restoring,
    "Restored": Restored,
    "Ended": Ended,
}
TAGS = {kind: tag for tag, kind in EVENTS.items()}
