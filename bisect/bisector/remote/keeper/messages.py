"""What a controller asks of the keeper, and what it hears back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from .actions import USUAL_TRIES, Action, Exec, Source, Undo, Watched

# Requests that change nothing


@dataclass(frozen=True)
class Hello:
    """Asks who and where the keeper is. Answered by About."""


@dataclass(frozen=True)
class About:
    """Who the keeper runs as, on which machine, and where it keeps its state."""

    user: str
    machine: str
    watchdog: str  # "system" or "user" for a systemd unit, otherwise "process"
    custodies: str  # the folder that holds one folder for each custody


@dataclass(frozen=True)
class ReadFile:
    """Reads a file. Answered by FileSeen."""

    path: str


@dataclass(frozen=True)
class FileSeen:
    """A file's real path and its bytes."""

    path: str  # the real one
    data: bytes | None  # None if there is no such file


@dataclass(frozen=True)
class RealFolder:
    """Resolves the links in a folder's path. Answered by the real path."""

    path: str


@dataclass(frozen=True)
class Holder:
    """Who holds any of these locks? Answered by a sentence, or None."""

    locks: tuple[str, ...]


@dataclass(frozen=True)
class Pattern:
    """A regex to tally in an output."""

    regex: str
    within: str | None = None  # count lines, and only those that match this too
    numeric: bool = False  # read each match's first group as a number


@dataclass(frozen=True)
class Tally:
    """What one Pattern found in an output."""

    count: int = 0
    within: int = 0  # how many lines matched `Pattern.within`
    line: str = ""  # the first that matched
    numbers: int = 0  # how many matches held a number
    last: float = 0.0
    min: float = 0.0
    max: float = 0.0
    sum: float = 0.0


@dataclass(frozen=True)
class Examine:
    """Runs, fetches or reads a source. Answered by Output."""

    source: Source
    patterns: tuple[Pattern, ...] = ()
    keep: int = 65536  # how many bytes of the output's end to send back
    custody: str | None = None  # makes a command a job under that lease
    lasting: bool = False  # what it leaves running may stay


@dataclass(frozen=True)
class Output:
    """What a source gave: its code, the end of its text, and a tally for each pattern."""

    code: int | None = None  # exit or HTTP status; negative for a signal
    text: str = ""
    errors: str = ""  # the end of standard error
    size: int = 0
    cut: bool = False  # `text` is only the end
    tallies: tuple[Tally, ...] = ()
    problem: str = ""  # why there is no answer
    timed_out: bool = False
    refused: bool = False  # nothing listens there
    missing: str = ""  # why this is only a part of the log


@dataclass(frozen=True)
class MarkLog:
    """Asks where a log ends now. Answered by a LogMark, or None."""

    path: str


@dataclass(frozen=True)
class OutputOf:
    """Where does the server under `pid` write, if not to `log`? Answered by a path, or nothing."""

    pid: int
    log: str  # empty for the journal


@dataclass(frozen=True)
class Spawned:
    """Asks whether anything of a spawned program still runs. Answered by its id, or None."""

    custody: str
    name: str


@dataclass(frozen=True)
class Tree:
    """Reads a process and its descendants. Answered by a ProcessSeen for each, oldest first."""

    pid: int | None  # None is the keeper alone
    variables: tuple[str, ...]


@dataclass(frozen=True)
class ProcessSeen:
    """A process's command line, and some of its variables."""

    argv: tuple[str, ...]
    env: dict[str, str] | None  # only the variables asked for; None if blank or unreadable


@dataclass(frozen=True)
class ReadBackup:
    """Reads the backup of a kept change. Answered by a Backup, or None."""

    custody: str


@dataclass(frozen=True)
class Backup:
    """The files before and after a kept change, by path."""

    folder: str
    before: dict[str, bytes | None]
    after: dict[str, bytes | None]


@dataclass(frozen=True)
class ReadReceipt:
    """Reads what a keeper left of a custody. Answered by a Receipt."""

    custody: str


@dataclass(frozen=True)
class Receipt:
    """What a keeper leaves behind of a custody, for a controller that may come much later."""

    finished: bool = False  # it put everything back, and saw that it had
    restarts: int = 0
    notes: tuple[str, ...] = ()  # what it could not observe
    accepted: bool = False  # a person told it to leave something that is not as found
    log: str = ""  # the end of the keeper's own log


