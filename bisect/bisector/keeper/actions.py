"""What the keeper can do and look at, as plain data. Toggles and services compile to these."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Union

PYTHON = "<python>"  # as argv[0]: the interpreter that runs the keeper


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
    url: str
    body: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    timeout: float = 30.0


@dataclass(frozen=True)
class LogMark:
    """Where a log ended before a start, so that earlier boots can be left out."""

    inode: int
    size: int
    tail: str  # hash of the bytes before `size`
    ticks: int  # when, on the clock that dates processes


@dataclass(frozen=True)
class LogFile:
    path: str  # a glob means its newest match
    since: LogMark | None = None
    timeout: float = 600.0


@dataclass(frozen=True)
class Text:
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


@dataclass(frozen=True)
class Launch:
    """Run a start command, and remember what it leaves running as spawned under `name`."""

    name: str
    start: Exec
    probes: tuple[Probe, ...]  # if they come to pass, it need not return


@dataclass(frozen=True)
class Halt:
    """Run the command that stops what was launched as `name`, and see the probes go down."""

    name: str
    stop: Exec
    probes: tuple[Probe, ...]
    timeout: float  # for going down; 0 if the stop command's word is taken


@dataclass(frozen=True)
class Attempt:
    """Carry on even if this fails."""

    action: Exec | Await
    otherwise: Kill | None = None


Action = Union[Exec, Spawn, Kill, Write, Owe, Forgive, Settle, Await, Launch, Halt, Attempt]


@dataclass(frozen=True)
class Undo:
    """Idempotent steps that run, if owed, once the files are back. Lower `order` goes first."""

    name: str
    order: int
    steps: tuple[Action, ...]
    files: tuple[str, ...] = ()  # held back while one of these has someone else's edit
    after: tuple[str, ...] = ()  # held back while one of these undos is still owed
    again_after: tuple[str, ...] = ()  # runs, but stays owed, while one of these is
    even_if_kept: bool = False  # tidies up, rather than undoing the change
