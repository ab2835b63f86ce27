"""Starts and stops what stays running, and waits for it."""

from __future__ import annotations

import dataclasses
import os
import signal
import subprocess
from contextlib import suppress

from . import actions as a
from . import clock, disk, jobs
from .custody import Custody, ended
from .examine import examine, passes
from .layout import log_of
from .messages import Refused

_GOING_DOWN = 3.0  # a stop command often returns before the server has let go of its port
_IN_THE_FOREGROUND = 5.0  # a start command that still runs this long after ready is the server


def spawned_label(name: str) -> str:
    return f"spawned-{name}"


def run_or_refuse(program: a.Exec, context: jobs.Context) -> None:
    seen = examine(program, context, keep=4096, lasting=True)
    if seen.code != 0:
        said = "\n".join((seen.text + seen.errors).strip().splitlines()[-12:])
        why = seen.problem or f"exit {seen.code}"
        raise Refused(
            "failed", f"`{program.label}` failed ({why})" + (f": {said}" if said else ".")
        )


def spawn(action: a.Spawn, custody: Custody, context: jobs.Context) -> None:
    path, label = log_of(custody.folder, action.name), spawned_label(action.name)
    disk.remove(path)
    with open(path, "ab") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process, job = jobs.start(action.program, context, label, True, **streams)
    if job not in jobs.recorded(custody.path("jobs"), label).values():
        os.killpg(process.pid, signal.SIGKILL)
        raise Refused("broken", f"{action.name} could not be put on record. Is the disk full?")


def launch(action: a.Launch, custody: Custody, context: jobs.Context) -> None:
    label = spawned_label(action.name)
    for earlier in jobs.recorded(custody.path("jobs"), label):
        disk.remove(earlier)
    was_down = bool(_failing(action.probes, context))
    began = last_down = last_asked = clock.uptime()

    def has_served() -> bool:
        nonlocal last_down, last_asked
        now = clock.uptime()
        if not was_down or now - last_asked < min(5.0, 1 + (now - began) / 10):
            return False
        if _failing(action.probes, context):
            last_down = clock.uptime()
        last_asked = clock.uptime()
        return now - last_down > _IN_THE_FOREGROUND

    # Under a shell of its own: a server that was our child would linger as a zombie once stopped.
    start = dataclasses.replace(
        action.start, argv=("sh", "-c", '"$@"; exit', "sh", *action.start.argv)
    )
    run_or_refuse(start, context._replace(remember_as=label, has_served=has_served))


def halt(action: a.Halt, custody: Custody, context: jobs.Context) -> None:
    """A copy that outlives its stop would answer for the next one, whatever that was given."""

    def is_down() -> bool:
        if context.unwanted():
            raise ended()
        return not action.probes or bool(_failing(action.probes, context))

    try:
        run_or_refuse(action.stop, context)
    except Refused as refusal:  # which is no fault if the service was already down
        if refusal.kind != "failed" or not clock.poll(is_down, _GOING_DOWN):
            raise
        return
    # A probe that is a command may not look at the server at all. It is believed only once it has
    # been seen to fail, or while what we started still runs.
    telling, mute = (f"probes-{word}-{action.name}" for word in ("telling", "mute"))
    believed = (
        custody.has(telling)
        or any(isinstance(probe.source, a.Fetch) for probe in action.probes)
        or jobs.running(custody.path("jobs"), spawned_label(action.name))
    )
    if not action.timeout or (custody.has(mute) and not believed):
        return
    went_down = clock.poll(is_down, action.timeout if believed else _GOING_DOWN)
    if believed and not went_down:
        raise Refused(
            "not_stopped",
            f"{action.name} is still ready {action.timeout:g}s after `{action.stop.label}`. Mend "
            "that command. If something else answers for it, give the service `stopped` checks.",
        )
    with suppress(OSError):
        disk.mark(custody.path(telling if went_down else mute))


def wait(action: a.Await, context: jobs.Context) -> None:
    if not clock.poll(lambda: not _failing(action.probes, context), action.timeout):
        late = _failing(action.probes, context)
        if late:
            raise Refused("failed", f"{late.name} did not pass within {action.timeout:g}s.")


def _failing(probes: tuple[a.Probe, ...], context: jobs.Context) -> a.Probe | None:
    return next((probe for probe in probes if not passes(probe, context)), None)