@dataclass(frozen=True)
class DropReceipt:
    """Deletes a custody's receipt, and the keeper's log of it."""

    custody: str


# Requests about a custody


@dataclass(frozen=True)
class Mirror:
    """A private view of some folders, inside a custody. All paths are those outside it."""

    folders: tuple[str, ...]
    copies: dict[str, tuple[str, ...]]  # for each file, the paths at which its copy is seen
    left_out: tuple[str, ...] = ()


@dataclass(frozen=True)
class Arm:
    """Takes the locks, saves the originals and starts the watchdog."""

    custody: str  # a new folder in About.custodies, named for the epoch
    holder: str  # who to ask about it
    lease: float
    locks: tuple[str, ...] = ()
    files: dict[str, str | None] = field(default_factory=dict)  # real path to expected hash
    undos: tuple[Undo, ...] = ()
    controller: int | None = None  # its process id, if it is on this host
    services: tuple[Watched, ...] = ()
    links: dict[str, str] = field(default_factory=dict)  # the plan's path to the real one
    peers: dict[str, str] = field(default_factory=dict)  # the other hosts' custodies, by host
    mirror: Mirror | None = None


@dataclass(frozen=True)
class Prove:
    """Shows, without changing them, that the files can be written and `commands` succeed."""

    custody: str
    files: tuple[str, ...]
    commands: tuple[Exec, ...]


@dataclass(frozen=True)
class Renew:
    """Extends a custody's lease to `lease` seconds from now."""

    custody: str
    lease: float
    turn: float = 0.0  # how long the keeper waits, once it is alone, before it restarts anything


@dataclass(frozen=True)
class ReadTurn:
    """Answered by the `turn` that a custody was last given, or 0 if it is over."""

    custody: str


@dataclass(frozen=True)
class Do:
    """Carries out actions in order. Answered by any remarks for people."""

    custody: str
    actions: tuple[Action, ...]


@dataclass(frozen=True)
class Verify:
    """Fails unless the lease stands and every file has the hash given."""

    custody: str
    files: dict[str, str | None]


@dataclass(frozen=True)
class Restore:
    """Refuses further changes, puts the files back, and runs undos. Answered by Restored."""

    custody: str
    only: int | None = None  # run the owed undos of this order, and not all of them
    again: tuple[str, ...] = ()  # undos to run even if they already have
    accept_edits: bool = False  # take someone else's edit as the file's new state
    undone: tuple[str, ...] = ()  # other hosts whose files are back and whose reverts have run
    can_wait: bool = False  # a service that serves is left alone while another host is not undone


@dataclass(frozen=True)
class Restored:
    """How one pass of a restore went. It is also the reply to Hold and Release."""

    held: bool  # the custody still exists: false once it is released, or the keeper finished it
    done: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()  # the undos among the problems that are worth another try
    undone: bool = True  # the files are back, and the reverts have run
    waiting: tuple[str, ...] = ()  # undos that stay owed only until another host is undone
    restarted: bool = False
    reloaded: bool = False  # an undo acted on a running service
    edited: bool = False  # among the problems is one that a person may choose to accept
    tries: int = USUAL_TRIES  # how often to try what failed


@dataclass(frozen=True)
class Hold:
    """Leaves everything, locks included, for a person. `owe` names undos to run again then."""

    custody: str
    owe: tuple[str, ...] = ()
    past_reboot: bool = False  # otherwise the watchdog tries again when the host next starts


@dataclass(frozen=True)
class Release:
    """Drops the locks and the originals, unless anything is still owed."""

    custody: str


@dataclass(frozen=True)
class Keep:
    """Leaves the change in place, with a backup. Answered by the backup's folder."""

    custody: str


Trouble = Literal[
    "expired", "edited", "locked", "failed", "invalid", "not_stopped", "denied", "broken"
]


@dataclass(frozen=True)
class Refusal:
    """The reply to a request that could not be carried out."""

    kind: Trouble
    message: str
    traceback: str = ""


class Refused(Exception):
    """Raised in the keeper, and sent as a Refusal."""

    def __init__(self, kind: Trouble, message: str) -> None:
        super().__init__(message)
        self.kind = kind
