"""Runs programs, each in a session of its own and on record, so that none is ever orphaned."""

from __future__ import annotations

import os
import select
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO, Any, NamedTuple

from . import clock, disk, outputs, processes
from .actions import PYTHON, Exec
from .messages import Output, Refused
from .processes import Job
from .scan import Scanner, Tallies

# A start or stop command that is cut off can leave a daemon that nothing knows about.
# So one that is no longer wanted gets this long to finish.
FINISH_SECONDS = 10.0
_ERRORS_KEPT = 16384
_COMMAND = "job"  # the name on record of a job that is not remembered once it has ended


class Context(NamedTuple):
    """How a job is run: where it is recorded, its environment, and when to stop waiting."""

    records: str | None = None  # the folder that lists running jobs
    env: Mapping[str, str] = os.environ
    unwanted: Callable[[], bool] = lambda: False
    remember_as: str = ""  # keeps a finished job on record, for the sake of what it left running
    has_served: Callable[[], bool] = lambda: False  # it counts as a success, and is left running
    output: str = ""  # the file to which a lasting job's output is added, if not one of ours


def recorded(records: str, name: str | None = None) -> dict[str, Job]:
    """Each record's path, and its job. All that there is to know is in the file's name."""
    found = {}
    for file in os.listdir(records) if os.path.isdir(records) else ():
        label, pid, ticks, boot, token = file.rsplit("+", 4)
        if name in (None, label):
            found[os.path.join(records, file)] = Job(int(pid), int(ticks), boot, token)
    return found


def running(records: str, name: str) -> int | None:
    """The id of the job of that name, if anything of it still runs."""
    return next(
        (job.pid for job in recorded(records, name).values() if processes.members(job)), None
    )


def end_recorded(records: str, name: str, grace: float) -> None:
    """Ends every job of that name."""
    for path, job in recorded(records, name).items():
        end_record(path, job, grace)


def end_commands(records: str) -> None:
    """Ends the commands that an earlier request left running. Spawned programs stay."""
    end_recorded(records, _COMMAND, grace=2.0)


def end_record(path: str, job: Job, grace: float) -> None:
    """Ends a job and removes its record. Raises Refused if a process outlives SIGKILL."""
    if not processes.end(lambda: processes.members(job), grace):
        raise Refused("failed", f"process {job.pid} or a child of it outlives SIGKILL.")
    disk.remove(path)


def _job(pid: int, token: str) -> Job:
    found = processes.entry(pid)
    return Job(pid, found.ticks if found else 0, processes.boot_id(), token)


def _record(records: str, name: str, job: Job) -> str:
    return os.path.join(records, "+".join([name, *map(str, job)]))


def start(
    program: Exec, context: Context, name: str, marked: bool, **streams: Any
) -> tuple[subprocess.Popen[bytes], Job]:
    """Starts a program as a job. `marked` makes even its detached children part of the job."""
    token = os.urandom(8).hex() if marked else ""
    merged = {**context.env, **program.env, **({processes.MARKER: token} if marked else {})}

    def prepare() -> None:  # in the child itself, so there is no moment without a record
        if marked:
            processes.mark_self(token)
        with suppress(OSError):  # a full disk must not hold up a restore
            if context.records:
                path = _record(context.records, name, _job(os.getpid(), token))
                os.close(os.open(path, os.O_CREAT, 0o600))

    process = subprocess.Popen(
        [sys.executable if word == PYTHON else word for word in program.argv],
        cwd=disk.expand(program.dir),
        env={key: value for key, value in merged.items() if value is not None},
        start_new_session=True,
        preexec_fn=prepare,
        **streams,
    )
    return process, _job(process.pid, token)


def run(program: Exec, context: Context, tallies: Tallies, keep: int, lasting: bool) -> Output:
    """Runs a program to its end. Unless `lasting`, whatever it leaves running is ended too."""
    name = context.remember_as or _COMMAND
    out, errors = Scanner(tallies, keep), Scanner(tallies, _ERRORS_KEPT)
    # A daemon inherits these, and a pipe that we closed would kill it.
    files = outputs.open_for(context.records, context.output) if lasting else []
    with as_input(program.stdin) as stdin:
        stdout, stderr = [file.descriptor for file in files] or [subprocess.PIPE] * 2
        process, job = start(
            program,
            context,
            name,
            bool(context.remember_as) or not lasting,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
        )
    pipes = {pipe: to for pipe, to in ((process.stdout, out), (process.stderr, errors)) if pipe}
    timed_out = True
    try:
        timed_out = _wait(process, dict(pipes), program.timeout, context, lasting)
    finally:
        if timed_out or not lasting:
            processes.end(lambda: processes.members(job), grace=2.0)
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.1)
        for pipe in pipes:
            pipe.close()
        if context.records and not context.remember_as:
            disk.remove(_record(context.records, name, job))
    for file, output in zip(dict.fromkeys(files), (out, errors)):  # the two may be one file
        output.feed(file.finish(keep + 1))  # one more, so that it shows as cut
    return Output(
        code=None if timed_out else process.returncode or 0,
        text=out.finish(),
        errors=errors.finish(),
        size=out.size + errors.size,
        cut=out.size > keep,
        tallies=tuple(tallies.totals),
        problem=f"it ran for more than {program.timeout:g}s" if timed_out else "",
        timed_out=timed_out,
    )


def as_input(text: str) -> IO[bytes]:
    """A text as a file. In memory, since a dry run writes nothing and a disk may be full."""
    if not text:
        return open(os.devnull, "rb")
    descriptor = disk.in_memory("input")
    file = os.fdopen(descriptor, "w+b")
    file.write(text.encode())
    file.seek(0)
    return file


def _wait(
    process: subprocess.Popen[bytes],
    pipes: dict[IO[bytes], Scanner],
    timeout: float,
    context: Context,
    lasting: bool,
) -> bool:
    """Feeds the pipes to their scanners until the job ends or has served. True if it overran."""
    deadline = clock.uptime() + timeout
    give_up = drained_by = float("inf")
    while True:
        if pipes:
            for pipe in select.select(list(pipes), [], [], 0.05)[0]:
                data = os.read(pipe.fileno(), 1 << 20)
                if data:
                    pipes[pipe].feed(data)
                else:
                    del pipes[pipe]
        else:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
        now = clock.uptime()
        if process.poll() is not None:
            if not pipes or now > drained_by:  # a background child may hold them for ever
                return False
            drained_by = min(drained_by, clock.uptime() + 0.3)
        elif context.has_served():
            return False
        elif now > deadline:
            return True
        elif context.unwanted():
            give_up = min(give_up, now + (FINISH_SECONDS if lasting else 0))
            if now >= give_up:
                raise Refused("expired", "the job is no longer wanted.")
