"""Carries out actions."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

from . import actions as a
from . import disk, jobs
from .custody import Custody
from .examine import examine, passes
from .layout import log_of
from .messages import Refused

# A stop command often returns before the server has let go of its port. A probe that is a command
# may not look at the server at all, so it is given less time.
_PORT_CLOSES, _COMMAND_FAILS = 15.0, 3.0


def perform(action: a.Action, custody: Custody, context: jobs.Context) -> int | None:
    """For a command, returns its session: what it left running may still be found there."""
    if isinstance(action, a.Exec):
        return run_or_refuse(action, context)
    if isinstance(action, a.Spawn):
        _spawn(action, custody, context)
    elif isinstance(action, a.Kill):
        jobs.end_recorded(custody.path("jobs"), spawned_label(action.name), action.grace)
    elif isinstance(action, a.Write):
        custody.files[action.path].write(action.data)
    elif isinstance(action, a.Owe):
        custody.owe(action.undo)
    elif isinstance(action, a.Forgive):
        custody.forgive(action.undo)
    elif isinstance(action, a.Settle):
        if custody.owes_any((action.undo,)):
            settle(custody.undos[action.undo], custody, context)
    elif isinstance(action, a.Await):
        _await(action, context)
    elif isinstance(action, a.Halt):
        _halt(action, custody, context)
    else:
        with suppress(Refused):
            perform(action.action, custody, context)
    return None


def settle(undo: a.Undo, custody: Custody, context: jobs.Context) -> None:
    for step in undo.steps:
        perform(step, custody, context)
    if not custody.owes_any(undo.again_after):
        custody.forgive(undo.name)


def spawned_label(name: str) -> str:
    return f"spawned-{name}"


def run_or_refuse(program: a.Exec, context: jobs.Context) -> int | None:
    seen = examine(program, context, keep=4096, lasting=True)
    if seen.code != 0:
        said = "\n".join((seen.text + seen.errors).strip().splitlines()[-12:])
        why = seen.problem or f"exit {seen.code}"
        raise Refused(
            "failed", f"`{program.label}` failed ({why})" + (f": {said}" if said else ".")
        )
    return seen.pid


def _spawn(action: a.Spawn, custody: Custody, context: jobs.Context) -> None:
    path, label = log_of(custody.folder, action.name), spawned_label(action.name)
    disk.remove(path)
    with open(path, "ab") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process, job = jobs.start(action.program, context, label, True, **streams)
    if job not in jobs.recorded(custody.path("jobs"), label).values():
        os.killpg(process.pid, 9)
        raise Refused("broken", f"{action.name} could not be put on record. Is the disk full?")


def _failing(probes: tuple[a.Probe, ...], context: jobs.Context) -> a.Probe | None:
    return next((probe for probe in probes if not passes(probe, context)), None)


def _poll(done: Callable[[], bool], seconds: float) -> bool:
    began = time.monotonic()
    while not done():
        waited = time.monotonic() - began
        if waited > seconds:
            return False
        time.sleep(min(2.0, 0.02 + waited / 10))
    return True


def _await(action: a.Await, context: jobs.Context) -> None:
    if not _poll(lambda: not _failing(action.probes, context), action.timeout):
        late = _failing(action.probes, context)
        if late:
            raise Refused("failed", f"{late.name} did not pass within {action.timeout:g}s.")


def _halt(action: a.Halt, custody: Custody, context: jobs.Context) -> None:
    def goes_down() -> bool:
        by_port = any(isinstance(probe.source, a.Fetch) for probe in action.probes)
        patience = _PORT_CLOSES if by_port else _COMMAND_FAILS
        return not action.probes or _poll(lambda: bool(_failing(action.probes, context)), patience)

    try:
        run_or_refuse(action.stop, context)
    except Refused as refusal:
        if refusal.kind != "failed" or not goes_down():
            raise
        return
    # Some probes pass with the service down, as through a balancer. Finding that out once will do.
    never_down = f"never-down-{disk.digest(repr(action).encode())}"
    if not custody.has(never_down) and not goes_down():
        with suppress(OSError):
            disk.mark(custody.path(never_down))
