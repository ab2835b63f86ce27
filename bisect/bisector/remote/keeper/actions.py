"""What the keeper can do and look at, as plain data. Toggles and services compile to these."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Union

PYTHON = "<python>"  # as argv[0]: the interpreter that runs the keeper
FILES = -2  # no undo has this order, so asking for it only puts the files back
USUAL_TRIES = 2  # how often a restore tries an undo that fails, unless Tries says otherwise
BLIP = 3.0  # how long a service that should be ready is given to prove it
BACKLOG = 30.0  # and one that is known to run, to work off what a load left it
LONGEST_EXIT = 120.0  # how long a stopped service is waited for, unless it starts in less


@dataclass(frozen=True)
class Exec:
    """Run a program to its end."""

    argv: tuple[str, ...]
    dir: str = "."
    env: dict[str, str | None] = field(default_factory=dict)  # None unsets
    timeout: float = 600.0
    stdin: str = ""
    label: str = ""  # how messages name it


@dataclass(frozen=True)
class Spawn:
    """Start a program that stays, with its output in a log of its own."""

    name: str
    program: Exec
    reports: bool = False  # it is given two more words: a file for its status, and the lease's


@dataclass(frozen=True)
class Kill:
    """End a spawned program and all that it started."""

    name: str
    grace: float = 30.0


@dataclass(frozen=True)
class Write:
    """Make a file in custody hold `data`. None removes it."""

    path: str
    data: bytes | None


@dataclass(frozen=True)
class Owe:
    """Record that an undo must run at the restore. It goes before the change that it undoes."""

    undo: str
    steps: tuple[Exec, ...] | None = None  # in place of its own, to undo just this value


@dataclass(frozen=True)
class Forgive:
    """Record that an undo is no longer needed."""

    undo: str


@dataclass(frozen=True)
class Settle:
    """Run an undo now, if it is owed."""

    undo: str


@dataclass(frozen=True)
class Fetch:
    """Request a URL: a GET, or a POST if there is a body."""

    url: str
    body: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    timeout: float = 30.0


@dataclass(frozen=True)
class LogMark:
    """Where a log ended at one moment, in a form that is found again after it was rotated."""

    inode: int
    size: int
    tail: str  # hash of the bytes before `size`
    ticks: int  # when, on the clock that dates processes
    written: int = 0  # the latest time of change of its files, in nanoseconds


@dataclass(frozen=True)
class LogFile:
    """The part of a log file, and of its rotated files, that one boot wrote."""

    path: str  # a glob means its newest match
    since: LogMark | None = None  # taken before the start
    timeout: float = 600.0
    through: tuple[LogMark, ...] = ()  # taken since. If one is not found again, a part is missing


@dataclass(frozen=True)
class Text:
    """A source that is just this text, for matching regexes under the keeper's time limit."""

    text: str
    timeout: float = 30.0


Source = Union[Exec, Fetch, LogFile, Text]


@dataclass(frozen=True)
class Probe:
    """A test that the keeper can judge with no controller."""

    name: str
    source: Source
    codes: tuple[int, ...] = ()  # exit or HTTP status; empty means success
    matches: str | None = None
    lacks: str | None = None


@dataclass(frozen=True)
class Await:
    """Wait until every probe passes."""

    probes: tuple[Probe, ...]
    timeout: float
    is_stop: bool = False  # they are `stopped` checks, so their failure means that a copy is left


@dataclass(frozen=True)
class Launch:
    """Run a start command, and remember what it leaves running as spawned under `name`."""

    name: str
    start: Exec
    probes: tuple[Probe, ...]  # if they come to pass, it need not return
    restarts: bool = False  # it also stops the old copy, so no Halt went before
    flipped: tuple[str, ...] = ()  # variables that are not to have their values as found


@dataclass(frozen=True)
class Halt:
    """Run the command that stops the service `name`, and see that its copy is gone."""

    name: str
    stop: Exec
    probes: tuple[Probe, ...]
    timeout: float  # within which the probes must go down; 0 if `stopped` checks decide


@dataclass(frozen=True)
class Confirm:
    """Once a restarted service is ready, see that what answers is the new copy."""

    name: str
    as_found: bool = False  # it must also read back as the copy that was found
    flipped: tuple[str, ...] = ()  # otherwise, the variables and flags that should differ


@dataclass(frozen=True)
class Vouch:
    """Record that the copy which runs now has the settings as found, and so needs no restart."""

    name: str


@dataclass(frozen=True)
class Doubt:
    """Withdraw a Vouch."""

    name: str


@dataclass(frozen=True)
class Tries:
    """Set how often a restore tries an undo that fails."""

    count: int


@dataclass(frozen=True)
class Attempt:
    """Carry out an action, and go on even if it fails."""

    action: Exec | Await
    otherwise: Kill | None = None


Action = Union[
    Exec,
    Spawn,
    Kill,
    Write,
    Owe,
    Forgive,
    Settle,
    Await,
    Launch,
    Halt,
    Confirm,
    Vouch,
    Doubt,
    Tries,
    Attempt,
]


@dataclass(frozen=True)
class Watched:
    """A service, as much as the keeper needs to know to tell one of its copies from the next."""

    name: str
    dir: str = "."
    ready: tuple[Probe, ...] = ()
    within: float = 300.0  # how long a start may take
    has_stopped_checks: bool = False
    main_pid: Exec | None = None  # prints the id of its main process, if its manager knows that
    variables: tuple[str, ...] = ()  # those that toggles set
    flags: tuple[str, ...] = ()
    computed: tuple[str, ...] = ()  # those of either that a script works out anew at each start
    unjudged: tuple[str, ...] = ()  # sentences on the checks that a keeper cannot judge
    container: Exec | None = None  # prints which container runs, as containers.py reads it

    @property
    def patience(self) -> float:
        """How long an old copy may take to go."""
        return min(self.within, LONGEST_EXIT)


@dataclass(frozen=True)
class Undo:
    """Idempotent steps that run, if owed, once the files are back. Lower `order` goes first.

    An order below 0 marks a revert that must come before the restarts.
    """

    name: str
    order: int
    steps: tuple[Action, ...]
    files: tuple[str, ...] = ()  # held back while one of these has someone else's edit
    after: tuple[str, ...] = ()  # held back while one of these undos is still owed
    again_after: tuple[str, ...] = ()  # runs, but stays owed, while one of these is
    even_if_kept: bool = False  # tidies up, rather than undoing the change
    # The rest is for an undo that restarts a service.
    service: str | None = None  # left out if this service is seen to run as found
    first: tuple[Exec, ...] = ()  # these run even then
    validate: Exec | None = None  # a copy that serves is not stopped unless this succeeds
    hosts: tuple[str, ...] = ()  # stays owed until these other hosts are known to be undone
    hosts_take: float = 0.0  # how long a keeper that is alone waits for them
    # And this for one that acts on a running service. If it fails, and so does `serving`, the
    # undo `revived_by` starts the service, and this one runs again.
    serving: Await | None = None
    revived_by: str | None = None
