"""Answers one request."""

from __future__ import annotations

import os
import sys
from typing import Any, Callable  # that of collections.abc takes no [...] on Python 3.8

from . import backups, disk, jobs, locks, logs, own_log, processes, readback, watchdog
from . import messages as m
from .copies import spawned_label
from .custody import ARMED, OPEN, Custody, ended, turn_of
from .examine import examine
from .files import MAX_SIZE
from .layout import RECORD, custodies, jobs_of
from .lifecycle import run_or_refuse
from .perform import Performer
from .restore import finish, hold, restore

Gone = Callable[[], bool]  # tells whether the asker has hung up


def answer(request: Any, program: str, gone: Gone) -> object:
    """Carries out a request, and returns its reply. `program` is the keeper's own source."""
    ways: dict[type, Callable[[], object]] = {
        m.Hello: lambda: m.About(
            watchdog.user_name(), os.uname().nodename, watchdog.best_kind(), custodies()
        ),
        m.ReadFile: lambda: _read_file(request.path),
        m.RealFolder: lambda: os.path.realpath(disk.expand(request.path)),
        m.Holder: lambda: locks.holder(request.locks),
        m.MarkLog: lambda: logs.mark(request.path),
        m.OutputOf: lambda: readback.output_elsewhere(request.pid, request.log),
        m.Spawned: lambda: jobs.running(jobs_of(request.custody), spawned_label(request.name)),
        m.Tree: lambda: processes.describe_tree(request.pid, request.variables),
        m.ReadBackup: lambda: backups.read(request.custody),
        m.ReadReceipt: lambda: own_log.read_receipt(request.custody),
        m.DropReceipt: lambda: own_log.drop(request.custody),
        m.Examine: lambda: _examine(request, gone),
        m.Arm: lambda: _arm(request, program),
        m.Prove: lambda: _prove(request, gone),
        m.Renew: lambda: _renew(request),
        m.ReadTurn: lambda: turn_of(request.custody),
        m.Do: lambda: _do(request, gone),
        m.Verify: lambda: _verify(request, gone),
        m.Keep: lambda: backups.keep(Custody(request.custody)),
        m.Restore: lambda: _wind_up(request),
        m.Hold: lambda: _wind_up(request),
        m.Release: lambda: _wind_up(request),
    }
    return ways[type(request)]()


def _renew(request: m.Renew) -> None:
    custody = Custody(request.custody)
    custody.renew(request.lease)
    custody.set_turn(request.turn)
    watchdog.ensure(custody)


def _examine(request: m.Examine, gone: Gone) -> m.Output:
    context = jobs.Context(unwanted=gone)
    if request.custody:
        custody, context = _open(request.custody, gone)
        # Leased jobs run one at a time, so any other was orphaned by a link that went silent.
        jobs.end_commands(custody.jobs)
    return examine(request.source, context, request.patterns, request.keep, request.lasting)


def _read_file(name: str) -> m.FileSeen:
    path = os.path.realpath(disk.expand(name))
    if os.path.exists(path):
        if not os.path.isfile(path):
            raise m.Refused("denied", f"{path} is not a regular file.")
        if os.path.getsize(path) > MAX_SIZE:
            raise m.Refused("denied", f"{path} is over the limit of {MAX_SIZE >> 20} MB.")
    return m.FileSeen(path, disk.read(path))


def _arm(arm: m.Arm, program: str) -> None:
    if not sys.platform.startswith("linux"):
        raise m.Refused("denied", "the keeper needs Linux. Name a Linux host with `ssh`.")
    custody = Custody.create(arm, program, watchdog.best_kind())
    watchdog.ensure(custody)
    with custody.alone():
        locks.take(arm.locks, custody.folder, arm.holder)
        for file in custody.files.values():
            file.save()
        disk.mark(custody.path(ARMED))
        disk.mark(custody.path(OPEN))


def _open(folder: str, gone: Gone) -> tuple[Custody, jobs.Context]:
    custody = Custody(folder)
    if not custody.is_open():
        raise ended()
    return custody, custody.context(lambda: gone() or not custody.is_open())


def _prove(request: m.Prove, gone: Gone) -> None:
    custody, context = _open(request.custody, gone)
    with custody.alone():
        for path in request.files:
            custody.files[path].prove()
        for command in request.commands:
            try:
                run_or_refuse(command, context)
            except m.Refused as refusal:
                advice = "This user may not restart it. Set `sudo: true` on the host, or allow it."
                raise m.Refused("denied", f"{refusal} {advice}") from refusal


def _do(request: m.Do, gone: Gone) -> tuple[str, ...]:
    custody, context = _open(request.custody, gone)
    performer = Performer(custody, context)
    with custody.alone():
        for action in request.actions:
            if context.unwanted():
                raise ended()
            performer.perform(action)
    return tuple(custody.remarks)


def _verify(request: m.Verify, gone: Gone) -> None:
    custody, _ = _open(request.custody, gone)
    for path, expected in request.files.items():
        if disk.digest(disk.read(path)) != expected:
            _open(request.custody, gone)  # our own restore may have begun this instant
            raise m.Refused("edited", custody.files[path].edit_report())
        custody.files[path].refuse_if_redirected()


def _wind_up(request: m.Restore | m.Hold | m.Release) -> m.Restored:
    folder = request.custody
    try:
        custody = Custody(folder)
        if isinstance(request, m.Restore):
            return restore(custody, request)
        if isinstance(request, m.Hold):
            hold(custody, request.owe, request.past_reboot)
            return m.Restored(held=True)
        finish(custody)
    except (m.Refused, FileNotFoundError):
        if os.path.exists(os.path.join(folder, RECORD)):
            raise
    watchdog.sweep(folder)
    return m.Restored(held=False)
